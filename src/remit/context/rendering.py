"""A brief as the message that its receiver reads.

Only this module's own words start a line. Other text follows a label or a `>`, so it cannot pose as a section.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal

from remit.context.formats import PROSE
from remit.contracts.brief import Action, AttachmentRef, Brief, Fact, Failure, Record, contract_of, ref_number
from remit.contracts.text import Json, shorten, to_json

Kind = Literal["handoff", "delegation", "rejection", "application", "summary"]

OPENINGS: dict[Kind, str] = {
    "handoff": "{sender} handed this work to you. You own it now.",
    "delegation": "{sender} gave you this task. Your answer goes to them.",
    "rejection": "{sender} refused this work. It is back with you.",
    "application": "The application gave you this work.",
    "summary": "Background: your work so far. Not a new request.",
}
LONGEST_SENDER = 40

_BARE = re.compile(r"[^\s,\"()\[\]{}]+")


def render(brief: Brief, *, kind: Kind, sender: str = "") -> str:
    """The user message that gives `brief` to its receiver. What is to be done comes last, where small models look."""
    texts = texts_of(brief) | brief.meta.excerpts
    goal = texts.pop("goal")
    repeated = brief.request.startswith(brief.goal.rstrip("…"))
    meta, request = brief.meta, brief.request
    if meta.request_ref:
        request += f"… (all of it: {meta.request_ref})"
    words = [
        *_block("The user was told", meta.in_reply_to if request else ""),
        *_block("The user's latest message", request),
    ]
    lines = [
        OPENINGS[kind].format(sender=_quote(shorten(sender, LONGEST_SENDER)) or "Another agent"),
        *_line("Overall goal", texts.pop("original_goal")),
        *_line("Goal", "" if kind == "delegation" or repeated else goal),
        *_section("Constraints", map(_quote, brief.constraints)),
        *_section("Facts", [*map(fact_line, brief.facts), *filter(None, [texts.pop("facts", "")])]),
        *_section("From the user", _given(brief)),
        *_section("Done so far", _history(brief)),
        *_section("Failed", map(failure_line, brief.failures)),
        *_section("Attachments", map(attachment_line, brief.attachments)),
        *_block("Your notes", texts.pop("notes")),
    ]
    reason, remaining = texts.pop("reason"), texts.pop("remaining")
    task = [
        *_line("Reason", "" if kind == "delegation" and brief.reason == brief.goal else reason),
        *_section("Given", (f"{_value(name[1:])}: {_quote(text)}" for name, text in texts.items())),
        *_line("Still to do", remaining),
    ]
    # A child works on its sub-goal, and the user's words are only its background.
    lines += [*words, *task, *_line("Your task", goal)] if kind == "delegation" else [*task, *words]
    return "\n".join(lines)


def texts_of(brief: Brief) -> dict[str, str]:
    """What the sender wrote, by the names that `Meta.excerpts` uses. Those of contract fields start with a dot."""
    contract = {name: value for name, value in contract_of(brief).items() if value is not None}
    return {
        "goal": brief.goal,
        "original_goal": "" if brief.meta.original_goal == brief.goal else brief.meta.original_goal,
        "reason": brief.reason,
        "remaining": "; ".join(brief.remaining),
        "notes": brief.meta.notes,
    } | {f".{name}": value if isinstance(value, str) else to_json(value) for name, value in contract.items()}


def fact_line(fact: Fact) -> str:
    if fact.source in ("answer", "lesson"):
        return f"[answer to an earlier question] {_quote(fact.text)}"
    if not fact.verified:
        return f"[unverified] {_quote(fact.text)}"
    # Only the evidence was checked, so the receiver sees it beside the claim.
    evidence = "" if fact.evidence in ("", fact.text) else f": {_value(shorten(fact.evidence, 120))}"
    return f"[verified, {_value(fact.source)}{evidence}] {_quote(fact.text)}"


def action_line(action: Action) -> str:
    if action.span:
        return f"{_value(action.tool)}: {action.count} earlier writes, listed in {action.ref}"
    line = f"{action.ref or ''} {_value(action.tool)}({_fields(action.arguments)})".lstrip()
    if action.write:
        line += f" wrote: {_value(action.result)}" if action.result else " wrote"
    return f"{line}, because {_value(action.reason)}" if action.reason else line


def failure_line(failure: Failure) -> str:
    ref = f"{failure.ref} " if failure.ref else ""
    if failure.rejected:
        return f"{ref}{_value(failure.what)} refused: {_quote(failure.reason)}"
    return f"{ref}{_value(failure.what)}({_fields(failure.arguments)}): {_value(failure.reason)}"


def attachment_line(attachment: AttachmentRef) -> str:
    return f"{attachment.ref} {_value(shorten(attachment.name, 80))} ({_value(attachment.media_type)})"


def record_line(record: Record) -> str:
    if record.source == "user" and record.fields.keys() == {"id"}:
        return f"{_value(record.label)} {_value(record.fields['id'])}" if record.label else _value(record.fields["id"])
    return f"{_value(record.label)}: {_fields(record.fields)}"


def _given(brief: Brief) -> Iterator[str]:
    """The user's identifiers, less those that the receiver reads in the user's own sentences anyway."""
    for record in brief.ids:
        if record.source == "user":
            name = re.escape(str(record.fields.get("id", "")))
            shown = f"{brief.request} {brief.meta.excerpts.get('goal', brief.goal)}"
            if not name or record.fields["id"] not in (word.strip(".,:;!?\"'()") for word in shown.split()):
                yield record_line(record)


def _history(brief: Brief) -> Iterator[str]:
    """Each call, with the records from its result beneath it."""
    records: dict[str, list[Record]] = {}
    for record in brief.ids:
        if record.source != "user":
            records.setdefault(record.source, []).append(record)
    cited = {action.ref for action in brief.actions}
    for source in [source for source in records if source not in cited]:
        heading = source if ref_number(source) else f"from {_value(source)}"
        yield "\n  ".join([heading, *_beneath(None, records.pop(source))])
    for action in brief.actions:
        yield "\n  ".join([action_line(action), *_beneath(action, records.pop(action.ref or "", []))])


def _beneath(action: Action | None, records: Sequence[Record]) -> Iterator[str]:
    """Records without what the call's arguments already say, and with what a whole list shares said once."""
    arguments = action.arguments if action else {}
    for label, group in groupby(records, lambda record: record.label):
        rows = [{k: v for k, v in record.fields.items() if arguments.get(k) != v} for record in group]
        lead = "=" if action and label == action.tool else f"{_value(label)}:"
        shared = {k: v for k, v in rows[0].items() if all(row.get(k) == v for row in rows)} if len(rows) > 2 else {}
        if shared and all(len(row) > len(shared) for row in rows):
            yield f"{lead} each below has {_fields(shared)}"
            rows = [{key: value for key, value in row.items() if key not in shared} for row in rows]
        for row in filter(None, rows):
            yield f"{lead} {_value(row[PROSE]) if row.keys() == {PROSE} else _fields(row)}"


def _fields(fields: Json) -> str:
    return ", ".join([f"{_value(key)}={_value(value)}" for key, value in fields.items()])


def _value(value: Any) -> str:
    """A value on one line: bare where that is unambiguous, and escaped only where it must be."""
    if isinstance(value, str):
        if not value.isprintable():
            return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(value, ensure_ascii=False))
        if _BARE.fullmatch(value):
            return value
        return json.dumps(value, ensure_ascii=False) if '"' in value else f'"{value}"'
    if isinstance(value, dict):
        return f"{{{_fields(value)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return to_json(value)


def _quote(text: str) -> str:
    return "\n> ".join(text.splitlines())


def _line(label: str, text: str) -> list[str]:
    return [f"{label}: {_quote(text)}"] if text else []


def _block(label: str, text: str) -> list[str]:
    return [f"{label}:\n> {_quote(text)}"] if text else []


def _section(label: str, items: Iterable[str]) -> list[str]:
    lines = [f"- {item}" for item in items]
    return [f"{label}:", *lines] if lines else []
