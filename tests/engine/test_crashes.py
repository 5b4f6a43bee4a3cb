import os

import pytest

from remit import Runtime
from remit.journal.lease import Lease
from remit.runtime import journal_of
from remit.testing import ScriptedModel
from tests.engine import payroll


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
async def test_random_kills(tmp_path):
    counts = await payroll.kill_repeatedly(tmp_path, kills=10, seed=1)
    assert counts["kills"] == 10 and counts["compactions"]


async def finish(runtime, ledger):
    root = payroll.team(ledger)
    while (run := await runtime.run(root, "Run the payroll", run_id="payroll")).status == "waiting":
        await payroll.settle(runtime, ledger)
    assert run.status == "done", run.error
    await payroll.check(runtime, ledger)


async def test_resuming_from_every_prefix_of_a_journal_reaches_the_same_end(tmp_path, monkeypatch):
    commits, append, ledger = [], Lease.append, tmp_path / "ledger"

    async def recording(lease, records, **options):
        commits.append(records)
        return await append(lease, records, **options)

    ledger.touch()
    with monkeypatch.context() as patch:
        patch.setattr(Lease, "append", recording)
        await finish(Runtime(":memory:", model=ScriptedModel(payroll.reply)), ledger)

    # Whatever is recorded without a pause is one commit, so these are all the states that a crash can leave.
    for length in range(1, len(commits)):
        records = [record for commit in commits[:length] for record in commit]
        async with Runtime(":memory:", model=ScriptedModel(payroll.reply)) as runtime:
            lease = await journal_of(runtime).claim("payroll")
            await lease.append(records)
            await lease.release()
            ledger.write_text("\n".join(payments(records, in_doubt_happened=length % 2)) + "\n")
            await finish(runtime, ledger)


def payments(records, in_doubt_happened):
    """What the world had seen when the journal ended there."""
    events = [event for event, _ in records]
    calls = {
        (event.task, call.id): call
        for event in events
        for call in (event.calls if event.kind == "replied" else [event.call] if event.kind == "called" else [])
    }
    kind = "started" if in_doubt_happened else "returned"
    return [calls[e.task, e.call].arguments["payment"] for e in events if e.kind == kind and e.role == "write"]
