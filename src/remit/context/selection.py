"""Chooses the records that a receiver is likely to need, and the fields of each that are worth their space."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from remit.context.discussion import Discussion
from remit.context.formats import PROSE
from remit.context.identifiers import identifiers_in, introduced
from remit.context.records import SHORT, Row, holds_identifier, rows_of
from remit.context.steps import Did, Heard, Spoke, Step
from remit.contracts.brief import Brief, Record
from remit.contracts.text import Json, shorten

_SCANNED = 24_000  # characters of results read for one brief, give or take a result
_RESULTS = 16
_SMALL_LIST = 6


@dataclass(slots=True)
class Choice:
    row: Row
    source: str
    score: float  # from 0 to about 3; at 1 and above, it is under discussion
    width: int  # about how many characters its fields may take
    place: tuple[int, int]  # the step and the row, which is the order that it is shown in

    def record(self, discussion: Discussion) -> Record:
        fields = _trim(self.row.fields, self.width, discussion)
        return Record(label=shorten(self.row.label, SHORT), fields=fields, source=self.source)


def choose(steps: Sequence[Step], calls: Sequence[tuple[int, Did]], discussion: Discussion) -> list[Choice]:
    """The records worth carrying from `calls`, each given with its position in `steps`, and from earlier briefs."""
    last_spoke = next((at for at in reversed(range(len(steps))) if isinstance(steps[at], Spoke)), -1)
    choices: list[Choice] = []
    for age, (at, call) in enumerate(_worth_reading(calls, discussion)):
        if len(call.result) <= SHORT and call.write:
            continue  # its action shows all of it
        rows = rows_of(call.result, call.tool, discussion.identifiers)
        if len(call.result) <= 2 * SHORT and all(row.fields.keys() == {PROSE} for row in rows):
            rows = [Row(call.tool, fields={PROSE: call.result.strip()})] if call.result.strip() else []
        scores = _score(rows, discussion, unseen=at > last_spoke)
        for position, row in enumerate(rows):
            if row in scores:
                score, width = scores[row]
                choices.append(Choice(row, call.ref or call.tool, score * 0.98**age, width, (at, position)))
    read = {choice.source for choice in choices}
    briefs = [(at, step) for at, step in enumerate(steps) if isinstance(step, Brief)]
    for at, brief in reversed(briefs):
        carried = [
            record for record in brief.ids if record.source not in read and record.source not in ("user", "brief")
        ]
        read.update(record.source for record in carried)
        for position, record in enumerate(carried):
            named = max((discussion.mentions(term) for term in _terms(record.fields) if len(str(term)) > 4), default=0)
            score = 0.6 + 0.1 * position / len(carried) + discussion.freshness(named)
            choices.append(Choice(Row(record.label, None, record.fields), record.source, score, 1000, (at, position)))
    return sorted(choices, key=lambda choice: -choice.score)


def _worth_reading(calls: Sequence[tuple[int, Did]], discussion: Discussion) -> Iterator[tuple[int, Did]]:
    """The latest results; then the first, which often say who the user is, and any that hold what is being named."""
    room = _SCANNED
    latest = 0
    for at, call in reversed(calls[-_RESULTS:]):
        if room <= 0:
            break
        room -= min(len(call.result), _SCANNED // 4)
        latest += 1
        yield at, call
    older = calls[: len(calls) - latest]
    yield from older[:2]
    missing = [name for name in discussion.identifiers[:8] if not any(name in c.result for _, c in calls[-latest:])]
    for at, call in reversed(older[2:][-100:]):
        if found := [name for name in missing if call.result.find(name, 0, _SCANNED) >= 0]:
            missing = [name for name in missing if name not in found]
            yield at, call


def _score(rows: list[Row], discussion: Discussion, *, unseen: bool) -> dict[Row, tuple[float, int]]:
    """The score and width of those rows of one result that deserve a place. Nobody has spoken of an `unseen` one yet."""
    lists: dict[str, list[Row]] = {}
    for row in rows:
        lists.setdefault(row.label, []).append(row)
    scores: dict[Row, tuple[float, int]] = {}
    for siblings in lists.values():
        evidence = _evidence(siblings, discussion)
        best = max(evidence)
        for position, (row, found) in enumerate(zip(siblings, evidence, strict=True)):
            outer = row.parent is None or not row.parent.fields
            if len(siblings) == 1 and outer:
                scores[row] = (1.0 + min(found, 1.0), 300)
            elif found >= 0.3 and found >= 0.45 * best:
                scores[row] = (1.0 + min(found, 2.0) * found / best, 160)
            elif unseen and (outer or _names_something(row)):
                scores[row] = (0.9 * 0.95**position, 160)
            elif len(siblings) <= _SMALL_LIST and _names_something(row):
                scores[row] = (0.7, 60)
            elif position < 3 and best < 0.3 and _names_something(row):
                scores[row] = (0.4, 60)
    for row in reversed(rows):  # an item makes no sense without the order that it is in
        if row in scores and row.parent and row.parent.fields:
            score, width = scores.get(row.parent, (0.0, 60))
            scores[row.parent] = (max(score, scores[row][0] + 0.001), width)
    return scores


def _evidence(siblings: list[Row], discussion: Discussion) -> list[float]:
    """How strongly the conversation points at each row. A value that many rows share points at none of them."""
    mentions = discussion.mentions
    mentioned = [{term for term in _terms(row.fields) if mentions(term)} for row in siblings]
    shared = Counter(term for terms in mentioned for term in terms)
    weights = {
        term: discussion.freshness(mentions(term)) * min(len(str(term)), 6) / 6 / count
        for term, count in shared.items()
    }
    return [sum(sorted(weights[term] for term in terms)) for terms in mentioned]


def _terms(fields: Json) -> list[Any]:
    """The scalars by which somebody might refer to a record."""
    terms: list[Any] = []
    for value in fields.values():
        kind = type(value)
        if kind is dict or kind is list:
            terms += [item for item in (value.values() if kind is dict else value) if type(item) not in (dict, list)]
        elif kind is str and value.count(" ") > 4:
            terms += [*identifiers_in(value), *(word for word in value.split() if word.istitle())]
        else:
            terms.append(value)
    return terms


def _names_something(row: Row) -> bool:
    return any(holds_identifier(key, value) for key, value in row.fields.items())


def _trim(fields: Json, width: int, discussion: Discussion) -> Json:
    """The identifiers, then what was mentioned, then the rest while there is room; in their own order."""
    ranked = []
    for position, (key, value) in enumerate(fields.items()):
        if holds_identifier(key, value):
            rank = 0
        elif any(map(discussion.mentions, _terms({key: value}))):
            rank = 1
        else:
            rank = 2 if discussion.mentions(key) or not position else 3
        ranked.append((rank, len(key) + len(str(value)), key))
    kept, used = set(), 0
    for rank, size, key in sorted(ranked):
        if used + size <= (width + 500, width + 160, width + 30, width)[rank] or not kept:
            kept.add(key)
            used += size
    return {key: value for key, value in fields.items() if key in kept}


def given_by_user(steps: Sequence[Step]) -> tuple[list[Record], list[Record]]:
    """The identifiers that the user gave, oldest first, labelled with their own words; then the doubtful ones."""
    sure: dict[str, Record | str] = {}
    doubtful: dict[str, Record | str] = {}
    asked = ""
    for step in steps:
        if isinstance(step, Spoke):
            asked = step.text
        elif isinstance(step, Heard):
            text = step.text if len(step.text) <= 4000 else f"{step.text[:2000]}\n{step.text[-2000:]}"
            for lead, token, is_sure in introduced(text):
                label = lead or " ".join(asked[-60:].split()[-5:])
                (sure if is_sure else doubtful).setdefault(token, label)
        elif isinstance(step, Brief):
            for record in step.ids:
                if record.source == "user":
                    token = str(next(iter(record.fields.values()), ""))
                    (sure if identifiers_in(token) else doubtful).setdefault(token, record)
    return _ends(sure, 24), _ends(doubtful, 6)


def _ends(found: dict[str, Record | str], count: int) -> list[Record]:
    """The oldest and the newest by turns, since the first thing named is as likely to matter as the last."""
    items = list(found.items())
    order = dict.fromkeys(at for near in range(min(len(items), count // 2)) for at in (near, len(items) - 1 - near))
    return [
        known if isinstance(known, Record) else Record(label=known, fields={"id": token}, source="user")
        for token, known in (items[at] for at in order)
    ]
