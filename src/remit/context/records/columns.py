"""Chooses the fields of a record that are worth their space."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from remit.context.records.discussion import Discussion
from remit.context.records.rows import Row, holds_identifier
from remit.contracts.text import Json

# Room in each row for each kind of field. What overflows its own kind competes with the rest.
_IDENTIFIERS = 8  # fields
_MENTIONED, _NAMES = 200, 60  # characters
_REST, _REST_IN_DETAIL = 25, 75

_NAME = re.compile("name|title|subject|summary", re.IGNORECASE)


@dataclass
class Columns:
    """The fields that the rows of one list keep. All keep the same, so that they can be compared."""

    rows: Sequence[Row]
    picked: set[Row]  # these alone keep the objects in them, such as an address
    detailed: bool
    discussion: Discussion

    def trim(self, row: Row) -> Json:
        if len(row.fields) == 1:
            return row.fields
        kept = {
            key: self._asked_for(value)
            for key, value in row.fields.items()
            if key in self._kept and (type(value) is not dict or row in self.picked or holds_identifier(key, value))
        }
        return kept or dict(list(row.fields.items())[:1])

    @cached_property
    def _kept(self) -> set[str]:
        """Identifiers, what was mentioned, a name, and then the shortest of the rest."""
        columns: dict[str, list[Any]] = {}
        for row in self.rows:
            for key, value in row.fields.items():
                columns.setdefault(key, []).append(self._asked_for(value))
        mentions = self.discussion.mentions
        identifiers = [key for key, values in columns.items() if holds_identifier(key, values[0])]
        mentioned = [key for key, values in columns.items() if self._tells_apart(values)]
        names = [key for at, key in enumerate(columns) if at == 0 or mentions(key) or _NAME.search(key)]
        rest = [key for key in columns if key not in identifiers]

        kept = set(sorted(identifiers, key=lambda key: not (key in mentioned or mentions(key)))[:_IDENTIFIERS])
        sizes = {key: _size(key, values) for key, values in columns.items() if key not in kept}
        shares = [(mentioned, _MENTIONED), (names, _NAMES), (rest, _REST_IN_DETAIL if self.detailed else _REST)]
        for keys, room in shares:
            wanted = sorted((key for key in keys if key not in kept), key=sizes.__getitem__)
            totals = accumulate(sizes[key] for key in wanted)
            kept.update(key for key, total in zip(wanted, totals, strict=True) if total <= room)
        return kept

    def _tells_apart(self, values: list[Any]) -> bool:
        """Whether a value in a column was mentioned, or describes a pick, as the options of a variant do."""
        if type(values[0]) is dict and any(row.among > 1 for row in self.picked):
            return True
        return any(len(str(term)) > 2 for value in values for term in self.discussion.terms_in(value))

    def _asked_for(self, value: Any) -> Any:
        """Of a table of figures, such as prices by class, those that were last mentioned."""
        if type(value) is dict and all(type(item) in (int, float) for item in value.values()):
            when = {part: self.discussion.mentions(part).bit_length() for part in value}
            return {part: item for part, item in value.items() if when[part] == max(when.values())}
        return value


def _size(key: str, values: list[Any]) -> float:
    """What a column adds to each row of a table, where its name, and a value that all share, are written once."""
    texts = list(map(str, values))
    cells = texts[:1] if len(set(texts)) == 1 else texts
    return (len(key) + sum(len(text) + 2 for text in cells)) / len(texts)
