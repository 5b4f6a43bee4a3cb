"""Chooses the records that a receiver is likely to need.

Where the conversation has picked from a list, the picks cross and the rest stay behind. Where it has not, the list
crosses in outline, for the receiver to pick from.
"""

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
DISCUSSED = 3  # the conversation points at it, or at the record that it is part of; up to 1 more, by how clearly
_NEARBY = 2  # one of a few
_LISTED = 1  # one of many, of which none was picked

# The scale of evidence, on which a word just said that only one row holds is about 1, and an identifier 3.
_CHANCE, _CLEAR, _CERTAIN = 0.5, 0.8, 2.5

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
    passed_over = _passed_over(results, evidence, discussion) | set(_superseded(results))
    choices: list[Choice] = []
    for result in results:
        if result in passed_over:
            choices += _choices(result, {result.rows[0]: _NEARBY}, set(), discussion)
        else:
            choices += _choices(result, *_scores(result, evidence), discussion)
    carried = _carried(steps, {"user", "brief", *(result.source for result in results)}, discussion)
    return sorted([*choices, *carried], key=lambda choice: -choice.score)


def _choices(result: Result, scores: dict[Row, float], picked: set[Row], discussion: Discussion) -> Iterator[Choice]:
    tie = min(result.age, result.at, 50) / 1000  # the latest win, and the first, which often say who the user is
    for members in result.lists:
        rows = [row for row in members if row in scores]
        detailed = any(scores[row] >= DISCUSSED for row in rows)
        columns = Columns(rows, picked.intersection(rows), detailed, discussion)
        yield from (Choice(row, result.source, scores[row] + 0.05 - tie, (result.at, row.at), columns) for row in rows)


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


def _superseded(results: Sequence[Result]) -> Iterator[Result]:
    """Records that a later write, given the same arguments and more, has returned in their new state."""
    for write in (result for result in results if result.call.write):
        for earlier in (result for result in results if result.at < write.at and result.is_one_record):
            asked = earlier.call.arguments
            if asked and asked.items() <= write.call.arguments.items() and earlier.field_names <= write.field_names:
                yield earlier


def _scores(result: Result, evidence: Evidence) -> tuple[dict[Row, float], set[Row]]:
    """The rows of one result that deserve a place, and those that were picked. Only these bring their parts."""
    scores: dict[Row, float] = {}
    picked: set[Row] = set()
    for rows in result.lists:
        parent = rows[0].parent
        if parent and parent not in picked:
            continue
        picks = _picks(rows, result, evidence)
        picked.update(picks)
        members = dict(_alternatives(rows, result, max(evidence[row] for row in rows))) | picks
        # A record under discussion and its parts stand or fall together.
        scores |= {row: scores[parent] if parent and s >= DISCUSSED else s for row, s in members.items()}
    return scores, picked


def _picks(rows: list[Row], result: Result, evidence: Evidence) -> dict[Row, float]:
    """The members of a list that the conversation points at. A result's only record needs no pointing at."""
    scores = {row: DISCUSSED + min(evidence[row] / _CERTAIN, 1) for row in rows}
    if len(rows) == 1 and not rows[0].parent:
        return {rows[0]: DISCUSSED + 1} if result.fresh else scores
    best = max(evidence[row] for row in rows)
    return {row: scores[row] for row in rows if evidence[row] >= max(_CHANCE, 0.6 * min(best, 2))}


def _alternatives(rows: list[Row], result: Result, best: float) -> Iterator[tuple[Row, float]]:
    """The members of a list that deserve a place without being picked. `best` is the evidence for its clearest pick."""
    are_parts = rows[0].parent is not None
    # Once one of some search results is picked, the others matter less than, say, the other items of an order.
    belong_together = are_parts or result.unseen
    few = sum(row.names_something for row in rows) <= (_FEW if belong_together or best < 1 else _VERY_FEW)
    undecided = result.unseen or (best < _CLEAR and result.age < _RECENT)
    for position, row in enumerate(rows):
        if few and row.names_something:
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
            score = DISCUSSED + found / 3 if found >= _CLEAR else _NEARBY + position / len(records) / 2
            yield Choice(Row(record.label, None, record.fields, record.among), record.source, score, (at, position))
