"""The README and the manual are run: each page's Python in one namespace, and its commands through the parser."""

import ast
import asyncio
import inspect
import re
import shlex
import sys
import types
from pathlib import Path

import pytest
import typer

from remit.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if page.exists()]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    for match in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        yield text.count("\n", 0, match.start()) + 1, match[1]


@each_page
def test_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("REMIT_STORE", "REMIT_MODEL"):
        monkeypatch.delenv(variable, raising=False)
    module = types.ModuleType("docs_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with asyncio.Runner() as runner:
        for line, source in blocks(page, "python"):
            code = compile("\n" * line + source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(running := eval(code, vars(module))):
                runner.run(running)


@each_page
def test_commands_parse(page):
    for _, source in blocks(page, "sh"):
        for line in source.replace("\\\n", " ").splitlines():
            words = shlex.split(re.split(r" [|>]|&&", line)[0], comments=True)
            while words and re.match(r"\w+=", words[0]):
                words.pop(0)
            if words and Path(words[0]).name == "remit":
                parse(words[1:])


def parse(words):
    """Raises for a command or an option that does not exist. Values are not converted, so files need not."""
    command = typer.main.get_command(app)
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    _, left, _ = command.make_parser(command.context_class(command)).parse_args(list(words))
    assert not left, f"remit {command.name} does not take {left}"


@each_page
def test_links_lead_somewhere(page):
    text = re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings], (target, anchor)
