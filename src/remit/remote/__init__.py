"""Agents that other teams own, and ways to offer them yours."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from remit.contracts.errors import UsageError

if TYPE_CHECKING:
    from remit.remote.a2a.agent import remote_agent
    from remit.remote.a2a.server import a2a_app
    from remit.remote.mcp import mcp_server

__all__ = ["a2a_app", "mcp_server", "remote_agent"]

_ON_FIRST_USE = {"a2a_app": "a2a.server", "mcp_server": "mcp", "remote_agent": "a2a.agent"}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    extra = _ON_FIRST_USE[name].partition(".")[0]
    if find_spec(extra) is None:
        raise UsageError(f"{extra.upper()} needs the `{extra}` extra: pip install '.[{extra}]'.")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
