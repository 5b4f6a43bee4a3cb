"""A small team, and ways to look at what it did."""

import asyncio

from remit import Agent, Brief, Grounded, tool
from remit.models import ToolMessage
from remit.runtime import journal_of
from remit.testing import call


class Refund(Brief):
    order_id: Grounded[str]


@tool(effect="read")
def find_orders(email: str) -> list[dict]:
    """List a customer's orders."""
    return [{"order_id": "ORD-4417", "item": "lamp", "total": 49.9}]


class Shop:
    def __init__(self, approval=False, **billing):
        self.refunded = []

        @tool(approval=approval)
        def refund(order_id: Grounded[str]) -> str:
            """Refund an order."""
            self.refunded.append(order_id)
            return f"Refunded {order_id}"

        self.refund = refund
        self.billing = Agent("billing", "Refund.", **({"takes": Refund, "tools": [refund]} | billing))
        self.triage = Agent("triage", "Route.", tools=[find_orders], handoffs=[self.billing])


FIND = call("find_orders", email="ana@example.com")
TO_BILLING = call("handoff_to_billing", reason="Charged twice", order_id="ORD-4417")
REFUND = call("refund", order_id="ORD-4417")
COMPLAINT = "I was charged twice. I'm ana@example.com"


class Slow:
    """A tool that runs until the test lets it finish."""

    def __init__(self, name="slow", **options):
        self.entered, self.release, self.calls, self.unwound = asyncio.Event(), asyncio.Event(), 0, False

        async def slow() -> str:
            self.calls += 1
            self.entered.set()
            try:
                await self.release.wait()
            finally:
                self.unwound = True
            return "finished slowly"

        self.tool = tool(slow, name=name, **options)

    async def interrupt(self, running):
        """Stop a run inside this tool, as a crash would."""
        task = asyncio.create_task(running)
        await self.entered.wait()
        task.cancel()
        await asyncio.wait([task])
        self.entered.clear()


def results(request):
    return [message.text for message in request.messages if isinstance(message, ToolMessage)]


def last(request):
    return request.messages[-1].text


def offered(request):
    return [spec.name for spec in request.tools]


def task_id(request):
    """That of the latest child to report."""
    return next(text for text in reversed(results(request)) if text.startswith("task_id:")).split()[1]


async def events(runtime, run, kind=None):
    return [event for event in await journal_of(runtime).events(run.thread) if kind in (None, event.kind)]
