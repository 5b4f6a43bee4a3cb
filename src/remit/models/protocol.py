"""What the engine needs from a model."""

from typing import Protocol, runtime_checkable

from remit.contracts.messages import Reply, Request


@runtime_checkable
class Model(Protocol):
    """Anything that answers a request.

    A model may also have `window`, the most tokens that one request may hold once room is left for the reply.
    """

    @property
    def name(self) -> str: ...

    async def complete(self, request: Request) -> Reply:
        """Answer the request, or raise `ModelError` once retries are spent."""
        ...
