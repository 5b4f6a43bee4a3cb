"""python -m benchmarks.scale crowd|soak|growth|streaming: Remit alone, with its journal on disk. Linux only."""

import asyncio
import json
import re
import resource
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import aclosing, closing
from pathlib import Path

import aiohttp

from benchmarks.stub_server import stub_server
from remit import Agent, Limits, Memory, Runtime
from remit.models import ChatModel


async def step(i: int) -> str:
    """Do one step."""
    return "ok"


def megabytes(field: str = "VmRSS") -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


async def crowd(runtime: Runtime, url: str, store: Path) -> None:
    """2,000 runs at once, of five model calls that take a second each."""
    agent, began = Agent("bench", "steps=4 delay=1", tools=[step]), time.monotonic()
    runs = await asyncio.gather(*(runtime.run(agent, "Go") for _ in range(2000)))
    done = sum(run.status == "done" for run in runs)
    print(f"{done} of 2000 done in {time.monotonic() - began:.1f} s, with at most {megabytes('VmHWM')} MB")


async def soak(runtime: Runtime, url: str, store: Path) -> None:
    agent = Agent("bench", "steps=1", tools=[step])
    for count in range(100, 50_001, 100):
        runs = await asyncio.gather(*(runtime.run(agent, "Go") for _ in range(100)))
        assert all(run.status == "done" for run in runs)
        if count == 1000 or count % 10_000 == 0:
            print(f"after {count} runs: {megabytes()} MB", flush=True)


async def growth(runtime: Runtime, url: str, store: Path) -> None:
    def size() -> int:
        with closing(sqlite3.connect(store)) as connection:
            [[size]] = connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            return int(size)

    for result in ("ok", "A line of a typical result. " * 36):

        async def step(i: int) -> str:
            return result  # noqa: B023

        for steps in (100, 400):
            agent, before = Agent("bench", f"steps={steps}", tools=[step], memory=Memory(tokens=10**7)), size()
            run = await runtime.run(agent, "Go", limits=Limits(model_calls=1000))
            conversation, stored = int(re.findall(r"(\d+) bytes", run.output or "")[0]), size() - before
            print(f"{steps} results of {len(result)} bytes: {stored / conversation:.2f} times the conversation")


async def streaming(runtime: Runtime, url: str, store: Path) -> None:
    """From the call to the first text, through Remit and by a bare streamed request."""
    agent, session = Agent("bench", "steps=0"), aiohttp.ClientSession()
    body = {"model": "stub", "stream": True, "messages": [{"role": "system", "content": "steps=0"}]}

    async def bare() -> float:
        began = time.perf_counter()
        async with session.post(f"{url}/chat/completions", json=body) as response:
            json.loads((await response.content.readline()).removeprefix(b"data: "))
            return time.perf_counter() - began

    async def remit() -> float:
        began = time.perf_counter()
        async with aclosing(runtime.stream(agent, "Go")) as events:
            return [time.perf_counter() - began async for event in events if event.kind == "text_delta"][0]  # noqa: RUF015

    async with session:
        pairs = [(await bare(), await remit()) for _ in range(500)]
    floor, ours = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"first token: bare {floor:.2f} ms, Remit {ours:.2f} ms, {ours - floor:.2f} ms added")


async def main(name: str) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with stub_server() as url, tempfile.TemporaryDirectory() as folder:
        async with Runtime(store := Path(folder, "remit.db"), model=ChatModel("stub", base_url=url)) as runtime:
            await {"crowd": crowd, "soak": soak, "growth": growth, "streaming": streaming}[name](runtime, url, store)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
