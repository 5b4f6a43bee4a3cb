"""Schemas that people really wrote, from the Berkeley Function Calling Leaderboard, with their gold calls."""

import ast
import re

from remit.contracts.errors import ToolError
from remit.contracts.grounded import Claims
from remit.tools import tool
from tests.shared_data import DATA, needs_data, rows

pytestmark = needs_data
TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def standard(schema):
    schema = schema | {"type": TYPES.get(schema["type"], schema["type"])}
    if schema["type"] == "any":
        del schema["type"]
    if "items" in schema:
        schema["items"] = standard(schema["items"])
    if "properties" in schema:
        schema["properties"] = {name: standard(member) for name, member in schema["properties"].items()}
    return schema


def tools_of(functions):
    tools = {f["name"]: tool(lambda **_: None, name=f["name"], parameters=standard(f["parameters"])) for f in functions}
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", made.name) for made in tools.values())
    assert len({made.name for made in tools.values()}) == len(functions)
    return tools


def chosen(gold):
    """A gold call lists the acceptable values of each argument, with "" for leaving it out."""
    if isinstance(gold, list):
        return [chosen(item) for item in gold]
    if isinstance(gold, dict):
        return {name: chosen(values[0]) for name, values in gold.items() if values and values[0] != ""}
    return gold


def refusals(calls):
    found = []
    for case, made, arguments in calls:
        try:
            made.validate(arguments, Claims())
        except ToolError as error:
            found.append((case, str(error).removeprefix("Invalid arguments. ").partition(":")[0]))
    return found


def test_live_schemas_accept_their_gold_calls():
    calls = []
    for part in ("live_simple", "live_multiple", "live_parallel_multiple"):
        answers = {row["id"]: row["ground_truth"] for row in rows(f"bfcl/{part}.answers.jsonl")}
        for row in rows(f"bfcl/{part}.jsonl"):
            tools = tools_of(row["function"])
            calls += [(row["id"], tools[n], chosen(gold)) for call in answers[row["id"]] for n, gold in call.items()]
    assert len(calls) > 200
    # This gold call breaks its own schema, with a command that the enum does not have.
    assert refusals(calls) == [("live_parallel_multiple_2-2-0", "command")]


def test_multi_turn_schemas_accept_their_gold_calls():
    tools = tools_of([row for path in DATA.glob("bfcl/func_doc.*") for row in rows(f"bfcl/{path.name}")])
    calls = []
    for row in rows("bfcl/multi_turn_base.answers.jsonl"):
        for source in (source for turn in row["ground_truth"] for source in turn):
            call = ast.parse(source, mode="eval").body
            made = tools[call.func.id]
            nodes = dict(zip(made.parameters["properties"], call.args, strict=False))
            nodes |= {keyword.arg: keyword.value for keyword in call.keywords}
            calls.append((row["id"], made, {name: ast.literal_eval(node) for name, node in nodes.items()}))
    assert len(calls) > 400
    # This gold call breaks its own schema, with "ticket_001" for an integer.
    assert refusals(calls) == [("multi_turn_base_173", "ticket_id")]
