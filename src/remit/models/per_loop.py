"""A network client for each event loop, closed with its loop, so that a model never needs closing."""

import asyncio
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, TypeVar

Client = TypeVar("Client")
_Close = Callable[[Client], Coroutine[Any, Any, object]]
_Held = dict[asyncio.AbstractEventLoop, tuple[Client, AsyncGenerator[None, None]]]


class PerLoop(Generic[Client]):
    """Connections belong to the loop that opened them, so no two loops may share a client."""

    def __init__(self, create: Callable[[], Client], close: _Close[Client]) -> None:
        self._create = create
        self._close = close
        self._held: _Held[Client] = {}
        weakref.finalize(self, _let_go, self._held, close, everything=True)

    async def get(self) -> Client:
        loop = asyncio.get_running_loop()
        if held := self._held.get(loop):
            return held[0]
        _let_go(self._held, self._close, everything=False)
        client = self._create()
        keeper = _keep(client, self._close, self._held, loop)
        self._held[loop] = client, keeper
        await anext(keeper)
        return client


async def _keep(
    client: Client, close: _Close[Client], held: _Held[Client], loop: asyncio.AbstractEventLoop
) -> AsyncGenerator[None, None]:
    """Asyncio's only shutdown hook: a loop finishes a suspended generator when it ends, or when that is dropped."""
    try:
        yield
    finally:
        held.pop(loop, None)
        await close(client)


def _let_go(held: _Held[Client], close: _Close[Client], *, everything: bool) -> None:
    """Drop the clients of loops that were closed without that hook, or of all loops."""
    for loop in list(held):
        if (everything or loop.is_closed()) and (entry := held.pop(loop, None)) and not loop.is_running():
            # Nothing may ever run this, so take it as far as it goes without waiting.
            closing = close(entry[0])
            with suppress(Exception):
                closing.send(None)
                closing.close()
