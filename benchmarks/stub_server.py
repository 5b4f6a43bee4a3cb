"""A Chat Completions server that calls `step` as often as the system message says ("steps=10"), then answers.

As a program it prints its address and serves until its input closes. "delay=1" in the message makes it take a second.
"""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

_serial = itertools.count()


@contextmanager
def stub_server() -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


async def _complete(request: web.Request) -> web.StreamResponse:
    raw = await request.read()
    body = json.loads(raw)
    settings = dict(re.findall(r"(\w+)=(\d+)", str(body["messages"][0]["content"])))
    done = sum(message["role"] == "tool" for message in body["messages"])
    await asyncio.sleep(int(settings.get("delay", 0)))

    message: dict[str, object] = {"role": "assistant", "content": f"Did {done} steps; last request {len(raw)} bytes."}
    if done < int(settings["steps"]):
        function = {"name": "step", "arguments": json.dumps({"i": done})}
        made = {"index": 0, "id": f"call_{next(_serial):010}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [made]}
    ending = {"index": 0, "finish_reason": "stop" if message["content"] else "tool_calls"}
    usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": 10, "total_tokens": len(raw) // 4 + 10}
    envelope = {"id": f"reply-{next(_serial)}", "created": int(time.time()), "model": body["model"]}
    if not body.get("stream"):
        choices = [ending | {"message": message}]
        return web.json_response(envelope | {"object": "chat.completion", "choices": choices, "usage": usage})

    chunks = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [ending | {"delta": {}}]},
        {"choices": [], "usage": usage},
    ]
    lines = [json.dumps(envelope | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return web.Response(
        text="".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]), content_type="text/event-stream"
    )


async def _serve() -> None:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve())
