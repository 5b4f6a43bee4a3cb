"""Calling application code, sync or async, without ever blocking the event loop."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Callable
from typing import Any


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The function's result. Anything it raises is an ordinary `Exception`, so it cannot end the run or the process."""
    if inspect.iscoroutinefunction(function):
        result = function(*args, **kwargs)
    else:
        result = await _in_thread(lambda: function(*args, **kwargs))
        if not inspect.isawaitable(result):  # a wrapper or an object with an async `__call__` returns one
            return result
    try:
        return await result
    except SystemExit as error:
        raise _ordinary(error) from error
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and not task.cancelling():  # something it awaited was cancelled, not we
            raise _ordinary(error) from error
        raise


def _in_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    """A daemon thread for each call: an executor would cap how many run, and would wait for a hung one at exit."""
    loop = asyncio.get_running_loop()
    future = loop.create_future()

    def settle(setter: Callable[[Any], None], value: Any) -> None:
        if not future.done():
            setter(value)

    def run() -> None:
        outcome: tuple[Callable[[Any], None], Any]
        try:
            outcome = future.set_result, work()
        except BaseException as error:
            outcome = future.set_exception, _ordinary(error)
        with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            loop.call_soon_threadsafe(settle, *outcome)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="remit-call", daemon=True).start()
    return future


def _ordinary(error: BaseException) -> Exception:
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    ordinary = RuntimeError(f"the function raised {error!r}")
    ordinary.__cause__ = error
    return ordinary
