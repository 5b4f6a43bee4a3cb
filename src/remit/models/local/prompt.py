"""How a request is put to a small model: tools in the system message, calls and results as plain turns."""

import json
from collections.abc import Sequence
from typing import Any

from remit.contracts.brief import Brief
from remit.contracts.messages import (
    AssistantMessage,
    Attachment,
    Call,
    Message,
    Request,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from remit.contracts.text import Json
from remit.models.attachments import as_text, unusable
from remit.models.local.grammar import resolve

# The notation of calls is the one that SmolLM2 was trained on, and close to that of Qwen and Hermes.
CALL_TAG = "<tool_call>"
CALL_START = CALL_TAG + '[{"name": "'
CALL_MIDDLE = '", "arguments":'
CALL_END = "}]</tool_call>"

SYSTEM = """{instructions}

You have access to the following tools:
{tools}

To call a tool, write:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>
Call one tool at a time. When no tool is needed, answer the user in plain words."""
RESULT = "Result of {tool}: {text}"
ERROR = "Error from {tool}: {text}"

_LONGEST_NESTING = 4


def conversation(request: Request, tools: Sequence[ToolSpec]) -> list[tuple[str, str]]:
    """The request as (role, text) pairs."""
    system = request.instructions
    if tools:
        system = SYSTEM.format(instructions=system, tools="\n".join(map(describe, tools))).lstrip()
    turns = [_turn(message) for message in request.messages]
    return [("system", system), *turns] if system else turns


def without_bookkeeping(tool: ToolSpec) -> ToolSpec:
    """A handoff or child without the brief's optional fields, which a small model fills with invention."""
    schema = resolve(tool.parameters, tool.parameters)
    required = schema.get("required", ())
    if "reason" not in required and "goal" not in required:
        return tool
    kept = {
        name: value
        for name, value in schema.get("properties", {}).items()
        if name in required or name not in Brief.model_fields
    }
    return ToolSpec(tool.name, tool.description, schema | {"properties": kept})


def describe(tool: ToolSpec) -> str:
    """A tool as a signature, which takes a third of the tokens of its schema."""
    schema = resolve(tool.parameters, tool.parameters)
    lines = [f"- {tool.name}({_members(schema, tool.parameters, 0)}): {' '.join(tool.description.split())}"]
    for name, value in schema.get("properties", {}).items():
        if description := resolve(value, tool.parameters).get("description"):
            lines.append(f"    {name}: {' '.join(description.split())}")
    return "\n".join(lines)


def spent_calls(messages: Sequence[Message]) -> list[Call]:
    """The calls that would only repeat themselves: the last that succeeded since the user spoke, and those after it."""
    spent: list[Call] = []
    calls: dict[str, Call] = {}
    for message in messages:
        if isinstance(message, AssistantMessage):
            calls = {call.id: call for call in message.calls}
        elif isinstance(message, ToolMessage) and message.call_id in calls:
            spent = [*(spent if message.is_error else ()), calls[message.call_id]]
        else:
            spent = []
    return spent


def _turn(message: Message) -> tuple[str, str]:
    if isinstance(message, AssistantMessage):
        calls = (f"{CALL_START}{call.name}{CALL_MIDDLE} {_json(call.arguments)}{CALL_END}" for call in message.calls)
        return "assistant", "\n".join(filter(None, [message.text, *calls]))
    if isinstance(message, ToolMessage):
        return "user", (ERROR if message.is_error else RESULT).format(tool=message.tool, text=message.text)
    attachments = message.attachments if isinstance(message, UserMessage) else ()
    return "user", "\n\n".join([*map(_document, attachments), message.text])


def _document(attachment: Attachment) -> str:
    if (text := as_text(attachment)) is None:
        raise unusable(attachment)
    return text


def _members(schema: Json, root: Json, depth: int) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(value, root, depth)}"
        for name, value in schema.get("properties", {}).items()
    )


def _type(schema: Any, root: Json, depth: int) -> str:
    schema = resolve(schema, root)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return " | ".join(map(_json, choices))
    if depth < _LONGEST_NESTING:
        if schema.get("properties"):
            return f"{{{_members(schema, root, depth + 1)}}}"
        if options := schema.get("anyOf") or schema.get("oneOf"):
            return " | ".join(_type(option, root, depth + 1) for option in options)
        if schema.get("items"):
            return f"[{_type(schema['items'], root, depth + 1)}]"
    kind = schema.get("type", "any")
    return " | ".join(kind) if isinstance(kind, list) else str(kind)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
