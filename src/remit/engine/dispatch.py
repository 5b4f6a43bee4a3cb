"""All that the engine knows of clusters."""

from typing import Protocol


class Dispatcher(Protocol):
    async def wake(self, thread: str, run_id: str) -> None:
        """See that some worker resumes the run. Everything about it is in the journal already."""
        ...
