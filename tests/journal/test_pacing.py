"""Where SQLite makes a commit, and that it is synced wherever it is made."""

import threading

import pytest

from remit.journal import pacing
from remit.journal.pacing import Pacing

FULL, NORMAL = 2, 1


def test_only_a_lone_run_on_a_quick_disk_syncs_on_the_spot():
    pace = Pacing()
    assert pace.allows(1, sync=False)
    assert not pace.allows(1, sync=True)  # nothing is known of the disk
    pace.synced(0.0002)
    assert [pace.allows(thread, sync=True) for thread in (1, 2, 1, 1, None, None)] == [1, 0, 0, 1, 0, 0]
    pace.synced(0.05)
    assert [pace.allows(1, sync=sync) for sync in (False, True)] == [True, False]


def test_the_writing_thread_gets_its_turn_to_checkpoint():
    pace = Pacing()
    pace.allows(1, sync=False)
    pace.synced(0)
    assert [pace.allows(1, sync=True) for _ in range(202)].count(False) == 2


@pytest.mark.parametrize(("quick", "on_the_spot"), [(float("inf"), True), (0, False)])
async def test_a_commit_is_synced_wherever_it_is_made(tmp_path, connect, monkeypatch, quick, on_the_spot):
    def how(connection):
        return connection.execute("PRAGMA synchronous").fetchone()[0], threading.get_ident() == here

    monkeypatch.setattr(pacing, "_QUICK_SECONDS", quick)
    journal, here = connect(tmp_path / "remit.db"), threading.get_ident()
    thread = (await journal.claim("t")).number
    made = [await journal.database.write(how, sync=sync, thread=thread) for sync in (True, False, True)]

    assert made == [(FULL, False), (NORMAL, True), (FULL, on_the_spot)]
