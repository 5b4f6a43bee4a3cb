"""Bounds on a run."""

from dataclasses import dataclass

from remit.contracts.errors import UsageError


@dataclass(frozen=True, kw_only=True, slots=True)
class Limits:
    """What one run may use, over its whole tree of agents. A run that needs more fails."""

    model_calls: int = 200
    handoffs: int = 8
    depth: int = 3
    children: int = 64
    concurrency: int = 16  # model and tool calls in flight; more of them wait their turn
    tokens: int | None = None
    cost: float | None = None  # US dollars
    seconds: float | None = None  # time spent running, not waiting for people
    read_only: bool = False  # refuses every tool whose effect is not "read"

    def __post_init__(self) -> None:
        for name in ("model_calls", "handoffs", "depth", "children", "concurrency", "tokens", "cost", "seconds"):
            value, least = getattr(self, name), 1 if name == "concurrency" else 0
            if value is None and name in ("tokens", "cost", "seconds"):
                continue
            kind, types = ("number", (int, float)) if name in ("cost", "seconds") else ("whole number", (int,))
            if not (isinstance(value, types) and least <= value < 2**63):  # or the journal could not store it
                raise UsageError(f"Limits.{name} must be a {kind} of at least {least}, not {value!r}.")
