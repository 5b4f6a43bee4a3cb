"""It gets a shared HTTP client, since by default it makes one for each request, and saves to files at each message.

Its default window of 40 messages would hide from the server how many steps are done, so that is switched off.
"""

import openai
import strands
from strands.agent.conversation_manager import NullConversationManager
from strands.models.openai import OpenAIModel
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage


async def prepare(url, instructions, tool):
    model = OpenAIModel(model_id="stub", client=openai.AsyncOpenAI(base_url=url, api_key="none"))
    tools = [strands.tool(tool)]

    async def run(thread):
        agent = strands.Agent(
            model,
            system_prompt=instructions,
            tools=tools,
            callback_handler=None,
            conversation_manager=NullConversationManager(),
            session_manager=SnapshotSessionManager(thread, storage=LocalFileStorage("store"), save_latest_on="message"),
        )
        return str(await agent.invoke_async("Go"))

    return run
