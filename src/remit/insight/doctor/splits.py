"""Why each boundary is there. One that separates no tools, permissions, models or owners only costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from remit.contracts.text import shorten
from remit.engine.agents.agent import Agent, AnyAgent, children_of
from remit.engine.agents.flow import Flow
from remit.engine.agents.team import Team
from remit.insight.doctor.finding import Finding
from remit.tools import Tool


@dataclass(frozen=True, slots=True)
class Split:
    sender: str
    receiver: str
    kind: str
    reasons: list[str]


def splits_of(team: Team) -> list[Split]:
    def reasons(sender: AnyAgent, receiver: AnyAgent) -> list[str]:
        found = list(_reasons(sender, receiver))
        is_way_back = not found and sender in receiver.handoffs and any(_reasons(receiver, sender))
        return [f"the way back from {sender.name}"] if is_way_back else found

    return [
        Split(sender.name, receiver.name, kind, reasons(sender, receiver))
        for sender in team.values()
        for kind, receivers in (("handoff", sender.handoffs), ("delegation", children_of(sender)))
        for receiver in receivers
    ]


def needless_splits(team: Team, splits: Sequence[Split]) -> Iterator[Finding]:
    told: set[frozenset[str]] = set()
    for split in splits:
        if split.reasons:
            continue
        sender, receiver = team[split.sender], team[split.receiver]
        if _only_forwards(sender):
            # A parent has the last word, so it is the one that callers depend on.
            spare, kept = (sender, receiver) if split.kind == "handoff" else (receiver, sender)
            why = f"{sender.name} has no tools, and nobody but {receiver.name} to choose"
        elif twin := _twin_of(receiver, sender):
            spare, kept, why = receiver, twin, f"{receiver.name} has the same tools as {twin.name}"
        elif tools_of(receiver):
            spare, kept, why = receiver, sender, f"{receiver.name} has most of its tools in common with {sender.name}"
        else:
            spare, kept, why = receiver, sender, f"{receiver.name} has no tool that {sender.name} lacks"
        if (pair := frozenset({spare.name, kept.name})) not in told:
            told.add(pair)
            yield Finding(
                rule="needless split",
                agent=spare.name,
                sender=None if spare is sender else sender.name,
                evidence=f"{why}, and no permission, model or owner sets them apart.",
                advice=f"Fold {spare.name} into {kept.name}, unless `remit eval` shows that the split does better.",
            )


def tools_of(agent: AnyAgent) -> dict[str, Any]:
    """By name. A toolset counts as one tool, since listing its own would start it."""
    return {it.name if isinstance(it, Tool) else repr(it): it for it in agent.tools if not isinstance(it, Agent)}


def _receivers_of(agent: AnyAgent) -> list[AnyAgent]:
    return [*agent.handoffs, *children_of(agent)]


def _reasons(sender: AnyAgent, receiver: AnyAgent) -> Iterator[str]:
    if isinstance(receiver, Flow) or (isinstance(sender, Flow) and not _twin_of(receiver, sender)):
        yield f"{sender.name if isinstance(sender, Flow) else receiver.name} is driven by code"
    if reason := _tools_apart(sender, receiver):
        yield reason
    if receiver.context == "contract":
        yield f"different permissions ({receiver.name} sees only its contract)"
    elif tools_of(sender) and tools_of(receiver) and (rights := _rights(receiver)) != _rights(sender):
        yield f"different permissions ({sender.name} {_rights(sender)}; {receiver.name} {rights})"
    if not isinstance(sender, Flow) and not isinstance(receiver, Flow) and _model(sender) != _model(receiver):
        yield f"different models ({_model(sender)}; {_model(receiver)})"
    if receiver.owner and receiver.owner != sender.owner:
        yield f"a different owner ({receiver.owner})"


def _tools_apart(sender: AnyAgent, receiver: AnyAgent) -> str | None:
    if _only_forwards(sender) or _twin_of(receiver, sender):
        return None
    if not tools_of(receiver) and len(_receivers_of(sender)) == 1:  # the sender could make its choice for it
        return None
    # One without tools of its own stands for those that it chooses between.
    holders = [receiver] if tools_of(receiver) else [it for it in _receivers_of(receiver) if it is not sender]
    held = dict.fromkeys(name for it in holders for name in [*tools_of(it), *(child.name for child in children_of(it))])
    own = [name for name in held if name not in tools_of(sender)]
    if not own or len(own) * 2 < len(held):
        return None
    return f"{'disjoint' if len(own) == len(held) else 'partly disjoint'} tools ({shorten(', '.join(own), 60)})"


def _only_forwards(agent: AnyAgent) -> bool:
    return not isinstance(agent, Flow) and not tools_of(agent) and len(_receivers_of(agent)) == 1


def _twin_of(receiver: AnyAgent, sender: AnyAgent) -> AnyAgent | None:
    """An earlier choice of the sender's, from which nothing sets this one apart."""

    def traits(agent: AnyAgent) -> object:
        return set(tools_of(agent)), set(children_of(agent)), _model(agent), agent.owner, agent.context, type(agent)

    choices = _receivers_of(sender)
    twins = (it for it in choices[: choices.index(receiver)] if traits(it) == traits(receiver))
    return next(twins, None) if tools_of(receiver) else None


def _rights(agent: AnyAgent) -> str:
    tools = [tool for tool in agent.tools if isinstance(tool, Tool)]
    may_write = any(getattr(tool, "effect", "write") != "read" for tool in tools_of(agent).values())
    gated = " with approval" if may_write and any(tool.approval for tool in tools) else ""
    private = ", partly in private" if any(tool.private for tool in tools) else ""
    return f"{'writes' if may_write else 'only reads'}{gated}{private}"


def _model(agent: AnyAgent) -> str:
    return "the runtime's" if agent.model is None else str(getattr(agent.model, "name", agent.model))
