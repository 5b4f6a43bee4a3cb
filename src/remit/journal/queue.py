"""Runs that are left to workers: those that wait for their turn on a thread, and the word that wakes a worker.

A wake is written in the same transaction as its cause, and deleted once the cluster has heard it. So it may be
delivered twice, but it is never lost.
"""

import time
from collections.abc import Collection
from typing import NamedTuple

from remit.contracts import events as ev
from remit.contracts.errors import ThreadBusy, UsageError
from remit.journal.database import Connection, Database
from remit.journal.inbox import deposit, lock_thread
from remit.journal.rows import wake_next, wake_run

_REDELIVERY_SECONDS = 5
_WAKES_AT_ONCE = 50
_IN_TURN = "status IN ('running', 'waiting') ORDER BY first_seq IS NULL, number"


class Wake(NamedTuple):
    number: int
    run_id: str
    run_number: int
    root: str


class Turn(NamedTuple):
    """The run that a thread's next writer is to advance."""

    run_id: str
    thread: str
    status: ev.Status
    order: str | None  # until it has begun

    @property
    def is_under_way(self) -> bool:
        return self.status == "running" and self.order is None


class Progress(NamedTuple):
    seq: int  # of the thread's last event
    is_settled: bool  # ended, or waiting with no decision left to act on


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(
        self,
        started: ev.RunStarted,
        order: str,
        *,
        opens_thread: bool,
        may_wait: bool,
        supersede: ev.CancelRequested | None = None,
    ) -> bool:
        """List a run that has no events yet, behind those on its thread. False if its id is taken."""

        def work(connection: Connection) -> bool:
            thread = lock_thread(connection, started.thread)
            created = connection.execute(
                """INSERT INTO runs (id, thread, root, task, status, input, started, dispatched)
                   VALUES (?, ?, ?, ?, 'running', ?, ?, 1) ON CONFLICT DO NOTHING RETURNING number""",
                (started.run_id, thread, started.root, started.task, started.text, time.time()),
            ).fetchall()
            if not created:
                return False
            other = "SELECT 1 FROM runs WHERE thread = ? AND id <> ? LIMIT 1"
            if opens_thread and connection.execute(other, (thread, started.run_id)).fetchone():
                raise UsageError(f"There is a thread named {started.thread!r}. Give another run_id, or a thread.")
            unfinished = f"SELECT id, status FROM runs WHERE thread = ? AND id <> ? AND {_IN_TURN}"
            ahead = connection.execute(unfinished, (thread, started.run_id)).fetchall()
            if ahead and not may_wait:
                raise ThreadBusy(f"Thread {started.thread!r} has run {ahead[0][0]}, which is {ahead[0][1]}.")
            if supersede:
                _supersede(connection, thread, [id for id, _ in ahead], supersede)
            connection.execute("INSERT INTO queue VALUES (?, ?, ?)", (created[0][0], thread, order))
            if supersede or not ahead:
                wake_next(connection, thread)
            return True

        return await self._database.write(work, sync=True, repeatable=True)

    async def turn_of(self, run_id: str) -> Turn | None:
        """None if the run has ended, or is behind another."""
        select = f"""SELECT r.id, t.name, r.status, q.data
            FROM runs r JOIN threads t ON t.number = r.thread LEFT JOIN queue q ON q.run = r.number
            WHERE r.id = ? AND r.id = (SELECT id FROM runs WHERE thread = r.thread AND {_IN_TURN} LIMIT 1)"""
        found = await self._database.read(lambda connection: connection.execute(select, (run_id,)).fetchone())
        return Turn(*found) if found else None

    async def withdraw(self, thread: str, run_id: str) -> bool:
        """Cancel a run, if it has not begun."""

        def work(connection: Connection) -> bool:
            number = lock_thread(connection, thread)
            if withdrawn := _withdraw(connection, run_id):
                wake_next(connection, number)
            return withdrawn

        return await self._database.write(work, sync=True, repeatable=True)

    async def dispatch(self, run_id: str) -> None:
        """Leave a run to the workers from now on, and wake one."""

        def work(connection: Connection) -> None:
            connection.execute("UPDATE runs SET dispatched = 1 WHERE id = ?", (run_id,))
            wake_run(connection, run_id)

        await self._database.write(work, sync=True, repeatable=True)

    async def take_wakes(self, root: str, run_id: str | None = None) -> list[Wake]:
        """Some that are due. Nobody else gets them for a while; then they are due again, unless `delivered`."""
        now = time.time()
        select = f"""SELECT w.number, r.id, r.number, r.root FROM wakes w JOIN runs r ON r.number = w.run
                     WHERE w.due < ? AND r.root = ? {"AND r.id = ?" if run_id else ""} ORDER BY w.number LIMIT ?"""
        values = [now, root, *filter(None, [run_id]), _WAKES_AT_ONCE]
        due = [Wake(*row) for row in await self._database.read(lambda c: c.execute(select, values).fetchall())]

        def work(connection: Connection) -> list[Wake]:
            update = f"UPDATE wakes SET due = ? WHERE due < ? AND number IN ({_marks(due)}) RETURNING number"
            taken = connection.execute(update, [now + _REDELIVERY_SECONDS, now, *(it.number for it in due)]).fetchall()
            return [wake for wake in due if (wake.number,) in taken]

        return await self._database.write(work, repeatable=True) if due else []

    async def delivered(self, wakes: Collection[Wake]) -> None:
        delete, numbers = f"DELETE FROM wakes WHERE number IN ({_marks(wakes)})", [wake.number for wake in wakes]
        if wakes:
            await self._database.write(lambda connection: connection.execute(delete, numbers), repeatable=True)

    async def progress(self, run_ids: Collection[str]) -> dict[str, Progress]:
        select = f"""SELECT r.id, (SELECT coalesce(max(seq), 0) FROM events WHERE thread = r.thread),
                r.status <> 'running' AND NOT (r.status = 'waiting'
                    AND EXISTS (SELECT 1 FROM inbox WHERE thread = r.thread AND run = r.number))
            FROM runs r WHERE r.id IN ({_marks(run_ids)})"""
        rows = await self._database.read(lambda connection: connection.execute(select, list(run_ids)).fetchall())
        return {id: Progress(seq, bool(is_settled)) for id, seq, is_settled in rows}

    async def keep_schedule(self, id: str, thread: str | None, order: str) -> None:
        def work(connection: Connection) -> None:
            connection.execute(
                "INSERT INTO schedules VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET data = excluded.data",
                (id, thread and lock_thread(connection, thread), order),
            )

        await self._database.write(work, sync=True, repeatable=True)

    async def scheduled_order(self, id: str) -> str | None:
        select = "SELECT data FROM schedules WHERE id = ?"
        found = await self._database.read(lambda connection: connection.execute(select, (id,)).fetchone())
        return found[0] if found else None

    async def store_id(self) -> str:
        """Tells this journal from others that use the same cluster."""
        id: str = await self._database.read(lambda c: c.execute("SELECT id FROM remit_format").fetchone()[0])
        return id


def _supersede(connection: Connection, thread: int, run_ids: list[str], request: ev.CancelRequested) -> None:
    select = "SELECT e.data FROM pending p JOIN events e ON e.thread = p.thread AND e.seq = p.seq WHERE p.thread = ?"
    for (data,) in connection.execute(select, (thread,)).fetchall():
        if isinstance(pause := ev.decode(data, "paused"), ev.Paused) and pause.need == "unknown_outcome":
            raise ThreadBusy(f"The thread's last run is waiting for: unknown_outcome {pause.id}.")
    for run_id in run_ids:
        if not _withdraw(connection, run_id):
            connection.execute("UPDATE runs SET dispatched = 1 WHERE id = ?", (run_id,))
            deposit(connection, thread, ev.CancelRequested(request.reason, request.gently, run_id=run_id))


def _withdraw(connection: Connection, run_id: str) -> bool:
    update = "UPDATE runs SET status = 'cancelled', stopped = ? WHERE id = ? AND first_seq IS NULL RETURNING number"
    found = connection.execute(update, (time.time(), run_id)).fetchall()
    connection.executemany("DELETE FROM queue WHERE run = ?", found)
    return bool(found)


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
