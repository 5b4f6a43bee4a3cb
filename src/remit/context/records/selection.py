"""Chooses the records that a receiver is likely to need, and the fields of each that are worth their space."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from remit.context.records.columns import WIDE, Columns
from remit.context.records.discussion import Discussion, terms_of
from remit.context.records.formats import PROSE
from remit.context.records.identifiers import is_identifier
from remit.context.records.rows import SHORT, Row, holds_identifier, rows_of
from remit.context.steps import Did, Spoke, Step
from remit.contracts.brief import Brief, Record
from remit.contracts.text import shorten

# The scale on which records are scored.
_NAMED = 1.9  # the conversation points at it and at no other
DISCUSSED = 1.0
_ALONE = 0.95  # the one record of its result
_LISTED = 0.9  # one of a few, each with an identifier
_ASIDE = 0.8  # worth its space only when there is plenty
_SAMPLE = 0.4  # from the top of a list of which nothing was mentioned

_SCANNED = 6_000  # characters of the latest results that are read, once a task is long
_SMALL_LIST = 8
_CHANCE = 0.3  # evidence below this is coincidence; a word just said, which only one row holds, is about 1


@dataclass(slots=True)
class Choice:
    row: Row
    source: str
    score: float
    place: tuple[int, int]  # the step and the row, which is the order that it is shown in
    columns: Columns | None = None  # None for a record that an earlier brief has trimmed already
    details: bool = True

    def record(self) -> Record:
        fields = self.columns.trim(self.row.fields, details=self.details) if self.columns else self.row.fields
        return Record(label=shorten(self.row.label, SHORT), fields=fields, source=self.source, among=self.row.among)


def choose(steps: Sequence[Step], calls: Sequence[tuple[int, Did]], discussion: Discussion) -> list[Choice]:
    """The records worth carrying, best first, from `calls` (each with its position in `steps`) and earlier briefs."""
    last_spoke = next((at for at in reversed(range(len(steps))) if isinstance(steps[at], Spoke)), -1)
    reading = sorted(_worth_reading(calls, discussion), key=lambda entry: -entry[0])
    passed_over = _passed_over([call for at, call in reading if at < last_spoke], discussion)
    choices: list[Choice] = []
    for age, (at, call) in enumerate(reading):
        rows = _rows(call, discussion)
        scores = _score(rows, discussion, unseen=at > last_spoke, latest=age == 0)
        if call.ref in passed_over:
            scores = _at_a_glance(scores)
        tie = 0.001 * min(age, len(reading) - age)  # the first results often say who the user is
        lists: dict[str, Columns] = {}
        for position, row in enumerate(rows):
            if score := scores.get(row):
                columns = lists.setdefault(row.label, Columns(discussion))
                columns.rows.append(row.fields)
                if score >= _ALONE and row.outer:
                    columns.width = WIDE
                details = score >= _ALONE or at > last_spoke
                choices.append(Choice(row, call.ref or call.tool, score - tie, (at, position), columns, details))
    carried = _carried(steps, {"user", "brief", *(choice.source for choice in choices)}, discussion)
    return sorted([*_without_repeats(choices), *carried], key=lambda choice: -choice.score)


def _without_repeats(choices: list[Choice]) -> Iterator[Choice]:
    """A record that names nothing new waits behind those that do, and goes if it is not under discussion."""
    parents = {choice.row.parent for choice in choices}
    named: set[Any] = set()
    for choice in sorted(choices, key=lambda choice: -choice.score):
        row = choice.row
        names = [value for key, value in row.fields.items() if holds_identifier(key, value)]
        if row not in parents and (names or not row.outer) and named.issuperset(terms_of(names)):
            if names and not choice.details and not row.outer:
                continue
            choice.score = min(choice.score, _ASIDE + choice.score / 100)
        named.update(name for name in names if type(name) is not list)
        yield choice


def is_long(calls: Sequence[tuple[int, Did]]) -> bool:
    """Whether a task has read so much that it has probably moved on from most of it."""
    return len(calls) > 30 or sum(min(len(call.result), 3000) for _, call in calls) > 32_000


def _passed_over(calls: Sequence[Did], discussion: Discussion) -> set[str | None]:
    """Of records opened one after another to find one, those that nobody went on to name. `calls` is latest first."""
    lookups: dict[str, list[Did]] = {}
    for call in calls:
        if not call.write and len(call.arguments) == 1 and holds_identifier(*next(iter(call.arguments.items()))):
            lookups.setdefault(call.tool, []).append(call)
    return {
        call.ref
        for opened in lookups.values()
        if len(opened) > 2
        for call in opened[1:]
        if not any(map(discussion.spoken_of, terms_of(call.arguments.values())))
    }


def _at_a_glance(scores: dict[Row, float]) -> dict[Row, float]:
    """The outline of a result that was passed over, unless one of the items listed in it has been named since."""
    named = {row: score for row, score in scores.items() if score >= _NAMED and _names_something(row)}
    if any(row.among > 1 for row in named):
        return scores
    inner = {row: score for row, score in named.items() if not row.outer}
    return {row: _ASIDE for row in scores if row.outer} | inner


def _rows(call: Did, discussion: Discussion) -> list[Row]:
    if len(call.result) <= SHORT and call.write:
        return []  # its action shows all of it
    rows = rows_of(call.result, call.tool, discussion)
    text = call.result.strip() if len(call.result) <= 2 * SHORT else ""
    if text and all(row.fields.keys() == {PROSE} for row in rows):
        return [Row(call.tool, fields={PROSE: text})]
    return rows


def _carried(steps: Sequence[Step], settled: set[str], discussion: Discussion) -> Iterator[Choice]:
    """The records of earlier briefs, but for those whose source is `settled`. A later brief knows better."""
    briefs = [(at, step) for at, step in enumerate(steps) if isinstance(step, Brief) and step.ids]
    for at, brief in reversed(briefs[-4:]):
        records = [record for record in brief.ids if record.source not in settled]
        settled = settled | {record.source for record in records}
        for position, record in enumerate(records):
            names = [term for term in terms_of(record.fields.values()) if len(str(term)) > 4]
            named = discussion.freshness(max(map(discussion.mentions, names), default=0))
            score = _ASIDE + 0.1 * position / len(records) + named
            yield Choice(Row(record.label, None, record.fields, record.among), record.source, score, (at, position))


def _worth_reading(calls: Sequence[tuple[int, Did]], discussion: Discussion) -> Sequence[tuple[int, Did]]:
    """Of a long task: the latest results, the first, and any that hold what is being named."""
    if not is_long(calls):
        return calls
    room, latest = _SCANNED, 0
    while room > 0 and latest < 12:
        latest += 1
        room -= min(len(calls[-latest][1].result), _SCANNED // 3)
    chosen = [calls[0], *calls[-latest:]]
    seen = "".join(call.result[:_SCANNED] for _, call in chosen)
    missing = [name for name in discussion.identifiers[:4] if name not in seen]
    for at, call in reversed(calls[1:-latest][-100:]):
        if found := [name for name in missing if call.result.find(name, 0, _SCANNED) >= 0]:
            missing = [name for name in missing if name not in found]
            chosen.append((at, call))
    return chosen


def _score(rows: list[Row], discussion: Discussion, *, unseen: bool, latest: bool) -> dict[Row, float]:
    """The rows of one result that deserve a place. Nobody has spoken of an `unseen` one yet."""
    lists: dict[str, list[Row]] = {}
    for row in rows:
        lists.setdefault(row.label, []).append(row)
    scores: dict[Row, float] = {}
    for siblings in lists.values():
        evidence = _evidence(siblings, discussion)
        best = max(evidence)
        # Once one of some search results is picked, the others matter less than, say, the other items of an order.
        few = _SMALL_LIST // 2 if siblings[0].outer and best >= 1 and not unseen else _SMALL_LIST
        for position, (row, found) in enumerate(zip(siblings, evidence, strict=True)):
            if len(siblings) == 1 and row.outer:
                scores[row] = DISCUSSED + 0.5 + min(found, 0.5) if found >= 0.5 or unseen or latest else _ALONE
            elif found >= 1.2 or found >= max(_CHANCE, 0.6 * best):
                scores[row] = DISCUSSED + 0.1 + found / best * min(found, 1)
            elif len(siblings) <= few and _names_something(row):
                # The parts of a record that was opened come before the other results of a search.
                scores[row] = (DISCUSSED + 0.05 if unseen else _LISTED) - 0.03 * row.outer
            elif len(siblings) <= _SMALL_LIST // 2 and best >= _CHANCE and not row.outer:
                scores[row] = _ASIDE  # one member of three would mislead
            elif unseen and (row.outer or _names_something(row)):
                scores[row] = _ASIDE * 0.95**position
            elif position < (_SMALL_LIST if latest else 2) and best < _CHANCE and _names_something(row):
                scores[row] = _SAMPLE
    for row in reversed(rows):  # an item makes no sense without the order that it is in
        if row in scores and row.parent and not row.outer:
            scores[row.parent] = max(scores.get(row.parent, 0), scores[row] + 0.0001)
    return scores


def _evidence(siblings: list[Row], discussion: Discussion) -> list[float]:
    """How strongly the conversation points at each row. A value that many rows share points at none of them."""
    mentions = discussion.mentions
    mentioned = [set(filter(mentions, terms_of(row.fields.values()))) for row in siblings]
    weights = {}
    for term, count in Counter(term for terms in mentioned for term in terms).items():
        weights[term] = discussion.freshness(mentions(term)) * _telling(term) / count
    return [sum(sorted(map(weights.__getitem__, terms))) for terms in mentioned]


def _telling(term: Any) -> float:
    """How unlikely a value is to be mentioned by chance."""
    text = str(term)
    if is_identifier(text):
        return 3
    return 1.5 if isinstance(term, float) and len(text) > 4 else min(len(text) - 1, 5) / 5


def _names_something(row: Row) -> bool:
    return any(holds_identifier(key, value) for key, value in row.fields.items())
