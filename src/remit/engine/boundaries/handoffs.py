"""Work moving between peers: handed over, or sent back."""

from collections.abc import Sequence

from remit.context import prompts
from remit.context.history import Slot
from remit.context.past import steps_of, steps_since
from remit.contracts import events as ev
from remit.contracts.brief import Brief, Failure, Meta
from remit.contracts.outcomes import Rejected
from remit.contracts.places import agent_of, circle_of, peer_task
from remit.contracts.text import shorten
from remit.engine.agents.agent import AnyAgent
from remit.engine.agents.shapes import handoff_schema
from remit.engine.boundaries.crossing import brief_for, draft_for, offer_of, written_by_model
from remit.engine.state.run_state import Crossing
from remit.engine.state.seat import Refusal, Seat
from remit.engine.turns.finishing import check_required

_REFUSALS_IN_A_ROW = 2


async def hand_off(seat: Seat, slot: Slot, receiver: AnyAgent) -> None:
    await check_required(seat)
    fields = written_by_model(slot.call.arguments, handoff_schema(receiver.takes), "reason")
    draft = await draft_for(seat, receiver, fields)
    offer = offer_of(receiver, draft, "handoff")
    check_not_refused(seat, receiver, offer)
    _check_not_circling(seat, offer)

    overall = Meta(original_goal=seat.brief.meta.original_goal if seat.brief else "")
    draft = draft.model_copy(update={"goal": seat.task.standing.goal, "meta": overall})
    target = await seat.thread.task(peer_task(seat.task.id, receiver.name))
    briefed = await brief_for(seat, receiver, draft, "handoff", steps_of(seat.task))

    await seat.check_limits()
    made = [crossing for crossing in seat.thread.run.crossings if crossing.event.via == "handoff"]
    if len(made) >= (most := seat.session.limits.handoffs):
        await seat.halt(f"reached the limit of {most} handoffs (Limits.handoffs): {_trail(made[-4:])}".rstrip(": "))
    seat.answer(slot, prompts.HANDED_OFF.format(agent=receiver.name))
    seat.record(ev.Ended(next=target.id))
    seat.thread.record(briefed, target.id)


async def reject(seat: Seat, reason: str, slot: Slot | None = None) -> None:
    """Return the work to the peer who sent it, with whatever has happened since. Without one, that is the outcome."""
    sender_id = seat.task.standing.sender
    sender = seat.peers.get(agent_of(sender_id)) if sender_id else None
    briefed = None
    if sender_id and sender:
        await seat.thread.task(sender_id)
        received = [e.event.seq for e in seat.task.history if getattr(e.event, "via", None) == "handoff"]
        draft = Brief(failures=(Failure(what=seat.agent.name, reason=reason, rejected=True),))
        briefed = await brief_for(seat, sender, draft, "rejection", steps_since(seat.task, max(received, default=0)))
    if slot:
        seat.answer(slot, prompts.REJECTED)
    seat.record(ev.Ended(Rejected(reason), next=sender_id if briefed else None))
    if sender_id and briefed:
        seat.thread.record(briefed, sender_id)


def check_not_refused(seat: Seat, receiver: AnyAgent, offer: str) -> None:
    """Work is not offered again to an agent that refused it, until something new is known."""
    refusals = [
        (crossing.event.offer, crossing.outcome.reason)
        for crossing in _since_progress(seat)
        if isinstance(crossing.outcome, Rejected) and crossing.event.agent == receiver.name
        if circle_of(crossing.event.sender) == circle_of(seat.task.id)
    ]
    if len(refusals) >= _REFUSALS_IN_A_ROW or offer in dict(refusals):
        reason = shorten(refusals[-1][1], 300)
        raise Refusal("loop", prompts.ALREADY_REFUSED.format(agent=receiver.name, reason=reason))


def _check_not_circling(seat: Seat, offer: str) -> None:
    circle = circle_of(seat.task.id)
    hops = [it for it in _since_progress(seat) if it.event.via == "handoff" and circle_of(it.event.task) == circle]
    if any(hop.event.sender == seat.task.id and hop.event.offer == offer for hop in hops):
        raise Refusal("loop", prompts.GOING_IN_CIRCLES.format(trail=_trail(hops)))


def _since_progress(seat: Seat) -> list[Crossing]:
    run = seat.thread.run
    return [crossing for crossing in run.crossings if crossing.progress == run.progress]


def _trail(hops: Sequence[Crossing]) -> str:
    def told(hop: Crossing) -> str:
        refused = f", refused ({shorten(hop.outcome.reason, 200)})" if isinstance(hop.outcome, Rejected) else ""
        reason = shorten(hop.event.brief.get("reason", ""), 200)
        return f"{agent_of(hop.event.sender)} to {hop.event.agent} ({reason}){refused}"

    return "; ".join(map(told, hops))
