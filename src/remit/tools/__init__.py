"""What an agent can call."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from remit.tools.base import Tool, Toolset
from remit.tools.function import tool

if TYPE_CHECKING:
    from remit.tools.mcp.server import MCPServer
    from remit.tools.sandbox.toolset import Sandbox

__all__ = ["MCPServer", "Sandbox", "Tool", "Toolset", "tool"]

_ON_FIRST_USE = {"MCPServer": "remit.tools.mcp.server", "Sandbox": "remit.tools.sandbox.toolset"}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name]), name)
