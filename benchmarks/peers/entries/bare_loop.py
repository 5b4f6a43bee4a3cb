"""The floor: a tool loop that stores nothing and checks nothing."""

import json
from functools import cache

import aiohttp

shared_session = cache(aiohttp.ClientSession)  # lives as long as the process


async def prepare(url, instructions, tool):
    session = shared_session()
    parameters = {"type": "object", "properties": {"i": {"type": "integer"}}, "required": ["i"]}
    tools = [{"type": "function", "function": {"name": "step", "description": tool.__doc__, "parameters": parameters}}]

    async def run(thread):
        history = [{"role": "system", "content": instructions}, {"role": "user", "content": "Go"}]
        while history[-1]["role"] != "assistant":
            body = {"model": "stub", "messages": history, "tools": tools}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                history.append(reply := (await response.json())["choices"][0]["message"])
            for made in reply.get("tool_calls", ()):
                result = await tool(**json.loads(made["function"]["arguments"]))
                history.append({"role": "tool", "tool_call_id": made["id"], "content": result})
        return history[-1]["content"]

    return run
