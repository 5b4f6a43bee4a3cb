"""What is amiss in a team's runs. A rule speaks only of what happens both repeatedly and in a fair share of cases."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

from remit.contracts.text import legal_name, to_json
from remit.engine.agents.agent import requirements_of
from remit.engine.agents.flow import Flow
from remit.insight.doctor.finding import Finding
from remit.insight.doctor.record import Record
from remit.insight.stats import AgentStats, BoundaryStats

_REPEATEDLY = 3
_AT_TIMES, _OFTEN, _MOSTLY, _AS_A_RULE = 0.05, 0.2, 0.5, 2 / 3
_BULKY_TOKENS = 5000
_SLOW_SECONDS = 1


def failing_agents(record: Record) -> Iterator[Finding]:
    for agent in record.stats.agents:
        if _is_habit(agent.failed_first, agent.ended):
            evidence = f"Failures began in {agent.name} in {agent.failed_first} of its {agent.ended} pieces of work."
            advice = "Read the brief that it was given, with `remit trace`, and try a fix with `remit replay`."
            causes, names = record.commonest("failure", agent.name), {"agent": agent.name}
            child, source = (causes[0].child, causes[0].source) if causes else (None, None)
            # A flow gave up because of what a child told it. A model's verdict is suspect, but code only reports.
            if child and not isinstance(record.team.get(child), Flow):
                names = {"agent": child, "sender": agent.name}
            if source:
                advice += f" Every round began from what {source} gave, and none went back to it: read that too."
            yield _finding(record, ("failure", agent.name), "failing agent", evidence, advice, **names)


def failing_tools(record: Record) -> Iterator[Finding]:
    for tool in sorted(record.stats.tools, key=lambda it: -(it.failure_rate or 0)):
        failures, tries = tool.errors + tool.bad_arguments, tool.calls - tool.stopped
        # An error that is taken for an answer, such as "no such order", is a tool doing its job.
        if not (_is_habit(min(failures, tool.retries), tries) or _is_habit(failures, tries, _MOSTLY)):
            continue
        evidence = f"{tool.name} failed in {failures} of {tool.agent}'s {tries} calls"
        evidence += f", and {tool.retries} retries cost {tool.retry_tokens:,} tokens." if tool.retries else "."
        advice = f"Mend it, or move it behind a child, so that its errors stay out of {tool.agent}'s context."
        if tool.bad_arguments > tool.errors:
            advice = f"The arguments are what is wrong: describe them better, or see that {tool.agent} is told them."
        topic = ("tool", tool.agent, tool.name)
        yield _finding(record, topic, "failing tool", evidence, advice, agent=tool.agent, tool=tool.name)


def flaky_tools(record: Record) -> Iterator[Finding]:
    told = {(it.agent, it.tool) for it in failing_tools(record)}
    for tool in (tool for tool in record.stats.tools if (tool.agent, tool.name) not in told):
        topic = ("flaky", tool.agent, tool.name)
        if _is_habit(times := len(record.quotes[topic]), tool.calls, _AT_TIMES):
            evidence = f"{tool.name} failed {times} times in {tool.agent}'s {tool.calls} calls, and then the very same "
            evidence += "call succeeded."
            advice = "Mend it, or retry inside the tool, where that costs no model call."
            yield _finding(record, topic, "flaky tool", evidence, advice, agent=tool.agent, tool=tool.name)


def repeated_writes(record: Record) -> Iterator[Finding]:
    for tool in record.stats.tools:
        topic = ("written twice", tool.agent, tool.name)
        times, uses = len(record.quotes[topic]), sum(tool.name in it.tools for it in record.writes[tool.agent])
        # A call that is repeated as a rule, such as one for the next page, is meant to be.
        if _is_habit(times, uses, _AT_TIMES) and times <= uses * _AS_A_RULE:
            evidence = f"{tool.agent} repeated a call of {tool.name} that had succeeded, in {times} of {uses} uses."
            advice = "Have its result say plainly that it took effect. If a repeat does no harm, declare its `effect`."
            yield _finding(record, topic, "repeated write", evidence, advice, agent=tool.agent, tool=tool.name)


def hidden_errors(record: Record) -> Iterator[Finding]:
    for tool in record.stats.tools:
        topic = ("hidden error", tool.agent, tool.name)
        if _is_habit(times := len(record.quotes[topic]), tool.calls):
            evidence = f"{tool.name} returned what reads as an error in {times} of {tool.agent}'s {tool.calls} calls."
            advice = "Raise ToolError instead. As it is, briefs and `requires` take those calls for successes."
            yield _finding(record, topic, "hidden error", evidence, advice, agent=tool.agent, tool=tool.name)


def heavy_tools(record: Record) -> Iterator[Finding]:
    stats = record.stats
    busy = sum(agent.model_seconds for agent in stats.agents) + sum(tool.seconds for tool in stats.tools)
    for tool in (tool for tool in stats.tools if tool.calls >= _REPEATEDLY):
        if (tool.result_tokens or 0) > _BULKY_TOKENS:
            evidence = f"{tool.name} returns about {tool.result_tokens:,} tokens a call, over {tool.calls} calls."
            advice = (
                f"Return less, or move it behind a child: {tool.agent} carries each result through its later steps."
            )
            yield Finding(rule="bulky results", agent=tool.agent, tool=tool.name, evidence=evidence, advice=advice)
        if tool.latency and tool.latency.p50 >= _SLOW_SECONDS and tool.seconds > busy * _MOSTLY:
            evidence = (
                f"{tool.name} takes {tool.latency.p50:.1f} s a call, and {tool.seconds / busy:.0%} of all the time."
            )
            advice = "Speed it up before anything else. No change to the team or its models can gain as much."
            yield Finding(rule="slow tool", agent=tool.agent, tool=tool.name, evidence=evidence, advice=advice)


def dropped_steps(record: Record) -> Iterator[Finding]:
    for agent in record.stats.agents:
        for step, times in agent.dropped_steps.items():
            if _is_habit(times, agent.ended):
                evidence = f"{agent.name} tried to end without {step} {times} times in {agent.ended} pieces of work."
                advice = f"It has more to do than its model keeps track of. {_relief_for(record, agent)}"
                reminders = reversed(record.quotes["requires", agent.name])
                run = next((it.run for it in reminders if step in it.text), None)
                yield Finding(
                    rule="dropped step", agent=agent.name, tool=step, evidence=evidence, advice=advice, run=run
                )


def skipped_steps(record: Record) -> Iterator[Finding]:
    """Of those that nothing requires: a write that is only ever made after another, and as a rule is."""
    for name, agent in record.team.items():
        work, required = record.writes[name], {it.name for it in requirements_of(agent)}
        for first, then in permutations(sorted({tool for it in work for tool in it.tools}), 2):
            whole = [it for it in work if then in it.tools]
            if then in required or not all(first in it.tools[: it.tools.index(then)] for it in whole):
                continue
            short = [it for it in work if it.tools[-1] == first]
            chances = len(whole) + len(short)
            if _is_habit(len(short), chances, _AT_TIMES) and _is_habit(len(whole), chances, _AS_A_RULE):
                yield Finding(
                    rule="skipped step",
                    agent=name,
                    tool=then,
                    evidence=f"{name} followed {first} with {then} {len(whole)} times, and {len(short)} times did not.",
                    advice=f"Put {then} in its `requires`, with a `when` that says when it is owed.",
                    run=short[-1].run,
                )


def work_sent_back(record: Record) -> Iterator[Finding]:
    for agent in record.stats.agents:
        if _is_habit(agent.failed_checks, agent.ended, _MOSTLY):
            evidence = (
                f"{agent.name}'s output failed its check {agent.failed_checks} times in {agent.ended} pieces of work."
            )
            advice = "Put what the check wants in its instructions or in the type that it gives."
            yield _finding(record, ("check", agent.name), "failing check", evidence, advice, agent=agent.name)
        if _is_habit(times := len(record.quotes["ungrounded", agent.name]), agent.ended):
            evidence = (
                f"{agent.name} gave a value that nobody had supplied {times} times in {agent.ended} pieces of work."
            )
            advice = "See that its brief or its tools hold that value, and let its output say that one is unknown."
            yield _finding(record, ("ungrounded", agent.name), "invented values", evidence, advice, agent=agent.name)
        if _is_habit(times := len(record.quotes["slip", agent.name]), agent.model_calls):
            evidence = f"{agent.name}'s model made {times} unusable replies or calls in {agent.model_calls} steps."
            advice = "Check that its instructions name only tools that it has, or try it on a stronger model."
            yield _finding(record, ("slip", agent.name), "unusable replies", evidence, advice, agent=agent.name)


def crowded_memories(record: Record) -> Iterator[Finding]:
    for agent in record.stats.agents:
        if agent.model_calls and _is_habit(agent.compactions, agent.model_calls):
            evidence = (
                f"{agent.name}'s history was compacted {agent.compactions} times in {agent.model_calls} model calls."
            )
            advice = "Give it a larger Memory, or move the tool with the longest results behind a child."
            yield Finding(rule="crowded memory", agent=agent.name, evidence=evidence, advice=advice)


def rejecting_receivers(record: Record) -> Iterator[Finding]:
    for it in record.stats.boundaries:
        thin, wrong = (len(record.quotes[topic, it.sender, it.receiver]) for topic in ("thin brief", "wrong peer"))
        if _is_habit(thin, it.ended):
            evidence = f"{it.receiver} refused {thin} of {it.sender}'s {it.ended} briefs, and then took the same work."
            advice = f"Make what the first brief lacked a required field of {it.receiver}'s contract (`takes`)."
            topic = ("thin brief", it.sender, it.receiver)
            yield _finding(record, topic, "thin briefs", evidence, advice, agent=it.sender)
        elif _is_habit(wrong, it.ended) or _is_habit(it.rejected, it.ended, _MOSTLY):
            evidence = f"{it.receiver} rejected {it.rejected} of {it.ended} pieces of work from {it.sender}."
            advice = f"Make {it.receiver}'s description say what it takes on, or its contract require what it lacks."
            if wrong * 2 > it.rejected:
                advice = (
                    f"It had tried nothing, so {it.sender} chose wrongly or told it too little. Check {it.sender}'s "
                    f"instructions, and the description and contract of {it.receiver} that {it.sender} goes by."
                )
            yield _at(record, it, "rejection", "rejecting receiver", evidence, advice)


def broken_contracts(record: Record) -> Iterator[Finding]:
    for it in record.stats.boundaries:
        if _is_habit(it.repairs, it.repairs + it.crossings):
            evidence = (
                f"{it.repairs} of {it.sender}'s {it.repairs + it.crossings} briefs broke {it.receiver}'s contract"
            )
            evidence += f", and writing them again cost {it.repair_tokens:,} tokens." if it.repair_tokens else "."
            advice = f"Tell {it.sender} where to get that field, or require the tool that gives it."
            yield _finding(
                record,
                ("repair", it.sender, legal_name(it.receiver)),
                "broken contract",
                evidence,
                advice,
                agent=it.sender,
            )


def missing_fields(record: Record) -> Iterator[Finding]:
    for it in record.stats.boundaries:
        asked = len(record.commonest("question", it.sender, it.receiver))
        if _is_habit(asked, it.crossings):
            evidence = f"{it.receiver} asked {it.sender} much the same question {asked} times in {it.crossings} briefs."
            advice = f"Make the answer a field of {it.receiver}'s contract (`takes`)."
            yield _at(record, it, "question", "missing field", evidence, advice)
        if _is_habit(times := len(record.quotes["said twice", it.sender, it.receiver]), it.crossings):
            evidence = (
                f"The user had to tell {it.receiver} again what its brief had left out, after {times} of "
                f"{it.sender}'s {it.crossings} briefs."
            )
            advice = f"Make that a field of {it.receiver}'s contract (`takes`)."
            yield _at(record, it, "said twice", "missing field", evidence, advice)
        for tool, times in it.recalled.items():
            if _is_habit(times, it.crossings, _MOSTLY):
                yield Finding(
                    rule="missing field",
                    agent=it.receiver,
                    sender=it.sender,
                    tool=tool,
                    evidence=f"{it.receiver} recalled the result of {tool} {times} times in {it.crossings} briefs.",
                    advice=f"Make what it reads there a field of its contract (`takes`), for {it.sender} to fill in.",
                )


def loops(record: Record) -> Iterator[Finding]:
    advice = "Say in their descriptions which of them owns such work, or fold them into one agent."
    for (one, other), runs in record.bounces.items():
        if _is_habit(len(runs), record.stats.runs):
            evidence = f"Work went to and fro between {one} and {other} in {len(runs)} of {record.stats.runs} runs."
            yield Finding(rule="bouncing pair", agent=other, sender=one, evidence=evidence, advice=advice, run=runs[-1])
    for it in record.stats.boundaries:
        if _is_habit(it.loops, it.loops + it.crossings):
            evidence = f"{it.sender} was stopped {it.loops} times from sending {it.receiver} the same work again."
            advice = f"Tell {it.sender} what to do when the work comes back."
            topic = ("loop", it.sender, legal_name(it.receiver))
            yield _finding(record, topic, "loop", evidence, advice, agent=it.sender)


def costly_coordination(record: Record) -> Iterator[Finding]:
    stats = record.stats
    spent = sum(agent.coordination_tokens for agent in stats.agents)
    if stats.runs >= _REPEATEDLY and stats.tokens and spent > stats.tokens * _MOSTLY:
        most = max(stats.agents, key=lambda agent: agent.coordination_tokens)
        yield Finding(
            rule="costly coordination",
            agent=most.name,
            evidence=f"{spent / stats.tokens:.0%} of all tokens went on steps that only passed work or knowledge "
            f"between agents: {spent:,}, of which {most.coordination_tokens:,} in {most.name}.",
            advice="See whether one agent does as well, with `remit eval --variant collapsed`.",
        )


def _is_habit(times: int, chances: int, share: float = _OFTEN) -> bool:
    return times >= _REPEATEDLY and times > chances * share


def _relief_for(record: Record, agent: AgentStats) -> str:
    tools = [tool for tool in record.stats.tools if tool.agent == agent.name and tool.failure_rate]
    if worst := max(tools, key=lambda tool: tool.failure_rate or 0, default=None):
        return f"Move {worst.name}, its tool that fails most ({worst.failure_rate:.0%}), behind a child."
    return "Move some of its tools behind a child, or let a flow take the steps in order."


def _at(record: Record, boundary: BoundaryStats, topic: str, rule: str, evidence: str, advice: str) -> Finding:
    sender, receiver = boundary.sender, boundary.receiver
    return _finding(record, (topic, sender, receiver), rule, evidence, advice, agent=receiver, sender=sender)


def _finding(record: Record, topic: tuple[str, ...], rule: str, evidence: str, advice: str, **names: Any) -> Finding:
    """With the words that were most often recorded on the topic, and a run that has them."""
    if quotes := record.commonest(*topic):
        evidence, names["run"] = f"{evidence} Typically: {to_json(quotes[0].text)}", quotes[0].run
    return Finding(rule=rule, evidence=evidence, advice=advice, **names)


RULES = (
    failing_agents,
    failing_tools,
    flaky_tools,
    hidden_errors,
    repeated_writes,
    dropped_steps,
    skipped_steps,
    broken_contracts,
    missing_fields,
    rejecting_receivers,
    loops,
    work_sent_back,
    heavy_tools,
    crowded_memories,
    costly_coordination,
)
