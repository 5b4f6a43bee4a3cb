"""Journals written by releases, which every later one must open whole and resume. Never rewrite one.

To add a release's: python -m tests.journal.test_released tests/journal/released/VERSION.sqlite
"""

import asyncio
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from remit import Agent, Attachment, Brief, Grounded, Memory, Runtime, UnknownOutcome, flow, tool
from remit.insight.stats import load_stats
from remit.insight.trace import load_trace
from remit.runtime import journal_of
from remit.testing import ScriptedModel, call, text_of

each_release = pytest.mark.parametrize(
    "released", sorted(Path(__file__).with_name("released").glob("*.sqlite")), ids=lambda path: path.stem
)


class Refund(Brief):
    order_id: Grounded[str]


@tool(effect="read")
def look_up(topic: str) -> dict:
    return {"order_id": "ORD-4417", "notes": f"About {topic}. " + "Nothing to report. " * 30}


@tool(approval=True)
def refund(order_id: Grounded[str]) -> str:
    return f"Refunded {order_id}"


def mail(to: str) -> str:
    raise UnknownOutcome("The connection dropped")


billing = Agent("billing", "Refund.", takes=Refund, tools=[refund])
triage = Agent("triage", "Route.", tools=[look_up, mail], handoffs=[billing], memory=Memory(tokens=2000))
writer = Agent("writer", "Write.")


@flow
async def desk(task, brief) -> list[str]:
    task.state["turns"] = task.state.get("turns", 0) + 1
    onboarded = await (await task.delegate(writer, "Get ready")).send("Warm")
    forks = await onboarded.fork(["Greet"])
    case = await task.delegate(triage, brief.request)
    return [forks[0].output, case.output, await task.step(str, task.state["turns"])]


async def write(path):
    pages = [call("look_up", topic=f"page {n}") for n in range(8)]
    to_billing = call("handoff_to_billing", reason="Charged twice", order_id="ORD-4417")
    script = {
        "writer": [call("ask", question="What tone?"), "Ready.", "Hello."],
        "triage": [*pages, to_billing, "It is too old.", call("mail", to="ana"), pages[0], to_billing],
        "billing": [call("reject", reason="Too old"), call("refund", order_id="ORD-4417")],
    }
    async with Runtime(path, model=ScriptedModel(script)) as runtime:
        await runtime.tell("chat", "Never refund in cash")
        receipt = Attachment(b"PNG", "image/png", "receipt.png")
        await runtime.run(triage, "I was charged twice", thread="chat", run_id="finished", attachments=[receipt])
        await runtime.run(triage, "Mail me that", thread="chat", run_id="in-doubt", metadata={"user": "ana"})
        await runtime.run(desk, "Refund my order", run_id="waiting")


@pytest.fixture
def copy(released, tmp_path):
    return shutil.copy(released, tmp_path)


@each_release
async def test_opens_whole(copy):
    with closing(sqlite3.connect(copy)) as connection:
        [(stored,)] = connection.execute("SELECT count(*) FROM events")
    async with Runtime(copy) as runtime:
        journal = journal_of(runtime)
        assert len([*await journal.events("chat"), *await journal.events("waiting")]) == stored
        run = await runtime.get("finished")
        assert (run.status, run.output, run.usage.model_calls > 10) == ("done", "It is too old.", True)
        assert (run.handoffs[0].brief.order_id, run.handoffs[0].outcome.reason) == ("ORD-4417", "Too old")
        assert (await load_trace(journal, "waiting")).to_json()["status"] == "waiting"
        assert (await load_stats(journal)).to_json()["runs"] == 3


@each_release
async def test_waiting_runs_resume(copy):
    model = ScriptedModel({"billing": ["Refunded."], "triage": [call("recall", ref="r2"), "Mailed."]})
    async with Runtime(copy, model=model) as runtime:
        doubt, approval = await runtime.pending()
        assert (doubt.kind, approval.path) == ("unknown_outcome", ("desk", "billing"))
        await runtime.approve(approval.id)
        assert (await runtime.resume(desk, "waiting")).output == ["Hello.", "Refunded.", "1"]

        await runtime.answer(doubt.id, "It was sent")
        run = await runtime.resume(triage, "in-doubt")
        assert (run.output, run.metadata) == ("Mailed.", {"user": "ana"})
        seen = text_of(model.requests[-1])
        assert all(text in seen for text in ("Background", "Never refund in cash", "It was sent", "About page 0"))


if __name__ == "__main__":
    asyncio.run(write(sys.argv[1]))
