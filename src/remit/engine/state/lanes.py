"""The concurrent strands of a run, counted so as to tell when none of them can go on without a person."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from remit.contracts.places import is_within

Job = Callable[[], Awaitable[object]]

# Handing over between strands takes a few turns of the event loop, during which none of them counts as working.
_QUIET_TURNS = 64
_GRACE_SECONDS = 2.0


class Lanes:
    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self._working = 0
        self._parked: dict[str, asyncio.Future[None]] = {}
        self._writes: dict[asyncio.Future[None], str] = {}
        self._stopping: list[str] = []

    def spawn(self, job: Job) -> asyncio.Task[None]:
        async def lane() -> None:
            with self._counted(+1):
                await job()

        return asyncio.create_task(lane())

    async def together(self, jobs: Sequence[Job]) -> None:
        if len(jobs) == 1:
            await jobs[0]()
            return
        lanes = [self.spawn(job) for job in jobs]
        try:
            await self.idly(asyncio.gather(*lanes))
        finally:
            await stop(lanes)

    async def idly(self, others: Awaitable[object]) -> None:
        """Wait for something that is up to other lanes."""
        with self._counted(-1):
            await others

    async def park(self, pause: str) -> None:
        """Wait for a person."""
        self._parked[pause] = asyncio.get_running_loop().create_future()
        try:
            await self.idly(self._parked[pause])
        finally:
            self._parked.pop(pause, None)

    def unpark(self, pause: str) -> None:
        if (parked := self._parked.pop(pause, None)) and not parked.done():
            parked.set_result(None)

    async def are_stalled(self) -> bool:
        for _ in range(_QUIET_TURNS):
            if self._working or not self._parked:
                return False
            await asyncio.sleep(0)
        return bool(self._parked) and not self._working

    @contextmanager
    def writing(self, task: str) -> Iterator[None]:
        done = asyncio.get_running_loop().create_future()
        self._writes[done] = task
        try:
            yield
        finally:
            del self._writes[done]
            done.set_result(None)

    def writes(self, within: str | None = None) -> list[asyncio.Future[None]]:
        """The writes in flight, which had better not be interrupted."""
        return [done for done, writer in self._writes.items() if within is None or is_within(writer, within)]

    async def stop_gently(self, lanes: Collection[asyncio.Task[Any]], task: str, *, flow: str) -> None:
        """Stop the lanes of a task and all below it. They begin nothing meanwhile.

        The flow's own writes finish first. Those of its children get a moment, or a slow one could not be cancelled.
        """
        self._stopping.append(task)
        try:
            if writes := self.writes(task):
                await asyncio.wait(writes, timeout=_GRACE_SECONDS)
            if own := [done for done in self.writes(task) if self._writes[done] == flow]:
                await asyncio.wait(own)
            await stop(lanes)
        finally:
            self._stopping.remove(task)

    def is_stopping(self, task: str) -> bool:
        return any(is_within(task, it) for it in self._stopping)

    @contextmanager
    def _counted(self, change: int) -> Iterator[None]:
        self._count(change)
        try:
            yield
        finally:
            self._count(-change)

    def _count(self, change: int) -> None:
        self._working += change
        if self._parked and not self._working:
            self.changed.set()


async def stop(lanes: Collection[asyncio.Task[Any]]) -> None:
    """Cancel them, and wait until they have unwound."""
    running = [lane for lane in lanes if not lane.done()]
    for lane in running:
        if not lane.cancelling():
            lane.cancel()
    if running:
        await asyncio.wait(running)
    for lane in running:
        if not lane.cancelled():
            lane.exception()  # whatever it was, the reason for stopping matters more
