"""Running one command within a budget, and leaving nothing of it behind."""

import asyncio
import contextlib
import mmap
import os
import signal
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, STDOUT
from typing import NotRequired, TypedDict

from remit.contracts.errors import ToolError, UsageError
from remit.contracts.text import MAX_RESULT_BYTES
from remit.tools.calling import call

_WATCH_SECONDS = 0.1


@dataclass(frozen=True)
class Budget:
    timeout: float
    memory: int
    processes: int
    output: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, int | float if name == "timeout" else int) and value > 0):
                raise UsageError(f"The sandbox's {name} must be a positive number, not {value!r}.")


class CommandResult(TypedDict):
    exit_code: int
    output: str  # stdout and stderr, in the order they were written
    stopped: NotRequired[str]  # the limit that ended it


class _Output(asyncio.SubprocessProtocol):
    """Keeps the start and the end of what a command prints: the first error is in one, the summary in the other."""

    def __init__(self, limit: int) -> None:
        self.half = limit // 2 + 1
        self.kept = bytearray()
        self.total = 0
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = loop.create_future()
        self.finished: asyncio.Future[None] = loop.create_future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.total += len(data)
        self.kept += data
        del self.kept[self.half : -self.half]

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.finished.set_result(None)

    def text(self) -> str:
        gap = f"\n[{self.total - len(self.kept):,} bytes left out]\n".encode() if self.total > len(self.kept) else b""
        return (self.kept[: self.half] + gap + self.kept[self.half :]).decode(errors="replace")


async def supervise(argv: list[str], directory: Path, env: dict[str, str], budget: Budget) -> CommandResult:
    """Run it to its end or to a limit. However this returns, cancellation included, its processes are dead."""
    output = _Output(budget.output)
    try:
        process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: output, *argv, cwd=directory, env=env, stdin=DEVNULL, stderr=STDOUT, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"The command could not start: {error}") from error
    with contextlib.closing(process):
        try:
            stopped = await _watch(process.get_pid(), output, budget)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    process.kill()
                else:  # under bubblewrap the group holds the namespace's first process, which takes the rest along
                    os.killpg(process.get_pid(), signal.SIGKILL)
            await asyncio.wait([output.finished], timeout=2)
        code = process.get_returncode()
    result = CommandResult(exit_code=-1 if code is None else code, output=output.text())
    if stopped:
        result["stopped"] = stopped
    return result


async def _watch(pid: int, output: _Output, budget: Budget) -> str | None:
    """The limit that was passed, if any. The kernel caps memory only per process, and processes not at all for root."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + budget.timeout
    while True:
        await asyncio.wait([output.exited], timeout=min(_WATCH_SECONDS, deadline - clock()))
        if output.exited.done():
            return None
        if clock() >= deadline:
            return f"it passed the time limit of {budget.timeout:g} s"
        if output.total > max(MAX_RESULT_BYTES, budget.output):
            return "it printed too much output"
        threads, memory = await call(_tree_usage, pid)
        if threads > budget.processes:
            return f"it passed the limit of {budget.processes} processes and threads"
        if memory > budget.memory:
            return f"it passed the memory limit of {budget.memory >> 20} MiB"


def _tree_usage(root: int) -> tuple[int, int]:
    """The threads and resident bytes of a process and its descendants. Without /proc, nothing."""
    children, usage = defaultdict(list), {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # it has just exited
            fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
            usage[int(entry.name)] = int(fields[17]), int(fields[21]) * mmap.PAGESIZE
            children[int(fields[1])].append(int(entry.name))
    tree = [root] if root in usage else []
    for pid in tree:
        tree += children.pop(pid, [])
    return sum(usage[pid][0] for pid in tree), sum(usage[pid][1] for pid in tree)
