"""Delegation: starting a child, giving it more work, and waiting for its outcome."""

import re

from remit.context import prompts
from remit.context.history import Slot, TaskState
from remit.context.past import steps_of, steps_since
from remit.contracts import events as ev
from remit.contracts.brief import Brief, Meta
from remit.contracts.outcomes import Question
from remit.contracts.places import agent_of, child_task, family_of, path_of, short_id
from remit.contracts.text import Json, legal_name, shorten
from remit.engine.agents.agent import AnyAgent
from remit.engine.agents.flow import Flow
from remit.engine.agents.shapes import child_schema, contract_fields
from remit.engine.agents.team import peers_of
from remit.engine.boundaries.crossing import brief_for, draft_for, offer_of, written_by_model
from remit.engine.boundaries.handoffs import check_not_refused
from remit.engine.boundaries.questions import give_answer
from remit.engine.boundaries.reports import report
from remit.engine.state.seat import Refusal, Seat

TAG_LENGTH = 10


async def call_child(seat: Seat, slot: Slot, agent: AnyAgent) -> None:
    """A model's call of an agent in its tools."""
    if not slot.started:
        fields = written_by_model(slot.call.arguments, child_schema(agent.takes), "goal")
        await seat.ask_policy("check_call", slot.call.name, slot.call.arguments)
        if task_id := fields.pop("task_id", None):
            await continue_child(seat, slot, agent, await find_child(seat, agent, str(task_id)), fields)
        else:
            _check_not_repeated(seat, slot, agent)
            await start_child(
                seat, slot, agent, child_task(seat.task.id, agent.name, seat.key(slot)[:TAG_LENGTH]), fields
            )
    await await_child(seat, slot, agent)


async def start_child(seat: Seat, slot: Slot, agent: AnyAgent, child: str, fields: Json) -> None:
    draft = _under_the_goal(seat, await draft_for(seat, agent, fields))
    if not isinstance(seat.agent, Flow):
        check_not_refused(seat, agent, offer_of(agent, draft, "delegation"))
    briefed = await brief_for(seat, agent, draft, "delegation", steps_of(seat.task))
    await check_room_for(seat, child)
    seat.record(ev.Started(slot.call.id, "child", [child]))
    seat.thread.record(briefed, seat.thread.new_task(child).id)


async def continue_child(seat: Seat, slot: Slot, agent: AnyAgent, child: str, fields: Json) -> None:
    """Answer the child's question, or brief it on more work and on what has happened since it was last briefed."""
    holder = await seat_of(seat, agent, child)
    _check_not_busy(seat, child)
    if isinstance(holder.task.outcome, Question):
        await give_answer(seat, holder, fields["goal"], lambda: _claim(seat, slot, child))
        return
    earlier = holder.task.standing.brief or {}
    contract = {name: earlier[name] for name in contract_fields(holder.agent.takes) if name in earlier}
    wanted = {name: value for name, value in fields.items() if name in holder.agent.takes.model_fields}
    draft = _under_the_goal(seat, await draft_for(seat, holder.agent, contract | wanted))
    news = steps_since(seat.task, holder.task.opener.event.seq if holder.task.opener else 0)
    briefed = await brief_for(seat, holder.agent, draft, "delegation", news)
    await seat.check_limits()
    _claim(seat, slot, child)
    seat.thread.record(briefed, holder.task.id)


async def await_child(seat: Seat, slot: Slot, agent: AnyAgent) -> None:
    assert slot.started
    child = slot.started.children[0]
    outcome = (await seat.session.drive(seat.session, agent, child)).outcome
    assert outcome
    report(seat.thread, seat.task.id, slot, child, outcome, to_flow=isinstance(seat.agent, Flow))


async def find_child(seat: Seat, agent: AnyAgent, task_id: str) -> str:
    """The task that an id names. An id is read as a place below its user, so nobody else's child can be named."""
    if match := re.fullmatch(rf"{re.escape(legal_name(agent.name))}-([0-9a-f]{{{TAG_LENGTH}}})", task_id.strip()):
        task = await seat.thread.task(child_task(seat.task.id, agent.name, match[1]))
        if task.history or task.summary:
            return task.id
    raise Refusal("invalid", prompts.NO_SUCH_CHILD.format(agent=agent.name, task_id=shorten(task_id, 80)))


async def seat_of(seat: Seat, agent: AnyAgent, child: str) -> Seat:
    """The seat of whoever has the child's work now, which may be one of its peers."""
    task, peers = await seat.thread.holder(child), peers_of(agent)
    if (name := agent_of(task.id)) not in peers:
        raise Refusal("invalid", prompts.NO_SUCH_CHILD.format(agent=name, task_id=short_id(child)))
    return Seat(seat.session, peers[name], task, peers)


async def check_room_for(seat: Seat, child: str) -> None:
    await seat.check_limits()
    limits, crossings = seat.session.limits, seat.thread.run.crossings
    if len(path_of(child)) - 1 > limits.depth:
        await seat.halt(f"{' > '.join(path_of(child))} would pass the limit of {limits.depth} levels (Limits.depth)")
    if len({family_of(it.event.task) for it in crossings if it.event.via == "delegation"}) >= limits.children:
        await seat.halt(f"reached the limit of {limits.children} children (Limits.children)")


def is_busy(parent: TaskState, child: str) -> bool:
    return any(slot.started and child in slot.started.children for slot in parent.open.values())


def _check_not_busy(seat: Seat, child: str) -> None:
    if is_busy(seat.task, child):
        raise Refusal("invalid", prompts.CHILD_BUSY.format(task_id=short_id(child)))


def _claim(seat: Seat, slot: Slot, child: str) -> None:
    _check_not_busy(seat, child)  # a sibling call may have got there meanwhile
    seat.record(ev.Started(slot.call.id, "child", [child]))


def _under_the_goal(seat: Seat, draft: Brief) -> Brief:
    overall = (seat.brief.meta.original_goal if seat.brief else "") or seat.task.standing.goal
    goal = draft.goal or seat.task.standing.goal
    meta = Meta(original_goal=overall, notes=draft.meta.notes)
    return draft.model_copy(update={"goal": goal, "reason": draft.reason or goal, "meta": meta})


def _check_not_repeated(seat: Seat, slot: Slot, agent: AnyAgent) -> None:
    for entry in reversed(seat.task.history[-4:-1]):
        same = [
            it.result
            for it in entry.slots
            if (it.call.name, it.call.arguments) == (slot.call.name, slot.call.arguments)
        ]
        if not same or same[0] is None:
            return
        if same[0].child and same[0].child.status == "done":
            raise Refusal(
                "loop", prompts.ALREADY_DELEGATED.format(agent=agent.name, task_id=short_id(same[0].child.task))
            )
