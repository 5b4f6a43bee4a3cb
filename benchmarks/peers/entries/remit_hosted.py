"""Remit through the adapter that `anthropic:`, `openai:` and `google:` use: Pydantic AI over a provider's SDK."""

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from . import remit_chat


async def prepare(url, instructions, tool):
    model = OpenAIChatModel("stub", provider=OpenAIProvider(base_url=url, api_key="none"))
    return await remit_chat.prepare(url, instructions, tool, model)
