"""Whether another process's writer still lives, on one machine: each holds a file lock that dies with it."""

import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Liveness:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.writer = secrets.token_hex(8)
        folder.mkdir(exist_ok=True)
        for left in folder.iterdir():
            self.is_alive(left.name)
        self._lock = FileLock(folder / self.writer, thread_local=False)
        self._lock.acquire()

    def is_alive(self, writer: str) -> bool:
        """Also clears away the file of a dead writer."""
        try:
            with FileLock(self._folder / writer, blocking=False):
                pass
        except Timeout:
            return True
        self._remove(writer)
        return False

    def close(self) -> None:
        self._lock.release()
        self._remove(self.writer)

    def _remove(self, writer: str) -> None:
        with suppress(OSError):
            (self._folder / writer).unlink()
