"""The tool is a write, so each call's intent is synced to disk before it runs."""

from remit import Agent, Runtime
from remit.models import ChatModel


async def prepare(url, instructions, tool, model=None):
    runtime = Runtime("store", model=model or ChatModel("stub", base_url=url))
    agent = Agent("bench", instructions, tools=[tool])

    async def run(thread):
        return (await runtime.run(agent, "Go", thread=thread)).output

    return run
