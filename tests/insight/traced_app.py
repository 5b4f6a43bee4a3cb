"""A process of its own for each step, since an SDK can be set up only once. Prints each span that it exports.

python traced_app.py SCENARIO STORE
"""

import asyncio
import json
import os
import signal
import sys

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, ParentBased

from remit import Agent, Policy, Runtime, Task, flow, tool
from remit.contracts.errors import ModelError
from remit.insight.telemetry import current_traceparent, under
from remit.testing import ScriptedModel, call, text_of

REMOTE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

scenario, store = sys.argv[1:]
provider = TracerProvider(sampler=ParentBased(ALWAYS_ON))
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=lambda it: it.to_json(None) + "\n")))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("application")


@tool(effect="read")
def look_up(order: str) -> str:
    """Runs in a thread."""
    with tracer.start_as_current_span("SELECT"):
        if scenario == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
    return f"card 4242, in {current_traceparent()}"


@tool(effect="read", private=True)
def peek() -> str:
    """Private."""
    return "hunter2"


@tool(approval=True)
def refund() -> str:
    """Refund."""
    return "refunded"


def in_turn(*steps):
    def reply(request):
        tracer.start_span("POST").end()
        if scenario == "outage" and request.agent == "auditor":
            raise ModelError("overloaded", "unavailable")
        return next(step for mark, step in reversed(steps) if mark in text_of(request))

    return reply


class Redacting(Policy):
    def redact(self, text):
        return text.replace("4242", "####")


@flow
async def review(task: Task, brief) -> str:
    """Review."""
    tracer.start_span("flow body").end()
    return (await task.delegate(auditor, "Check it")).output


auditor = Agent("auditor", "Check.", tools=[peek, look_up])
billing = Agent("billing", "Refund.", tools=[review, refund])
triage = Agent("triage", "Route.", handoffs=[billing])
model = ScriptedModel(
    {
        "triage": in_turn(("", call("handoff_to_billing", reason="charged twice"))),
        "billing": in_turn(("", call("review", goal="Review")), ("Fine.", call("refund")), ("refunded", "Done.")),
        "auditor": in_turn(("", call("peek")), ("hunter2", call("look_up", order="A-1")), ("card", "Fine.")),
    },
    name="openai:gpt-test",
)


async def main():
    runtime = Runtime(store, model=model, policy=Redacting())
    if scenario == "hosted":
        with tracer.start_as_current_span("GET /chat"):
            await runtime.run(triage, "Help", run_id="r")
    elif scenario in ("remote", "unsampled"):
        with under(REMOTE if scenario == "remote" else REMOTE[:-1] + "0"):
            await runtime.run(triage, "Help", run_id="r")
    elif scenario == "approve":
        await runtime.approve((await runtime.pending())[0].id)
        await runtime.resume(triage, "r")
    elif scenario == "cancel":
        await runtime.cancel("r")
    else:
        await runtime.run(triage, "Help", run_id="r")
    print(json.dumps({"status": (await runtime.get("r")).status}))


asyncio.run(main())
