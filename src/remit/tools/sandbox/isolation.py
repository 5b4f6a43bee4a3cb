"""The command lines that put a shell under bubblewrap and under the kernel's limits."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from remit.tools.sandbox.process import Budget

# Of /etc, only what programs need to start: the rest may hold credentials.
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime"]


def confined(command: str, workspace: Path, readable: Sequence[Path], budget: Budget) -> list[str]:
    """Sees the system's programs, this Python and `readable`; changes only the workspace; has no network."""
    python = [Path(prefix) for prefix in (sys.prefix, sys.base_prefix) if not Path.home().is_relative_to(prefix)]
    argv = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    argv += ["--proc", "/proc", "--dev", "/dev"]
    for scratch in ("/tmp", "/dev/shm"):
        argv += ["--size", str(budget.memory), "--tmpfs", scratch]
    for path in sorted({*map(Path, _SYSTEM), *python, *readable}):
        if not path.is_relative_to(workspace):  # there, a command could swap it for a link to anywhere
            argv += ["--ro-bind-try", str(path), str(path)]
    argv += ["--bind", str(workspace), str(workspace)]
    for mount in ("/proc", "/dev", "/"):
        argv += ["--remount-ro", mount]
    argv += ["--chdir", str(workspace), "prlimit", f"--nproc={budget.processes}", *_limits(budget)]
    return [*argv, "/bin/sh", "-c", command]


def unconfined(command: str, budget: Budget) -> list[str]:
    shell = [os.environ.get("COMSPEC", "cmd.exe"), "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
    prlimit = shutil.which("prlimit")
    return [prlimit, *_limits(budget), *shell, command] if prlimit else [*shell, command]


def _limits(budget: Budget) -> list[str]:
    # Data rather than address space, of which Node, Go and Java reserve far more than they use.
    return [f"--data={budget.memory}", f"--fsize={budget.memory}", "--core=0"]


def environment(*, isolated: bool) -> dict[str, str]:
    """All that a command inherits, which is never the application's keys."""
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "USER": "sandbox", "LANG": "C.UTF-8"}
    if not isolated:
        env = {name: os.environ[name] for name in (*env, "SYSTEMROOT", "TEMP") if name in os.environ}
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", os.defpath)])
    # Python's cache goes by size and whole seconds, so it can miss an agent's quick one-character fix.
    return env | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}


def probe(argv: list[str]) -> str | None:
    """Why this command line fails. Some containers and distributions forbid the namespaces that bubblewrap needs."""
    if not os.path.isabs(argv[0]):
        return "bwrap is not installed"
    try:
        done = subprocess.run(argv, env=environment(isolated=True), capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bwrap did not run ({type(error).__name__})"
    return (done.stderr.strip().rstrip(".") or f"bwrap exited with {done.returncode}") if done.returncode else None
