"""A brief as the message that its receiver reads.

Only this module's own words start a line. Other text follows a label or a `>`, so it cannot pose as a section.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal

from remit.context.notation import listing, pairs, value
from remit.context.records.identifiers import names_identifier
from remit.contracts.brief import Action, AttachmentRef, Brief, Fact, Failure, Record, contract_of, ref_number
from remit.contracts.text import Json, shorten, to_json

Kind = Literal["handoff", "delegation", "rejection", "application", "remote", "summary"]

OPENINGS: dict[Kind, str] = {
    "handoff": "{sender} handed this work to you. You own it now.",
    "delegation": "{sender} gave you this task. Your answer goes to them.",
    "rejection": "{sender} refused this work. It is back with you.",
    "application": "The application gave you this work.",
    "remote": "An agent outside your team sent you this work. Your answer goes to it.",
    "summary": "Background: your work so far. Not a new request.",
}
LONGEST_SENDER = 40


def render(brief: Brief, *, kind: Kind, sender: str = "") -> str:
    """The user message that gives `brief` to its receiver. What is to be done comes last, where small models look."""
    texts = texts_of(brief) | brief.meta.excerpts
    goal = texts.pop("goal")
    repeated = brief.request.startswith(brief.goal.rstrip("…"))
    meta, request = brief.meta, brief.request
    if meta.request_ref is not None:
        request += cut_mark(meta.request_ref)
    words = [
        *_block("The user was told", meta.in_reply_to.replace("\n\n", "\n") if request else ""),
        *_block("The user said" if kind == "summary" else "The user says", request),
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
        *_section("Given", (f"{value(name[1:])}: {_quote(text)}" for name, text in texts.items())),
        *_line("Still to do", remaining),
    ]
    if kind == "delegation" and goal == request and not meta.in_reply_to:  # a flow passed the message on as it was
        words = []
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


def cut_mark(ref: str) -> str:
    """What ends a text that was cut. Outside a journal there is no reference to give."""
    return f"… (all of it: {ref})" if ref else "…"


def fact_line(fact: Fact) -> str:
    if fact.source in ("answer", "lesson"):
        return f"[answer to an earlier question] {_quote(fact.text)}"
    if not fact.verified:
        return f"[unverified] {_quote(fact.text)}"
    # Only the evidence was checked, so the receiver sees it beside the claim.
    evidence = "" if fact.evidence in ("", fact.text) else f": {value(shorten(fact.evidence, 120))}"
    return f"[verified, {value(fact.source)}{evidence}] {_quote(fact.text)}"


def action_line(action: Action) -> str:
    if action.span:
        where = f", listed in {action.ref}" if action.ref else ""
        return f"{value(action.tool)}: {action.count} earlier writes{where}"
    line = f"{action.ref or ''} {value(action.tool)}({pairs(action.arguments, ', ')})".lstrip()
    if action.write:
        line += f" took effect: {value(action.result)}" if action.result else " took effect"
    return f"{line}, because {value(action.reason)}" if action.reason else line


def failure_line(failure: Failure) -> str:
    ref = f"{failure.ref} " if failure.ref else ""
    if failure.rejected:
        return f"{ref}{value(failure.what)} refused: {_quote(failure.reason)}"
    return f"{ref}{value(failure.what)}({pairs(failure.arguments, ', ')}): {value(failure.reason)}"


def attachment_line(attachment: AttachmentRef) -> str:
    return f"{attachment.ref} {value(shorten(attachment.name, 80))} ({value(attachment.media_type)})"


def record_line(record: Record) -> str:
    if record.source == "user" and record.fields.keys() == {"id"}:
        return f"{value(record.label)} {value(record.fields['id'])}" if record.label else value(record.fields["id"])
    return f"{value(record.label)}: {pairs(record.fields)}"


def _given(brief: Brief) -> Iterator[str]:
    """The user's identifiers, less those that the receiver reads in the request or in a call anyway."""
    shown = {word.strip(".,:;!?\"'()") for word in brief.request.split()}
    shown.update(item for action in brief.actions for item in action.arguments.values() if isinstance(item, str))
    for record in brief.ids:
        if record.source == "user" and str(record.fields.get("id")) not in shown:
            yield record_line(record)


def _history(brief: Brief) -> Iterator[str]:
    """Each call, with the records from its result beneath it."""
    records: dict[str, list[Record]] = {}
    for record in brief.ids:
        if record.source != "user":
            records.setdefault(record.source, []).append(record)
    tidy = _Tidy(brief)
    cited = {action.ref for action in brief.actions}
    for source in [source for source in records if source not in cited]:
        heading = source if ref_number(source) else f"from {value(source)}"
        yield "\n  ".join([heading, *tidy.lines(None, records.pop(source))])
    for action in brief.actions:
        beneath = list(tidy.lines(action, records.pop(action.ref or "", [])))
        told = beneath and action.result.startswith(("{", "[", "<"))  # better by its records than by its first bytes
        yield "\n  ".join([action_line(action.model_copy(update={"result": ""}) if told else action), *beneath])


class _Tidy:
    """Writes records without what the brief has said already."""

    def __init__(self, brief: Brief) -> None:
        passed = {key: item for action in brief.actions for key, item in action.arguments.items()}
        rows = [*(action.arguments for action in brief.actions), *(record.fields for record in brief.ids)]
        # An identifier that a call shows, and that is the same in every record, such as the customer's.
        self._constant = {
            key
            for key in filter(names_identifier, passed)
            if len(found := [row[key] for row in rows if key in row]) > 2 and found.count(passed[key]) == len(found)
        }
        self._said: set[str] = set()
        self._objects: dict[tuple[str, str], str] = {}

    def lines(self, action: Action | None, records: Sequence[Record]) -> Iterator[str]:
        self._said.update(action.arguments if action else ())
        for label, group in groupby(records, lambda record: record.label):
            run = list(group)
            lead, known = f"{value(label)}:", self._constant & self._said
            self._said.update(run[0].fields)
            if action and label == action.tool:
                echoed = {key for key, item in action.arguments.items() if all(r.fields.get(key) == item for r in run)}
                lead, known = "=", known | echoed
            # A part of a list must not pass for the whole. The outermost one is interrupted by its members' parts.
            shown = sum(record.label == label for record in records) if label == records[0].label else len(run)
            if shown < run[0].among:
                lead += " (some)"
            rows = [{key: item for key, item in record.fields.items() if key not in known} for record in run]
            yield from listing(lead, rows if len(run) > 1 else [self._referring(rows[0], run[0].source)])

    def _referring(self, row: Json, source: str) -> Json:
        """The row with a pointer for each large object, such as an address, that an earlier result had too."""
        for key, item in row.items():
            if isinstance(item, dict) and len(item) > 3:
                first = self._objects.setdefault((key, to_json(item)), source)
                row[key] = item if first == source else f"same as in {first}"
        return row


def _quote(text: str) -> str:
    return "\n> ".join(text.splitlines())


def _line(label: str, text: str) -> list[str]:
    return [f"{label}: {_quote(text)}"] if text else []


def _block(label: str, text: str) -> list[str]:
    return [f"{label}:\n> {_quote(text)}"] if text else []


def _section(label: str, items: Iterable[str]) -> list[str]:
    lines = [f"- {item}" for item in items]
    return [f"{label}:", *lines] if lines else []
