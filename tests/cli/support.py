import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

REMIT = [sys.executable, "-m", "remit"]
PATIENCE = 90  # seconds


def json_of(result):
    return json.loads(result.stdout)


def effects():
    path = Path("effects.txt")
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@contextmanager
def process(*words, **streams):
    streams = streams or {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*REMIT, *words], text=True, **streams) as started:
        try:
            yield started
        finally:
            started.kill()


class Terminal:
    """The far end of a pseudo-terminal."""

    def __init__(self, fd, child):
        self._fd, self._child = fd, child
        self.raw, self._seen = b"", 0

    @property
    def screen(self):
        return re.sub(r"\x1b\[[\d;?]*[mhl]|\r", "", self.raw.decode(errors="ignore"))

    def expect(self, text):
        while (at := self.screen.find(text, self._seen)) < 0:
            assert self._read(), f"{text!r} is not in:\n{self.screen}"
        self._seen = at + len(text)

    def reply(self, prompt, keys):
        self.expect(prompt)
        os.write(self._fd, keys.encode())

    def finish(self):
        while self._read():
            pass
        return self._child.wait(PATIENCE)

    def _read(self):
        assert select.select([self._fd], [], [], PATIENCE)[0], f"It is stuck at:\n{self.screen}"
        try:
            data = os.read(self._fd, 65536)
        except OSError:  # how Linux says that the other end has closed
            return False
        self.raw += data
        return bool(data)


@contextmanager
def terminal(*words):
    """The command on a pseudo-terminal that it controls, so that Ctrl-C is a signal."""
    ours, theirs = pytest.importorskip("pty").openpty()

    def log_in():
        os.login_tty(theirs)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # tests started in a shell's background would pass on SIG_IGN

    with process(*words, preexec_fn=log_in) as child:
        os.close(theirs)
        try:
            yield Terminal(ours, child)
        finally:
            os.close(ours)
