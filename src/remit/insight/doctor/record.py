"""A team's recent runs: their statistics, and the words behind those numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from remit.contracts.events import TOOL_ROLES
from remit.contracts.places import agent_of, circle_of
from remit.contracts.text import shorten
from remit.engine.agents.team import Team
from remit.insight.doctor.calls import made_again, writes_of
from remit.insight.doctor.repeats import Repeats
from remit.insight.spans import Span
from remit.insight.stats import Stats, load_stats
from remit.insight.trace import Trace
from remit.journal.store import Journal
from remit.tools.base import HANDOFF_PREFIX

_ALIKE = 0.5  # the share of their words that two texts have in common
_MOST_GROUPS = 50
_BOUNCES = 3  # handoffs between two peers in one run
# The usual ways to return an error instead of raising it: "Error: ...", {"error": "..."} and {"status": "error"}.
_READS_AS_ERROR = re.compile(r"""error:|\{[^{\[]*"(error": ?("[^"]|\{|true)|status": ?"error")""", re.IGNORECASE)


class Quote(NamedTuple):
    text: str
    run: str
    child: str | None = None  # for a failure: the child that it names and had last heard from
    source: str | None = None  # and, if work went round in vain, the child whose output those rounds began from


class Writes(NamedTuple):
    tools: list[str]  # that one piece of work called, each once, in order
    run: str


@dataclass
class Record:
    team: Team
    stats: Stats
    quotes: dict[tuple[str, ...], list[Quote]] = field(default_factory=lambda: defaultdict(list))
    bounces: dict[tuple[str, ...], list[str]] = field(default_factory=lambda: defaultdict(list))  # runs, by pair
    writes: dict[str, list[Writes]] = field(default_factory=lambda: defaultdict(list))  # by agent
    _repeats: Repeats = field(default_factory=Repeats)

    def commonest(self, *topic: str) -> list[Quote]:
        """The largest group of texts on a topic that say much the same, newest first."""
        groups: list[tuple[set[str], list[Quote]]] = []
        for quote in reversed(self.quotes[topic]):
            words = set(re.findall(r"\b[^\W\d]+\b", quote.text.casefold()))  # without numbers, which differ by case
            alike = (group for first, group in groups if len(first & words) >= _ALIKE * len(first | words))
            if group := next(alike, None):
                group.append(quote)
            elif len(groups) < _MOST_GROUPS:
                groups.append((words, [quote]))
        return max((group for _, group in groups), key=len, default=[])

    def add(self, trace: Trace) -> None:
        """Oldest first."""
        onboarded = {
            span.name for span in trace.crossings if span.detail["via"] == "fork"
        }  # asking is what they are for
        for span in trace.spans:
            for topic, text in _said_in(span):
                if not (topic[0] == "question" and span.name in onboarded):
                    self.quotes[topic].append(Quote(shorten(text, 300), trace.run_id, *_children_behind(span)))
            if span.kind == "agent":
                self._add_calls(span, trace.run_id)
        if repeated := self._repeats.add(trace):
            handoff, lacked = repeated
            self.quotes["said twice", handoff.detail["sender"], handoff.name].append(Quote(lacked, trace.run_id))
        hops = Counter(
            (circle_of(it.task), tuple(sorted([it.name, it.detail["sender"]])))
            for it in trace.spans
            if it.kind == "agent" and it.detail["via"] == "handoff"
        )
        for pair in {pair for (_, pair), count in hops.items() if count >= _BOUNCES}:
            self.bounces[pair].append(trace.run_id)

    def _add_calls(self, work: Span, run: str) -> None:
        if not any(it.kind == "model" for it in work.children):  # a flow's code means what it does
            return
        again = list(made_again(work))
        for call in (it for it in again if it.status == "error"):
            self.quotes["flaky", work.name, call.name].append(Quote(shorten(call.detail["result"], 300), run))
        doubled = {it.name: it for it in reversed(again) if it.status == "ok" and it.detail["role"] == "write"}
        for call in doubled.values():
            self.quotes["written twice", work.name, call.name].append(Quote(shorten(call.detail["result"], 300), run))
        writes = writes_of(work)
        # After a write that did not succeed, there is good reason to leave out the next.
        if writes and writes[-1].status == "ok" and work.status in ("done", "handed_off"):
            self.writes[work.name].append(Writes(list(dict.fromkeys(it.name for it in writes)), run))


async def read_record(journal: Journal, team: Team, root: str, last: int) -> Record:
    record = Record(team, await load_stats(journal, root=root, last=last))
    for row in reversed(await journal.runs(root=root, limit=last)):
        if events := await journal.run_events(row.id):
            record.add(Trace(events))
    return record


def _said_in(span: Span) -> Sequence[tuple[tuple[str, ...], str]]:
    detail = span.detail
    match span.kind, span.status:
        case "agent", "question":
            return [(("question", detail["sender"], span.name), detail["question"])]
        case "agent", "rejected":
            return [((topic, detail["sender"], span.name), detail["reason"]) for topic in _kinds_of_rejection(span)]
        case "agent", "failed" if agent_of(detail["failure"]["task"]) == span.name:
            return [(("failure", span.name), detail["failure"]["cause"])]
        case "call", "error" | "invalid" | "ungrounded" | "unknown" if detail["role"] in TOOL_ROLES:
            return [(("tool", span.agent, span.name), detail["result"])]
        case "call", "ok" if detail["role"] in TOOL_ROLES and _READS_AS_ERROR.match(detail["result"][:1000]):
            return [(("hidden error", span.agent, span.name), detail["result"])]
        case "call", "contract" | "ungrounded" | "loop" if span.name != "finish":
            topic = "loop" if span.status == "loop" else "repair"
            return [((topic, span.agent, span.name.removeprefix(HANDOFF_PREFIX)), detail["result"])]
        case "call" | "note", "requires" | "check" | "empty" | "invalid" | "ungrounded":
            topic = span.status if span.status in ("requires", "check", "ungrounded") else "slip"
            return [((topic, span.agent), detail.get("result") or detail["text"])]
    return []


def _kinds_of_rejection(span: Span) -> list[str]:
    """A peer that refuses before it has tried a tool was the wrong one to ask, or was not told enough."""
    if span.detail["via"] != "handoff" or any(it.detail.get("role", "control") != "control" for it in span.children):
        return ["rejection"]
    later = (it for it in (span.parent.children if span.parent else ()) if it.kind == "agent" and it.seq > span.seq)
    second = next((it for it in later if it.detail["via"] == "handoff"), None)
    is_mended = second and second.name == span.name and second.status != "rejected"
    return ["rejection", "thin brief" if is_mended else "wrong peer"]


def _children_behind(span: Span) -> tuple[str | None, str | None]:
    if not (span.kind == "agent" and span.status == "failed" and span.children):
        return None, None
    child = next((it.name for it in span.children[-1].children if it.kind == "agent"), None)
    if not (child and child in span.detail["failure"]["cause"]):
        return None, None
    turns = Counter(it.name for call in span.children for it in call.children if it.kind == "agent")
    source = next((name for name, after in pairwise(turns) if turns[name] == 1 < turns[after]), None)
    return child, source if turns[child] > 1 else None
