"""An app for workers in other processes, with handoffs, children and approvals, whose effects can be counted.

A request is an order's name. Every call appends a line to the file in SHOP_LEDGER, and no tool is idempotent. A call
then lasts for as long as the file SHOP_LEDGER.hold holds its tool's name.
"""

import asyncio
import os
import re
from pathlib import Path

from remit import Agent, tool
from remit.contracts.messages import AssistantMessage, Reply, Request
from remit.testing import ScriptedModel, call, text_of

PAUSE = float(os.environ.get("SHOP_PAUSE", 0))  # how long a model takes; a tool takes half of that


async def act(what: str, order: str) -> str:
    ledger = os.environ["SHOP_LEDGER"]
    with open(ledger, "a") as file:
        file.write(f"{what} {order} {os.getpid()}\n")
    await asyncio.sleep(PAUSE / 2)
    hold = Path(f"{ledger}.hold")
    while hold.exists() and what in hold.read_text().split():
        await asyncio.sleep(0.05)
    return f"{what}: {order} ok"


@tool(effect="read")
async def look_up(order: str) -> str:
    """Find an order."""
    return await act("look_up", order)


async def reserve(order: str) -> str:
    """Take the goods from stock."""
    return await act("reserve", order)


@tool(approval=True)
async def charge(order: str) -> str:
    """Take the money."""
    return await act("charge", order)


@tool(effect="read")
async def track(order: str) -> str:
    """Find the parcel."""
    return await act("track", order)


async def notify(order: str) -> str:
    """Write to the customer."""
    return await act("notify", order)


class Clerk:
    """Scripted, but by what each request holds, so that any process can take any step."""

    name = "scripted"

    async def complete(self, request: Request) -> Reply:
        order = re.findall(r"order-\d+", text_of(request))[0]
        steps = {
            "desk": [call("look_up", order=order), call("handoff_to_sales", reason=f"Sell {order}.")],
            "sales": [
                [call("stock", goal=f"Reserve {order}."), call("till", goal=f"Charge {order}.")],
                call("track", order=order),
                call("notify", order=order),
                f"Sold {order}.",
            ],
            "stock": [call("reserve", order=order), "Reserved."],
            "till": [call("charge", order=order), "Charged."],
        }[request.agent]
        step = sum(isinstance(message, AssistantMessage) for message in request.messages)
        await asyncio.sleep(PAUSE)
        return await ScriptedModel([steps[min(step, len(steps) - 1)]]).complete(request)


model = Clerk()
stock = Agent("stock", "Reserve the goods.", model=model, tools=[reserve])
till = Agent("till", "Charge the customer.", model=model, tools=[charge])
sales = Agent("sales", "Sell.", model=model, tools=[stock, till, track, notify])
agent = Agent("desk", "Find the order, then route.", model=model, tools=[look_up], handoffs=[sales])
