"""Which records a conversation points at, and which it has left behind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from remit.context.records.discussion import Discussion, terms_of
from remit.context.records.reading import Result
from remit.context.records.rows import Row

Evidence = dict[Row, float]

# A word just said that only one row holds weighs about 1, and an identifier 3.
CHANCE, CLEAR, CERTAIN = 0.5, 0.8, 2.5


def weigh(results: Sequence[Result], discussion: Discussion) -> Evidence:
    """How strongly the conversation points at each row, rather than at the others that its tool has returned."""
    rivals: dict[tuple[str, str], dict[Row, set[object]]] = defaultdict(dict)
    for result in results:
        # That a record was asked for by some value does not show that it was the one wanted.
        asked = {term for term in terms_of(result.call.arguments.values()) if not discussion.spoken_of(term)}
        for row in result.rows:
            terms = set().union(*map(discussion.terms_in, row.fields.values()))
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


def passed_over(results: Sequence[Result], evidence: Evidence, discussion: Discussion) -> Iterator[Result]:
    """Of records opened one after another to find one, the others, once that one has been named."""

    def is_named(result: Result) -> bool:
        asked_for = terms_of(result.call.arguments.values())
        return evidence[result.rows[0]] >= CLEAR or any(map(discussion.spoken_of, asked_for))

    lookups = defaultdict(list)
    for result in results:
        if result.is_one_record and not result.unseen and not result.call.write:
            lookups[result.call.tool].append(result)
    for opened in lookups.values():
        if len(opened) > 2 and any(map(is_named, opened)):
            yield from (result for result in opened[:-1] if not is_named(result))


def superseded(results: Sequence[Result]) -> Iterator[Result]:
    """Records that a later write, given the same arguments and more, has returned in their new state."""
    reads = [result for result in results if not result.call.write and result.is_one_record and result.call.arguments]
    for write in (result for result in results if result.call.write):
        for read in reads:
            same = read.call.arguments.items() <= write.call.arguments.items()
            if same and read.at < write.at and read.field_names <= write.field_names:
                yield read
