"""The one loop. It reads from a task's state what to do next, so starting and resuming are the same thing."""

import logging

from remit.context import prompts
from remit.context.history import TaskState
from remit.contracts import events as ev
from remit.contracts.errors import RemitError, StoreError, describe_error
from remit.contracts.outcomes import Failed
from remit.contracts.places import agent_of
from remit.engine.agents.agent import AnyAgent
from remit.engine.agents.flow import Flow
from remit.engine.agents.team import peers_of
from remit.engine.flows.flow_run import run_flow
from remit.engine.runs.closing import abandon
from remit.engine.state.seat import Refusal, Seat, TaskFailure
from remit.engine.state.session import Session
from remit.engine.turns.asking import Asker
from remit.engine.turns.calls import run_calls
from remit.engine.turns.finishing import finish_with_text
from remit.engine.turns.intake import announces_handoff, call_written_as_text
from remit.engine.turns.offer import Offer
from remit.engine.turns.stuck import why_stuck


async def drive(session: Session, agent: AnyAgent, task_id: str) -> TaskState:
    """Follow a piece of work from peer to peer, and give the task in which it ends."""
    peers = peers_of(agent)
    while (task := await session.thread.holder(task_id)).working:
        if (name := agent_of(task.id)) not in peers:
            await session.halt(
                Failed(f"it holds the work, but {agent.name} can no longer reach it", "mismatch", task.id)
            )
        seat = Seat(session, peers[name], task, peers)
        try:
            with session.thread.observer.working(task.id):
                await (run_flow(seat, seat.agent) if isinstance(seat.agent, Flow) else _work(seat))
        except StoreError:
            raise
        except Exception as error:
            await _fail(seat, error)
    return task


async def _work(seat: Seat) -> None:
    task, asker = seat.task, Asker(seat)
    await asker.prepare()
    while task.working:
        last = task.history[-1].event if task.history else None
        if task.open:
            await run_calls(seat, asker.offer, asker.window.room)
        elif isinstance(last, ev.Replied) and not last.calls:
            await _conclude(seat, asker.offer, last)
        elif why := why_stuck(task):
            raise TaskFailure(why, "stuck")
        else:
            await asker.step()


async def _conclude(seat: Seat, offer: Offer, reply: ev.Replied) -> None:
    """A reply without calls is the answer, unless something is wrong with it."""
    try:
        if reply.truncated:
            raise Refusal("empty", prompts.CUT_OFF)
        if not reply.text.strip():
            raise Refusal("empty", prompts.EMPTY_REPLY)
        if name := call_written_as_text(reply.text, [spec.name for spec in offer.specs]):
            raise Refusal("empty", prompts.CALL_AS_TEXT.format(name=name))
        for name, peer in offer.peers.items():
            reminder = prompts.HANDOFF_AS_TEXT.format(name=name)  # given once, since this is a guess from prose
            if announces_handoff(reply.text, peer.name) and not _was_told(seat.task, reminder):
                raise Refusal("empty", reminder)
        await finish_with_text(seat, reply.text)
    except Refusal as refusal:
        seat.record(ev.Noted(refusal.text, refusal.fault))


def _was_told(task: TaskState, text: str) -> bool:
    return any(isinstance(entry.event, ev.Noted) and entry.event.text == text for entry in task.this_work())


async def _fail(seat: Seat, error: Exception) -> None:
    if isinstance(error, TaskFailure):
        failed = seat.failed(error.cause, error.kind)
    elif isinstance(error, RemitError | Refusal):
        failed = seat.failed(str(error))
    else:
        logging.getLogger("remit").error("Agent %s raised.", seat.agent.name, exc_info=error)
        failed = seat.failed(describe_error(error))
    if not failed.resumable:
        await abandon(seat.thread, failed.cause, below=seat.task)
    seat.record(ev.Ended(failed))
