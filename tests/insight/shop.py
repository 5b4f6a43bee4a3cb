"""A small team whose one run has a repaired brief, a rejection, a child's question, a retry and an approval."""

from remit import Agent, Brief, Runtime, ToolError, tool
from remit.testing import ScriptedModel, call, text_of


class Refund(Brief):
    order_id: str


def team():
    attempts = []

    @tool(effect="read")
    def find_orders(email: str) -> list[dict]:
        """List a customer's orders."""
        attempts.append(email)
        if len(attempts) % 2:
            raise ToolError("the order service is down")
        return [{"order_id": "A-1001", "total": 30}]

    @tool(approval=True)
    def refund(order_id: str) -> str:
        """Refund an order."""
        return f"refunded {order_id}"

    auditor = Agent("auditor", "Check a refund.")
    billing = Agent("billing", "Refund.", takes=Refund, tools=[refund, auditor], requires=["refund"])
    shipping = Agent("shipping", "Track parcels.")
    return Agent("triage", "Route.", tools=[find_orders], handoffs=[shipping, billing])


def task_id(request):
    return text_of(request).rpartition("task_id: ")[2].split()[0]


def script():
    return ScriptedModel(
        {
            "triage": [
                call("find_orders", email="ana@example.com"),
                call("find_orders", email="ana@example.com"),
                call("handoff_to_shipping", reason="an order"),
                call("handoff_to_billing", reason="charged twice"),
                call("handoff_to_billing", reason="charged twice", order_id="A-1001"),
            ],
            "shipping": [call("reject", reason="not about a parcel")],
            "billing": [
                call("recall", ref="r2"),
                call("auditor", goal="Check A-1001"),
                lambda request: call("auditor", goal="Euros", task_id=task_id(request)),
                "All done.",
                call("refund", order_id="A-1001"),
                "Refunded.",
            ],
            "auditor": [call("ask", question="Which currency?"), "It is in order."],
        }
    )


async def run_until_approval(store, **options):
    runtime, triage = Runtime(store, model=script()), team()
    return runtime, triage, await runtime.run(triage, "I was charged twice. I'm ana@example.com", **options)


async def run_to_the_end(store, **options):
    runtime, triage, run = await run_until_approval(store, **options)
    await runtime.approve(run.pending[0].id, by="sam")
    return runtime, await runtime.resume(triage, run.id)
