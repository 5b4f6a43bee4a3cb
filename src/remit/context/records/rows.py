"""Cuts a result into records: the short fields that belong together, and the record that each sits in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from remit.context.records.discussion import Discussion
from remit.context.records.formats import PROSE, embedded, parse
from remit.context.records.identifiers import LONGEST, identifiers_in, is_identifier, names_identifier
from remit.contracts.text import Json, shorten, to_json

SHORT = 80  # characters of a value that is not an identifier
_ROWS = 40  # of one list, beside those under discussion
_FIELDS = 60
_RECORDS = 200
_DEPTH = 12


@dataclass(eq=False)
class Row:
    """A record that may go into a brief. A field holds a scalar, or a small list or object of scalars."""

    label: str
    parent: "Row | None" = None
    fields: Json = field(default_factory=dict)
    among: int = 1
    at: int = 0  # its position in its result

    @cached_property
    def names_something(self) -> bool:
        return any(holds_identifier(key, value) for key, value in self.fields.items())


def rows_of(result: str, label: str, discussion: Discussion) -> list[Row]:
    """The records in a result, in order. Of a long list: the first ones, and those under discussion."""
    reader = _Reader(discussion)
    reader.read(parse(result), label, None, 0)
    for row in reader.rows:
        if (wrapper := row.parent) and not wrapper.fields:
            row.parent, row.among = wrapper.parent, row.among * wrapper.among
    return [row for row in reader.rows if row.fields]


def excerpt(text: str, wanted: Sequence[str] = ()) -> str:
    """A long value cut down to its identifiers, each with the words before it, or else to its start."""
    if len(text) <= SHORT or (len(text) <= LONGEST and " " not in text and is_identifier(text)):
        return text
    found = [*(name for name in wanted if name in text), *identifiers_in(text[:4000])]
    if not found:
        return shorten(text, SHORT)
    if len(text) <= 2 * SHORT:
        return text
    end = text.rfind(" ", 0, SHORT // 2) + 1  # its start says what it is about
    pieces = [text[:end]]
    for at, name in sorted((text.find(name), name) for name in list(dict.fromkeys(found))[:6]):
        start = end if at - end < 40 else text.find(" ", at - 40, at) + 1 or at
        pieces.append(("… " if start > end else "") + text[start : at + len(name)])
        end = max(end, at + len(name))
    return "".join(pieces) + shorten(text[end : end + 31], 30)


class _Reader:
    def __init__(self, discussion: Discussion) -> None:
        self.discussion = discussion
        self.rows: list[Row] = []

    def read(self, data: Any, label: str, parent: Row | None, depth: int, among: int = 1) -> None:
        if depth > _DEPTH or len(self.rows) > _RECORDS:
            return
        if isinstance(data, dict) and not _is_index(data):
            self._record(data, label, parent, depth, among)
        elif isinstance(data, dict):
            for key, item in self._sample(list(data.items())):
                self._record(item if key in item.values() else {"key": key} | item, label, parent, depth, len(data))
        elif isinstance(data, list) and _is_flat(data):
            self._record({"values": data}, label, parent, depth, among)
        elif isinstance(data, list):
            if all(isinstance(item, list) and not _is_flat(item) for item in data):  # groups share their members
                data = list({to_json(member): member for group in data for member in group}.values())
            for item in self._sample(data):
                self.read(item, label, parent, depth + 1, len(data))
        elif data is not None:
            self._record({PROSE: data}, label, parent, depth)

    def _record(self, data: Json, label: str, parent: Row | None, depth: int, among: int = 1) -> None:
        row = Row(label, parent, among=among, at=len(self.rows))
        self.rows.append(row)
        fields = row.fields
        for key, value in data.items() if len(data) <= _FIELDS else self._sample(list(data.items())):
            kind = type(value)
            if kind is str and value and value[0] in "{[<" and (inner := embedded(value)) is not None:
                value, kind = inner, type(inner)
            elif kind is str and len(value) > 2 * SHORT and "\n" in value:  # a document in a field
                self.read(parse(value), key, row, depth + 1)
                continue
            if kind is str:
                if value:
                    fields[key] = value if len(value) <= SHORT else excerpt(value, self.discussion.identifiers)
            elif kind is list or kind is dict:
                if (small := self._small(value)) is None:
                    self.read(_named(value, data), key, row, depth + 1)
                elif small:
                    fields[key] = small
            elif value is not None:
                fields[key] = value

    def _small(self, value: Json | list[Any]) -> Any:
        """A list of scalars, or an object that only describes its owner, as one field. None for anything else."""
        if isinstance(value, list):
            if not _is_flat(value):
                return None
            items = [excerpt(item) if isinstance(item, str) else item for item in self._sample(value)]
            return items if len(items) == len(value) else [*items, "…"]
        if len(value) > 8:
            return None
        for key, item in value.items():
            if type(item) in (dict, list) or (type(item) is str and len(item) > SHORT) or key == "id":
                return None
        return value

    def _sample(self, items: list[Any]) -> list[Any]:
        """The top of a long list, and the items further down that hold a word which was said and few others hold."""
        if len(items) <= _ROWS:
            return items
        rest = items[_ROWS:]
        mentioned = [self.discussion.words_in(str(item)) for item in rest]
        holders = Counter(chain.from_iterable(mentioned))
        rarity = [min(map(holders.__getitem__, words), default=_ROWS) for words in mentioned]
        found = sorted((at for at in range(len(rest)) if rarity[at] <= _ROWS // 4), key=rarity.__getitem__)
        return items[:_ROWS] + [rest[at] for at in sorted(found[:_ROWS])]


def _is_flat(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)


def _is_index(data: Json) -> bool:
    """Whether an object is a collection of records under their identifiers, rather than one record."""
    if not all(type(item) is dict for item in data.values()):
        return False
    if len(data) > 2 and len({tuple(item) for item in data.values()}) == 1:
        return True
    return all(key in item.values() or (is_identifier(key) and not key.islower()) for key, item in data.items())


def _named(rows: Any, owner: Json) -> Any:
    """Rows that are bare lists, under the column names that stand beside them, as databases return them."""
    if isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        for names in owner.values():
            if isinstance(names, list) and len(names) == len(rows[0]) and all(type(name) is str for name in names):
                return [dict(zip(names, row, strict=False)) for row in rows]
    return rows


def holds_identifier(key: str, value: Any) -> bool:
    """Whether a field names something, by its own name or by the shape of its value."""
    if isinstance(value, bool | float):
        return False
    if isinstance(value, dict):
        return any(map(names_identifier, value))
    if names_identifier(key):
        return True
    if isinstance(value, list):
        return holds_identifier(key, value[0]) if value else False
    if not isinstance(value, str):
        return False
    if key == PROSE or len(value) > 40:
        return bool(identifiers_in(value))
    return is_identifier(value) and not (value.islower() and value.replace("_", "").isalpha())
