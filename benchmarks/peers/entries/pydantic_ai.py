"""Persistence comes from its makers' harness package."""

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness.step_persistence import SqliteStepStore, StepPersistence


async def prepare(url, instructions, tool):
    model = OpenAIChatModel("stub", provider=OpenAIProvider(base_url=url, api_key="none"))
    persistence = StepPersistence(store=SqliteStepStore(database="store"))
    agent = Agent(model, name="bench", instructions=instructions, tools=[tool], capabilities=[persistence])

    async def run(thread):
        return (await agent.run("Go", usage_limits=UsageLimits(request_limit=200))).output

    return run
