"""`remit run`, `chat` and `resume`."""

import dataclasses
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
import typer
from typer import Argument, Option

from remit.cli import options
from remit.cli.loading import App, load_app
from remit.cli.sitting import Sitting
from remit.contracts.errors import UsageError
from remit.contracts.limits import Limits
from remit.contracts.messages import Attachment
from remit.contracts.text import MAX_MESSAGE_BYTES, Json
from remit.engine.opening import IfBusy
from remit.runtime import RunOptions, limits_of

Busy = StrEnum("Busy", ["error", "queue", "supersede"])

Metadata = Annotated[str | None, Option(metavar="JSON", help="An object that is stored with the run, for its tools.")]
Limit = Annotated[
    list[str] | None,
    Option(metavar="NAME=NUMBER", help="A bound on each run, such as model_calls=20, cost=0.5 or seconds=60."),
]
ReadOnly = Annotated[bool, Option("--read-only", help="Refuse every tool that is not a read.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show only the result.")]
NoInput = Annotated[bool, Option("--no-input", help="Never ask on the spot: leave the run waiting, and exit with 3.")]


def run(
    file: options.File,
    text: Annotated[str, Argument(help="The message, or - to read it from stdin.")],
    model: options.Model = None,
    store: options.Store = None,
    thread: options.Thread = None,
    run_id: Annotated[str | None, Option(metavar="ID", help="The same id again continues that run.")] = None,
    if_busy: Annotated[Busy, Option(help="What to do if the thread's last run is running or waiting.")] = Busy.error,
    metadata: Metadata = None,
    attach: Annotated[list[Path] | None, Option(metavar="PATH", help="An image or a document to send.")] = None,
    limit: Limit = None,
    read_only: ReadOnly = False,
    as_json: options.AsJson = False,
    quiet: Quiet = False,
    no_input: NoInput = False,
) -> None:
    """Give a team one message, and watch it work. Exits with 0 if done, 1 if not, and 3 if it waits for a person."""
    given: RunOptions = {
        "thread": thread,
        "run_id": run_id,
        "if_busy": cast(IfBusy, if_busy.value),
        "metadata": _metadata(metadata),
        "attachments": [Attachment.from_path(path) for path in attach or ()],
    }
    text = _read_stdin() if text == "-" else text
    app = load_app(file, store=store, model=model)
    given["limits"] = _limits(app, limit, read_only)
    with Sitting(app, file, store, model, as_json, quiet, asks=not no_input) as sitting:
        raise typer.Exit(sitting.report(sitting.run(text, **given)))


def _read_stdin() -> str:
    return sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 4).decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()


def _metadata(text: str | None) -> Json | None:
    try:
        return None if text is None else msgspec.json.decode(text, type=Json)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(f'--metadata must be a JSON object, such as {{"user": "ana"}}: {error}.') from None


def _limits(app: App, bounds: list[str] | None, read_only: bool) -> Limits:
    """The runtime's own limits, but for those that were given."""
    names = [field.name for field in dataclasses.fields(Limits) if field.name != "read_only"]
    changes: dict[str, Any] = {"read_only": True} if read_only else {}
    for bound in bounds or ():
        name, _, number = bound.partition("=")
        if (name := name.replace("-", "_")) not in names:
            raise UsageError(f"There is no limit {name!r}. There are: {', '.join(names)}.")
        try:
            changes[name] = float(number) if name in ("cost", "seconds") else int(number)
        except ValueError:
            raise UsageError(f"--limit takes a name and a number, such as {name}=20, not {bound!r}.") from None
    return dataclasses.replace(limits_of(app.runtime), **changes)
