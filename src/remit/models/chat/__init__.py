"""The adapter for Chat Completions servers."""

from remit.models.chat.model import ChatModel

__all__ = ["ChatModel"]
