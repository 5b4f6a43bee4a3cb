"""A worker's side of a cluster: taking up a run that another process stored, and putting it down unfinished."""

import logging
from dataclasses import dataclass

from remit.contracts import events as ev
from remit.contracts.errors import StoreError, ThreadBusy, describe_error
from remit.contracts.outcomes import Failed
from remit.contracts.places import root_task
from remit.contracts.runs import UNFINISHED
from remit.engine.agents.agent import AnyAgent
from remit.engine.runs.runner import Runner
from remit.engine.runs.stored_orders import metadata_of, unpack
from remit.engine.runs.supervisor import Supervisor
from remit.engine.state.session import PUT_DOWN
from remit.engine.state.thread import Thread
from remit.journal.queue import Turn


@dataclass(eq=False, kw_only=True)
class AdvancingRunner(Runner):
    async def advance(self, root: AnyAgent, turn: Turn, *, force: bool = False) -> None:
        """Work until the run ends, waits or is put down. Raises `ThreadBusy` if its thread has a writer."""
        async with self.writers.hold(turn.thread, force=force) as thread:
            last = thread.lease.last_run
            try:
                if last and last.id == turn.run_id:
                    if last.status in UNFINISHED:
                        await self._continue(thread, root, None)
                elif last and last.status in UNFINISHED:
                    return  # it went ahead of the queue, and wakes the next run when it ends
                elif turn.order:
                    if await self.journal.queue.turn_of(turn.run_id) != turn:
                        raise ThreadBusy(f"Run {turn.run_id} has moved on.")
                    order = unpack(turn.order, root)
                    await self._make_way(thread, root, order)
                    await self._begin(thread, root, order, turn.run_id, None)
            except (StoreError, ThreadBusy):
                raise
            except Exception as error:  # such as `deps` raising. There is no caller to raise it to.
                logging.getLogger("remit").exception("Run %s cannot go on.", turn.run_id)
                await self._fail(thread, root, turn, error)

    def put_down(self, thread: str) -> None:
        """Start no more calls on the thread. `advance` returns once those that must not be repeated have ended."""
        if session := self._sessions.get(thread):
            session.halted = session.halted or PUT_DOWN
            session.lanes.changed.set()

    async def _fail(self, thread: Thread, root: AnyAgent, turn: Turn, error: Exception) -> None:
        cause = describe_error(error)
        if hasattr(thread, "run") and thread.run.id == turn.run_id:
            thread.record(ev.RunResumed(), thread.run.holder)
            await Supervisor(thread).finish(Failed(cause, "mismatch", thread.run.holder))
        else:
            listed, last = await self.journal.run(turn.run_id), thread.lease.last_run
            started = ev.RunStarted(root.name, listed.input, metadata_of(turn.order) if turn.order else {})
            thread.begin(started, turn.run_id, last.task if last else root_task(root.name))
            await Supervisor(thread).finish(Failed(cause, "error", thread.run.holder))
