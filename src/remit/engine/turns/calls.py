"""The calls of one reply. They keep their order, except that adjacent reads and children overlap."""

from contextlib import suppress
from functools import partial
from itertools import groupby

from remit.context import prompts
from remit.context.history import Slot
from remit.contracts import events as ev
from remit.contracts.outcomes import Question
from remit.engine.boundaries.children import call_child
from remit.engine.boundaries.handoffs import hand_off, reject
from remit.engine.state.seat import Refusal, Seat
from remit.engine.turns.effects import admit, use_tool
from remit.engine.turns.finishing import finish
from remit.engine.turns.offer import Offer
from remit.engine.turns.pauses import ask_user
from remit.engine.turns.recall import recall


async def run_calls(seat: Seat, offer: Offer, room: int) -> None:
    slots = list(seat.task.open.values())
    endings = [slot for slot in slots if _ends_the_work(seat, offer, slot)]
    for extra in endings[1:]:
        seat.answer(extra, prompts.ONE_ENDING, fault="skipped")
    ordinary = [slot for slot in slots if slot not in endings]
    for overlapping, group in groupby(ordinary, partial(_may_overlap, offer)):
        jobs = [partial(_run, seat, offer, room, slot) for slot in group]
        for batch in [jobs] if overlapping else [[job] for job in jobs]:
            await seat.session.lanes.together(batch)
    if endings:
        await _run(seat, offer, room, endings[0])


def _ends_the_work(seat: Seat, offer: Offer, slot: Slot) -> bool:
    name = slot.call.name
    is_ending = name in offer.peers or name in ("finish", "reject") or (name == "ask" and seat.is_child)
    return is_ending and name in offer and not slot.call.problem


def _may_overlap(offer: Offer, slot: Slot) -> bool:
    tool = offer.tools.get(slot.call.name)
    return tool.effect == "read" if tool else slot.call.name in offer.children or slot.call.name == "recall"


async def _run(seat: Seat, offer: Offer, room: int, slot: Slot) -> None:
    name = slot.call.name
    try:
        if name not in offer and (slot.started or slot.pause):
            await seat.halt(f"its call of {name} is unfinished, and it no longer has that tool", "mismatch")
        elif name not in offer:
            tools = ", ".join(spec.name for spec in offer.specs) or "none"
            raise Refusal("invalid", prompts.NO_SUCH_TOOL.format(name=name, tools=tools))
        elif slot.call.problem:
            raise Refusal("invalid", slot.call.problem)
        elif name in offer.tools:
            await use_tool(seat, slot, offer.tools[name], partial(_request_later_approvals, seat, offer, slot))
        elif name in offer.children:
            await call_child(seat, slot, offer.children[name])
        elif name in offer.peers:
            await hand_off(seat, slot, offer.peers[name])
        elif name == "finish":
            await finish(seat, slot)
        elif name == "reject":
            await reject(seat, _text(slot, "reason"), slot)
        elif name == "recall":
            await recall(seat, slot, room)
        elif seat.is_child:
            question = _text(slot, "question")
            seat.answer(slot, prompts.ASKED)
            seat.record(ev.Ended(Question(question)))
        else:
            await ask_user(seat, slot, _text(slot, "question"))
    except Refusal as refusal:
        seat.answer(slot, refusal.text, fault=refusal.fault)


async def _request_later_approvals(seat: Seat, offer: Offer, waiting: Slot) -> None:
    """So that a person sees all of a reply's requests at once, rather than one at each resumption."""
    for slot in list(seat.task.open.values()):
        tool = offer.tools.get(slot.call.name)
        is_untouched = not (slot.pause or slot.started or slot.result or slot.call.problem)
        if tool and tool.approval and tool.effect != "read" and is_untouched and not _may_overlap(offer, waiting):
            with suppress(Refusal):  # it is refused when its turn comes
                await admit(seat, slot, tool)


def _text(slot: Slot, field: str) -> str:
    value = slot.call.arguments.get(field)
    if not (isinstance(value, str) and value.strip()):
        raise Refusal("invalid", prompts.NEEDS_TEXT.format(field=field))
    return value
