"""An A2A agent written on the official SDK alone. A word in the message picks what it does; a ledger says what it got.

python plain_agent.py LEDGER
"""

import asyncio
import json
import socket
import sys
from pathlib import Path

import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from google.protobuf.json_format import MessageToDict
from starlette.applications import Starlette

LEDGER = Path(sys.argv[1])


def note(**entry):
    with LEDGER.open("a", encoding="utf-8") as ledger:
        print(json.dumps(entry), file=ledger)


async def released(name):
    while not LEDGER.with_name(name).exists():
        await asyncio.sleep(0.02)


class Courier(AgentExecutor):
    async def execute(self, context, queue):
        text, task = context.get_user_input(), TaskUpdater(queue, context.task_id, context.context_id)
        headers = context.call_context.state["headers"]
        note(text=text, task=context.task_id, message=MessageToDict(context.message), headers=headers)

        def saying(words):
            return task.new_agent_message([types.Part(text=words)])

        if "CHAT" in text:
            return await queue.enqueue_event(helpers.new_text_message("Just a message."))
        if "MUTE" in text:
            await released("speak")
        if not context.current_task:
            await queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        else:
            await asyncio.sleep(0.2)  # meanwhile the task still shows the question that has just been answered
        if "ASK" in text:
            return await task.requires_input(saying("Which address?"))
        if "REJECT" in text:
            return await task.reject(saying("We do not ship there."))
        if "FAIL" in text:
            return await task.failed(saying("The van broke down."))
        await task.start_work()
        if "SLOW" in text:
            await released("finish")
        if "DATA" in text:
            await task.add_artifact([helpers.new_data_part({"parcel": "P-77", "days": 3})])
        else:
            await task.add_artifact([types.Part(text="Booked ")], artifact_id="a")
            await task.add_artifact([types.Part(text="parcel P-77.")], artifact_id="a", append=True)
        return await task.complete()

    async def cancel(self, context, queue):
        note(cancelled=context.task_id)
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


listener = socket.create_server(("127.0.0.1", 0))
card = types.AgentCard(
    name="courier",
    description="Books parcels.",
    version="1",
    # As behind a proxy, the card names an address at which this server is not: the port that nobody can listen on.
    supported_interfaces=[
        types.AgentInterface(url="http://127.0.0.1:0/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=types.AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[types.AgentSkill(id="book", name="Book", description="Book a parcel.", tags=["parcel"])],
)
handler = DefaultRequestHandler(Courier(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
