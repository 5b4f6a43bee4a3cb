"""All that the engine knows of tracing."""

from collections.abc import Sequence
from typing import Protocol

from remit.contracts.events import Event
from remit.engine.thread import Listener


class Subscriber(Protocol):
    def traceparent(self) -> str:
        """Where a new run belongs in the application's trace. It is stored with the run."""
        ...

    def follow(self, past: Sequence[Event]) -> Listener | None:
        """A listener for a run's next events, given those that it has had."""
        ...
