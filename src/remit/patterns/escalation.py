"""`escalate`: the cheapest agent first, and a better one when that is not enough."""

from collections.abc import Callable
from typing import Any, Unpack

from remit import Agent, Brief, Done, Failed, Rejected, Task, flow
from remit.patterns.fields import brief_for, check_contract, fields_of, text_of
from remit.patterns.members import Ending, Options, any_of, as_written, check_condition, check_members, named, settle

Doubt = Callable[[Any], object]


def escalate(*tiers: Agent[Any], when: Doubt | None = None, **options: Unpack[Options]) -> Agent[Any]:
    """An agent that tries `tiers` in order, moving up when one fails or rejects the work.

    `when` is a function of a tier's output. It returns true, or a reason, to move up from that too; the last tier's
    output always stands. Each tier is told why those before it fell short, and gets their reads and writes.
    """
    check_members("escalate", tiers)
    check_condition(when)
    first, last = tiers[0], tiers[-1]
    for tier in tiers[1:]:
        check_contract(tier, first.takes)

    async def run(task: Task, brief: Brief) -> Ending:
        written, shortfalls = as_written(task, brief), list[str]()
        for tier in tiers:
            child = await task.delegate(tier, brief_for(tier, fields_of(brief), **written))
            outcome = await settle(task, child)
            if tier is last or not (shortfall := _shortfall(tier, outcome, when)):
                break
            shortfalls.append(shortfall)
            tried = await child.distil()
            reason = "\n".join(filter(None, [brief.reason, "This was escalated to you.", *shortfalls]))
            written |= {"reason": reason, "facts": tried.facts, "ids": tried.ids, "actions": tried.actions}
        return _after(outcome, shortfalls)

    described = named(options, f"{first.name}_escalation", first.description)
    return flow(run, takes=first.takes, gives=any_of(tier.gives for tier in tiers), tools=tiers, **described)


def _shortfall(tier: Agent[Any], outcome: Ending, when: Doubt | None) -> str | None:
    match outcome:
        case Failed():
            return f"{tier.name} failed: {outcome.cause}"
        case Rejected():
            return f"{tier.name} refused: {outcome.reason}"
        case Done(output) if when and (doubt := when(output)):
            why = f" ({doubt})" if isinstance(doubt, str) else ""
            return f"{tier.name} gave an answer that was not accepted{why}: {text_of(output)}"
    return None


def _after(outcome: Ending, shortfalls: list[str]) -> Ending:
    """If no tier could do the work, the caller learns what became of it at each."""
    earlier = f" (before that, {'; '.join(shortfalls)})"
    match outcome:
        case Failed():
            return Failed(outcome.cause + earlier, outcome.kind, outcome.task, outcome.step)
        case Rejected():
            return Rejected(outcome.reason + earlier)
    return outcome
