"""What the patterns have in common: checking their members, passing work down, and passing questions up."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypedDict, Union

from remit import Agent, Brief, Child, Done, Fact, Failed, Outcome, Question, Rejected, Task, ToolError, UsageError
from remit.patterns.fields import Json

Ending = Done[Any] | Rejected | Failed


class Options(TypedDict, total=False):
    """As for an `Agent`."""

    name: str
    description: str | None
    owner: str | None


def check_members(pattern: str, members: Sequence[Any]) -> None:
    if strange := [member for member in members if not isinstance(member, Agent)]:
        raise UsageError(f"{pattern} takes agents, one to an argument, and {strange[0]!r} is not one.")
    names = [member.name for member in members]
    if len(names) < 2:
        raise UsageError(f"{pattern} needs at least two agents.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"{pattern} has two agents called {repeated[0]!r}. Use agent.replace(name=...) for one.")


def check_condition(when: object) -> None:
    if when is not None and (not callable(when) or inspect.iscoroutinefunction(when)):
        raise UsageError(f"when must be a plain function of an output, not {when!r}. Put I/O in an agent or a flow.")


def named(options: Options, name: str, description: str | None) -> Options:
    """The options of the pattern's flow, with this name and description unless others are given."""
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise UsageError(f"A pattern has no option {unknown[0]!r}. Give that to one of its agents.")
    return {"name": name, "description": description, **options}


def any_of(types: Iterable[Any]) -> Any:
    return Union[tuple(types)]  # noqa: UP007


def as_written(task: Task, brief: Brief, *facts: str) -> Json:
    """What the pattern's sender wrote, for a member. The runtime adds the rest of a brief as it crosses."""
    # At the top, a brief comes with a handoff: its goal is the conversation's oldest, and the work is the request.
    goal = brief.goal if _is_child(task) else brief.request or brief.goal
    own = [Fact(text=text) for text in facts]
    reason = "" if brief.reason == goal else brief.reason
    return {"goal": goal, "reason": reason, "remaining": brief.remaining, "facts": [*own, *brief.facts]}


async def settle(task: Task, child: Child[Any]) -> Ending:
    """The child's outcome, once its questions have been passed up and answered."""
    while isinstance(outcome := child.outcome, Question):
        await child.send(await _ask(task, outcome))
    assert outcome
    return outcome


async def converse(task: Task, brief: Brief, turn: Callable[[Brief], Awaitable[Outcome]]) -> Ending:
    """Take a turn of a conversation. To the user, a question is simply the reply; to a caller, it is a question."""
    while isinstance(outcome := await turn(brief), Question):
        if not _is_child(task):
            return Done(outcome.question)
        brief = brief.model_copy(update={"goal": await _ask(task, outcome), "reason": "", "remaining": ()})
    return outcome


async def _ask(task: Task, asked: Question) -> str:
    try:
        return await task.ask(asked.question)
    except ToolError as declined:
        return f"There is no answer ({declined})."


def _is_child(task: Task) -> bool:
    return len(task.context.path) > 1
