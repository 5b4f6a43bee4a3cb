"""An app for the commands to run. Its model does as the message says, and keeps no state, so any process can go on.

A message is a tool's name and its argument, such as `pay 500`; anything else is repeated.
"""

import time
from pathlib import Path

from pydantic import BaseModel

from remit import Agent, Context, Runtime, UnknownOutcome, flow, tool
from remit.models import ToolMessage
from remit.testing import ScriptedModel, call, text_of


def log(line):
    with open("effects.txt", "a", encoding="utf-8") as file:
        file.write(f"{line}\n")


@tool(approval=True)
def pay(text: str) -> str:
    """Pay."""
    log(f"paid {text}")
    return f"paid {text}"


def mail(text: str) -> str:
    """Send a mail, and lose the connection the first time."""
    is_first = not Path("effects.txt").exists()
    log(f"mailed {text}")
    if is_first:
        raise UnknownOutcome("the connection was lost")
    return "sent"


@tool(effect="read")
def nap(text: str) -> str:
    """Wait until a file exists."""
    log("napping")
    while not Path(text).exists():
        time.sleep(0.01)
    return "awake"


@tool(effect="read")
def whoami(text: str, context: Context) -> dict:
    """Show the run's metadata and deps."""
    print("a tool's own noise")
    return {"metadata": context.metadata, "deps": context.deps}


def obey(request):
    last = request.messages[-1]
    if isinstance(last, ToolMessage):
        return f"Result: {last.text}".rpartition("\n[r")[0] or f"Result: {last.text}"
    word, _, rest = last.text.partition(" ")
    if word in ("pay", "mail", "nap", "whoami"):
        return call(word, text=rest)
    if word == "both":
        return [call("clerk", goal="first"), call("clerk", goal="second")]
    if word == "escalate":
        return call("handoff_to_manager", reason=rest)
    if word == "context":
        return text_of(request)
    attached = "".join(f" [{it.name}, {len(it.data)} bytes]" for it in last.attachments)
    return f"You said: {last.text}{attached}"


def serve(request):
    last = request.messages[-1]
    return "Served." if isinstance(last, ToolMessage) else call("pay", text="1" if "first" in last.text else "2")


class Total(BaseModel):
    euros: int


@flow
async def survey(task, brief) -> Total:
    return Total(euros=int(await task.ask("How much?")))


clerk = Agent("clerk", "Pay.", tools=[pay])
manager = Agent("manager", "Decide.")
agent = Agent("desk", "Obey.", tools=[pay, mail, nap, whoami, clerk], handoffs=[manager])
runtime = Runtime(
    model=ScriptedModel({"desk": obey, "clerk": serve, "manager": lambda _: "The manager agrees."}),
    deps=lambda metadata: "the database",
)
