"""What the engine does for a flow's calls to its children and its caller. Each finds what it needs in its slot."""

import asyncio

from remit.context import prompts
from remit.context.history import Slot
from remit.contracts import events as ev
from remit.contracts.brief import Brief
from remit.contracts.messages import Call
from remit.contracts.outcomes import Question
from remit.contracts.places import child_task
from remit.contracts.text import fingerprint, to_json
from remit.engine.agents.agent import AnyAgent
from remit.engine.agents.flow import Flow
from remit.engine.boundaries.children import (
    TAG_LENGTH,
    await_child,
    continue_child,
    find_child,
    is_busy,
    seat_of,
    start_child,
)
from remit.engine.boundaries.questions import clean_brief
from remit.engine.flows.replay import Perform
from remit.engine.state.seat import Refusal, Seat
from remit.engine.turns.pauses import ask_user


def place_of(seat: Seat, agent: AnyAgent, call: Call) -> str:
    """The task of the child that a call starts."""
    return child_task(seat.task.id, agent.name, fingerprint(seat.thread.name, call.id)[:TAG_LENGTH])


async def see_through(seat: Seat, agent: AnyAgent, begin: Perform, in_order: asyncio.Lock, slot: Slot) -> None:
    """Take a call to a child from wherever the journal left it to its result."""
    async with in_order:
        if not slot.started:
            await seat.ask_policy("check_call", slot.call.name, slot.call.arguments)
            await begin(slot)
    if slot.result is None:
        await await_child(seat, slot, agent)


async def start(seat: Seat, agent: AnyAgent, slot: Slot) -> None:
    await start_child(seat, slot, agent, place_of(seat, agent, slot.call), slot.call.arguments)


async def send(seat: Seat, agent: AnyAgent, slot: Slot) -> None:
    """Redirect a child that is working. To any other, this is an answer or more work."""
    fields = {"goal": ""} | slot.call.arguments
    child, text = await find_child(seat, agent, fields["task_id"]), fields["goal"]
    if is_busy(seat.task, child):
        await seat.ask_policy("check_brief", Brief(goal=text, reason=text), agent.name)
    holder = await seat_of(seat, agent, child)
    if not is_busy(seat.task, child):  # asked again, since it may have finished meanwhile
        await continue_child(seat, slot, agent, child, fields)
    elif isinstance(holder.agent, Flow):
        raise Refusal("invalid", f"{holder.agent.name} is a flow, which cannot be redirected while it works.")
    elif not text.strip():
        raise Refusal("invalid", prompts.NEEDS_TEXT.format(field="goal"))
    else:
        holder.record(ev.Said(text, by="caller", ref=seat.thread.new_ref()))
        seat.answer(slot, prompts.DELIVERED)


async def distil(seat: Seat, agent: AnyAgent, slot: Slot) -> None:
    child = await find_child(seat, agent, slot.call.arguments["task_id"])
    briefed = await clean_brief(seat, await seat_of(seat, agent, child))
    seat.answer(slot, to_json(briefed.brief), cites=briefed.cites)


async def ask(seat: Seat, slot: Slot) -> None:
    question = slot.call.arguments["question"]
    if seat.is_child:
        seat.answer(slot, prompts.ASKED)
        seat.record(ev.Ended(Question(question)))
    else:
        await ask_user(seat, slot, question)
