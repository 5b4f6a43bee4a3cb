"""Names and attributes under the GenAI semantic conventions. Those are still in development, so all are kept here."""

import os

from remit.contracts.messages import AssistantMessage, Message, Request, ToolMessage
from remit.contracts.places import agent_of
from remit.contracts.text import Json, shorten, to_json
from remit.insight.spans import Span
from remit.tools.base import HANDOFF_PREFIX

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_LONGEST_PAYLOAD = 100_000  # characters: a collector refuses a whole batch that is too big
_PROVIDERS = {name: name for name in ("anthropic", "openai", "ollama", "openrouter")} | {"google": "gcp.gemini"}
_NOT_ERRORS = (
    "ok",
    "done",
    "handed_off",
    "question",
    "rejected",
    "running",
    "waiting",
    "cancelled",
    "skipped",
    "denied",
)


def captures_content() -> bool:
    return os.environ.get(_CAPTURE, "").strip().upper() in ("SPAN_ONLY", "SPAN_AND_EVENT", "TRUE")


def opening(span: Span) -> tuple[str, Json]:
    """A span's name, and the attributes that are known when it starts."""
    agent, detail = {"gen_ai.agent.name": span.agent}, span.detail
    match span.kind:
        case "run":
            return _operation("invoke_workflow", span.name, {"gen_ai.workflow.name": span.name})
        case "agent":
            boundary = {"remit.via": detail["via"], "remit.sender": detail["sender"] or None}
            sizes = {"remit.task": span.task, "remit.brief.tokens": detail["tokens"]}
            return _operation("invoke_agent", span.name, agent | boundary | sizes)
        case "call":
            tool = {
                "gen_ai.tool.name": span.name,
                "gen_ai.tool.call.id": detail["call"],
                "gen_ai.tool.type": "function",
            }
            return _operation("execute_tool", span.name, agent | tool)
        case "wait":
            return f"wait {span.name}", agent | {"remit.request.id": detail["request"]}
    return span.name, agent


def chat_opening(task: str, model: str) -> tuple[str, Json]:
    provider = _PROVIDERS.get(model.partition(":")[0])
    name = model.partition(":")[2] if provider else model
    return _operation(
        "chat",
        name,
        {
            "gen_ai.agent.name": agent_of(task),
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": name,
        },
    )


def closing(span: Span, status: str) -> Json:
    detail, usage = span.detail, span.usage
    attributes: Json = {"remit.status": status, "error.type": error_type(span)}
    if usage.model_calls:
        attributes |= {
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens or None,
            "remit.cost": usage.cost,
        }
    if span.kind == "model":
        attributes["gen_ai.response.finish_reasons"] = [_finish_reason(span)]
    elif span.kind == "compaction":
        attributes |= {f"remit.{name}": detail[name] for name in ("tokens_before", "tokens_after")}
    elif span.kind == "call" and detail["role"] == "child":
        attributes |= {"gen_ai.transfer.mode": "return_to_caller", "gen_ai.transfer.target.name": span.name}
    elif span.kind == "call" and (detail["role"], status) == ("control", "ok") and span.name.startswith(HANDOFF_PREFIX):
        target = span.name.removeprefix(HANDOFF_PREFIX)
        attributes |= {"gen_ai.transfer.mode": "pass_control", "gen_ai.transfer.target.name": target}
    return attributes


def error_type(span: Span) -> str | None:
    if span.kind == "wait" or span.status in _NOT_ERRORS:
        return None
    return str(span.detail.get("failure", {}).get("kind", span.status))


def error_text(span: Span) -> str | None:
    text = span.detail.get("failure", {}).get("cause") or span.detail.get("result")
    return shorten(text, 1000) if text and not span.detail.get("private") else None


def content(span: Span) -> Json:
    """The payloads of a span, as the journal has them: after the policy's redaction."""
    detail = span.detail
    found: Json
    match span.kind:
        case "agent":
            found = {"gen_ai.input.messages": [_message("user", detail["text"])], "remit.brief": detail["brief"]}
            if "output" in detail:
                found["gen_ai.output.messages"] = [_message("assistant", detail["output"]) | {"finish_reason": "stop"}]
        case "model":
            reply: Json = _message("assistant", detail["text"]) | {"finish_reason": _finish_reason(span)}
            reply["parts"] += [{"type": "tool_call", "name": name} for name in detail["calls"]]
            found = {"gen_ai.output.messages": [reply]}
        case "call" if not detail.get("private"):
            found = {"gen_ai.tool.call.arguments": detail["arguments"], "gen_ai.tool.call.result": detail.get("result")}
        case _:
            found = {}
    return _as_text(found)


def request_content(request: Request) -> Json:
    return _as_text(
        {
            "gen_ai.system_instructions": _message("system", request.instructions)["parts"],
            "gen_ai.input.messages": [_input(message) for message in request.messages],
        }
    )


def _operation(operation: str, subject: str, attributes: Json) -> tuple[str, Json]:
    return f"{operation} {subject}", {"gen_ai.operation.name": operation} | attributes


def _finish_reason(span: Span) -> str:
    return "length" if span.detail["truncated"] else "tool_call" if span.detail["calls"] else "stop"


def _input(message: Message) -> Json:
    if isinstance(message, ToolMessage):
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": message.call_id, "response": message.text}],
        }
    if not isinstance(message, AssistantMessage):
        return _message("user", message.text)
    turn = _message("assistant", message.text)
    turn["parts"] += [
        {"type": "tool_call", "id": it.id, "name": it.name, "arguments": it.arguments} for it in message.calls
    ]
    return turn


def _message(role: str, said: object) -> Json:
    text = said if isinstance(said, str) else to_json(said)
    return {"role": role, "parts": [{"type": "text", "content": text}] if text else []}


def _as_text(found: Json) -> Json:
    texts = {name: it if isinstance(it, str) else to_json(it) for name, it in found.items() if it is not None}
    return {name: shorten(text, _LONGEST_PAYLOAD) for name, text in texts.items()}
