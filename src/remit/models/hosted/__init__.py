"""The adapter for Anthropic, OpenAI, Gemini and every other model that Pydantic AI supports."""

from remit.models.hosted.model import HostedModel

__all__ = ["HostedModel"]
