"""One piece of advice."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    rule: str
    agent: str  # the one to look at
    sender: str | None = None  # where it is about a boundary
    tool: str | None = None
    evidence: str
    advice: str
    run: str | None = None  # one that shows it
