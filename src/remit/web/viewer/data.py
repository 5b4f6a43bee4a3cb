"""What the page draws. It is the same whether a server sends it or a file holds it."""

from collections.abc import Iterable, Sequence

from remit.contracts import events as ev
from remit.contracts.text import Json, shorten, to_json
from remit.insight.spans import Span
from remit.insight.stats import stats_of_run
from remit.insight.trace import Trace

_DRAWN = ("via", "sender", "role", "began", "coordination")
_SUMMARY_CHARACTERS = 140


def outline(events: Sequence[ev.Event]) -> Json:
    """A run's trace, with a line in place of each span's texts, and the statistics of that run alone."""
    trace = Trace(events).to_json()
    trace["input"] = trace["spans"][0]["detail"]["input"]
    for span in trace["spans"]:
        detail = span.pop("detail")
        span |= {name: detail[name] for name in _DRAWN if name in detail}
        span["summary"] = shorten(_summary(span["kind"], detail), _SUMMARY_CHARACTERS)
    return trace | {"stats": stats_of_run(events, trace["status"]).to_json()}


def step_of(span: Span) -> Span | None:
    """The model step whose request goes with a span: its own, or the first that an agent took on its brief."""
    return next((it for it in (span, *span.children) if it.kind == "model" and it.task == span.task), None)


def context_sizes(events: Iterable[ev.Event]) -> list[Json]:
    """A point for each model step, with the compaction that came just before it, if one did."""
    points: list[Json] = []
    compactions: dict[str, Json] = {}
    for event in events:
        if isinstance(event, ev.Compacted):
            compactions[event.task] = {"seq": event.seq, "before": event.tokens_before, "after": event.tokens_after}
        elif isinstance(event, ev.Replied):
            where = {"run": event.run_id, "seq": event.seq, "at": event.at, "agent": event.agent, "task": event.task}
            tokens = event.usage.input_tokens or event.estimate
            points.append(where | {"tokens": tokens, "compaction": compactions.pop(event.task, None)})
    return points


def _summary(kind: str, detail: Json) -> str:
    match kind:
        case "agent" if brief := detail["brief"]:
            return str(brief.get("reason") or brief.get("goal") or detail["text"])
        case "model":
            return str(detail["text"]) or ", ".join(detail["calls"])
        case "call":
            return to_json(detail["arguments"])
        case "compaction":
            return f"{detail['tokens_before']:,} to {detail['tokens_after']:,} tokens"
    return str(detail.get("question") or detail.get("text") or detail.get("input") or "")
