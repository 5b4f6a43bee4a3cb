"""Numbers as reports print them. What is unknown is never shown as zero."""

from remit.insight.stats import Latency


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"  # only all is 100%, and only none 0%


def count(number: float | None) -> str:
    return "unknown" if number is None else f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.4f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    size, unit = next(it for it in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if seconds >= it[0])
    return f"{seconds / size:.1f}{unit}"


def percentiles(latency: Latency | None) -> list[str]:
    return [duration(it) for it in (latency.p50, latency.p90, latency.p99)] if latency else ["-"] * 3
