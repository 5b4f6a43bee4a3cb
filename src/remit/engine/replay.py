"""Runs a flow's calls. Those that the journal holds are answered from it, in the order in which they first finished.

A call is known by what it asks, not by when it is made, so `asyncio.gather` replays. Nothing new starts until the flow
has made every recorded call again: if its code has changed, it is stopped before it can do harm.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from remit.context.history import Entry, Slot
from remit.contracts import events as ev
from remit.contracts.messages import Call
from remit.contracts.text import Json, fingerprint, shorten, to_json
from remit.engine.closing import abandon_call
from remit.engine.lanes import stop
from remit.engine.seat import Refusal, Seat

Perform = Callable[[Slot], Awaitable[None]]

_PATIENCE = 2.0  # seconds that a recorded call may take to recur, while others wait behind it
_TURNS_BETWEEN_RESULTS = 8  # of the event loop, for the flow to act on one result before it gets the next


class Mismatch(Exception):
    """The flow did not do what its journal says it did."""


class _Asked(NamedTuple):
    call: Call
    fingerprint: str
    perform: Perform


class Replay:
    def __init__(self, seat: Seat) -> None:
        self.seat = seat
        work = seat.task.this_work()
        self._opening = work[0].event.seq
        self._expected = {entry.event.call.id: entry.event for entry in work if isinstance(entry.event, ev.Called)}
        self._due = deque(sorted(_results(work), key=lambda result: result.seq))
        self._finished = {result.call for result in self._due}
        self._made = Counter[str]()
        self._held: dict[str, _Asked] = {}
        self._awaited: dict[str, asyncio.Future[ev.Returned]] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._unwanted: set[str] = set()
        self._changed = asyncio.Event()
        self._mismatch: str | None = None

    def name(self, tool: str, arguments: Json, key: str | None) -> Call:
        """The call, with the id that it has in every replay."""
        identity = fingerprint(tool, arguments if key is None else str(key))
        self._made[identity] += 1
        return Call(fingerprint(self._opening, identity, self._made[identity])[:16], tool, arguments)

    def make(self, call: Call, perform: Perform) -> asyncio.Future[ev.Returned]:
        asked = _Asked(call, fingerprint(call.name, call.arguments), perform)
        recorded = self._expected.pop(call.id, None)
        if recorded and recorded.fingerprint != asked.fingerprint:
            self._mismatch = f"it called {_shown(call)} where it had called {_shown(recorded.call)}"
        if call.id not in self._finished:
            self._held[call.id] = asked
        self._awaited[call.id] = asyncio.get_running_loop().create_future()
        self._changed.set()
        return self._awaited[call.id]

    def cancel(self, call: Call) -> None:
        self._unwanted.add(call.id)
        self._changed.set()

    async def others_finished(self) -> None:
        """Wait until nothing but questions is running."""
        while others := [
            lane
            for id, lane in self._running.items()
            if id in self.seat.task.open and self.seat.task.open[id].call.name != "ask"
        ]:
            await self.seat.session.lanes.idly(asyncio.wait(others))

    async def serve(self, body: asyncio.Task[Any]) -> None:
        """Serve the flow's calls until it returns, or its task ends in a question."""
        body.add_done_callback(lambda _: self._changed.set())
        try:
            while self.seat.task.working and not body.done():
                self._changed.clear()
                await self._advance()
            if self._expected:
                raise Mismatch(f"it ended without calling {self._next_expected()}")
            while writes := self.seat.session.lanes.writes(self.seat.task.id):
                await asyncio.wait(writes)
        finally:
            await stop([body, *self._running.values()])

    async def _advance(self) -> None:
        if self._mismatch:
            raise Mismatch(self._mismatch)
        for id in [id for id, lane in self._running.items() if lane.done()]:
            self._running.pop(id).result()
        if not self._expected:
            self._start_held()
            await self._stop_unwanted()
        if self._due and self._due[0].call in self._awaited:
            result = self._due.popleft()
            if not (future := self._awaited.pop(result.call)).done():
                future.set_result(result)
            for _ in range(_TURNS_BETWEEN_RESULTS):
                await asyncio.sleep(0)
        elif self._expected and self._awaited:
            try:
                await asyncio.wait_for(self._changed.wait(), _PATIENCE)
            except TimeoutError:
                new = [_shown(asked.call) for id, asked in self._held.items() if id not in self.seat.task.open]
                did = f"called {new[0]} where it had called" if new else "no longer calls"
                raise Mismatch(f"it {did} {self._next_expected()}") from None
        else:
            await self.seat.session.lanes.idly(self._changed.wait())

    def _start_held(self) -> None:
        seat, held, self._held = self.seat, self._held, {}
        for id, asked in held.items():
            if id not in seat.task.open:
                seat.record(ev.Called(seat.task.standing.step + 1, asked.call, asked.fingerprint))
            self._running[id] = seat.session.lanes.spawn(partial(self._perform, seat.task.open[id], asked.perform))
            self._running[id].add_done_callback(lambda _: self._changed.set())

    async def _perform(self, slot: Slot, perform: Perform) -> None:
        try:
            await perform(slot)
        except Refusal as refusal:
            self.seat.answer(slot, refusal.text, fault=refusal.fault)
        assert slot.result
        self._due.append(slot.result)

    async def _stop_unwanted(self) -> None:
        while ids := self._unwanted & self._running.keys():
            await stop([self._running.pop(id := ids.pop())])
            if slot := self.seat.task.open.get(id):
                await abandon_call(self.seat.thread, self.seat.task, slot, "cancelled by its caller")
                assert slot.result
                self._due.append(slot.result)

    def _next_expected(self) -> str:
        return _shown(next(iter(self._expected.values())).call)


def _results(work: list[Entry]) -> list[ev.Returned]:
    """The recorded results. That of a question to the flow's caller is the message that followed it."""
    results = [result for entry in work for result in entry.results]
    answers = [entry.event for entry in work[1:] if isinstance(entry.event, ev.Said)]
    for at, result in enumerate(results):
        if (result.tool, result.role, result.fault) == ("ask", "control", None):
            answer = next(said for said in answers if said.seq > result.seq)
            results[at] = ev.Returned(result.call, "ask", answer.text, "question", seq=answer.seq)
    return results


def _shown(call: Call) -> str:
    return f"{call.name} {shorten(to_json(call.arguments), 200)}"
