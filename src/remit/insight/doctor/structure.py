"""What is amiss in the shape of a team, before it has ever run."""

from collections.abc import Iterator

from remit.engine.agents.agent import AnyAgent, children_of
from remit.engine.agents.flow import Flow
from remit.engine.agents.team import Team
from remit.insight.doctor.finding import Finding
from remit.insight.doctor.splits import tools_of

_A_CROWD = 3  # agents
_LONG_CHAIN = 3  # handoffs


def tools_for_everyone(team: Team) -> Iterator[Finding]:
    holders = [agent for agent in team.values() if tools_of(agent) and not isinstance(agent, Flow)]
    for name in tools_of(holders[0]) if len(holders) >= _A_CROWD else ():
        if all(name in tools_of(agent) for agent in holders):
            yield Finding(
                rule="shared tool",
                agent=holders[0].name,
                tool=name,
                evidence=f"Every agent with tools has {name}: {', '.join(agent.name for agent in holders)}.",
                advice="Leave it with the one that needs it first. Briefs carry its results to the others.",
            )


def deep_supervisors(team: Team) -> Iterator[Finding]:
    for top in team.values():
        for middle in _supervised_by(top):
            if workers := _supervised_by(middle):
                yield Finding(
                    rule="deep supervision",
                    agent=middle.name,
                    sender=top.name,
                    evidence=f"{top.name} supervises {middle.name}, which supervises "
                    f"{', '.join(it.name for it in workers)}. Each level rewords the goal and the result.",
                    advice=f"Give {top.name} those children directly, or make {middle.name} a flow.",
                )


def long_chains(team: Team) -> Iterator[Finding]:
    firsts = [next(iter(team.values())), *(child for agent in team.values() for child in children_of(agent))]
    for first in dict.fromkeys(firsts):
        if len(chain := _longest_way_from(first)) > _LONG_CHAIN:
            yield Finding(
                rule="long chain",
                agent=chain[-1],
                evidence=f"Work reaches {chain[-1]} only after {len(chain) - 1} handoffs: {' -> '.join(chain)}.",
                advice=f"Let {first.name} hand off to it directly. If the order is fixed, use a pipeline.",
            )


def _supervised_by(agent: AnyAgent) -> list[AnyAgent]:
    """A flow's code does not reword anything, so it is no level of supervision."""
    return [] if isinstance(agent, Flow) else children_of(agent)


def _longest_way_from(first: AnyAgent) -> list[str]:
    """The shortest way to the peer that is furthest off."""
    ways, queue = {first: [first.name]}, [first]
    for agent in queue:
        for peer in agent.handoffs:
            if peer not in ways:
                ways[peer] = [*ways[agent], peer.name]
                queue.append(peer)
    return ways[queue[-1]]


RULES = (tools_for_everyone, deep_supervisors, long_chains)
