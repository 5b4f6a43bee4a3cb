"""Our messages as Pydantic AI's."""

from collections.abc import Mapping
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import Model

from remit.contracts.messages import AssistantMessage, Attachment, Message, Request, ToolMessage, UserMessage
from remit.contracts.text import Json
from remit.models.attachments import as_text, unusable
from remit.models.hosted.replay import rebuild


def history(model: Model, request: Request, settings: Json) -> list[ModelMessage]:
    pieces = [_piece(model, message) for message in request.messages]
    if request.shared and (cache := settings.get("cache")):
        retention = cache.get("retention") if isinstance(cache, dict) else cache
        _mark_shared(model, pieces, request.shared, CachePoint(ttl="1h" if retention in ("1h", "12h") else "5m"))

    # All that follows one reply goes in one request, as Anthropic and Gemini want their tool results.
    messages: list[ModelMessage] = []
    for piece in pieces:
        if isinstance(piece, ModelResponse):
            messages.append(piece)
        elif messages and isinstance(last := messages[-1], ModelRequest):
            last.parts = [*last.parts, piece]
        else:
            messages.append(ModelRequest([piece], instructions=request.instructions or None))
    return messages


def _piece(model: Model, message: Message) -> ModelResponse | ModelRequestPart:
    if isinstance(message, AssistantMessage):
        return rebuild(message)
    if isinstance(message, ToolMessage):
        return ToolReturnPart(
            message.tool, message.text, message.call_id, outcome="failed" if message.is_error else "success"
        )
    if isinstance(message, UserMessage) and message.attachments:
        text = [message.text] if message.text else []
        return UserPromptPart([*text, *(_content(model, attachment) for attachment in message.attachments)])
    return UserPromptPart(message.text)


def _content(model: Model, attachment: Attachment) -> UserContent:
    if (text := as_text(attachment)) is not None:
        return text
    content = BinaryContent(attachment.data, media_type=attachment.media_type, identifier=attachment.name)
    kind = "image" if content.is_image else "audio" if content.is_audio else "video" if content.is_video else "document"
    profile: Mapping[str, Any] = model.profile
    takes_kind = profile.get("supports_audio_file_input" if kind == "audio" else f"supports_{kind}_input", True)
    media_types = profile.get(f"supported_{kind}_media_types")
    if not takes_kind or (media_types and attachment.media_type not in media_types):
        raise unusable(attachment)
    return content


def _mark_shared(model: Model, pieces: list[ModelResponse | ModelRequestPart], shared: int, mark: CachePoint) -> None:
    """Put a cache breakpoint where forks part, or as near before it as the provider allows."""
    if model.system == "anthropic":  # which hangs a lone mark on whatever block came before
        pieces.insert(shared, UserPromptPart([mark]))
        return
    for piece in reversed(pieces[:shared]):
        if isinstance(piece, UserPromptPart):
            piece.content = [piece.content, mark] if isinstance(piece.content, str) else [*piece.content, mark]
            return
