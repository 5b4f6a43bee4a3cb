"""A router with eight specialists against one agent with all their tools, by `remit eval` on the embedded model.

    python benchmarks/split_or_not.py SGD_FOLDER WORK_FOLDER [OPTIONS OF remit eval]

SGD_FOLDER holds dialogues.jsonl and schema.jsonl from the Schema-Guided Dialogue dataset. The cases and the journal go
in WORK_FOLDER, and running this again goes on where it stopped.
"""

import json
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from remit import Agent, Limits, Runtime, tool
from remit.models import LocalModel, Reply, Request, Usage

SEED, CASES_A_SERVICE = 5, 4
FOUND = "Found."
SPECIALISTS = {
    "Banks_2": "bank",
    "Events_1": "events",
    "Hotels_1": "hotels",
    "Movies_2": "movies",
    "Music_1": "music",
    "Services_4": "therapists",
    "Travel_1": "attractions",
    "Weather_1": "weather",
}


class UntilTheFirstCall(LocalModel):
    """Only the call is judged, so no time is spent on the answer that would follow it."""

    async def complete(self, request: Request) -> Reply:
        if request.messages[-1].text.startswith(FOUND):
            return Reply(FOUND, usage=Usage(0, 0, cost=0, model_calls=0))
        return await super().complete(request)


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def services(folder: Path) -> dict[str, dict]:
    return {it["service_name"]: it for it in read(folder / "schema.jsonl") if it["service_name"] in SPECIALISTS}


def tool_for(service: dict, intent: dict):
    def answer(**arguments: str) -> str:
        return FOUND

    choices = {slot["name"]: slot["possible_values"] for slot in service["slots"] if slot["is_categorical"]}
    required = intent["required_slots"]
    properties = {name: {"type": "string"} | ({"enum": choices[name]} if name in choices else {}) for name in required}
    parameters = {"type": "object", "properties": properties, "required": required}
    return tool(answer, name=intent["name"], description=intent["description"], parameters=parameters, effect="read")


def team(folder: Path) -> Agent:
    specialists = [
        Agent(
            SPECIALISTS[name],
            "Use a tool for the user's request, then answer in one sentence.",
            description=service["description"],
            tools=[tool_for(service, intent) for intent in service["intents"]],
        )
        for name, service in services(folder).items()
    ]
    return Agent("router", "Hand the user's request to the right specialist.", handoffs=specialists)


def cases_in(dialogue: dict, known: dict[str, dict]) -> Iterator[tuple[str, dict]]:
    """The user turns that state an intent with all its required slots, and are answered by a call of it."""
    turns = dialogue["turns"]
    for at, (user, system) in enumerate(zip(turns[::2], turns[1::2], strict=True)):
        frame = system["frames"][0]
        if not (frame["service"] in known and (call := frame.get("service_call"))):
            continue
        service = known[frame["service"]]
        required = next(it for it in service["intents"] if it["name"] == call["method"])["required_slots"]
        said = {action["slot"] for it in user["frames"] for action in it["actions"]}
        if not {"intent", *required} <= said:
            continue
        # The labels are canonical: Los Angeles for "LA", Atlanta for "Atlanta, GA". Those values go unchecked.
        words = user["utterance"]
        offered = {slot["name"] for slot in service["slots"] if slot["is_categorical"]}
        values = {name: call["parameters"][name] for name in required}
        exact = {name: it for name, it in values.items() if name in offered or (it in words and f"{it}," not in words)}
        case = {
            "id": f"{dialogue['dialogue_id']}-{at}",
            "input": words,
            "expect": {"calls": [{"tool": call["method"], "arguments": exact}]},
        }
        yield frame["service"], case


def choose_cases(folder: Path) -> list[dict]:
    known, chance = services(folder), random.Random(SEED)
    found = [pair for dialogue in read(folder / "dialogues.jsonl") for pair in cases_in(dialogue, known)]
    chance.shuffle(found)
    return [case for name in known for case in [it for service, it in found if service == name][:CASES_A_SERVICE]]


def main() -> None:
    from remit.cli import app

    if len(sys.argv) < 3:
        sys.exit(__doc__)
    data, work = Path(sys.argv[1]), Path(sys.argv[2])
    work.mkdir(parents=True, exist_ok=True)
    (work / "cases.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in choose_cases(data)))
    os.environ |= {"SGD_FOLDER": str(data), "REMIT_STORE": str(work / "remit.db")}
    options = ["--variant", "collapsed", "--name", "split", "--concurrency", "1", *sys.argv[3:]]
    app(["eval", __file__, str(work / "cases.jsonl"), *options])


if __name__ == "__main__":
    main()
else:  # `remit eval` has loaded this file as the team
    agent = team(Path(os.environ["SGD_FOLDER"]))
    runtime = Runtime(model=UntilTheFirstCall(context=4096, max_tokens=128, threads=1), limits=Limits(model_calls=4))
