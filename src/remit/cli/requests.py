"""Putting a pending request to a person: on the spot at a terminal, or as the commands that decide it."""

import getpass
import shlex
import sys
from collections.abc import Coroutine
from contextlib import suppress
from textwrap import indent
from typing import Any

from remit.cli.live import signature
from remit.cli.output import note
from remit.contracts.runs import Pending
from remit.runtime import Runtime

Decision = Coroutine[Any, Any, Pending]

_COMMANDS = {
    "approval": ("approve {id}", "deny {id} REASON"),
    "question": ("answer {id} TEXT", "deny {id} REASON"),
    "unknown_outcome": ("answer {id} WHAT_IT_DID", "retry {id}", "deny {id} REASON"),
}


def describe(request: Pending) -> str:
    """Nothing is shortened: a person decides on exactly what will run."""
    who, call = " / ".join(request.path), signature(request.tool or "", request.arguments or {})
    if request.kind == "question":
        return f"{who} asks:\n{indent(request.question or '', '  ')}"
    if request.kind == "approval":
        return f"{who} needs approval for:\n{indent(call, '  ')}"
    return f"{who} was interrupted in a write, which may or may not have taken effect:\n{indent(call, '  ')}"


def commands_for(request: Pending) -> list[str]:
    return [command.format(id=request.id) for command in _COMMANDS[request.kind]]


def option(name: str, value: str | None) -> str:
    """To append to a suggested command."""
    if value and "://" in value:  # it may hold a password, and this may be a log
        value = "URL"
    return f" {name} {shlex.quote(value)}" if value else ""


def current_user() -> str | None:
    with suppress(KeyError, OSError):  # a container may run as a user with no name
        return getpass.getuser()
    return None


def is_attended() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask(runtime: Runtime, request: Pending) -> Decision | None:
    """The person's decision, to be awaited. None leaves the request waiting, as does the end of input."""
    note(f"\n{describe(request)}", "yellow", bold=True)
    id, by = request.id, current_user()
    try:
        match request.kind:
            case "question":
                text = prompt("Your answer (empty for later): ")
                return runtime.answer(id, text, by=by) if text else None
            case "approval":
                choice = choose("Approve?", "yes", "no", "later")
            case "unknown_outcome":
                choice = choose("What happened?", "took effect", "retry", "give up", "later")
        match choice:
            case "yes":
                return runtime.approve(id, by=by)
            case "retry":
                return runtime.retry(id, by=by)
            case "took effect":
                return runtime.answer(id, prompt("What was the result? ") or "It took effect.", by=by)
            case "no" | "give up":
                return runtime.deny(id, prompt("Why? The agent is told: ") or "no reason given", by=by)
    except EOFError:
        note()
    return None


def prompt(text: str) -> str:
    if sys.stdout.isatty():  # line editing has to know the prompt
        return input(text).strip()
    note(text, nl=False)
    return input().strip()


def choose(question: str, *choices: str) -> str:
    """There is no default, so that a stray Enter decides nothing."""
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        typed = prompt(f"{question} {menu}: ").lower()
        if chosen := next((choice for choice in choices if typed and choice.startswith(typed)), None):
            return chosen
