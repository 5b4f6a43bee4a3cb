import asyncio
import contextvars
import subprocess
import sys
import threading

import pytest

from remit.tools.calling import call


async def test_any_number_of_sync_calls_run_at_once():
    barrier = threading.Barrier(100)
    assert sorted(await asyncio.gather(*(call(barrier.wait, timeout=60) for _ in range(100)))) == list(range(100))


async def test_context_variables_are_carried():
    variable = contextvars.ContextVar("variable")
    variable.set("here")
    assert await call(variable.get) == "here"


@pytest.mark.parametrize("error", [SystemExit(2), StopIteration(), asyncio.CancelledError()])
async def test_exits_become_ordinary_errors(error):
    def plain():
        raise error

    async def coroutine():
        raise error

    for function in (plain, coroutine):
        with pytest.raises(RuntimeError, match=type(error).__name__):
            await call(function)


async def test_cancellation_passes_through():
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(call(asyncio.sleep, 60), 0.01)


def test_a_hung_call_blocks_neither_cancellation_nor_exit():
    program = """
import asyncio, threading
from remit.tools.calling import call
try:
    asyncio.run(asyncio.wait_for(call(threading.Event().wait), 0.01))
except TimeoutError:
    print("gave up")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("gave up\n", "")
