"""Chooses the records that a receiver is likely to need.

Where the conversation has picked from a list, the picks cross and the rest stay behind. Where it has not, the list
crosses in outline, for the receiver to pick from.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from remit.context.records.columns import Columns
from remit.context.records.discussion import Discussion, terms_of
from remit.context.records.formats import PROSE
from remit.context.records.reading import Result
from remit.context.records.rows import SHORT, Row
from remit.context.steps import Step
from remit.contracts.brief import Brief, Record
from remit.contracts.text import shorten

# The scale on which records are scored.
_PICKED = 4  # the conversation points at it; up to 1 more, by how clearly
DISCUSSED = 3  # a part of such a record
_NEARBY = 2  # one of a few
_LISTED = 1  # one of many, of which none was picked

# The scale of evidence, on which a word just said that only one row holds is about 1.
_CHANCE, _CLEAR = 0.5, 0.8

_FEW, _VERY_FEW = 8, 4  # members of a list
_RECENT = 12  # calls, after which a list that nobody picked from is forgotten

Evidence = dict[Row, float]


@dataclass(slots=True)
class Choice:
    row: Row
    source: str
    score: float
    place: tuple[int, int]  # the step and the row, which is the order that it is shown in
    columns: Columns | None = None  # None for a record that an earlier brief has trimmed already

    def record(self) -> Record:
        fields = self.columns.trim(self.row) if self.columns else self.row.fields
        return Record(label=shorten(self.row.label, SHORT), fields=fields, source=self.source, among=self.row.among)


def choose(steps: Sequence[Step], results: Sequence[Result], discussion: Discussion) -> list[Choice]:
    """The records worth carrying from `results` and from the briefs among `steps`, best first."""
    evidence = _evidence(results, discussion)
    passed_over = _passed_over(results, evidence, discussion)
    choices: list[Choice] = []
    for result in results:
        if result in passed_over:
            scores: dict[Row, float] = {result.rows[0]: _NEARBY}
        else:
            scores = _scores(result, evidence)
        tie = min(result.age, result.at, 50) / 1000  # the first results often say who the user is
        for members in result.lists:
            rows = [row for row in members if row in scores]
            picked = [row for row in rows if scores[row] >= _PICKED]
            columns = Columns(rows, picked, any(scores[row] >= DISCUSSED for row in rows), discussion)
            choices += [
                Choice(row, result.source, scores[row] + 0.05 - tie, (result.at, row.at), columns) for row in rows
            ]
    carried = _carried(steps, {"user", "brief", *(result.source for result in results)}, discussion)
    return sorted([*choices, *carried], key=lambda choice: -choice.score)


def _evidence(results: Sequence[Result], discussion: Discussion) -> Evidence:
    """How strongly the conversation points at each row, rather than at the others that its tool has returned."""
    rivals: dict[tuple[str, str], dict[Row, set[object]]] = defaultdict(dict)
    for result in results:
        # That a record was asked for by some value does not show that it was the one wanted.
        asked = {term for term in terms_of(result.call.arguments.values()) if not discussion.spoken_of(term)}
        for row in result.rows:
            terms = set(filter(discussion.mentions, terms_of(row.fields.values())))
            rivals[result.call.tool, row.label][row] = terms - asked
    evidence: Evidence = {}
    for mentioned in rivals.values():
        holders = Counter(term for terms in mentioned.values() for term in terms)
        weights = {term: discussion.weight(term) / count for term, count in holders.items()}
        if len(mentioned) > 1:  # what all of them hold points at none
            weights |= {term: 0 for term, count in holders.items() if count == len(mentioned)}
        evidence |= {row: sum(sorted(map(weights.__getitem__, terms))) for row, terms in mentioned.items()}
    for row in reversed([row for result in results for row in result.rows]):
        if row.parent:  # to name an item is to name the order that it is in
            evidence[row.parent] = max(evidence[row.parent], evidence[row])
    return evidence


def _passed_over(results: Sequence[Result], evidence: Evidence, discussion: Discussion) -> set[Result]:
    """Of records opened one after another to find one, those that nobody went on to name."""
    lookups = defaultdict(list)
    for result in results:
        if result.is_one_record and not result.unseen and not result.call.write:
            lookups[result.call.tool].append(result)
    return {
        result
        for opened in lookups.values()
        if len(opened) > 2
        for result in opened[:-1]
        if evidence[result.rows[0]] < _CLEAR
        and not any(map(discussion.spoken_of, terms_of(result.call.arguments.values())))
    }


def _scores(result: Result, evidence: Evidence) -> dict[Row, float]:
    """The rows of one result that deserve a place. Only a record that was picked brings its parts."""
    scores: dict[Row, float] = {}
    for rows in result.lists:
        parent = rows[0].parent
        if not parent and len(rows) == 1:
            scores[rows[0]] = _PICKED + (1 if result.fresh else min(evidence[rows[0]], 1))
        elif not parent or scores.get(parent, 0) >= _PICKED:
            ceiling = scores[parent] if parent else math.inf  # a part makes no sense without its record
            scores |= {row: min(score, ceiling) for row, score in _members(rows, result, evidence)}
    return scores


def _members(rows: list[Row], result: Result, evidence: Evidence) -> Iterator[tuple[Row, float]]:
    """The members of one list that deserve a place, with their scores."""
    best = max(evidence[row] for row in rows)
    are_parts = rows[0].parent is not None
    # Once one of some search results is picked, the others matter less than, say, the other items of an order.
    belong_together = are_parts or result.unseen
    few = sum(row.names_something for row in rows) <= (_FEW if belong_together or best < 1 else _VERY_FEW)
    undecided = result.unseen or (best < _CLEAR and result.age < _RECENT)
    for position, row in enumerate(rows):
        if evidence[row] >= max(_CHANCE, min(0.6 * best, 1.2)):
            yield row, _PICKED + evidence[row] / max(best, 1)
        elif few and row.names_something:
            yield row, DISCUSSED if belong_together else _NEARBY
        elif are_parts and len(rows) <= _VERY_FEW and best >= _CHANCE:
            yield row, _NEARBY  # one passenger of three would mislead
        elif undecided and (row.names_something or (result.fresh and _worth_a_look(row, position))):
            yield row, _LISTED + row.names_something / 4 + 0.5 / (position + 1)


def _worth_a_look(row: Row, position: int) -> bool:
    """Whether a row with no identifier earns a place: it is in a table, or opens a text."""
    return position < _VERY_FEW or (not row.parent and PROSE not in row.fields)


def _carried(steps: Sequence[Step], settled: set[str], discussion: Discussion) -> Iterator[Choice]:
    """The records of earlier briefs, but for those whose source is `settled`. A later brief knows better."""
    briefs = [(at, step) for at, step in enumerate(steps) if isinstance(step, Brief) and step.ids]
    for at, brief in reversed(briefs[-4:]):
        records = [record for record in brief.ids if record.source not in settled]
        settled = settled | {record.source for record in records}
        for position, record in enumerate(records):
            found = max(map(discussion.weight, terms_of(record.fields.values())), default=0)
            score = _PICKED + found / 3 if found >= _CLEAR else _NEARBY + position / len(records) / 2
            yield Choice(Row(record.label, None, record.fields, record.among), record.source, score, (at, position))
