"""What a handoff costs after a long conversation: the runtime's time, and the size of the brief.

    python benchmarks/handoff_cost.py

Each turn is a question, a lookup that returns 2 KB, and an answer. The last turn is handed off. The time runs from the
sender's decision to the receiver's first request, with the journal on disk and default settings. The model is a script
in this process, so no time goes to HTTP. On a busy machine, go by the CPU time, which includes the journal's threads.
"""

import asyncio
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from remit import Agent, Runtime, tool
from remit.models import RawCall, Reply, Request, ToolMessage

ORDER, LAST_WORDS = "ORDER-7731", "I want a refund."
REPEATS = {40: 21, 400: 7}  # by the number of turns
ITEMS = ["Desk lamp", "Kettle", "Armchair", "Backpack", "Toaster"]


def prose(turn: int) -> str:
    return "lorem ipsum dolor " * 114


def records(turn: int) -> str:
    common = {"status": "delivered", "placed": "2025-03-04", "note": "Left with a neighbour, as asked."}
    orders = [{"order_id": f"W{turn:03}{n:03}", "item": ITEMS[n % 5], "total": turn + n * 3.5} for n in range(13)]
    return json.dumps([order | common for order in orders])


class Milliseconds(NamedTuple):
    clock: float
    cpu: float


def now() -> Milliseconds:
    return Milliseconds(1000 * time.perf_counter(), 1000 * time.process_time())


class Script:
    """Looks something up on each turn and answers; then hands off, and notes when the receiver is called."""

    name = "script"

    def __init__(self, result: Callable[[int], str]) -> None:
        @tool(effect="read")
        async def look_up(turn: int) -> str:
            """Look up the account."""
            return result(turn)

        self.team = Agent("triage", "Help, or route.", tools=[look_up], handoffs=[Agent("billing", "Refund.")])
        self.turn = self.transcript = 0
        self.decided = self.received = now()
        self.brief = ""

    async def complete(self, request: Request) -> Reply:
        if request.agent == "billing":
            self.received = now()
            self.brief = "\n".join(message.text for message in request.messages)
            return Reply("Refunded.")
        if request.agent == "triage:notes":
            return Reply("The customer asks about their orders.")
        last = request.messages[-1]
        self.transcript += len(last.text)
        if isinstance(last, ToolMessage):
            return Reply(f"Your order W{self.turn:03}003 was delivered.")
        if last.text == LAST_WORDS:
            self.decided = now()
            return Reply(calls=[RawCall("handoff_to_billing", '{"reason": "A refund is wanted."}')])
        self.turn += 1
        return Reply(calls=[RawCall("look_up", json.dumps({"turn": self.turn}))])


async def hand_off_after(turns: int, runtime: Runtime, script: Script, thread: str) -> Milliseconds:
    script.turn = script.transcript = 0
    questions = [f"Where is {ORDER}?", *(f"Question {turn} about my account" for turn in range(1, turns))]
    for text in [*questions, LAST_WORDS]:
        if (run := await runtime.run(script.team, text, thread=thread)).error:
            raise SystemExit(f"The conversation failed: {run.error}")
    return Milliseconds(script.received.clock - script.decided.clock, script.received.cpu - script.decided.cpu)


async def main(store: Path) -> None:
    print(f"{'results':9}{'turns':>6}{'clock ms':>10}{'CPU ms':>8}{'brief':>7}{'of transcript':>15}  first order id")
    for result in prose, records:
        script = Script(result)
        async with Runtime(store, model=script) as runtime:
            await hand_off_after(2, runtime, script, f"{result.__name__} warm-up")
            for turns, repeats in REPEATS.items():
                threads = [f"{result.__name__} {turns} {repeat}" for repeat in range(repeats)]
                times = [await hand_off_after(turns, runtime, script, thread) for thread in threads]
                clock, cpu = map(statistics.median, zip(*times, strict=True))
                size = len(script.brief)
                print(
                    f"{result.__name__:9}{turns:6}{clock:10.1f}{cpu:8.1f}{size:7}"
                    f"{size / script.transcript:15.1%}  {'kept' if ORDER in script.brief else 'lost'}"
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder) / "remit.db"))
