"""Waiting for people: approvals, answers, and word of what an interrupted write did."""

import logging

from remit.context import prompts
from remit.context.history import Slot
from remit.contracts import events as ev
from remit.contracts.runs import pending_from
from remit.contracts.text import fingerprint
from remit.engine.state.seat import Refusal, Seat
from remit.engine.state.session import settled
from remit.engine.state.thread import Thread


def pause(thread: Thread, task: str, slot: Slot, need: ev.Need, question: str | None = None) -> ev.Paused:
    return thread.record(_paused(thread, task, slot, need, question), task)


def _paused(thread: Thread, task: str, slot: Slot, need: ev.Need, question: str | None = None) -> ev.Paused:
    id = fingerprint(thread.name, task, slot.place, slot.attempts, need)[:16]
    tool, arguments = (None, None) if need == "question" else (slot.call.name, slot.call.arguments)
    return ev.Paused(id, slot.call.id, need, tool, arguments, question)


async def request_approval(seat: Seat, slot: Slot) -> None:
    """The policy decides first, so that what it settles is never listed for a person."""
    policy, verdict = seat.session.policy, None
    if policy:
        asked = _paused(seat.thread, seat.task.id, slot, "approval")
        asked.thread, asked.run_id, asked.task = seat.thread.name, seat.thread.run.id, seat.task.id
        try:
            verdict = await settled(policy.decide(pending_from(asked), seat.context(slot)))
        except Exception:
            logging.getLogger("remit").exception("The policy failed to decide on %s, so it waits.", slot.call.name)
    id = pause(seat.thread, seat.task.id, slot, "approval").id
    if verdict is True:
        seat.record(ev.Decided(id, "approve", by="policy"))
    elif verdict is not None:
        seat.record(ev.Decided(id, "deny", str(verdict or "the policy does not allow it"), by="policy"))


async def decision_on(seat: Seat, paused: ev.Paused) -> ev.Decided:
    decisions = seat.thread.run.decisions
    if paused.id not in decisions:
        await seat.session.lanes.park(paused.id)
    return decisions[paused.id]


async def ask_user(seat: Seat, slot: Slot, question: str) -> None:
    decision = await decision_on(seat, slot.pause or pause(seat.thread, seat.task.id, slot, "question", question))
    if decision.verdict != "answer":
        raise Refusal("denied", prompts.UNANSWERED.format(reason=decision.text))
    await seat.ask_policy("check_input", decision.text)
    seat.answer(slot, decision.text, "question")


def is_in_doubt(slot: Slot) -> bool:
    """Whether a call is a write that began and has no result. Ask only when it is not running."""
    return slot.started is not None and slot.started.role == "write" and slot.result is None
