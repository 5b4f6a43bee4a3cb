"""Async work for callers that are not async."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

_T = TypeVar("_T")


def run_blocking(work: Callable[[], Coroutine[Any, Any, _T]]) -> _T:
    if asyncio._get_running_loop() is None:
        return asyncio.run(work())
    # This thread's loop is stuck in our caller, so the work gets a thread and a loop of its own.
    started: Future[asyncio.Task[Any]] = Future()

    async def main() -> _T:
        task = asyncio.create_task(work())
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1, "remit-sync") as pool:
        try:
            return pool.submit(contextvars.copy_context().run, lambda: asyncio.run(main())).result()
        except KeyboardInterrupt:
            task = started.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            raise
