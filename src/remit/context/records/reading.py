"""Which of a task's results are read for records. The cost of a brief must not grow with the length of a task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from remit.context.records.discussion import Discussion
from remit.context.records.formats import PROSE
from remit.context.records.rows import SHORT, Row, rows_of
from remit.context.steps import Did, Spoke, Step, Summary

Calls = Sequence[tuple[int, Did]]  # each with its position among the steps

_PAGE = 2_000  # characters; a longer result counts as this many
_UNSEEN_PAGES, _SEEN_PAGES = 12, 3  # that are read of a long task
_TOOLS = 6
_SEARCHED = 100  # results, for an identifier that has come up again


@dataclass(eq=False)
class Result:
    at: int
    call: Did
    rows: list[Row]
    unseen: bool  # the agent has said nothing since
    age: int  # how many calls have returned something since

    @property
    def fresh(self) -> bool:
        return self.unseen or self.age == 0

    @property
    def source(self) -> str:
        return self.call.ref or self.call.tool

    @cached_property
    def lists(self) -> list[list[Row]]:
        """The rows, with the members of each list together."""
        lists: dict[tuple[Row | None, str], list[Row]] = {}
        for row in self.rows:
            lists.setdefault((row.parent, row.label), []).append(row)
        return list(lists.values())

    @property
    def field_names(self) -> set[str]:
        return {name for row in self.rows for name in row.fields}

    @property
    def is_one_record(self) -> bool:
        return sum(row.parent is None for row in self.rows) == 1


def read(steps: Sequence[Step], calls: Calls, discussion: Discussion, *, long: bool) -> list[Result]:
    """The results that hold records, in order. A `long` task, or one that has been compacted, is only skimmed."""
    calls = [(at, call) for at, call in calls if call.result]
    spoke = next((at for at in reversed(range(len(steps))) if isinstance(steps[at], Spoke)), -1)
    if steps and isinstance(steps[0], Summary):
        chosen = _skimmed(calls, spoke, discussion)
    else:  # the first result often says who the user is
        chosen = calls[:1] + _skimmed(calls[1:], spoke, discussion) if long else calls
    ages = {at: age for age, (at, _) in enumerate(reversed(calls))}
    return [Result(at, call, rows, at > spoke, ages[at]) for at, call in chosen if (rows := _rows(call, discussion))]


def _skimmed(calls: Calls, spoke: int, discussion: Discussion) -> list[tuple[int, Did]]:
    """The latest results, the last of each tool, and any that hold what is being named."""
    chosen = dict(_latest([entry for entry in calls if entry[0] > spoke], _UNSEEN_PAGES))
    chosen |= _latest([entry for entry in calls if entry[0] < spoke], _SEEN_PAGES)
    chosen |= sorted({call.tool: (at, call) for at, call in calls}.values())[-_TOOLS:]
    for name in discussion.identifiers[:4]:
        candidates = [*chosen.items(), *calls[: -_SEARCHED - 1 : -1]]
        chosen |= next(([(at, call)] for at, call in candidates if call.result.find(name, 0, 3 * _PAGE) >= 0), [])
    return sorted(chosen.items())


def _latest(calls: Calls, pages: int) -> Iterator[tuple[int, Did]]:
    room = pages * _PAGE
    for at, call in reversed(calls):
        if (room := room - min(max(len(call.result), _PAGE // 4), _PAGE)) < 0:
            return
        yield at, call


def _rows(call: Did, discussion: Discussion) -> list[Row]:
    if call.write and len(call.result) <= SHORT:
        return []  # its action shows all of it
    rows = rows_of(call.result, call.tool, discussion)
    text = call.result.strip() if len(call.result) <= 2 * SHORT else ""
    if text and all(row.fields.keys() == {PROSE} for row in rows):
        return [Row(call.tool, fields={PROSE: text})]
    return rows
