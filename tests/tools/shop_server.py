"""An MCP server written on the official SDK alone. Arguments: a ledger file, and for HTTP a transport and a port."""

import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("shop", log_level="ERROR")


def record(line):
    with Path(sys.argv[1]).open("a") as ledger:
        print(line, file=ledger)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def whoami() -> dict[str, object]:
    return {"pid": os.getpid(), "token": os.environ.get("SHOP_TOKEN"), "other": os.environ.get("OTHER_TOKEN")}


@server.tool(name="orders.find", annotations=ToolAnnotations(read_only_hint=True))
def find_orders(email: str) -> list[str]:
    """List a customer's orders."""
    if "@" not in email:
        raise ToolError("That is no address.")
    return ["A-1001", "A-1002"]


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
def photo():
    return ["A kettle.", Image(data=b"\x89PNG", format="png")]


@server.tool()
async def refund(amount: int, then: str = "answer") -> str:
    record(f"refund {amount}")
    if then == "crash":
        os._exit(1)
    if then == "hang":
        try:
            await anyio.sleep_forever()
        finally:
            record("cancelled")
    return f"Refunded {amount}."


if len(sys.argv) > 2:
    server.run(sys.argv[2], host="127.0.0.1", port=int(sys.argv[3]))
else:
    server.run()
