"""Tokens saved by keeping work out of a context: a stumbling tool behind a child, and `dialogue` against one agent."""

import asyncio
import sqlite3
from contextlib import closing

from metering import MeteredModel, prose
from pydantic import BaseModel

from remit import Agent, Memory, Runtime, tool
from remit.patterns import dialogue
from remit.testing import call, text_of

ROOMY = Memory(tokens=200_000)  # so that nothing is compacted
TRIES = [
    "SELECT sum(amount) FROM sales WHERE region = 'north'",
    "SELECT sum(amount) FROM orders WHERE region = 'north'",
    "SELECT sum(cents) FROM orders WHERE region = 'north'",
    "SELECT dollars(sum(cents)) FROM orders WHERE area = 'north'",
    "SELECT sum(cents) / 100.0 FROM orders WHERE area = 'north'",
]
TURNS = 20


@tool(effect="read")
def query(sql: str) -> list:
    """Run a query on the sales database."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE orders AS SELECT 'north' AS area, 481250 AS cents")
        return database.execute(sql).fetchall()


async def five_tries(*, behind_a_child: bool) -> None:
    stumbling = [call("query", sql=sql) for sql in TRIES]
    analyst = Agent("analyst", prose(100), description="Answers questions from the database.", tools=[query])
    parent = Agent("parent", prose(300), tools=[analyst if behind_a_child else query], memory=ROOMY)
    work = [call("analyst", goal="Total the sales in the north.")] if behind_a_child else stumbling
    model = MeteredModel({"parent": ["Noted."] * 10 + [*work, "$4,812.50"], "analyst": [*stumbling, "$4,812.50"]})
    runtime = Runtime(":memory:", model=model)
    for _ in range(10):
        await runtime.run(parent, prose(3930), thread="t")
    model.bills.clear()
    earlier = len(model.requests)
    run = await runtime.run(parent, "What did we sell in the north?", thread="t")
    assert run.output == "$4,812.50"

    last, bill = text_of(model.seen_by("parent")[-1]), model.total
    stumbles = sum(sql in last for sql in TRIES[:-1])
    assert last.count("no such ") == stumbles
    assert len(model.requests) - earlier == bill.calls
    size = model.bills["parent"].read // model.bills["parent"].calls
    print(
        f"| {'Behind a child' if behind_a_child else 'Inline'} | {size:,} | {bill.calls} | {bill.tokens:,} "
        f"| {bill.cost(cached=True):,.0f} | {stumbles} |"
    )


class Notes(BaseModel):
    notes: list[str]


async def conversation(result_tokens: int) -> None:
    """Each message has 30 tokens, each plan and reply 80, and the memory gains 10 a turn. Every other turn looks up."""

    @tool(effect="read")
    def look_up(turn: int) -> str:
        """Look something up."""
        return prose(result_tokens)

    def acting():
        for turn in range(TURNS):
            yield from [call("look_up", turn=turn)] * (turn % 2)
            yield f"{turn}: {prose(80)}"

    alone = Agent("one agent", prose(400), tools=[look_up], memory=ROOMY)
    roles = dialogue(
        Agent("planner", prose(250), tools=[look_up]),
        Agent("voice", prose(150)),
        Agent("scribe", prose(60), gives=Notes),
    )
    model = MeteredModel(
        {
            "one agent": acting(),
            "planner": acting(),
            "voice": [f"{turn}: {prose(80)}" for turn in range(TURNS)],
            "scribe": [call("finish", notes=[prose(10)] * (turn + 1)) for turn in range(TURNS)],
        }
    )
    runtime = Runtime(":memory:", model=model)
    for agent in (alone, roles):
        for turn in range(TURNS):
            assert (await runtime.run(agent, f"{turn}: {prose(30)}", thread=agent.name)).status == "done"
    model.assert_finished()

    bills = model.bills | {"all three": model.bills["planner"] + model.bills["voice"] + model.bills["scribe"]}
    for name, bill in bills.items():
        print(f"| {result_tokens:,} | {name} | {bill.calls} | {bill.tokens:,} | {bill.cost(cached=True):,.0f} |")


async def main() -> None:
    print("| The tool is | Parent's context | Model calls | Tokens | Cost with a cache | Stumbles in the parent |")
    for behind_a_child in (False, True):
        await five_tries(behind_a_child=behind_a_child)
    print("\n| Tokens in a result | Agent | Model calls | Tokens | Cost with a cache |")
    for result_tokens in (100, 2000):
        await conversation(result_tokens)


if __name__ == "__main__":
    asyncio.run(main())
