"""One thread of examples/fleet.py over many ticks: does it stay within budget, remember, and open as fast?

    python benchmarks/fleet_ticks.py [--ticks 10000] [--tokens 6000]
    python benchmarks/fleet_ticks.py --model local --ticks 36 --tokens 2500 --folder DIR [--seconds 240]

Feedback is given before tick 3. The operator approves two of three stops, and leaves the third to be superseded.
Afterwards the agent is asked why it made its first launch. Without --model, a script that knows only what its request
holds plays the agent: that proves the mechanics, and says nothing about a model. With --folder, a later call goes on
where --seconds stopped this one.
"""

import argparse
import asyncio
import json
import os
import re
import runpy
import shutil
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from remit import Memory, Runtime
from remit.contracts import events as ev
from remit.contracts.text import estimate_tokens, to_json
from remit.models import Reply, Request, ToolMessage
from remit.models.resolve import resolve_model
from remit.runtime import journal_of
from remit.testing import ScriptedModel, call, text_of

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "fleet.py"))
THREAD, TICK = "fleet", "Tick."
FEEDBACK = "Knowledge base change: never stop i-0001, it holds the licence."
EARLY = 100
OPENINGS = 96  # ticks that are timed at each age: enough to span whole cycles of compaction


def operate(request: Request):
    """The example's instructions, as a script."""
    last = request.messages[-1]
    if not isinstance(last, ToolMessage):
        asked = re.fullmatch(r"Why did you launch (\S+)\?", last.text)
        return [call("observe"), call("recall", ref=f"why launch {asked[1]}")] if asked else call("observe")
    if last.tool != "observe":
        return last.text
    seen = json.loads(last.text[last.text.index("{") :])
    reason = f"At tick {seen['tick']} demand was {seen['demand_rps']} rps and load {seen['load_percent']}%."
    if seen["status"] == "overloaded":
        return call("launch_instance", reason=reason)
    if seen["status"] == "underused":
        return call("stop_instance", instance_id=seen["instances"][-1], reason=reason)
    return call("page_operator", alert_id=seen["alerts"][0]) if seen["alerts"] else f"{reason} Nothing changed."


class Watched:
    """A model, and what the benchmark needs to know of the requests that it gets."""

    def __init__(self, spec: str | None) -> None:
        self._model = resolve_model(spec) if spec else ScriptedModel(operate)
        self.name, self.window = self._model.name, getattr(self._model, "window", None)
        self.largest = self.without_feedback = 0
        self.first_at: tuple[float, float] | None = None
        self.last = ""

    async def complete(self, request: Request) -> Reply:
        self.first_at = self.first_at or clocks()
        text = text_of(request)
        self.largest = max(self.largest, estimate_tokens(request.instructions + to_json(request.tools) + text))
        if request.agent == "fleet":
            self.last = text
            self.without_feedback += FEEDBACK not in text
        getattr(self._model, "requests", []).clear()
        return await self._model.complete(request)


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def open_at(folder: Path, model: Watched) -> Runtime:
    os.environ["FLEET_STATE"] = str(folder / "fleet.json")
    return Runtime(folder / "remit.db", model=model)


async def tick(runtime: Runtime, agent, number: int, text: str = TICK):
    if number == 3:
        await runtime.tell(THREAD, FEEDBACK)
    run = await runtime.run(agent, text, thread=THREAD, run_id=f"tick-{number}", if_busy="supersede")
    if run.pending and run.pending[0].kind == "approval" and number % 3:
        await runtime.approve(run.pending[0].id)
        run = await runtime.resume(agent, run.id)
    return run


async def advance(folder: Path, model: Watched, agent, upto: int, deadline: float) -> bool:
    """Whether it got there."""
    async with open_at(folder, model) as runtime:
        done = [int(row.id[5:]) for row in await journal_of(runtime).runs(limit=1)]
        for number in range(max(done, default=0) + 1, upto + 1):
            if time.monotonic() > deadline:
                print(f"Stopped before tick {number}.")
                return False
            await tick(runtime, agent, number)
            if number < 3:
                model.without_feedback = 0
    return True


async def opening(folder: Path, agent, number: int) -> list[float]:
    """Milliseconds, by the clock and of CPU, from a new runtime to its first request."""
    model, began = Watched(None), clocks()
    async with open_at(folder, model) as runtime:
        await tick(runtime, agent, number)
    return [1000 * (end - start) for start, end in zip(began, model.first_at, strict=True)]


async def compare_openings(early: Path, late: Path, agent, ticks: int) -> None:
    """In turns, so that a busy machine weighs on both alike."""
    pairs = [
        (await opening(early, agent, EARLY + n), await opening(late, agent, ticks + n)) for n in range(1, OPENINGS + 1)
    ]
    for index, clock in enumerate(("clock", "CPU")):
        young, old = (statistics.median(pair[age][index] for pair in pairs) for age in (0, 1))
        print(f"opening, {clock}: {young:.1f} ms from tick {EARLY}, {old:.1f} ms from tick {ticks}: {old / young:.2f}x")


async def report(folder: Path, model: Watched, agent, ticks: int) -> None:
    async with open_at(folder, model) as runtime:
        journal = journal_of(runtime)
        replies = await journal.events(THREAD, ev.Replied)
        results = await journal.events(THREAD, ev.Returned)
        print("runs:", dict(Counter(row.status for row in await journal.runs(limit=ticks))))
        print("calls:", dict(Counter(f"{it.tool} {it.fault or 'ok'}" for it in results)))
        print("ticks that acted on their status:", acted_rightly(replies, results), "of", ticks)
        print("compactions:", len(await journal.events(THREAD, ev.Compacted)))
        print(f"requests: {len(replies)}, with a budget of {agent.memory.tokens} tokens")
        print("  largest by the model's count:", max(it.usage.input_tokens or 0 for it in replies))

        launch = next((it for it in results if it.tool == "launch_instance" and not it.fault), None)
        if launch:
            calls = (made for reply in replies if reply.run_id == launch.run_id for made in reply.calls)
            reason = next(made.arguments["reason"] for made in calls if made.id == launch.call)
            question = f"Why did you launch {re.search(r'i-[0-9]+', launch.text)[0]}?"
            print(f"first launch: {launch.run_id}, {reason!r}; still in view: {reason in model.last}")
            run = await tick(runtime, agent, ticks + 1, question)
            recalled = [it for it in await journal.run_events(run.id) if getattr(it, "tool", "") == "recall"]
            print(f"{question} recall gave the reason: {any(reason in it.text for it in recalled)}")
            print(f"  {run.status}: {str(run.output or run.error)[:300]!r}")
        print("feedback in the last request:", FEEDBACK in model.last)
    print(f"journal: {(folder / 'remit.db').stat().st_size / 2**20:.1f} MiB")


def acted_rightly(replies: list[ev.Replied], results: list[ev.Returned]) -> int:
    """Ticks whose launches and stops were just those that the status they first observed calls for."""
    due = {"overloaded": ["launch_instance"], "underused": ["stop_instance"], "healthy": []}
    status = {it.run_id: json.loads(it.text)["status"] for it in results[::-1] if it.tool == "observe" and not it.fault}
    made: dict[str, list[str]] = {}
    for reply in replies:
        made.setdefault(reply.run_id, []).extend(it.name for it in reply.calls if it.name.endswith("_instance"))
    return sum(made[run] == due[seen] for run, seen in status.items())


async def main(options: argparse.Namespace, scratch: Path) -> None:
    agent, model = EXAMPLE["agent"].replace(memory=Memory(tokens=options.tokens)), Watched(options.model)
    folder, deadline = options.folder or scratch / "late", time.monotonic() + options.seconds
    folder.mkdir(parents=True, exist_ok=True)
    early = folder / "early"
    is_timed = not options.model and options.ticks > EARLY
    if is_timed and not early.exists():
        await advance(folder, model, agent, EARLY, float("inf"))
        shutil.copytree(folder, early)
    if await advance(folder, model, agent, options.ticks, deadline):
        await report(folder, model, agent, options.ticks)
        if is_timed:
            await compare_openings(early, folder, agent, options.ticks + 1)
    print("in this process, the largest request by Remit's estimate, those for notes included:", model.largest)
    print("in this process, requests from tick 3 on that lacked the feedback:", model.without_feedback)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ticks", type=int, default=10_000)
    parser.add_argument("--tokens", type=int, default=EXAMPLE["agent"].memory.tokens)
    parser.add_argument("--model")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args(), Path(scratch)))
