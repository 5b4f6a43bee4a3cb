"""Who in this process may write to which thread. The store keeps other processes out."""

import asyncio
import threading
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from remit.context.history import TaskState
from remit.contracts.errors import StoreError, ThreadBusy
from remit.engine.state.redaction import Rewrite
from remit.engine.state.thread import Thread
from remit.journal.lease import Lease
from remit.journal.store import Journal

_WARM_THREADS = 64


class Writers:
    def __init__(self, journal: Journal, redact: Rewrite | None) -> None:
        self._journal, self._redact = journal, redact
        self._lock = threading.Lock()  # a runtime is shared by event loops
        self._held: set[str] = set()
        self._lines: dict[str, deque[object]] = {}
        self._warm: OrderedDict[str, tuple[int, int, dict[str, TaskState], bool]] = OrderedDict()

    @asynccontextmanager
    async def hold(self, name: str, *, force: bool = False) -> AsyncIterator[Thread]:
        """Be the thread's writer, or raise `ThreadBusy`."""
        with self._lock:
            if name in self._held:
                raise ThreadBusy(f"Thread {name!r} has a run in progress.")
            self._held.add(name)
        claim = asyncio.ensure_future(self._journal.claim(name, force=force))
        thread = None
        try:
            lease = await asyncio.shield(claim)
            tasks, has_every_peer = self._take_warm(lease)
            thread = Thread(self._journal, lease, self._redact, tasks)
            thread.has_every_peer |= has_every_peer
            yield thread
            await thread.flush()
            self._keep_warm(thread)
        finally:
            try:
                await _let_go(claim, thread)
            finally:
                self._held.discard(name)

    @contextmanager
    def in_line(self, name: str) -> Iterator["Place"]:
        """A place among those who queue for the thread."""
        place = Place(self._lines, name)
        with self._lock:
            self._lines.setdefault(name, deque()).append(place)
        try:
            yield place
        finally:
            with self._lock:
                self._lines[name].remove(place)
                if not self._lines[name]:
                    del self._lines[name]

    def forget(self, name: str) -> None:
        self._warm.pop(name, None)

    def _take_warm(self, lease: Lease) -> tuple[dict[str, TaskState], bool]:
        """The tasks as this process left them, if nobody has written since, and whether they are all of the peers."""
        with self._lock:
            number, seq, tasks, has_every_peer = self._warm.pop(lease.thread, (0, 0, {}, False))
        return (tasks, has_every_peer) if (number, seq) == (lease.number, lease.last_seq) else ({}, False)

    def _keep_warm(self, thread: Thread) -> None:
        with self._lock:
            self._warm[thread.name] = thread.lease.number, thread.seq, thread.worth_keeping(), thread.has_every_peer
            if len(self._warm) > _WARM_THREADS:
                self._warm.popitem(last=False)


class Place:
    def __init__(self, lines: dict[str, deque[object]], name: str) -> None:
        self._lines, self._name = lines, name

    @property
    def is_first(self) -> bool:
        return self._lines[self._name][0] is self


async def _let_go(claim: asyncio.Future[Lease], thread: Thread | None) -> None:
    """Save what was recorded and release the lease, even if the holder was interrupted while claiming it."""
    with suppress(ThreadBusy, StoreError):
        lease = await claim
        if thread:
            thread.on_mail = None
            with suppress(StoreError):
                await thread.flush()
        await lease.release()
