"""Advice on a team, with its evidence: from how it is defined, and from what its runs did."""

from dataclasses import dataclass

from remit.engine.agents.agent import AnyAgent
from remit.engine.agents.team import team_of
from remit.insight.doctor import behaviour, structure
from remit.insight.doctor.finding import Finding
from remit.insight.doctor.record import read_record
from remit.insight.doctor.splits import Split, needless_splits, splits_of
from remit.journal.store import Journal


@dataclass(frozen=True, slots=True)
class Diagnosis:
    root: str
    runs: int  # that were examined
    boundaries: list[Split]
    findings: list[Finding]


async def diagnose(root: AnyAgent, journal: Journal | None, *, last: int = 500) -> Diagnosis:
    team = team_of(root)
    splits = splits_of(team)
    findings = [*needless_splits(team, splits), *(it for rule in structure.RULES for it in rule(team))]
    if journal is None:
        return Diagnosis(root.name, 0, splits, findings)
    record = await read_record(journal, team, root.name, last)
    observed = [finding for rule in behaviour.RULES for finding in rule(record)]
    return Diagnosis(root.name, record.stats.runs, splits, observed + findings)
