"""Rewrites the text in an event, and leaves alone the names and references that hold the journal together."""

import logging
from collections.abc import Callable
from typing import Any

from msgspec import Struct, structs

from remit.contracts.brief import Brief
from remit.contracts.events import Event
from remit.contracts.policy import Policy

Rewrite = Callable[[str], str]

_CONTENT = ("text", "instructions", "question", "answer", "reason", "cause", "output", "arguments", "raw", "state")
_HOLDERS = ("call", "calls", "outcome")
_STRUCTURE = ("ref", "refs", "request_ref", "source", "tool", "what", "media_type")


def redactor(policy: Policy | None) -> Rewrite | None:
    if policy is None or getattr(policy.redact, "__func__", None) is Policy.redact:
        return None

    def redact(text: str) -> str:
        try:
            return text and "" + policy.redact(text)
        except Exception:  # storing the text as it is would be the one wrong answer
            logging.getLogger("remit").exception("The policy failed to redact some text, so all of it was withheld.")
            return "[withheld]"

    return redact


def rewrite_event(event: Event, rewrite: Rewrite) -> None:
    for name, value in _changes(event, rewrite).items():
        setattr(event, name, value)


def _changes(struct: Struct, rewrite: Rewrite) -> dict[str, Any]:
    changes = {}
    for name, value in structs.asdict(struct).items():
        if name in _CONTENT or (name in _HOLDERS and isinstance(value, Struct | tuple)):
            changes[name] = _rewritten(value, rewrite)
        elif name == "brief":
            changes[name] = {
                field: _rewritten(part, rewrite, _STRUCTURE if field in Brief.model_fields else ())
                for field, part in value.items()
            }
        elif name == "opaque" and _rewritten(value, rewrite) != value:
            changes[name] = None  # reasoning is signed, so it goes whole or not at all
    return changes


def _rewritten(value: Any, rewrite: Rewrite, spared: tuple[str, ...] = ()) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, Struct):
        return structs.replace(value, **_changes(value, rewrite))
    if isinstance(value, list | tuple):
        return type(value)(_rewritten(item, rewrite, spared) for item in value)
    if isinstance(value, dict):
        return {
            key if spared else rewrite(key): item if key in spared else _rewritten(item, rewrite, spared)
            for key, item in value.items()
        }
    return value
