"""What commands print. Results go to stdout and all else to stderr, and no text can drive the terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
import typer

from remit.contracts.text import shorten

DONE, FAILED, USAGE, WAITING, INTERRUPTED = 0, 1, 2, 3, 130  # exit codes

# Control characters but for tab and newline, what reorders or breaks a line, lone surrogates, and invisible tags.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]")


def safe(text: str) -> str:
    """`text` with whatever a terminal would obey written out as an escape."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, characters: int = 100) -> str:
    return shorten(safe(" ".join(text[: 20 * characters].split())), characters)


def when(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def say(text: str = "", colour: str | None = None, **style: Any) -> None:
    """Print a result. Takes the styles of `typer.secho`, which reach a terminal only."""
    typer.secho(safe(text), fg=colour, **style)


def note(text: str = "", colour: str | None = None, **style: Any) -> None:
    """Print progress, a hint or an error."""
    say(text, colour, err=True, **style)


def print_json(value: Any, *, indent: int | None = 2) -> None:
    """In ASCII, so that it is both exact and harmless."""
    typer.echo(json.dumps(msgspec.to_builtins(value, str_keys=True), indent=indent))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, right: Sequence[str] = ()) -> None:
    """Aligned columns, one line a row, so that `grep` and `awk` work. The columns named in `right` align right."""
    from rich.cells import cell_len

    lines = [list(headers), *([one_line(str(cell), 400) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for header, cell, width in zip(headers, line, widths, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if header in right else cell + padding)
        say("  ".join(cells).rstrip(), bold=line is lines[0] or None)
