"""Makes a model's reply safe to keep. Whatever it wrote, the history stays legal for every provider."""

import re
from collections.abc import Collection, Iterator

import msgspec

from remit.context import prompts
from remit.contracts.messages import Call, RawCall, Reply
from remit.contracts.text import MAX_MESSAGE_BYTES, fingerprint, legal_name, shorten, too_deep, well_formed

_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_RAW_CHARACTERS = 4000
_TRANSFER = (
    r"\b(?:transferring|connecting|handing|routing|(?:'ll|will|let me)(?: now)? (?:transfer|connect|hand|route))\b"
)


def calls_in(reply: Reply, used: set[str], step: int) -> Iterator[Call]:
    """`used` holds the task's call ids, and gains these."""
    for raw in reply.calls:
        id = raw.id
        while not _LEGAL_ID.fullmatch(id) or id in used:
            id = fingerprint(well_formed(id), step)[:9]  # the strictest provider wants nine letters or digits
        used.add(id)
        yield _parsed(raw, id, reply.truncated)


def _parsed(raw: RawCall, id: str, truncated: bool) -> Call:
    name, text = legal_name(well_formed(raw.name)), well_formed(raw.arguments)

    def unusable(problem: str) -> Call:
        return Call(id, name, {}, problem, shorten(text, _RAW_CHARACTERS))

    if truncated:
        return unusable(prompts.TRUNCATED)
    if len(text) > MAX_MESSAGE_BYTES:
        return unusable(prompts.TOO_LONG)
    try:
        arguments = msgspec.json.decode(text.strip() or "{}")
        if isinstance(arguments, str):  # some models encode it twice
            arguments = msgspec.json.decode(arguments)
    except msgspec.DecodeError as error:
        return unusable(prompts.NOT_JSON.format(cause=error))
    except RecursionError:
        return unusable(prompts.TOO_DEEP)
    if too_deep(arguments):
        return unusable(prompts.TOO_DEEP)
    if not isinstance(arguments, dict | None):
        return unusable(prompts.NOT_JSON.format(cause=f"got a {type(arguments).__name__}"))
    return Call(id, name, arguments or {})


def call_written_as_text(text: str, tools: Collection[str]) -> str | None:
    """The tool that a reply meant to call, if the reply is a call that the server failed to read as one."""
    text = re.sub(r"^```\w*|^<tool_call>|^\[TOOL_CALLS\]", "", text.strip()).strip()
    named = re.match(r'\[?\s*\{[^{}]{0,60}(?:\{\s*)?"(?:name|tool)"\s*:\s*"([\w-]+)"', text)
    tagged = re.search(r'<tool_call>\s*\{\s*"name"\s*:\s*"([\w-]+)"|<function=([\w-]+)', text)
    match = named or tagged or re.fullmatch(r"([\w-]+)\(.*\)\W*", text, re.DOTALL)
    name = match and match[match.lastindex or 1]
    return name if name in tools else None


def announces_handoff(text: str, peer: str) -> bool:
    return bool(re.search(rf"{_TRANSFER}[^.?!\n]{{0,60}}\b{re.escape(peer)}\b[^?]*$", text[-400:], re.IGNORECASE))
