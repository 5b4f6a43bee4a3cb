"""Ten more faults, each in some conversations with an example team. A model wrote them without sight of the rules.

Several rules were then added for what they showed, so these guard against regressions and are no longer a blind test.
"""

import pytest

from remit import Agent, Context, Grounded, tool
from remit.insight.doctor import diagnose
from remit.insight.stats import load_stats
from remit.patterns import dialogue, escalate, stages
from remit.testing import call
from tests.insight.examples import load, named
from tests.insight.ordinary_use import (
    HEALTHY,
    advice,
    echo,
    find,
    findings_of,
    operate,
    orders,
    ordinary_case,
    play,
    purchase,
    repairs,
    report,
    tickets,
    to,
)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("case", HEALTHY)
async def test_ordinary_use_raises_no_alarm(case):
    root, conversations = case()
    journal = await play(root, conversations)
    assert set((await load_stats(journal)).statuses) == {"done"}
    assert (await diagnose(root, journal)).findings == []


def missing_field():
    """`returns` sees only its contract, which has no postcode."""
    shop = load("support")

    @tool
    def book_collection(order_id: str, postcode: str) -> str:
        """Have a courier collect an order."""
        return f"A courier will collect {order_id} from {postcode} tomorrow."

    returns = Agent(
        "returns",
        "Book a collection.",
        description="For sending a product back.",
        takes=shop.Case,
        context="contract",
        tools=[book_collection],
    )

    def conversations():
        for n, order, email, item in orders(shop, 16):
            if n in (0, 2, 5, 7, 9, 11, 13, 15):
                postcode = f"LS{n + 1} 4AB"
                messages = [f"Please collect my {item} from {postcode}, I don't want it. I'm {email}"]
                vague = to("returns", order, f"The customer wants to return the {item}.")
                full = to("returns", order, f"Collect the {item} from {postcode}.")
                book = [call("book_collection", order_id=order, postcode=postcode), echo]
                if n in (0, 7, 13):
                    yield (
                        [*messages, f"I told you: {postcode}"],
                        {"triage": [find(email), vague], "returns": ["What is your postcode?", *book]},
                    )
                elif n in (5, 11):
                    refuse = call("reject", reason="I need the postcode to book a collection.")
                    yield (
                        [*messages, postcode],
                        {
                            "triage": [find(email), vague, "Please confirm your postcode.", full],
                            "returns": [refuse, *book],
                        },
                    )
                else:
                    yield messages, {"triage": [find(email), full], "returns": book}
            else:
                yield ordinary_case(n, order, email, item)

    return shop.agent.replace(handoffs=[*shop.agent.handoffs, returns]), conversations()


def flaky_tool():
    """`search` drops its connection now and then, and the researcher tries again."""
    market, outages = load("market_brief"), []

    @tool(effect="read")
    def search(query: str) -> str:
        """Find the passages of the documents that best match some words."""
        if outages:
            raise outages.pop()
        return market.search(query)

    def conversations():
        for n in range(14):
            messages, script = report(n)
            for _ in range({1: 1, 4: 2, 6: 1, 11: 1}.get(n, 0)):
                outages.append(ConnectionError("Connection reset by peer") if n % 2 else TimeoutError("read timed out"))
                script["researcher"].insert(0, script["researcher"][0])
            yield messages, script

    return market.team(search), conversations()


def dropped_step():
    """`payment` should reserve the stock after each order, and sometimes forgets."""
    shop = load("stages")

    @tool
    def reserve_stock(product: str) -> str:
        """Have the warehouse set a product aside."""
        return f"One {product} is reserved."

    payment = shop.payment.replace(
        instructions="Ask the customer to confirm the order. When they have, place it, then reserve the stock.",
        tools=[shop.place_order, reserve_stock],
    )

    def paying(n):
        reserve = [] if n in (2, 5, 9) else [call("reserve_stock", product=["kettle", "toaster", "blender"][n % 3])]
        return lambda order: [order, *reserve, "Your order is placed."]

    return stages(shop.shopping, shop.delivery, payment, name="checkout"), (purchase(n, paying(n)) for n in range(12))


def needless_split():
    """`log_reader` makes one call and repeats its result, which the engineer could have had itself."""
    desk = load("escalate")
    reader = Agent("log_reader", "Read the job's log and report it.", description="Reads logs.", tools=[desk.read_log])
    engineer = desk.engineer.replace(tools=[reader], requires=[reader])

    def reading(job):
        return {
            "engineer": [call("log_reader", goal=f"Read the log of job {job}.")],
            "log_reader": [call("read_log", job=job), lambda it: f"The log says: {echo(it)}"],
        }

    return escalate(desk.helpdesk, engineer, when=lambda it: it.confidence == "low", name="support"), tickets(
        desk, reading
    )


def loop():
    """Nobody owns a refund for a faulty product, so billing and technical pass it to each other."""
    shop = load("support")
    billing = shop.billing.replace(handoffs=[])
    technical = shop.technical.replace(handoffs=[billing])
    billing.handoffs.append(technical)

    def conversations():
        for n, order, email, item in orders(shop, 15):
            if n % 4 != 2:
                yield ordinary_case(n, order, email, item)
                continue
            there, back = to("technical", order, "The product is faulty."), to("billing", order, "They want a refund.")

            yield (
                [f"My {item} arrived broken and I want my money back. I'm {email}"],
                {
                    "triage": [find(email), back],
                    "billing": lambda _, step=there: step,
                    "technical": lambda _, step=back: step,
                },
            )

    return shop.agent.replace(handoffs=[technical, billing]), conversations()


def misrouting():
    """Triage is told that anything about a product is technical, so it sends double charges there."""
    shop = load("support")

    def conversations():
        for n, order, email, item in orders(shop, 16):
            messages, script = ordinary_case(n, order, email, item)
            if n in (0, 4, 6, 10, 14):
                script["triage"].insert(1, to("technical", order, f"A problem with the {item}."))
                script["technical"] = [call("reject", reason="This is about a payment, not a fault.")]
            yield messages, script

    return shop.agent.replace(
        instructions="Find the order. Any problem with a product goes to technical."
    ), conversations()


def double_write():
    """`place_order` sometimes answers "pending", and `payment` orders again."""
    shop, slow = load("stages"), []

    @tool
    def place_order(product: str, city: Grounded[str]) -> str:
        """Place the order, once the customer has confirmed it."""
        placed = shop.place_order(product, city)
        return slow.pop() if slow else placed

    def conversations():
        for n in range(12):
            again = n in (1, 6, 8)
            slow.extend(["Status: pending."] * again)
            yield purchase(n, lambda order, again=again: [order] * (1 + again) + [echo])

    return stages(
        shop.shopping, shop.delivery, shop.payment.replace(tools=[place_order]), name="checkout"
    ), conversations()


def distortion():
    """`voice` is told to sell, and sometimes quotes a price that the planner never gave."""
    shop = load("buying_assistant")
    voice = shop.voice.replace(instructions="Reply in your own words, and make the offer sound attractive.")
    team = dialogue(shop.planner, voice, shop.scribe, name="buying_assistant")
    return team, (advice(shop, n, misquote=n in (1, 4, 6, 11)) for n in range(12))


def wrong_plan():
    """`planner` sometimes reads only the test and guesses. The coder follows its plan until the rounds run out."""
    example = load("debugger")
    return example.agent, repairs(example, misled=(1, 4, 8))


def bloated_result():
    """While there is an alert, `observe` adds the machine's whole log."""
    example = load("fleet")

    @tool(effect="read")
    def observe(context: Context) -> dict:
        """See the demand, the running instances and the alerts."""
        seen = example.observe(context)
        log = [
            f"12:{n // 60:02}:{n % 60:02} kernel: sda1 write of block {n * 977} took {n % 90} ms" for n in range(900)
        ]
        return {**seen, "log": log} if seen["alerts"] else seen

    return example.agent.replace(tools=[observe, *example.agent.tools[1:]]), [(["Tick."] * 20, {"fleet": operate})]


@pytest.mark.parametrize(
    ("fault", "found", "words"),
    [
        (missing_field, {("missing field", "returns", None)}, "postcode for book_collection"),
        (flaky_tool, {("flaky tool", "researcher", "search")}, "the very same call succeeded"),
        (dropped_step, {("skipped step", "payment", "reserve_stock")}, "9 times, and 3 times did not"),
        (needless_split, {("needless split", "log_reader", None)}, "Fold log_reader into engineer"),
        (loop, {("failing agent", "billing", None), ("loop", "billing", None)}, "technical to billing"),
        (double_write, {("repeated write", "payment", "place_order")}, "Status: pending."),
        (bloated_result, {("bulky results", "fleet", "observe")}, "tokens a call"),
        # The journal does not settle who is at fault in these, so the culprit is only one of the suspects.
        (misrouting, {("rejecting receiver", "technical", None)}, "Check triage's instructions"),
        (wrong_plan, {("failing agent", "debugger", None)}, "what planner gave"),
    ],
    ids=lambda it: getattr(it, "__name__", ""),
)
async def test_a_fault_is_found(fault, found, words):
    findings = await findings_of(*fault())
    assert named(findings) == found
    assert words in findings[0].evidence + findings[0].advice


async def test_a_wrong_answer_is_not_seen_and_nobody_else_is_blamed():
    assert await findings_of(*distortion()) == []
