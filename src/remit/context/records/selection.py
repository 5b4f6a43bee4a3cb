"""Chooses the records that a receiver is likely to need.

Where the conversation has picked from a list, the picks cross and the rest stay behind. Where it has not, the list
crosses in outline, for the receiver to pick from.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from remit.context.records.columns import Columns
from remit.context.records.discussion import Discussion, terms_of
from remit.context.records.evidence import CERTAIN, CHANCE, CLEAR, Evidence, passed_over, superseded, weigh
from remit.context.records.formats import PROSE
from remit.context.records.reading import Result
from remit.context.records.rows import SHORT, Row
from remit.context.steps import Step
from remit.contracts.brief import Brief, Record
from remit.contracts.text import shorten

# The scale on which records are scored.
_PICKED = 3  # it was picked or opened, or is part of one that was; up to 1 more, by the evidence
_NEARBY = 2  # one of a few
_LISTED = 1  # one of many, of which none was picked
DISCUSSED = _PICKED + CHANCE / CERTAIN  # from here up, a record outranks old writes

_FEW, _VERY_FEW = 8, 4  # members of a list
_RECENT = 12  # calls, after which a list that nobody picked from is forgotten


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
    evidence = weigh(results, discussion)
    in_outline = {*passed_over(results, evidence, discussion), *superseded(results)}
    choices: list[Choice] = []
    for result in results:
        if result in in_outline:
            choices += _choices(result, {result.rows[0]: _NEARBY}, set(), discussion)
        else:
            choices += _choices(result, *_scores(result, evidence), discussion)
    carried = _carried(steps, {"user", "brief", *(result.source for result in results)}, discussion)
    return sorted([*choices, *carried], key=lambda choice: -choice.score)


def _choices(result: Result, scores: dict[Row, float], picked: set[Row], discussion: Discussion) -> Iterator[Choice]:
    # Ties go to the latest results, and to the first, which often say who the user is.
    edge = 0.05 - min(result.age, result.at, 50) / 1000
    for members in result.lists:
        rows = [row for row in members if row in scores]
        detailed = any(scores[row] >= _PICKED for row in rows)
        columns = Columns(rows, picked.intersection(rows), detailed, discussion)
        yield from (Choice(row, result.source, scores[row] + edge, (result.at, row.at), columns) for row in rows)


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
        scores |= {row: scores[parent] if parent and s >= _PICKED else s for row, s in members.items()}
    return scores, picked


def _picks(rows: list[Row], result: Result, evidence: Evidence) -> dict[Row, float]:
    """The members of a list that the conversation points at. A result's only record needs no pointing at."""
    scores = {row: _PICKED + min(evidence[row] / CERTAIN, 1) for row in rows}
    if len(rows) == 1 and not rows[0].parent:
        return {rows[0]: _PICKED + 1} if result.fresh else scores
    best = max(evidence[row] for row in rows)
    return {row: scores[row] for row in rows if evidence[row] >= max(CHANCE, 0.6 * min(best, 2))}


def _alternatives(rows: list[Row], result: Result, best: float) -> Iterator[tuple[Row, float]]:
    """The members of a list that deserve a place without being picked. `best` is the evidence for its clearest pick."""
    are_parts = rows[0].parent is not None
    # Once one of some search results is picked, the others matter less than, say, the other items of an order.
    belong_together = are_parts or result.unseen
    most = _FEW if belong_together or best < 1 else _VERY_FEW
    few = not any(islice((row for row in rows if row.names_something), most, None))
    undecided = result.unseen or (best < CLEAR and result.age < _RECENT)
    for position, row in enumerate(rows):
        if few and row.names_something:
            yield row, _PICKED if belong_together else _NEARBY
        elif are_parts and len(rows) <= _VERY_FEW and best >= CHANCE:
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
            score = _PICKED + found / 3 if found >= CLEAR else _NEARBY + position / len(records) / 2
            yield Choice(Row(record.label, None, record.fields, record.among), record.source, score, (at, position))
