"""Deleting threads for good."""

from collections.abc import Iterable
from contextlib import suppress

from remit.contracts.checks import check_name
from remit.contracts.errors import NotFound, ThreadBusy
from remit.engine.runs.runner import Runner


async def delete_thread(runner: Runner, name: str) -> None:
    check_name("thread", name)
    async with runner.writers.hold(name) as thread:
        await thread.lease.erase()
    runner.writers.forget(name)
    if thread.lease.epoch == 1:  # claiming it was what created it
        raise NotFound(f"There is no thread {name!r} in this store.")
    await runner.journal.database.scrub()


async def prune_threads(runner: Runner, names: Iterable[str], since: float) -> list[str]:
    """Delete those of these idle threads that have had no run since, and give their names."""
    deleted = []
    for name in names:
        with suppress(ThreadBusy):
            async with runner.writers.hold(name) as thread:
                last = thread.lease.last_run
                if last is None or (last.stopped is not None and last.stopped < since):
                    await thread.lease.erase()
                    deleted.append(name)
            runner.writers.forget(name)
    await runner.journal.database.scrub()
    return deleted
