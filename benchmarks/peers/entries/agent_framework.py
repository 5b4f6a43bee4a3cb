"""It has no SQLite store, so its history goes to files, after each model call."""

from agent_framework import Agent, FileHistoryProvider
from agent_framework.openai import OpenAIChatCompletionClient


async def prepare(url, instructions, tool):
    client = OpenAIChatCompletionClient(model="stub", base_url=url, api_key="none")
    client.function_invocation_configuration["max_iterations"] = 200
    agent = Agent(
        client=client,
        instructions=instructions,
        tools=[tool],
        context_providers=[FileHistoryProvider("store")],
        require_per_service_call_history_persistence=True,
    )

    async def run(thread):
        return (await agent.run("Go", session=agent.create_session(session_id=thread))).text

    return run
