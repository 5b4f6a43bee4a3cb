"""Whether SQLite may sync a commit on the event loop, rather than make the trip to its writing thread."""

_QUICK_SECONDS = 0.001
_IN_A_ROW = 100  # only the writing thread checkpoints, so it must get a turn


class Pacing:
    """The trip costs more CPU than a quick disk's sync. It pays if the disk is slow, or if runs can share a sync."""

    def __init__(self) -> None:
        self._last_thread: int | None = None
        self._is_quick = False
        self._in_a_row = 0

    def allows(self, thread: int | None, *, sync: bool) -> bool:
        """Asked before each commit, with the number of the thread that it appends to."""
        is_alone, self._last_thread = thread is not None and thread == self._last_thread, thread
        if not sync:
            return True
        allowed = is_alone and self._is_quick and self._in_a_row < _IN_A_ROW
        self._in_a_row = self._in_a_row + 1 if allowed else 0
        return allowed

    def synced(self, seconds: float) -> None:
        self._is_quick = seconds < _QUICK_SECONDS
