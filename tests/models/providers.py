"""Replies in each hosted provider's own format, with a reasoning block that only that provider can read."""

import base64
import json

from remit.models import HostedModel

NAMES = {"anthropic": "claude-sonnet-4-6", "openai": "gpt-5.4", "google": "gemini-3-flash-preview"}
SIGNATURES = {provider: base64.b64encode(f"signed by {provider}".ljust(21).encode()).decode() for provider in NAMES}
THOUGHT = "A private thought."


def hosted(provider, server, **settings):
    return HostedModel(f"{provider}:{NAMES[provider]}", api_key="sk-test-key", base_url=server.origin, **settings)


def says(provider, text="", *, calls=None, cut_short=False):
    """A reply that reads 100 tokens, 40 of them cached, and writes 10. `calls` maps names to arguments."""
    return 200, _FORMATS[provider](text, calls or {}, cut_short)


def _anthropic(text, calls, cut_short):
    content = [{"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURES["anthropic"]}]
    content += [{"type": "text", "text": text}] if text else []
    content += [{"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": calls[name]} for name in calls]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": NAMES["anthropic"],
        "content": content,
        "stop_reason": "max_tokens" if cut_short else "end_turn",
        "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10},
    }


def _openai(text, calls, cut_short):
    summary = [{"type": "summary_text", "text": THOUGHT}]
    output = [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURES["openai"]}]
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output += [{"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": content}]
    output += [
        {"type": "function_call", "id": f"fc_{name}", "call_id": name, "name": name, "arguments": json.dumps(arguments)}
        for name, arguments in calls.items()
    ]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1790000000,
        "model": NAMES["openai"],
        "status": "incomplete" if cut_short else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut_short else None,
        "output": output,
        "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 10},
    }


def _google(text, calls, cut_short):
    parts = [{"functionCall": {"name": name, "args": calls[name]}} for name in calls] or [{"text": ""}]
    parts[0]["thoughtSignature"] = SIGNATURES["google"]
    if calls and text:
        parts.insert(0, {"text": text})
    elif text:
        parts[0]["text"] = text
    content = {"role": "model", "parts": [{"text": THOUGHT, "thought": True}, *parts]}
    return {
        "modelVersion": NAMES["google"],
        "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut_short else "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 10},
    }


_FORMATS = {"anthropic": _anthropic, "openai": _openai, "google": _google}
