"""Where the time went: to work, to coordination, or to waiting for people."""

from collections.abc import Iterable
from dataclasses import dataclass

from remit.contracts.events import TOOL_ROLES
from remit.insight.spans import Span

_WORK, _COORDINATION, _WAITING = range(3)


@dataclass(frozen=True, slots=True)
class TimeSplit:
    """Seconds on the clock. A moment counts once, as the first of these that was going on."""

    work: float  # tools, and the model steps that call them or answer
    coordination: float  # model steps that only hand off, delegate, reject, ask a caller or recall
    waiting: float  # for an approval or an answer


def split_time(spans: Iterable[Span], now: float) -> TimeSplit:
    edges: list[tuple[float, int, int]] = []
    for span in spans:
        if (use := _use_of(span)) is not None:
            edges += [(span.detail.get("began", span.start), use, +1), (span.end or now, use, -1)]
    seconds, active, last = [0.0] * 3, [0] * 3, 0.0
    for at, use, change in sorted(edges):
        if (first := next((it for it in range(3) if active[it] > 0), None)) is not None:
            seconds[first] += at - last
        active[use] += change
        last = at
    return TimeSplit(*(round(it, 4) for it in seconds))


def _use_of(span: Span) -> int | None:
    match span.kind:
        case "model":
            return _COORDINATION if span.detail["coordination"] else _WORK
        case "compaction":
            return _WORK
        case "wait":
            return _WAITING
        case "call" if span.detail["role"] in TOOL_ROLES and span.detail["attempts"]:
            # A write that was interrupted has no end of its own: what follows it is the wait for a decision.
            interrupted = any(wait.start >= span.detail["began"] for wait in span.children)
            return None if interrupted else _WORK
    return None
