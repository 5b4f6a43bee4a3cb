"""Requests as Chat Completions JSON. Each message and each list of tools is encoded once."""

from base64 import b64encode
from collections.abc import Sequence

from msgspec.json import encode

from remit.contracts.errors import UsageError
from remit.contracts.messages import AssistantMessage, Attachment, Message, Request, ToolMessage, ToolSpec, UserMessage
from remit.contracts.text import Json, to_json
from remit.models.attachments import as_text, unusable

_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3"}
_MAX_TOOL_LISTS = 256


class Encoder:
    def __init__(self, settings: Json, host: str) -> None:
        if taken := settings.keys() & {"messages", "tools"}:
            raise UsageError(f"extra_body cannot set {taken.pop()!r}: it comes from the agent.")
        streaming = {"stream": True, "stream_options": {"include_usage": True}}
        self._opening = _opening(settings)
        self._stream_opening = _opening(streaming | settings)
        self._host = host
        self._key = f"chat {host}"
        self._tool_lists: dict[int, tuple[Sequence[ToolSpec], bytes]] = {}

    def encode(self, request: Request) -> bytes:
        key = self._key
        parts = [message.cache.get(key) or self._message(message) for message in request.messages]
        if request.instructions or not parts:
            parts.insert(0, encode({"role": "system", "content": request.instructions}))
        # The ends are attached first, so that a long history is copied only once.
        parts[0] = (self._stream_opening if request.on_text else self._opening) + parts[0]
        parts[-1] += self._closing(request.tools)
        return b",".join(parts)

    def _closing(self, tools: Sequence[ToolSpec]) -> bytes:
        if not tools:
            return b"]}"
        if known := self._tool_lists.get(id(tools)):
            return known[1]
        closing = b'],"tools":%b}' % encode([{"type": "function", "function": tool} for tool in tools])
        if isinstance(tools, tuple):
            if len(self._tool_lists) >= _MAX_TOOL_LISTS:
                self._tool_lists.clear()
            self._tool_lists[id(tools)] = tools, closing  # holding the tuple keeps its id from being used again
        return closing

    def _message(self, message: Message) -> bytes:
        wire: Json
        if isinstance(message, AssistantMessage):
            wire = self._assistant(message)
        elif isinstance(message, ToolMessage):
            wire = {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        elif isinstance(message, UserMessage) and message.attachments:
            text = [{"type": "text", "text": message.text}] if message.text else []
            wire = {"role": "user", "content": [*text, *map(_part, message.attachments)]}
        else:
            wire = {"role": "user", "content": message.text}
        encoded = message.cache[self._key] = encode(wire)
        return encoded

    def _assistant(self, message: AssistantMessage) -> Json:
        # Two providers may serve one model's name, and neither can read the other's signatures.
        kept = message.opaque if isinstance(message.opaque, dict) and message.opaque.get("host") == self._host else {}
        wire = {"role": "assistant", "content": message.text or None, **kept.get("fields", {})}
        if thinking := kept.get("content"):
            wire["content"] = [*thinking, {"type": "text", "text": message.text}] if message.text else thinking
        if message.calls:
            extras = dict(enumerate(kept.get("calls", ())))
            wire["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": to_json(call.arguments)},
                    **extras.get(position, {}),
                }
                for position, call in enumerate(message.calls)
            ]
            if self._host == "api.deepseek.com":  # which refuses a call without it, even after a compaction
                wire.setdefault("reasoning_content", "")
        return wire


def _opening(settings: Json) -> bytes:
    try:
        return encode({name: value for name, value in settings.items() if value is not None})[:-1] + b',"messages":['
    except TypeError as error:
        raise UsageError(f"extra_body must be JSON: {error}.") from None


def _part(attachment: Attachment) -> Json:
    if (text := as_text(attachment)) is not None:
        return {"type": "text", "text": text}
    media_type, data = attachment.media_type, b64encode(attachment.data).decode()
    if media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{data}"}}
    if media_type == "application/pdf":
        return {"type": "file", "file": {"filename": attachment.name, "file_data": f"data:{media_type};base64,{data}"}}
    if media_type in _AUDIO_FORMATS:
        return {"type": "input_audio", "input_audio": {"data": data, "format": _AUDIO_FORMATS[media_type]}}
    raise unusable(attachment)
