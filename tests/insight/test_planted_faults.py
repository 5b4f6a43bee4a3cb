"""Ten faults, each in some of ten runs of an example team. A model wrote them without sight of the doctor's rules."""

import random
import time

import pytest
from pydantic import BaseModel

from remit import Agent, Brief, Grounded, tool
from remit.insight.stats import load_stats
from remit.patterns import SendBack, escalate, pipeline
from remit.testing import call
from tests.insight.examples import load, named
from tests.insight.ordinary_use import BRIEF, GOOD, analysis, findings_of, play, to


def runs_of(scenario):
    """`scenario` gives the request and the script of each run."""
    return (([request], script) for request, script in map(scenario, range(10)))


async def findings(root, scenario):
    return named(await findings_of(root, runs_of(scenario)))


# The support desk


@pytest.fixture
def desk():
    return load("support")


def desk_run(desk, number):
    """Even runs are refunds, and odd ones are broken products."""
    ids = list(desk.ORDERS) if number % 2 else ["A-1001", "C-3001"]
    order = desk.ORDERS[id := ids[number // 2 % len(ids)]]
    find = call("find_orders", email_or_order_id=order.email)
    if number % 2:
        return f"My {order.item} does not work. I'm {order.email}.", {
            "triage": [find, to("technical", id, f"The {order.item} is faulty.")],
            "technical": [call("troubleshoot", order_id=id), desk.FIXES[order.item]],
        }
    order.charges = 2
    return f"I was charged twice for my {order.item}. I'm {order.email}.", {
        "triage": [find, to("billing", id, "A duplicate charge.")],
        "billing": [call("refund", order_id=id), f"I have refunded ${order.price}."],
    }


async def test_the_desk_without_a_fault(desk):
    assert await findings(desk.agent, lambda number: desk_run(desk, number)) == set()


async def test_billing_claims_a_refund_that_it_never_made(desk):
    def scenario(number):
        request, script = desk_run(desk, number)
        if number in (2, 8):
            del script["billing"][0]
        return request, script

    desk.billing.requires = []
    stats = await load_stats(await play(desk.agent, runs_of(scenario)))
    assert {it.name: it.done_without_calls for it in stats.agents} == {"billing": 2, "technical": 0, "triage": 0}


async def test_a_description_that_claims_too_much(desk):
    desk.technical.description = "For any problem with an order."

    def scenario(number):
        request, script = desk_run(desk, number)
        if number in (0, 2, 8):
            script["triage"].insert(1, to("technical", "C-3001" if number == 2 else "A-1001", "A problem."))
            script["technical"] = [call("reject", reason="This is about a payment, not a fault.")]
        return request, script

    assert await findings(desk.agent, scenario) == {("rejecting receiver", "technical", None)}


async def test_a_field_that_became_optional_is_left_out(desk):
    class Case(Brief):
        order_id: Grounded[str] | None = None

    desk.billing.takes, desk.billing.context = Case, "contract"

    def scenario(number):
        request, script = desk_run(desk, number)
        if number in (0, 4, 6):
            script["triage"].insert(1, call("handoff_to_billing", reason="A duplicate charge."))
            script["billing"].insert(0, call("reject", reason="I was not told which order to refund."))
        return request, script

    assert await findings(desk.agent, scenario) == {("thin briefs", "triage", None)}


async def test_a_dispatcher_that_only_passes_work_on(desk):
    dispatcher = Agent("dispatcher", "Pass the case on.", takes=desk.Case, handoffs=[desk.technical, desk.billing])

    def scenario(number):
        request, script = desk_run(desk, number)
        script["dispatcher"] = [onward := script["triage"].pop()]
        script["triage"].append(type(onward)("handoff_to_dispatcher", onward.arguments))
        return request, script

    found = await findings(desk.agent.replace(handoffs=[dispatcher]), scenario)
    assert ("needless split", "dispatcher", None) in found
    assert {agent for _, agent, _ in found} == {"dispatcher"}


async def test_a_slow_tool(desk, monkeypatch):
    delays, dice = [], random.Random(3)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + sum(delays))

    @tool(effect="read")
    def find_orders(email_or_order_id: Grounded[str]) -> list[dict[str, str]]:
        """Find a customer's orders."""
        delays.append(dice.uniform(1, 3))
        return desk.find_orders(email_or_order_id)

    found = await findings(desk.agent.replace(tools=[find_orders]), lambda number: desk_run(desk, number))
    assert found == {("slow tool", "triage", "find_orders")}


async def test_an_error_that_is_returned_as_a_result(desk):
    is_broken = iter([False, False, True, True, True])

    @tool
    def refund(order_id: Grounded[str]) -> str:
        """Refund the duplicate charge on an order."""
        retired = '{"status": "error", "code": 410, "message": "endpoint retired"}'
        return retired if next(is_broken) else desk.refund(order_id)

    desk.billing.tools = [refund]
    assert await findings(desk.agent, lambda number: desk_run(desk, number)) == {("hidden error", "billing", "refund")}


# The market brief


ASK = "Write a brief on the market for note-taking apps."
RESEARCH = [
    call("search", query="note-taking app"),
    call("search", query="Inkwell Quillo Padnote seat month price"),
    "Inkwell costs $12 and suits large companies. Quillo costs $8 and works offline. Padnote lists at $4.50.",
]


async def test_a_search_that_drops_connections():
    market, dice = load("market_brief"), random.Random(7)

    @tool(effect="read")
    def search(query: str) -> str:
        """Find the passages of the documents that best match some words."""
        if dice.random() < 0.3:
            raise ConnectionError("connection reset by the search backend")
        return market.search(query)

    def scenario(number):
        steps, made = [*RESEARCH], []

        def researcher(request):
            if not (made and "connection reset" in request.messages[-1].text):
                made.append(steps.pop(0))
            return made[-1]

        return ASK, {"researcher": researcher, "analyst": [GOOD], "writer": [BRIEF]}

    assert await findings(market.team(search), scenario) == {("failing tool", "researcher", "search")}


async def test_an_analyst_that_makes_up_a_price():
    wrong = [analysis(Inkwell=12, Quillo=8, Padnote=price) for price in (5.99, 6.5, 6.99, 7.25, 5.49, 5.75, 6.25, 6.75)]

    def scenario(number):
        tries = {1: 1, 3: 2, 6: 1, 8: 8}.get(number, 0)
        return ASK, {"researcher": RESEARCH, "analyst": [*wrong[:tries], GOOD], "writer": [BRIEF]}

    assert await findings(load("market_brief").agent, scenario) == {("invented values", "analyst", None)}


async def test_a_reviewer_that_is_never_satisfied():
    class Review(BaseModel):
        approved: bool
        comment: str

    market = load("market_brief")
    researcher = Agent("researcher", "Search, then report every vendor and its price.", tools=[market.search])
    analyst = Agent("analyst", "Finish with every vendor in the research and a conclusion.", gives=market.Analysis)
    writer = Agent("writer", "Write a market brief of one paragraph.", takes=market.Outline)
    reviewer = Agent("reviewer", "Approve the brief only if nothing could be improved.", gives=Review)
    again = SendBack(reviewer, to=writer, when=lambda it: None if it.approved else it.comment, times=4)

    def scenario(number):
        comments = [
            "Make it shorter.",
            "Add more detail.",
            "Too long now.",
            "It needs more detail.",
            "Make it shorter.",
        ]
        verdicts = [(False, comment) for comment in comments] if number in (1, 5, 8) else [(True, "Good.")]
        reviews = [call("finish", approved=approved, comment=comment) for approved, comment in verdicts]
        return ASK, {"researcher": RESEARCH, "analyst": [GOOD], "writer": [BRIEF] * len(reviews), "reviewer": reviews}

    found = await findings(pipeline(researcher, analyst, writer, reviewer, back=[again]), scenario)
    assert found == {("failing agent", "reviewer", None)}


# Escalation


async def test_a_tool_that_returns_a_whole_log():
    support = load("escalate")

    @tool(effect="read")
    def read_log(job: Grounded[str]) -> str:
        """Read the log of a job, by its number."""
        noise = "".join(f"DEBUG job {job} worker {n % 7} fetched batch {n} in {n * 13 % 90} ms\n" for n in range(1200))
        return noise + support.read_log(job)

    def scenario(number):
        if number not in (1, 4, 6, 9):
            answer = call("finish", text=support.FAQ["invoice"], confidence="high")
            return "Can you help with my invoice?", {"helpdesk": [call("search_faq", question="invoice"), answer]}
        return "What happened to export job 7312?", {
            "helpdesk": [call("search_faq", question="export job"), call("finish", text="Unknown.", confidence="low")],
            "engineer": [call("read_log", job="7312"), call("finish", text=support.LOGS["7312"], confidence="high")],
        }

    engineer = support.engineer.replace(tools=[read_log], requires=[read_log])
    root = escalate(support.helpdesk, engineer, when=lambda answer: answer.confidence == "low")
    assert await findings(root, scenario) == {("bulky results", "engineer", "read_log")}
