"""Between the current span and a W3C `traceparent`."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_W3C = TraceContextTextMapPropagator()


def traceparent() -> str:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent", "")


def context_of(traceparent: str, otherwise: context.Context | None = None) -> context.Context:
    return _W3C.extract({"traceparent": traceparent}, otherwise)


@contextmanager
def under(traceparent: str) -> Iterator[None]:
    token = context.attach(context_of(traceparent, context.get_current()))
    try:
        yield
    finally:
        context.detach(token)
