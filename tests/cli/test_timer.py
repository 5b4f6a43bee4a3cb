import json
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from remit import RemitError
from remit.cli import timer
from tests.cli.support import PATIENCE, effects, process, until

BERLIN = ZoneInfo("Europe/Berlin")


class Clock:
    """Time that passes only in `sleep`, and is interrupted at `end`."""

    def __init__(self, end):
        self.now, self._end = 0.0, end

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        if self.now >= self._end:
            raise KeyboardInterrupt


def test_an_unanswered_approval_skips_ticks_or_is_superseded(remit, monkeypatch):
    every = ("run", "desk.py", "pay 1", "--every", "*/5 * * * *", "--json")

    monkeypatch.setattr(timer, "time", Clock(end=1000))
    halted = remit(*every, "-t", "a", code=130)
    assert len(halted.stdout.splitlines()) == 1
    assert halted.stderr.count("This tick is skipped.") == 2

    monkeypatch.setattr(timer, "time", Clock(end=1000))
    runs = map(json.loads, remit(*every, "-t", "b", "--if-busy", "supersede", code=130).stdout.splitlines())
    assert len({run["id"] for run in runs}) == 3
    assert effects() == []


def test_a_long_tick_skips_those_it_overlaps(monkeypatch, capsys):
    monkeypatch.setattr(timer, "time", clock := Clock(end=1600))
    began = []

    def tick():
        began.append(clock.now)
        clock.now += 700 if len(began) == 1 else 1

    with pytest.raises(KeyboardInterrupt):
        timer.repeat("*/5 * * * *", tick)

    assert began == [300, 1200, 1500]
    assert capsys.readouterr().err.count("which is skipped") == 1


@pytest.mark.parametrize(("schedule", "gaps"), [("*/30 * * * *", [0.5] * 6), ("30 2 * * *", [25, 24])])
def test_the_hour_that_autumn_repeats(monkeypatch, schedule, gaps):
    monkeypatch.setattr(timer, "get_localzone", lambda: BERLIN)
    ticks = [timer.next_tick(schedule, datetime(2025, 10, 26, 1, 0, tzinfo=BERLIN).timestamp())]
    for _ in gaps:
        ticks.append(timer.next_tick(schedule, ticks[-1]))

    assert [(later - earlier) / 3600 for earlier, later in pairwise(ticks)] == gaps


def test_a_tick_that_overlaps_another_process_says_so_and_does_no_harm(remit):
    with process("run", "desk.py", "nap alarm", "-t", "t") as first:
        until(effects)
        assert "has a run in progress" in remit("run", "desk.py", "overlap", "-t", "t", code=1).stderr
        assert "has a run in progress" in remit("delete", "t", "--yes", code=1).stderr
        Path("alarm").touch()
        assert first.communicate(timeout=PATIENCE)[0] == "Result: awake\n"

    assert "overlap" not in remit("run", "desk.py", "context", "-t", "t").stdout


def test_cancel_reaches_another_process(remit):
    with process("run", "desk.py", "nap forever", "--run-id", "r") as running:
        until(effects)
        remit("cancel", "r")
        assert "was cancelled" in running.communicate(timeout=PATIENCE)[1]
        assert running.returncode == 1


def test_a_tick_whose_deps_raise_is_not_the_last(monkeypatch, capsys):
    monkeypatch.setattr(timer, "time", Clock(end=700))

    def tick():
        raise RemitError("ConnectionError: the database is down")

    with pytest.raises(KeyboardInterrupt):
        timer.repeat("*/5 * * * *", tick)

    assert capsys.readouterr().err.count("ConnectionError: the database is down") == 2
