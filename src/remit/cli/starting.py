"""`remit init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from remit.cli.output import say
from remit.contracts.errors import UsageError

_STARTER = Path(__file__).with_name("starter")


def init(folder: Annotated[Path, Argument(help="Where to write. It is created if need be.")] = Path()) -> None:
    """Write a small working team, team.py, and its test."""
    team, test = folder / "team.py", folder / "test_team.py"
    if taken := [str(path) for path in (team, test) if os.path.lexists(path)]:
        raise UsageError(f"Nothing was written, because that would replace {' and '.join(taken)}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in (team, test):
            path.write_bytes((_STARTER / f"{path.name}.txt").read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    say(f"Wrote {team} and {test}. Try them:\n")
    say(f'    remit run {shlex.quote(str(team))} "Please renew Dune. I am ana@example.com."')
    say(f"    pytest {shlex.quote(str(test))}")
