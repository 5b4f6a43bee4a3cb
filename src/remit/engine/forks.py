"""Workers that start from one child's past."""

from remit.context.history import Slot
from remit.contracts import events as ev
from remit.contracts.brief import Brief
from remit.contracts.outcomes import Failed
from remit.contracts.places import agent_of, short_id
from remit.engine.agent import AnyAgent
from remit.engine.children import check_room_for, is_busy, seat_of
from remit.engine.crossing import pinned
from remit.engine.flow import Flow
from remit.engine.offer import evaluate_instructions, offer_for
from remit.engine.seat import Refusal, Seat


async def start_fork(seat: Seat, slot: Slot, agent: AnyAgent, source: str, fork: str, goal: str) -> None:
    origin = await seat_of(seat, agent, source)
    if reason := await _obstacle(seat, origin, source):
        raise Refusal("invalid", f"Cannot fork {short_id(source)}: {reason}.")
    await seat.ask_policy("check_brief", Brief(goal=goal, reason=goal), agent.name)
    await check_room_for(seat, fork)
    seat.record(ev.Started(slot.call.id, "child", [fork]))
    seat.thread.fork(origin.task, fork)
    seat.thread.record(ev.Said(goal, by="caller", ref=seat.thread.new_ref()), fork)


async def _obstacle(seat: Seat, origin: Seat, source: str) -> str | None:
    task, setup = origin.task, origin.task.setup
    if isinstance(origin.agent, Flow) or setup is None:
        return "it has no conversation with a model to share"
    if is_busy(seat.task, source) or isinstance(task.outcome, Failed):
        return "it is still working, or has failed"
    if origin.agent.name != agent_of(source):
        return f"it handed its work over to {origin.agent.name}"
    instructions, redact = await evaluate_instructions(origin), seat.thread.redact
    changes = {
        "instructions": setup.instructions != (redact(instructions) if redact else instructions),
        "tools": setup.tools != (await offer_for(origin)).specs,
        "constraints": {id: text for id, text in task.standing.pins.items() if text} != pinned(seat.thread),
    }
    stale = [name for name, changed in changes.items() if changed]
    return f"it is stale, because its {' and '.join(stale)} have changed since it was onboarded" if stale else None
