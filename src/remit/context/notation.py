"""Values and records written compactly, each on one line, with nothing escaped that need not be."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from remit.context.records.formats import PROSE
from remit.contracts.text import Json, to_json

_BARE = re.compile(r"[^\s,\"'|()\[\]{}]+")
_BARE_CELL = re.compile(r"[^\"|]+")
_HEADER_EVERY = 200  # characters of a table: small models lose track of columns that were named long before


def value(data: Any) -> str:
    """Bare where that is unambiguous, else quoted."""
    if isinstance(data, str):
        if not data.isprintable():
            text = json.dumps(data, ensure_ascii=False)  # which leaves some line breaks and invisible characters
            return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
        if _BARE.fullmatch(data):
            return data
        if '"' not in data:
            return f'"{data}"'
        return json.dumps(data, ensure_ascii=False) if "'" in data else f"'{data}'"
    if isinstance(data, dict):
        return f"{{{pairs(data)}}}"
    if isinstance(data, list | tuple):
        return f"[{', '.join(map(value, data))}]"
    return to_json(data)


def pairs(fields: Json, separator: str = " ") -> str:
    return separator.join([f"{value(key)}={value(item)}" for key, item in fields.items()])


def listing(lead: str, rows: Sequence[Json]) -> Iterator[str]:
    """Records of one kind. Neighbours with the same fields make a table, and what they all share is said once."""
    for header, group in groupby(filter(None, rows), _header):
        run = list(group)
        shared = {key: item for key, item in run[0].items() if all(row[key] == item for row in run)}
        if header == PROSE:
            texts = [row[PROSE] if row[PROSE] in ("[]", "{}") else value(row[PROSE]) for row in run]
            yield from [f"{lead} {texts[0]}"] if len(texts) == 1 else [lead, *(f"  {text}" for text in texts)]
        elif len(shared) == len(run[0]):
            yield f"{lead} {pairs(shared)}" + (f" ({len(run)} times)" if len(run) > 1 else "")
        else:
            run = [{key: item for key, item in row.items() if key not in shared} for row in run]
            title = f"{lead} (all have {pairs(shared)})" if shared else lead
            for page in _pages(run):
                if len(page) == 1:
                    yield f"{title} {pairs(page[0][0])}"
                else:
                    yield f"{title} {_header(run[0])}"
                    yield from (f"  {line}" for _, line in page)
                title = lead


def _pages(rows: list[Json]) -> Iterator[list[tuple[Json, str]]]:
    page: list[tuple[Json, str]] = []
    for row in rows:
        if sum(len(line) + 5 for _, line in page) >= _HEADER_EVERY:
            yield page
            page = []
        page.append((row, cells(row)))
    yield page


def cells(row: Json) -> str:
    return "|".join([cells(item) if isinstance(item, dict) else _cell(item) for item in row.values()])


def _header(row: Json) -> str:
    return "|".join(
        [f"{_cell(k)}{{{_header(item)}}}" if isinstance(item, dict) else _cell(k) for k, item in row.items()]
    )


def _cell(data: Any) -> str:
    return data if isinstance(data, str) and data.isprintable() and _BARE_CELL.fullmatch(data) else value(data)
