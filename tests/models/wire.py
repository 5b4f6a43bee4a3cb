"""Replies that real providers sent, and what a careful reader finds in them without any adapter."""

import json
from dataclasses import dataclass, field

import pytest

from tests.shared_data import rows

RECORDS = rows("wire-pydantic-ai/responses.jsonl") + rows("wire-ruby-llm/responses.jsonl")


def recorded(*apis, ok):
    chosen = [record for record in RECORDS if record["api"] in apis and (record["status"] == 200) == ok]
    return [pytest.param(record, id=f"{record['cassette'].split('/')[-1][:70]}-{record['index']}") for record in chosen]


def body(record):
    return record["body"]["string"] if "body" in record else json.dumps(record["parsed_body"])


def payloads(record):
    if not record["stream"]:
        return [json.loads(body(record))]
    lines = [line[5:].strip() for line in body(record).split("\n") if line.startswith("data:")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def error_kind(record):
    """Judged by the status and by what the recording set out to provoke, not by the wording that adapters read."""
    if record["status"] == 400 and "context_length" in record["cassette"]:
        return "overflow"
    return {401: "authentication", 429: "rate_limit"}.get(record["status"], "request")


@dataclass
class Found:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments)
    signatures: list = field(default_factory=list)
    usage: tuple = (None, None, 0)  # input, output, cached


def chat(record):
    found, calls = Found(), {}
    for payload in payloads(record):
        if usage := payload.get("usage") or payload.get("x_groq", {}).get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("num_cached_tokens")
            written = usage["total_tokens"] - usage["prompt_tokens"]
            found.usage = usage["prompt_tokens"], written, cached or usage.get("cached_tokens", 0)
        for choice in payload["choices"]:
            message = choice["delta" if record["stream"] else "message"]
            said = message.get("content") or message.get("refusal") or (message.get("audio") or {}).get("transcript")
            found.text += said if isinstance(said, str) else "".join(part.get("text", "") for part in said or ())
            for detail in message.get("reasoning_details") or ():
                found.signatures += filter(None, [detail.get("signature"), detail.get("data")])
            found.signatures += filter(None, [message.get("thought_signature")])
            legacy = [{"function": message["function_call"]}] if message.get("function_call") else []
            for position, made in enumerate(message.get("tool_calls") or legacy):
                function = made.get("function") or {
                    "name": made["custom"]["name"],
                    "arguments": made["custom"]["input"],
                }
                call = calls.setdefault(made["index"] if record["stream"] else position, [function.get("name"), ""])
                call[1] += function.get("arguments") or ""
    found.calls = [(name, arguments.strip() or "{}") for name, arguments in calls.values() if name]
    return found


def anthropic(record):
    blocks, usage = [], {}
    for event in payloads(record):
        blocks += event.get("content", []) + ([event["content_block"]] if "content_block" in event else [])
        usage |= event.get("usage") or event.get("message", {}).get("usage", {})
        if event["type"] == "content_block_delta":
            for name in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                blocks[event["index"]][name] = blocks[event["index"]].get(name, "") + event["delta"][name]
    # Compaction by the provider is billed, but left out of the totals.
    billed = [usage, *(step for step in usage.get("iterations") or () if step["type"] == "compaction")]
    fresh, cached, stored, written = (
        sum(each.get(f"{name}_tokens") or 0 for each in billed)
        for name in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    found = Found(
        "".join(block["text"] for block in blocks if block["type"] == "text"),
        [
            (block["name"], json.loads(block["partial_json"]) if block.get("partial_json") else block["input"])
            for block in blocks
            if block["type"] == "tool_use"
        ],
        usage=(fresh + cached + stored, written, cached),
    )
    found.signatures = [block.get("signature") or block["data"] for block in blocks if "thinking" in block["type"]]
    return found


def responses(record):
    events = payloads(record)
    whole = events[-1].get("response", events[-1])
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"] or whole["output"]
    usage = whole["usage"]
    return Found(
        "".join(part["text"] for item in items if item["type"] == "message" for part in item["content"]),
        [
            (item["name"], json.loads(item["arguments"] or "{}"))
            if item["type"] == "function_call"
            else ("search_tools", item["arguments"])
            for item in items
            if item["type"] == "function_call" or item.get("execution") == "client"
        ],
        [item["encrypted_content"] for item in items if item.get("encrypted_content")],
        (usage["input_tokens"], usage["output_tokens"], usage["input_tokens_details"]["cached_tokens"]),
    )


def gemini(record):
    events = payloads(record)
    parts = [part for event in events for part in event["candidates"][0].get("content", {}).get("parts", ())]
    usage = events[-1].get("usageMetadata", {})
    read = usage.get("promptTokenCount", 0) + usage.get("toolUsePromptTokenCount", 0)
    written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
    return Found(
        "".join(part.get("text", "") for part in parts if not part.get("thought")),
        [
            (part["functionCall"]["name"], part["functionCall"].get("args", {}))
            for part in parts
            if "functionCall" in part
        ],
        [part["thoughtSignature"] for part in parts if "thoughtSignature" in part],
        (read, written, usage.get("cachedContentTokenCount", 0)) if read else (None, None, 0),
    )
