"""Runs as OpenTelemetry spans. Until the application has set up an SDK, nothing of OpenTelemetry is even imported."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from remit.contracts.events import Event
from remit.engine.state.subscriber import Observer


class Telemetry:
    """The engine's subscriber. It looks for an SDK at each run, so that may be set up after the runtime."""

    def traceparent(self) -> str:
        return current_traceparent()

    def follow(self, past: Sequence[Event]) -> Observer:
        if not _has_sdk():
            return Observer()
        from remit.insight.telemetry.export import Exporter

        return Exporter(past)


def current_traceparent() -> str:
    """The W3C `traceparent` of the current span, or "". In a tool or a flow's step, that span is the call's."""
    if not _has_sdk():
        return ""
    from remit.insight.telemetry import propagation

    return propagation.traceparent()


def under(traceparent: str | None) -> AbstractContextManager[object]:
    """A scope in which runs start below a span of another process. One that is missing or malformed is ignored."""
    if not (traceparent and _has_sdk()):
        return nullcontext()
    from remit.insight.telemetry import propagation

    return propagation.under(traceparent)


def _has_sdk() -> bool:
    # Whoever has set a provider has imported this. Another thread may be halfway through doing so.
    api = sys.modules.get("opentelemetry.trace")
    if api is None or not hasattr(api, "get_tracer_provider"):
        return False
    return not isinstance(api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider)
