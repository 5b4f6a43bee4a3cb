"""Chooses the fields of a record that are worth their space."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from remit.context.records.discussion import Discussion, terms_of
from remit.context.records.rows import holds_identifier
from remit.contracts.text import Json

WIDE, NARROW = 75, 25  # characters of fields that are neither identifiers nor were mentioned

_IDENTIFIERS = 8
_MENTIONED = 200  # characters
_NAMING = 50


@dataclass
class Columns:
    """The fields that the chosen rows of one list keep. All keep the same, so that they can be compared."""

    discussion: Discussion
    width: int = NARROW
    rows: list[Json] = field(default_factory=list)

    def trim(self, fields: Json, *, details: bool) -> Json:
        """Without `details`, a row also loses its nested objects."""
        kept = {}
        for key, value in fields.items():
            if key not in self._kept:
                continue
            if type(value) is not dict:
                kept[key] = value
            elif details:
                kept[key] = {part: item for part, item in value.items() if part in self._kept[key]} or value
        return kept or dict(list(fields.items())[:1])

    @cached_property
    def _kept(self) -> dict[str, set[str]]:
        """Identifiers, what was mentioned, a name, and the rest while there is room. Each with its parts, if cut."""
        mentions = self.discussion.mentions
        columns: dict[str, list[Any]] = {}
        for row in self.rows[:6]:
            for key, value in row.items():
                columns.setdefault(key, []).append(value)
        ranked = []
        for position, (key, values) in enumerate(columns.items()):
            sample, parts = values[0], set()
            if type(sample) is dict and all(type(item) in (int, float) for item in sample.values()):
                # Of a price list, the prices that were last asked for.
                last = max(mentions(part).bit_length() for part in sample)
                parts = {part for part in sample if mentions(part).bit_length() == last}
                sample = {part: sample[part] for part in parts}
            size = len(key) + len(str(sample))
            mentioned = any(mentions(term) for term in terms_of(values) if len(str(term)) > 2)
            if holds_identifier(key, sample):
                ranked.append((0, not (mentioned or mentions(key)), position, 1, key, parts))
            elif mentioned:
                ranked.append((1, False, size, size, key, parts))
            else:
                rank = 2 if mentions(key) or not position or "name" in key.lower() else 3
                ranked.append((rank, False, size, size, key, parts))
        kept, room = {}, [_IDENTIFIERS, _MENTIONED, _NAMING, self.width]
        for rank, _, _, size, key, parts in sorted(ranked):
            spare = rank if size <= room[rank] or rank == 0 else 3
            if size <= room[spare]:
                kept[key] = parts
                room[spare] -= size
        return kept
