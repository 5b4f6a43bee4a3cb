"""How much of what a receiver needs is in its brief, on public transcripts.

    python benchmarks/handoff_recall.py DATA [--cut last] [--half second]

DATA holds `tau-airline/trajectories.jsonl` and `tau-retail/trajectories.jsonl` (tau-bench, by Sierra),
`tau2-telecom/simulations.jsonl` (tau2-bench, by Sierra) and `sgd-multiservice/dialogues.jsonl` (Schema-Guided
Dialogue, by Google Research). Each transcript is replayed through a Runtime up to its first write, or its first change
of service, and handed off with a reason that says nothing. A value was needed if it had appeared by then and a later
call used it.
"""

import argparse
import asyncio
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from remit import Agent, Runtime, tool
from remit.models import RawCall, Reply, Request

WRITE = re.compile("(book|cancel|update|send|modify|return|exchange|suspend|resume|enable|disable|refuel)_")
BOOKKEEPING = ("think", "calculate", "transfer_to_human_agents")
IDENTIFIER = re.compile(r"[\w.]+@[\w.]+|[A-Z]{6}|(?!\d{4}-\d\d-\d\d)(?=.*\d)[#\w-]{5,}")
LABEL_REACH = 300  # characters before an identifier in which its key must stand


@dataclass
class Turn:
    role: str  # "user", "assistant" or "tool"
    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.tool} {json.dumps(self.arguments)} {self.text}" if self.tool else self.text


@dataclass
class Handoff:
    source: str
    past: list[Turn]
    identifiers: set[str]
    values: set[str]


def leaves(data: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Every scalar and every key in `data`, with the key that it stands under. A key comes in a tuple."""
    if isinstance(data, dict):
        for name, item in data.items():
            yield key, (name,)
            yield from leaves(item, name)
    elif isinstance(data, list):
        for item in data:
            yield from leaves(item, key)
    else:
        yield key, data


def contains(text: str, value: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE))


def transcript(turns: list[Turn]) -> str:
    return "\n".join(map(str, turns))


def needed(past: list[Turn], later_arguments: list[Any]) -> set[str]:
    used = {value for _, value in leaves(later_arguments, "") if isinstance(value, str) and len(value) > 2}
    return {v for v in used if v.lower() not in ("true", "false", "yes") and contains(transcript(past), v)}


def tau_turns(messages: list[dict[str, Any]]) -> list[Turn]:
    turns: list[Turn] = []
    results = (m.get("content") or "" for m in messages if m["role"] == "tool" and m.get("requestor") != "user")
    for message in messages:
        role, text = message["role"], message.get("content")
        if role == "assistant" and message.get("tool_calls"):
            for call in (made.get("function", made) for made in message["tool_calls"]):
                given = call["arguments"]
                arguments = json.loads(given) if isinstance(given, str) else given
                turns.append(Turn("tool", next(results, ""), call["name"], arguments))
        elif text and turns and turns[-1].role == role != "tool":
            turns[-1].text += f"\n{text}"
        elif text and (role == "user" or (role == "assistant" and turns)):
            turns.append(Turn(role, text))
    return turns


def tau_handoff(source: str, messages: list[dict[str, Any]], cut: str) -> Handoff | None:
    turns = tau_turns(messages)
    writes = [at for at, turn in enumerate(turns) if WRITE.match(turn.tool)]
    if len(writes) < (1 if cut == "first" else 2):
        return None
    at = writes[0 if cut == "first" else -1]
    values = needed(turns[:at], [turn.arguments for turn in turns[at:] if turn.tool not in BOOKKEEPING])
    identifiers = set(filter(IDENTIFIER.fullmatch, values))
    return Handoff(source, turns[:at], identifiers, values - identifiers)


def dialogue_handoff(turns: list[dict[str, Any]]) -> Handoff | None:
    opening = turns[0]["frames"][0]["service"]
    changes = [(at, f["service"]) for at, turn in enumerate(turns) for f in turn["frames"] if f["service"] != opening]
    if not changes or not changes[0][0] or turns[changes[0][0]]["speaker"] != "USER":
        return None
    at, service = changes[0]
    past = []
    for turn in turns[: at + 1]:
        for frame in (frame for frame in turn["frames"] if frame.get("service_call")):
            call = frame["service_call"]
            past.append(Turn("tool", json.dumps(frame["service_results"]), call["method"], call["parameters"]))
        past.append(Turn("user" if turn["speaker"] == "USER" else "assistant", turn["utterance"]))
    calls, repeated = [], set()  # what the user says again after the handoff did not have to cross it
    for turn in turns[at:]:
        for frame in turn["frames"]:
            if frame["service"] == service and frame.get("service_call"):
                calls.append(frame["service_call"]["parameters"])
            if turn["speaker"] == "USER":
                repeated.update(v for a in frame["actions"] if a["act"] == "INFORM" for v in a["canonical_values"])
    return Handoff("dialogues", past, set(), needed(past, calls) - repeated)


def handoffs(data: Path, cut: str) -> list[Handoff]:
    def rows(name: str, key: str) -> list[Any]:
        return [json.loads(line)[key] for line in (data / name).read_text("utf-8-sig").split("\n") if line.strip()]

    found = [tau_handoff("airline", run, cut) for run in rows("tau-airline/trajectories.jsonl", "traj")]
    found += [tau_handoff("retail", run, cut) for run in rows("tau-retail/trajectories.jsonl", "traj")]
    found += [tau_handoff("telecom", run, cut) for run in rows("tau2-telecom/simulations.jsonl", "messages")]
    if cut == "first":
        found += map(dialogue_handoff, rows("sgd-multiservice/dialogues.jsonl", "turns"))
    return [handoff for handoff in found if handoff and (handoff.identifiers or handoff.values)]


def half_of(cases: list[Handoff], which: str) -> list[Handoff]:
    sources = [list(group) for _, group in groupby(cases, lambda case: case.source)]
    halves = [group[: len(group) // 2] if which == "first" else group[len(group) // 2 :] for group in sources]
    return [case for half in halves for case in half]


class Replay:
    """A model that says what the transcript's agent said, hands off, and keeps what the receiver is shown."""

    name = "replay"

    def __init__(self, past: list[Turn]) -> None:
        self.turns = (turn for turn in past if turn.role != "user")
        self.result = self.shown = ""

    async def complete(self, request: Request) -> Reply:
        if request.agent == "receiver":
            self.shown = self.shown or "\n".join(message.text for message in request.messages)
            return Reply("Noted.")
        turn = next(self.turns, Turn("tool", "", "handoff_to_receiver", {"reason": "Over to you."}))
        self.result = turn.text
        return Reply(calls=[RawCall(turn.tool, json.dumps(turn.arguments))]) if turn.tool else Reply(turn.text)


async def brief_after(past: list[Turn]) -> str:
    model = Replay(past)

    async def recorded(**_: object) -> str:
        return model.result

    tools = [
        tool(
            recorded,
            name=name,
            description=name,
            parameters={"type": "object"},
            effect="write" if WRITE.match(name) else "read",
        )
        for name in sorted({turn.tool for turn in past if turn.tool})
    ]
    sender = Agent("sender", "Help.", tools=tools, handoffs=[Agent("receiver", "Finish.")])
    async with Runtime(":memory:", model=model) as runtime:
        for turn in past:
            if turn.role == "user" and (run := await runtime.run(sender, turn.text, thread="replay")).error:
                raise SystemExit(f"The replay failed: {run.error}")
    return model.shown


def is_labelled(identifier: str, past: list[Turn], brief: str) -> bool:
    keys = set()
    for turn in (turn for turn in past if turn.tool):
        try:
            result = json.loads(turn.text)
        except ValueError:
            result = turn.text
        for key, leaf in leaves([turn.arguments, result], turn.tool):
            if leaf == (identifier,) or (not isinstance(leaf, tuple) and contains(str(leaf), identifier)):
                keys.add(key)
    places = [match.start() for match in re.finditer(re.escape(identifier), brief)]
    return not keys or any(key in brief[max(at - LABEL_REACH, 0) : at] for key in keys for at in places)


async def measure(cases: list[Handoff]) -> None:
    parts: dict[str, Counter[str]] = defaultdict(Counter)
    wholes: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        brief = await brief_after(case.past)
        missing = {value for value in case.identifiers | case.values if not contains(brief, value)}
        figures = {
            "identifiers": (len(case.identifiers - missing), len(case.identifiers)),
            "labelled": (sum(is_labelled(i, case.past, brief) for i in case.identifiers), len(case.identifiers)),
            "other values": (len(case.values - missing), len(case.values)),
            "size": (len(brief), len(transcript(case.past))),
            "need a recall": (bool(missing), 1),
        }
        for name, (part, whole) in figures.items():
            for source in (case.source, "all"):
                parts[source][name] += part
                wholes[source][name] += whole
    columns = list(wholes["all"])
    print(f"{'':10}{'handoffs':>9}" + "".join(f"{name:>15}" for name in columns))
    for source in sorted(wholes, key=lambda source: source == "all"):
        cells = [f"{parts[source][name] / whole:.1%}" if (whole := wholes[source][name]) else "-" for name in columns]
        print(f"{source:10}{wholes[source]['need a recall']:9}" + "".join(f"{cell:>15}" for cell in cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cut", choices=["first", "last"], default="first", help="the write to hand off before")
    parser.add_argument("--half", choices=["first", "second"], help="only this half of each source")
    options = parser.parse_args()
    try:
        cases = handoffs(options.data, options.cut)
    except OSError as error:
        parser.error(f"cannot read {error.filename}: {error.strerror}")
    asyncio.run(measure(half_of(cases, options.half) if options.half else cases))
