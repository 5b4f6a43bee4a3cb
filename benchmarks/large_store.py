"""How long the reporting commands take on a large SQLite store, start-up included.

    python benchmarks/large_store.py STORE [RUNS]

If STORE does not exist it is filled with copies of 100 scripted runs of a team of four, and one run of 5,000 events.
"""

import asyncio
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from remit import Agent, Brief, Limits, Runtime, ToolError, tool
from remit.engine.state.tally import Tally
from remit.runtime import journal_of
from remit.testing import ScriptedModel, call

ORIGINALS, REPEATS = 100, 5
chance = random.Random(1)


class Case(Brief):
    order_id: str


@tool(effect="read")
def find_orders(email: str) -> list[dict]:
    """List a customer's orders."""
    if chance.random() < 0.2:
        raise ToolError("The order service is down.")
    return [{"order_id": "A-1001", "total": 30}]


def refund(order_id: str) -> str:
    """Refund an order."""
    return "Refunded."


billing = Agent("billing", "Refund.", takes=Case, tools=[refund, Agent("auditor", "Check a refund.")])
agent = Agent("triage", "Route.", tools=[find_orders], handoffs=[billing, Agent("shipping", "Track parcels.")])


def script() -> list:
    detour = [call("handoff_to_shipping", reason="An order."), call("reject", reason="No parcel.")]
    audit = [call("auditor", goal="Check A-1001"), "It is in order."]
    return [
        call("find_orders", email="ana@example.com"),
        *(detour if chance.random() < 0.3 else []),
        call("handoff_to_billing", reason="Charged twice.", order_id="A-1001"),
        *(audit if chance.random() < 0.5 else []),
        call("refund", order_id="A-1001"),
        "Refunded.",
    ]


async def play(store: Path) -> None:
    steps = [step for _ in range(ORIGINALS) for step in script()]
    async with Runtime(store, model=ScriptedModel(steps)) as runtime:
        for number in range(ORIGINALS):
            await runtime.run(agent, "I was charged twice. I'm ana@example.com", run_id=f"run-{number}")


async def play_a_long_one(store: Path) -> None:
    steps = [[call("find_orders", email=f"{step}-{n}@example.com") for n in range(12)] for step in range(200)]
    async with Runtime(store, model=ScriptedModel([*steps, "Done."]), limits=Limits(model_calls=500)) as runtime:
        await runtime.run(agent, "Look everybody up.", run_id="long")


def multiply(store: Path, runs: int) -> None:
    """Each original run has a thread to itself, so both are numbered from 1 to ORIGINALS."""
    renamed = {
        "threads": ("number", {"number": "number + :by", "name": "name || '-' || :by"}),
        "runs": ("number", {"number": "number + :by", "thread": "thread + :by", "id": "id || '-' || :by"}),
        "events": ("thread", {"thread": "thread + :by", "run": "run + :by"}),
    }
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA synchronous = OFF")
        for table, (key, changes) in renamed.items():
            columns = ", ".join(changes.get(it[1], it[1]) for it in database.execute(f"PRAGMA table_info({table})"))
            for by in range(ORIGINALS, runs, ORIGINALS):
                copy = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE {key} <= {ORIGINALS}"
                database.execute(copy, {"by": by})
                database.commit()


async def tally_microseconds(store: Path) -> float:
    async with Runtime(store) as runtime:
        runs = [await journal_of(runtime).run_events(f"run-{number}") for number in range(ORIGINALS)]
    began = time.process_time()
    for events in runs:
        tally = Tally()
        for event in events:
            tally.apply(event)
        tally.encode()
    return (time.process_time() - began) / ORIGINALS * 1e6


def measure(*words: str) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    began, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, "-m", "remit", *words], check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return time.perf_counter() - began, sum(after[2:4]) - sum(before[2:4])


def main(store: Path, runs: int) -> None:
    if not store.exists():
        asyncio.run(play(store))
        multiply(store, runs)
        asyncio.run(play_a_long_one(store))
    with closing(sqlite3.connect(store)) as database:
        runs, events, most = database.execute(
            "SELECT count(*), sum(last_seq - first_seq + 1), max(last_seq - first_seq + 1) FROM runs"
        ).fetchone()
    print(f"{runs:,} runs, {events:,} events, {most:,} in the longest, {store.stat().st_size / 1e6:,.0f} MB")
    print(f"Keeping a run's counts costs {asyncio.run(tally_microseconds(store)):.0f} microseconds of CPU")
    for command in ("runs", "runs --search nowhere", "trace run-7", "trace long", "stats", f"doctor {__file__}"):
        times = [measure(*command.split(), "--store", str(store)) for _ in range(REPEATS)]
        clock, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"remit {command}: {clock:.2f} s, {cpu:.2f} s of CPU, at load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100_000)
