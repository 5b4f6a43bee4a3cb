"""What a task and those before it have done: reads, writes, failures and rejections, each counted once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from remit.context.records.rows import SHORT, excerpt
from remit.context.rendering import action_line
from remit.context.steps import Did, Step
from remit.contracts.brief import Action, Brief, Failure, ref_number
from remit.contracts.text import Json, shorten, to_json

Keep = Callable[[str, Sequence[str]], str]
"""Stores a text, with the references that it mentions, and returns a new reference that `recall` opens."""

_OTHER_TOOLS = "other tools"


class Ledger:
    """Work that passes to a peer and back is told twice, by the task's own steps and by the brief that returns."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.calls: list[tuple[int, Did]] = []  # those that succeeded and were not repeated, with their positions
        self.reads: list[Did | Action] = []
        self.writes: list[Action] = []
        self.counts: list[Action] = []  # writes that were collapsed before
        self._failures: dict[tuple[str, str], Did | Failure] = {}
        reads: dict[object, tuple[int, Did | Action]] = {}
        for at, step in enumerate(steps):
            if isinstance(step, Brief):
                self._inherit(step)
                known = {read.ref for _, read in reads.values()}
                reads |= {a.ref or _key(a): (at, a) for a in step.actions if not a.write and a.ref not in known}
            elif isinstance(step, Did):
                self.writes += step.nested
                key = (step.tool, step.result) if step.rejected else _key(step)
                self._failures.pop(key, None)  # an error is no news once the same call has succeeded
                if step.rejected or not step.ok:
                    self._failures[key] = step
                elif step.write:
                    self.writes.append(action_of(step))
                    self.calls.append((at, step))
                else:
                    reads[key, len(step.result), step.result[:200], step.result[-200:]] = (at, step)
        ordered = sorted(reads.values(), key=lambda entry: entry[0])
        self.reads = [read for _, read in ordered]
        self.calls += [(at, read) for at, read in ordered if isinstance(read, Did)]
        self.calls.sort(key=lambda entry: entry[0])

    @cached_property
    def is_long(self) -> bool:
        """Whether so much has been done that the task has probably moved on from most of it."""
        read = sum(min(len(call.result), 3000) for _, call in self.calls)
        return len(self.reads) + len(self.writes) > 30 or read > 32_000

    def failures(self, *, rejected: bool, latest: int) -> list[Failure]:
        found = [failure for failure in self._failures.values() if failure.rejected == rejected]
        return [_failure_of(failure) for failure in found[-latest:]]

    def _inherit(self, brief: Brief) -> None:
        for failure in brief.failures:
            key = (failure.what, failure.reason if failure.rejected else to_json(failure.arguments))
            self._failures.setdefault(key, failure)
        for count in (action for action in brief.actions if action.span):
            if not any(
                (known == count or _covers(known, count)) and known.count >= count.count for known in self.counts
            ):
                self.writes = [write for write in self.writes if not _covers(count, write)]
                self.counts = [*(known for known in self.counts if not _covers(count, known)), count]
        known = {write.ref or action_line(write) for write in self.writes}
        self.writes += [
            action
            for action in brief.actions
            if action.write
            and not action.span
            and (action.ref or action_line(action)) not in known
            and not any(_covers(count, action) for count in self.counts)
        ]


def action_of(call: Did | Action) -> Action:
    if isinstance(call, Action):
        return call
    if not call.write:
        return Action(tool=call.tool, arguments=abridged(call.arguments), ref=call.ref)
    result, reason = shorten(call.result, 100), shorten(call.reason, 200)
    return Action(
        tool=call.tool, arguments=abridged(call.arguments), write=True, ref=call.ref, result=result, reason=reason
    )


def faded(write: Action, age: int) -> Action:
    """A write as it is told once `age` others have followed it: without a long result, and later without its reason."""
    if age < 4:
        return write
    result, reason = write.result if len(write.result) <= SHORT else "", write.reason if age < 10 else ""
    return write.model_copy(update={"result": result, "reason": reason})


def counted(writes: Sequence[Action], tools: int, ref: str) -> list[Action]:
    """Writes, and earlier counts of them, as one count for each of at most `tools` tools."""
    names = list(dict.fromkeys(write.tool for write in writes if write.tool != _OTHER_TOOLS))
    named = set(names[:tools])
    groups: dict[str, list[Action]] = {}
    for write in writes:
        groups.setdefault(write.tool if write.tool in named else _OTHER_TOOLS, []).append(write)
    counts = []
    for tool, group in groups.items():
        numbers = [number for write in group for number in _span(write)]
        total = sum(write.count for write in group)
        counts.append(Action(tool=tool, write=True, ref=ref, count=total, span=(min(numbers), max(numbers))))
    return counts


def archive(writes: Sequence[Action], keep: Keep) -> str:
    """The reference of a list of `writes`. Earlier counts point on to their own lists, so nothing is stored twice."""
    refs = list(dict.fromkeys(write.ref for write in writes if write.ref))
    if len(refs) == 1 and all(write.span for write in writes):
        return refs[0]
    return keep("\n".join(map(action_line, writes)), refs)


def abridged(arguments: Json) -> Json:
    """Arguments with their long texts and lists cut short."""
    return {shorten(key, 60): _abridge(value, 3) for key, value in list(arguments.items())[:12]}


def _abridge(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return excerpt(value)
    if isinstance(value, dict):
        return {shorten(k, 60): _abridge(item, depth - 1) for k, item in list(value.items())[:8]} if depth else "…"
    if isinstance(value, list):
        return [_abridge(item, depth - 1) for item in value[:8]] + ["…"] * (len(value) > 8) if depth else "…"
    return value


def _failure_of(call: Did | Failure) -> Failure:
    if isinstance(call, Failure):
        return call
    reason = call.result if call.rejected else shorten(call.result, 200)
    arguments = {} if call.rejected else abridged(call.arguments)
    return Failure(what=call.tool, reason=reason, arguments=arguments, rejected=call.rejected, ref=call.ref)


def _key(call: Did | Action) -> tuple[str, str]:
    return call.tool, to_json(call.arguments)


def _span(write: Action) -> tuple[int, int]:
    return write.span or (number := ref_number(write.ref), number)


def _covers(count: Action, write: Action) -> bool:
    (first, last), (start, end) = _span(count), _span(write)
    return (
        count.tool in (write.tool, _OTHER_TOOLS)
        and 0 < first <= start
        and end <= last
        and (count.tool == write.tool or not write.span)
    )
