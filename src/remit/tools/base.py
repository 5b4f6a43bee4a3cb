"""A tool as the engine sees it, whatever stands behind it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from remit.contracts.context import Context
from remit.contracts.grounded import Claims
from remit.contracts.messages import ToolSpec
from remit.contracts.text import Json

Effect = Literal["read", "idempotent", "write"]
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    """A typed function that a model may call. Make one with `tool`."""

    name: str
    description: str
    parameters: Json
    effect: Effect
    approval: bool | Callable[..., bool]
    private: bool
    timeout: float | None
    function: Callable[..., Any]
    validate: Callable[[Json, Claims], Json]  # a model's arguments to keywords; raises ToolError naming the field
    invoke: Callable[[Json, Context], Awaitable[Any]]  # runs the function on those keywords

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the plain function, as a unit test would."""
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Tool({self.name!r}, effect={self.effect!r})"


@runtime_checkable
class Toolset(Protocol):
    """Tools that are known only once something has been asked, such as those of an MCP server."""

    async def tools(self) -> Sequence[Tool]: ...
