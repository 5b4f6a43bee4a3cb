"""What a flow is given to work with: its `Task`, and a `Child` for each agent that it delegates to."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Generic, Self

import msgspec

from remit.context import prompts
from remit.context.history import Slot
from remit.contracts import events as ev
from remit.contracts.brief import Action, Brief, dump_brief
from remit.contracts.context import Context
from remit.contracts.errors import ToolError, UsageError
from remit.contracts.messages import Call
from remit.contracts.outcomes import Done, Failed, Question, Rejected
from remit.contracts.places import agent_of, child_task, short_id
from remit.contracts.text import Json, fingerprint, legal_name, to_json, well_formed
from remit.engine import children
from remit.engine.agent import Agent, AnyAgent, Output
from remit.engine.effects import use_tool
from remit.engine.flow import Flow
from remit.engine.forks import start_fork
from remit.engine.pauses import ask_user
from remit.engine.questions import clean_brief
from remit.engine.replay import Replay
from remit.engine.seat import Refusal, Seat
from remit.engine.shapes import restore_brief, restore_output
from remit.engine.steps import as_step, value_of
from remit.engine.team import team_of
from remit.engine.thread import Thread


class Task:
    """A flow's one way to act. Each call is journalled, so that the flow can be resumed by running it again."""

    def __init__(self, replay: Replay) -> None:
        self._replay, self._seat = replay, replay.seat
        self.state: Json = copy.deepcopy(self._seat.task.standing.state)
        """JSON values that last across the thread's turns. They are saved when the flow returns."""

    @property
    def context(self) -> Context:
        return self._seat.context()

    async def delegate(self, agent: Agent[Output], work: str | Brief, key: str | None = None) -> "Child[Output]":
        """Give work to a new child, and wait for its outcome. Raises `ToolError` if the brief is refused."""
        return await self.start(agent, work, key).wait()

    def start(self, agent: Agent[Output], work: str | Brief, key: str | None = None) -> "Child[Output]":
        """Delegate in the background. A child that is still working when the flow returns is cancelled."""
        seat, fields = self._seat, _fields(_joined(self._seat, agent), work)
        call = self._replay.name(legal_name(agent.name), fields, key)
        child = Child(self._replay, agent, _place(seat, agent, call))
        child._begin(call, lambda slot: children.start_child(seat, slot, agent, child._task, slot.call.arguments))
        return child

    def child(self, agent: Agent[Output], id: str) -> "Child[Output]":
        """A child from an earlier turn, by the id that was kept in `state`, to send more work to or to fork."""
        tag = id.rpartition("-")[2]
        return Child(self._replay, _joined(self._seat, agent), child_task(self._seat.task.id, agent.name, tag))

    async def step(self, fn: Callable[..., Any], *args: Any, key: str | None = None, **kwargs: Any) -> Any:
        """Call a tool, or any function that does I/O, reads a clock or is random. Raises `ToolError` if it fails."""
        tool, arguments = as_step(fn, args, kwargs)
        call = self._replay.name(tool.name, arguments, key)
        return value_of(_checked(await self._replay.make(call, lambda slot: use_tool(self._seat, slot, tool))), tool)

    async def ask(self, question: str) -> str:
        """Ask the flow's caller, or the user if it has none. Raises `ToolError` if the user declines."""
        seat, replay = self._seat, self._replay

        async def ask_caller(slot: Slot) -> None:
            await replay.others_finished()
            if not seat.task.working:  # another question went first, and this one follows its answer
                await asyncio.Future()
            seat.answer(slot, prompts.ASKED)
            seat.record(ev.Ended(Question(question)))

        call = replay.name("ask", {"question": well_formed(question)}, None)
        perform = ask_caller if seat.is_child else lambda slot: ask_user(seat, slot, question)
        return _checked(await replay.make(call, perform)).text


class Child(Generic[Output]):
    """A flow's handle on one of its children."""

    def __init__(self, replay: Replay, agent: Agent[Output], task: str) -> None:
        self._replay, self._seat, self._agent, self._task = replay, replay.seat, agent, task
        self._opening = asyncio.Lock()  # what is sent reaches the child in the order of sending
        self._call: Call | None = None
        self._result: asyncio.Future[ev.Returned] | None = None
        self._finished: ev.Returned | None = None

    @property
    def id(self) -> str:
        return short_id(self._task)

    @property
    def outcome(self) -> Done[Output] | Question | Rejected | Failed | None:
        """How its latest work ended, once that has been waited for."""
        if self._finished is None:
            return None
        if self._finished.outcome is None:  # cancelled before it began
            return Failed(self._finished.text, "cancelled", self._task)
        outcome = self._finished.outcome
        return Done(restore_output(self._agent.gives, outcome.output)) if isinstance(outcome, Done) else outcome

    @property
    def output(self) -> Output:
        """The output of a child that is done. For any other outcome this raises, and so fails the flow."""
        if isinstance(outcome := self.outcome, Done):
            return outcome.output
        raise NoOutput(self._agent.name, outcome)

    @property
    def writes(self) -> tuple[Action, ...]:
        """What its latest work changed, at any depth, as the journal has it. Private tools are left out."""
        report = self._finished.child if self._finished else None
        return tuple(Action(**write) for write in report.writes) if report else ()

    async def wait(self) -> Self:
        if self._result:
            result = await asyncio.shield(self._result)
            self._finished = result if result.fault == "skipped" or result.child else _checked(result)
        return self

    async def cancel(self) -> Self:
        """Stop its work, and wait until it has stopped."""
        if self._call:
            self._replay.cancel(self._call)
        return await self.wait()

    async def send(self, message: str | Brief) -> Self:
        """Answer its question or give it more work, and wait. A child that is still working is redirected instead."""
        seat, agent = self._seat, self._agent
        call = self._replay.name(legal_name(agent.name), _fields(agent, message) | {"task_id": self.id}, None)

        async def deliver(slot: Slot) -> None:
            await children.find_child(seat, agent, self.id)
            if children.is_busy(seat.task, self._task):
                await self._redirect(slot)
            else:
                await children.continue_child(seat, slot, agent, self._task, {"goal": ""} | slot.call.arguments)

        earlier = self._call, self._result
        if (await self._begin(call, deliver)).child is None:
            redirected, (self._call, self._result) = self._result, earlier
            assert redirected
            _checked(redirected.result())
            return self
        return await self.wait()

    async def fork(self, goals: Iterable[str]) -> "list[Child[Output]]":
        """One worker for each goal, each starting with all that this child knows. Waits for their outcomes."""
        forks: list[Child[Output]] = []
        cache_is_warm = asyncio.Event()
        for goal in [goals] if isinstance(goals, str) else goals:
            forks.append(self._fork(well_formed(goal), cache_is_warm, is_first=not forks))
        return list(await asyncio.gather(*(fork.wait() for fork in forks)))

    async def distil(self) -> Brief:
        """Its brief, the answers to its questions and what it found, as one clean brief for other agents."""
        seat = self._seat

        async def write(slot: Slot) -> None:
            child = await children.seat_of(seat, self._agent, await children.find_child(seat, self._agent, self.id))
            briefed = await clean_brief(seat, child)
            seat.answer(slot, to_json(briefed.brief), cites=briefed.cites)

        result = _checked(await self._replay.make(self._replay.name("distil", {"task_id": self.id}, None), write))
        return restore_brief(self._agent.takes, msgspec.json.decode(result.text))

    def _begin(self, call: Call, open: Callable[[Slot], Awaitable[None]]) -> Awaitable[ev.Returned]:
        async def perform(slot: Slot) -> None:
            async with self._opening:
                if not slot.started:
                    await self._seat.ask_policy("check_call", call.name, slot.call.arguments)
                    await open(slot)
            if slot.result is None:
                await children.await_child(self._seat, slot, self._agent)

        self._call, self._result = call, self._replay.make(call, perform)
        return asyncio.shield(self._result)

    def _fork(self, goal: str, cache_is_warm: asyncio.Event, *, is_first: bool) -> "Child[Output]":
        seat, agent = self._seat, self._agent
        call = self._replay.name(legal_name(agent.name), {"goal": goal, "fork_of": self.id}, None)
        fork = Child(self._replay, agent, _place(seat, agent, call))

        async def open(slot: Slot) -> None:
            if not is_first:
                await seat.session.lanes.idly(cache_is_warm.wait())
            await children.find_child(seat, agent, self.id)
            await start_fork(seat, slot, agent, self._task, fork._task, goal)
            if is_first:
                seat.session.first_replies[fork._task] = cache_is_warm

        was_started = call.id in seat.task.open and seat.task.open[call.id].started
        fork._begin(call, open)
        if is_first and fork._result:
            fork._result.add_done_callback(lambda _: cache_is_warm.set())
            if was_started:
                cache_is_warm.set()
        return fork

    async def _redirect(self, slot: Slot) -> None:
        seat, text = self._seat, slot.call.arguments.get("goal", "")
        await seat.ask_policy("check_brief", Brief(goal=text, reason=text), self._agent.name)
        holder = await children.seat_of(seat, self._agent, self._task)
        if not children.is_busy(seat.task, self._task):  # it finished meanwhile
            await children.continue_child(seat, slot, self._agent, self._task, {"goal": ""} | slot.call.arguments)
        elif isinstance(holder.agent, Flow):
            raise Refusal(
                "invalid", f"{agent_of(holder.task.id)} is a flow, which cannot be redirected while it works."
            )
        else:
            holder.record(ev.Said(text, by="caller", ref=seat.thread.new_ref()))
            seat.answer(slot, prompts.DELIVERED)

    def __repr__(self) -> str:
        return f"Child({self.id!r}, outcome={self.outcome!r})"


class NoOutput(ToolError):
    """A flow wanted the output of a child that is not done."""

    def __init__(self, agent: str, outcome: Question | Rejected | Failed | None) -> None:
        super().__init__(f"{agent} has no output: {outcome or 'it has not been waited for'}")
        self.outcome = outcome


def thread_of(task: Task) -> Thread:
    """For Remit's own flows. What they read from it is not journalled, so it must not change which calls they make."""
    return task._seat.thread


def _joined(seat: Seat, agent: Agent[Output]) -> Agent[Output]:
    """A flow may use agents that it did not declare."""
    if seat.session.team.get(getattr(agent, "name", "")) is not agent:
        seat.session.team.update(team_of(agent) | seat.session.team)
    return agent


def _place(seat: Seat, agent: AnyAgent, call: Call) -> str:
    return child_task(seat.task.id, agent.name, fingerprint(seat.thread.name, call.id)[: children.TAG_LENGTH])


def _fields(agent: AnyAgent, work: str | Brief) -> Json:
    if isinstance(work, str):
        return {"goal": well_formed(work)}
    if not isinstance(work, Brief):
        raise UsageError(f"Give {agent.name} some text or a Brief, not a {type(work).__name__}.")
    return {name: value for name, value in dump_brief(work).items() if name in agent.takes.model_fields}


def _checked(result: ev.Returned) -> ev.Returned:
    if result.fault:
        raise ToolError(f"{result.tool}: {result.text}")
    return result
