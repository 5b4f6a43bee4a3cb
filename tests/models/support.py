"""Small helpers that the adapters' tests share."""

import json

from remit.models import AssistantMessage, Call, Request, ToolMessage, ToolSpec, UserMessage

LOOKUP = ToolSpec("lookup", "Find an order.", {"type": "object", "properties": {"id": {"type": "string"}}})


def ask(text="Hello", *, attachments=(), on_text=None, tools=(LOOKUP,)):
    return Request("Be brief.", [UserMessage(text, attachments)], tools, on_text=on_text)


def following(reply, *, on_text=None):
    """The request after `reply`, as the engine makes it: with ids of its own, and `opaque` read back from JSON."""
    calls = [Call(f"c{position}", made.name, _arguments(made)) for position, made in enumerate(reply.calls)]
    turn = AssistantMessage(reply.text or ("" if calls else "(none)"), calls, json.loads(json.dumps(reply.opaque)))
    results = [ToolMessage("ok", made.id, made.name) for made in calls] or [UserMessage("Go on")]
    return Request("Be brief.", [UserMessage("Hello"), turn, *results], (LOOKUP,), on_text=on_text)


def _arguments(made):
    return json.loads(made.arguments) if made.arguments.startswith("{") else {}


def in_turn(*replies):
    """A script that gives these replies in order, and the last one from then on."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]
