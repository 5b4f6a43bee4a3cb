"""One model, many threads and event loops, and never a `close`."""

import asyncio
import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from remit.models import ChatModel, HostedModel
from tests.models.providers import NAMES, hosted, says
from tests.models.support import ask
from tests.strict_server import Server, StrictServer


def settles(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.mark.parametrize("provider", ["chat", *NAMES])
def test_many_loops_in_many_threads_leave_no_socket(provider):
    chat = provider == "chat"
    with StrictServer(lambda _: "Hi") if chat else Server(lambda _: says(provider, "Hi")) as server:
        model = ChatModel("m", base_url=server.url, retries=0) if chat else hosted(provider, server, retries=0)
        with ThreadPoolExecutor(3) as threads:
            replies = list(threads.map(lambda _: asyncio.run(model.complete(ask())), range(40 if chat else 6)))

        assert {reply.text for reply in replies} == {"Hi"}
        assert settles(lambda: not server.open_sockets)


def test_library_model_outlives_a_loop():
    with Server(lambda _: says("anthropic", "Hi")) as server:
        provider = AnthropicProvider(api_key="k", base_url=server.origin)
        model = HostedModel(AnthropicModel(NAMES["anthropic"], provider=provider), retries=0)
        assert [asyncio.run(model.complete(ask())).text for _ in range(3)] == ["Hi"] * 3
        assert settles(lambda: not server.open_sockets)


async def test_connection_is_used_again_and_closed_with_its_model():
    with StrictServer(lambda _: "Hi") as server:
        model = ChatModel("m", base_url=server.url)
        for on_text in (None, print, None):
            await model.complete(ask(on_text=on_text))
        assert server.connections == 1

        del model
        gc.collect()
        assert await asyncio.to_thread(settles, lambda: not server.open_sockets)


async def test_calls_are_not_queued_behind_a_small_pool():
    everyone = threading.Barrier(150, timeout=20)
    with StrictServer(lambda _: str(everyone.wait())) as server:
        model = ChatModel("m", base_url=server.url, retries=0)
        replies = await asyncio.gather(*(model.complete(ask()) for _ in range(150)))
    assert len({reply.text for reply in replies}) == 150


ENDINGS = {
    "asyncio.run": "asyncio.run(work())",
    "loop left open": "asyncio.new_event_loop().run_until_complete(work())",
    "model dropped, loop left open": "loop = asyncio.new_event_loop(); loop.run_until_complete(work()); del model",
    "loops closed by hand": """
for _ in range(2):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(work())
    loop.close()""",
    "loop still running": """
loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
asyncio.run_coroutine_threadsafe(work(), loop).result()""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_process_ends_in_silence(ending):
    with StrictServer(lambda _: "Hi") as server:
        program = f"""
import asyncio, threading
from remit.models import ChatModel, Request, UserMessage
model = ChatModel("m", base_url="{server.url}")
async def work(): print((await model.complete(Request("", [UserMessage("Hello")]))).text)
{ENDINGS[ending]}
"""
        # Asyncio itself objects, in development mode, to a loop that was not shut down properly.
        strictness = ["-X", "dev"] if ending == "asyncio.run" else []
        result = subprocess.run([sys.executable, *strictness, "-c", program], capture_output=True, text=True)
    assert (result.stdout[:2], result.stderr) == ("Hi", "")
