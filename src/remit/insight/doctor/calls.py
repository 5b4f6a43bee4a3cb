"""What the order of an agent's calls shows, within one piece of work."""

from collections.abc import Iterator

from remit.contracts.events import TOOL_ROLES
from remit.insight.spans import Span

_WRITES = ("idempotent", "write")


def calls_of(work: Span) -> list[Span]:
    """Of tools."""
    return [it for it in work.children if it.kind == "call" and it.detail["role"] in TOOL_ROLES]


def writes_of(work: Span) -> list[Span]:
    return [it for it in calls_of(work) if it.detail["role"] in _WRITES]


def made_again(work: Span) -> Iterator[Span]:
    """Each call that the agent then repeated exactly and with success, though it had changed nothing in between."""
    latest: dict[tuple[str, str], Span] = {}
    for call in calls_of(work):
        same = call.name, repr(sorted(call.detail["arguments"].items()))
        if call.status == "ok" and same in latest:
            yield latest[same]
        if call.status == "ok" and call.detail["role"] in _WRITES:
            latest.clear()
        latest[same] = call
