"""What an agent can call."""

from remit.tools.base import Tool, Toolset
from remit.tools.function import tool

__all__ = ["Tool", "Toolset", "tool"]
