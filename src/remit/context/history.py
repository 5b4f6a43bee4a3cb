"""A task's state, which is nothing but a fold of its events."""

import copy
from dataclasses import dataclass, field

from remit.contracts import events as ev
from remit.contracts.messages import Call, Message
from remit.contracts.outcomes import Failed, Outcome, Question
from remit.contracts.text import shorten

_GOAL_CHARACTERS = 300
_MOST_CITED = 1000
_MOST_CHILDREN = 20


@dataclass(slots=True, eq=False)
class Slot:
    """One call, and how far it has got."""

    call: Call
    place: tuple[str, int, int]  # its run, its step, and its position in that step
    started: ev.Started | None = None  # its latest attempt
    attempts: int = 0
    pause: ev.Paused | None = None  # what it has waited for since
    result: ev.Returned | None = None


@dataclass(slots=True, eq=False)
class Entry:
    """A message to the task, or one of its own turns with the calls that it made."""

    event: ev.Said | ev.Briefed | ev.Noted | ev.Replied | ev.Called
    slots: list[Slot] = field(default_factory=list)
    unread: bool = False  # the work failed before a model had taken it
    shown: tuple[object, list[Message], int] | None = None  # the window's cache

    @property
    def results(self) -> list[ev.Returned]:
        return [slot.result for slot in self.slots if slot.result]


class TaskState:
    def __init__(self, id: str) -> None:
        self.id = id
        self.standing = ev.Standing()
        self.history: list[Entry] = []
        self.open: dict[str, Slot] = {}  # the calls without a result
        self.opener: Entry | None = None  # what set the task to work this time
        self.ended: ev.Ended | None = None
        self.setup: ev.Configured | None = None
        self.summary: ev.Compacted | None = None
        self.shared = 0  # the entries at the start that other forks have too

    @property
    def outcome(self) -> Outcome | None:
        return self.ended.outcome if self.ended else None

    @property
    def working(self) -> bool:
        return self.ended is None and bool(self.history or self.summary)

    def this_work(self) -> list[Entry]:
        """The entries since the opener, as far as compaction has left them."""
        start = self.opener.event.seq if self.opener else 0
        older = next((n for n in range(len(self.history), 0, -1) if self.history[n - 1].event.seq < start), 0)
        return self.history[older:]

    def fork(self, id: str, upto: int) -> "TaskState":
        """A task with the same past. Finished entries never change, so they are shared, encodings and all."""
        twin = copy.copy(self)
        twin.id, twin.history, twin.open, twin.shared = id, list(self.history), {}, len(self.history)
        twin.standing = copy.deepcopy(self.standing)
        twin.standing.forked_from.append((self.id, upto))
        twin.standing.children.clear()
        return twin

    def apply(self, event: ev.Event) -> None:
        standing = self.standing
        match event:
            case ev.Replied() | ev.Called():
                self._add_turn(event)
            case ev.Started() if slot := self.open.get(event.call):
                slot.started, slot.pause = event, None
                slot.attempts += 1
            case ev.Paused() if slot := self.open.get(event.call):
                slot.pause = event
            case ev.Returned():
                self._add_result(event)
            case ev.Said() | ev.Briefed():
                self._receive(event)
            case ev.Noted():
                self.history.append(Entry(event))
                standing.pins = standing.pins if event.pins is None else event.pins
            case ev.Ended():
                self.ended = event
                if isinstance(event.outcome, Failed) and event.outcome.kind == "error":
                    self._mark_unread()
                if event.next and event.outcome:  # a rejection goes back once, or two peers could swap it for ever
                    standing.sender = None
            case ev.Reopened():
                self._reopen(event.calls)
            case ev.Configured():
                self.setup = event
            case ev.StateSaved():
                standing.state = event.state
            case ev.Compacted():
                self.summary, self.standing, self.shared = event, copy.deepcopy(event.standing), 0
                self.history = [entry for entry in self.history if entry.event.seq >= event.keep_from]

    def _add_turn(self, event: ev.Replied | ev.Called) -> None:
        calls, unseen = (event.calls, event.unseen) if isinstance(event, ev.Replied) else ((event.call,), 0)
        slots = [Slot(call, (event.run_id, event.step, position)) for position, call in enumerate(calls)]
        self.history.insert(max(len(self.history) - unseen, 0), Entry(event, slots))
        self.open.update((slot.call.id, slot) for slot in slots)
        self.standing.step = event.step

    def _add_result(self, event: ev.Returned) -> None:
        standing = self.standing
        if slot := self.open.pop(event.call, None):
            slot.result = event
        if event.fault is None and event.tool not in standing.succeeded and _is_work(event):
            standing.succeeded.append(event.tool)
        if event.cites:
            self._cite(event.cites)
        if event.child:
            standing.children.pop(event.child.task, None)
            standing.children[event.child.task] = event.child.status
            if len(standing.children) > _MOST_CHILDREN:  # the oldest goes, but one that awaits an answer goes last
                del standing.children[min(standing.children, key=lambda id: standing.children[id] == "question")]

    def _receive(self, event: ev.Said | ev.Briefed) -> None:
        standing, entry = self.standing, Entry(event)
        answers = isinstance(self.outcome, Question) and isinstance(event, ev.Said)
        if not (self.working or answers):
            self.opener = entry
            if standing.run_id != event.run_id:
                standing.run_id, standing.succeeded, standing.constraints = event.run_id, [], []
        self.history.append(entry)
        self.ended = None
        if isinstance(event, ev.Said):
            standing.goal = standing.goal or shorten(event.text, _GOAL_CHARACTERS)
            self._cite([attachment["ref"] for attachment in event.attachments])
            return
        self._cite(event.cites)
        standing.pins = standing.pins | event.pins
        standing.succeeded += event.succeeded
        if event.via != "rejection":
            standing.brief = event.brief
            standing.goal = event.brief.get("goal") or standing.goal
            standing.sender = event.sender if event.via == "handoff" else None
            standing.constraints = [c for c in event.brief.get("constraints", ()) if c not in event.pins.values()]

    def _mark_unread(self) -> None:
        """Its attachments may be what the model refused, and would then fail every later message too."""
        for at in reversed(range(len(self.history))):
            if isinstance(event := self.history[at].event, ev.Replied | ev.Called):
                break
            self.history[at] = Entry(event, unread=True)  # a new one, since forks share entries

    def _reopen(self, calls: list[str]) -> None:
        self.ended = None
        for slot in (slot for entry in self.this_work() for slot in entry.slots if slot.call.id in calls):
            slot.result = None
            self.open[slot.call.id] = slot

    def _cite(self, refs: list[str]) -> None:
        if refs:
            kept = [ref for ref in self.standing.cited if ref not in refs]
            self.standing.cited = [*kept, *refs][-_MOST_CITED:]


def _is_work(result: ev.Returned) -> bool:
    return result.child.status == "done" if result.child else result.role in ev.TOOL_ROLES
