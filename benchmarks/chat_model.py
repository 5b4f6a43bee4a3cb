"""CPU that `ChatModel` spends on a call, beside a bare aiohttp request. The server is a stub in another process."""

import asyncio
import json
import multiprocessing
import socket
import statistics
import time

import aiohttp
from aiohttp import web

from remit.models import AssistantMessage, Call, ChatModel, Request, ToolMessage, ToolSpec, UserMessage

CALLS, ROUNDS, CROWD = 500, 5, 2000
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOLS = tuple(ToolSpec(f"tool_{number}", "Look something up.", SCHEMA) for number in range(10))
CALL = {"id": "c", "type": "function", "function": {"name": "tool_0", "arguments": '{"id": "A-1"}'}}
USAGE = {"prompt_tokens": 100, "completion_tokens": 10}
REPLY = json.dumps({"choices": [{"message": {"tool_calls": [CALL]}, "finish_reason": "tool_calls"}], "usage": USAGE})


def serve(listener: socket.socket) -> None:
    everyone = asyncio.Barrier(CROWD)

    async def answer(request: web.Request) -> web.Response:
        await request.read()
        if request.match_info["mode"] == "crowd":  # nobody is answered until all are in flight together
            await everyone.wait()
        return web.Response(text=REPLY, content_type="application/json")

    app = web.Application()
    app.router.add_post("/{mode}/chat/completions", answer)
    web.run_app(app, sock=listener, backlog=CROWD, print=None)


def request_of(length: int) -> Request:
    messages = [UserMessage("Find my order.")]
    for number in range(length // 2):
        call = Call(f"c{number}", "tool_0", {"id": "A-1"})
        messages += [AssistantMessage("", [call]), ToolMessage("x" * 500, call.id, call.name)]
    return Request("You help with orders.", messages, TOOLS)


async def report(label, call) -> None:
    rounds = []
    await call()
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(CALLS):
            await call()
        rounds.append((time.process_time() - start) * 1000 / CALLS)
    print(f"{label}: {statistics.median(rounds):.2f} ms of CPU a call")


async def measure(origin: str) -> None:
    async with aiohttp.ClientSession() as session:

        async def bare():
            async with session.post(f"{origin}/v1/chat/completions", data=b"{}") as response:
                await response.json()

        await report("bare aiohttp, empty request", bare)

    model = ChatModel("stub", base_url=f"{origin}/v1")
    for length in (1, 101, 501):
        request = request_of(length)
        await report(f"ChatModel, {length} messages", lambda request=request: model.complete(request))

    model = ChatModel("stub", base_url=f"{origin}/crowd", retries=0, timeout=60)
    start = time.process_time()
    await asyncio.gather(*(model.complete(request_of(1)) for _ in range(CROWD)))
    print(f"{CROWD} calls in flight at once: {(time.process_time() - start) * 1000 / CROWD:.2f} ms of CPU a call")


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    asyncio.run(measure(f"http://127.0.0.1:{listener.getsockname()[1]}"))
