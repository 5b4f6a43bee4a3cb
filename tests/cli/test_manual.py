import re
from importlib.metadata import version
from pathlib import Path

import typer

from remit.cli import app

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
COMMANDS = typer.main.get_command(app).commands


def test_the_page_has_a_row_for_each_command_and_no_other():
    assert set(re.findall(r"^\| `remit (\w+)", PAGE, re.MULTILINE)) == set(COMMANDS)


def test_the_page_names_each_option_and_no_other():
    options = {name for command in COMMANDS.values() for it in command.params for name in it.opts if name[:2] == "--"}

    assert set(re.findall(r"--[a-z][a-z-]*", PAGE)) == options | {"--help", "--version"}


def test_each_command_explains_itself(remit):
    listed = remit("--help").stdout

    for name, command in COMMANDS.items():
        assert name in listed
        assert command.help
        assert all(it.help for it in command.params), name


def test_version(remit):
    assert remit("--version").stdout == f"remit {version('remit')}\n"
