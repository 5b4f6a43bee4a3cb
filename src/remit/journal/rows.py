"""Between table rows and values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from remit.contracts.events import Event, Status, decode
from remit.journal.database import Connection

EVENTS = """SELECT t.name, r.id, e.task, e.seq, e.at, e.kind, e.data
    FROM threads t JOIN events e ON e.thread = t.number LEFT JOIN runs r ON r.number = e.run"""

RUNS = """SELECT r.id, t.name, r.root, r.task, r.status, r.input, r.started, r.stopped, r.tokens, r.cost, r.number
    FROM runs r JOIN threads t ON t.number = r.thread"""


class RunRow(NamedTuple):
    """A line of the index of runs."""

    id: str
    thread: str
    root: str
    task: str  # the one that holds the thread
    status: Status
    input: str
    started: float
    stopped: float | None
    tokens: int | None
    cost: float | None
    number: int  # rises with each run in the store


def select_events(connection: Connection, rest: str, parameters: Sequence[Any] = ()) -> list[Event]:
    events = []
    for thread, run_id, task, seq, at, kind, data in connection.execute(f"{EVENTS} {rest}", parameters).fetchall():
        event = decode(data, kind)
        event.thread, event.run_id, event.task, event.seq, event.at = thread, run_id or "", task, seq, at
        events.append(event)
    return events


def without_kind(data: str) -> str:
    """An event's JSON, less its first field, which has a column of its own."""
    return "{" + (data.partition(",")[2] or "}")


def select_runs(connection: Connection, rest: str, parameters: Sequence[Any] = ()) -> list[RunRow]:
    return [RunRow(*row) for row in connection.execute(f"{RUNS} {rest}", parameters).fetchall()]


def wake_run(connection: Connection, run_id: str) -> None:
    """Ask for a worker, if the run is one that workers advance."""
    insert = "INSERT INTO wakes (run, thread, due) SELECT number, thread, 0 FROM runs WHERE id = ? AND dispatched = 1"
    connection.execute(insert, (run_id,))


def wake_next(connection: Connection, thread: int) -> None:
    """Ask for a worker for the first run in the thread's queue, if it has one."""
    insert = (
        "INSERT INTO wakes (run, thread, due) SELECT run, thread, 0 FROM queue WHERE thread = ? ORDER BY run LIMIT 1"
    )
    connection.execute(insert, (thread,))


def like(text: str) -> str:
    """A pattern for `lower(column) LIKE lower(?) ESCAPE '!'`, in which the database folds both sides alike."""
    return "%" + text.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
