"""What only real processes show: sharing a store, a disk that fills, and files that may not be written."""

import tempfile
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import pytest

from remit.contracts import events as ev
from tests.journal.support import python, texts

TURNS = 6

WRITER = f"""
import asyncio, sys
from remit import Agent, Runtime
from remit.testing import ScriptedModel, call

async def note(text: str) -> str:
    "Take a note."
    await asyncio.sleep(0.005)
    return text

def reply(request):
    last = request.messages[-1].text
    return call("note", text=last) if len(request.messages) % 4 == 1 else f"after {{len(request.messages) // 4}} turns"

async def main(store, me):
    agent, runtime = Agent("a", "Take notes.", tools=[note]), Runtime(store, model=ScriptedModel(reply))
    for turn in range({TURNS}):
        text = f"{{me}}.{{turn}}"
        await asyncio.gather(*(runtime.run(agent, text, thread=name, if_busy="queue") for name in ("shared", me)))

print("ready", flush=True)
input()
asyncio.run(main(*sys.argv[1:]))
"""

FILLS_THE_DISK = """
import asyncio, resource, sys
from remit.contracts import events as ev
from remit.contracts.errors import StoreError
from remit.journal.store import open_journal
from tests.journal.support import append

async def main():
    lease = await open_journal(sys.argv[1]).claim("t")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
    try:
        while True:
            await append(lease, ev.Said("x" * 50_000), ev.Said("y" * 50_000), sync=True)
    except StoreError as error:
        print(lease.last_seq, error)

asyncio.run(main())
"""

WITHOUT_RIGHTS = """
import asyncio, os, sys
import remit.journal.liveness
from remit.contracts.errors import StoreError
from remit.journal.store import open_journal

async def main():
    try:
        await open_journal(sys.argv[1]).claim("t")
    except StoreError as error:
        print(error)

if os.geteuid() == 0:  # whom no permission binds
    os.seteuid(65534)
asyncio.run(main())
"""


async def test_eight_processes_lose_and_interleave_nothing(store, connect):
    names = [f"p{number}" for number in range(8)]
    with ExitStack() as stack:
        writers = [stack.enter_context(python(WRITER, store, name)) for name in names]
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 8
        for writer in writers:  # so that they also create the store together
            print(file=writer.stdin, flush=True)
    assert [writer.returncode for writer in writers] == [0] * 8

    journal = connect(store)
    shared = await texts(journal, "shared")
    for name in names:
        sent = [f"{name}.{turn}" for turn in range(TURNS)]
        assert await texts(journal, name) == [text for text in shared if text.startswith(name)] == sent

    events = await journal.events("shared")
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    stretches = [list(stretch) for _, stretch in groupby(events, lambda event: event.run_id)]
    assert [(run[0].kind, run[-1].status) for run in stretches] == [("run_started", "done")] * (8 * TURNS)
    answers = [event.text for event in events if isinstance(event, ev.Replied) and event.text]
    assert answers == [f"after {turn} turns" for turn in range(8 * TURNS)]  # each saw every turn before it


async def test_a_full_disk_is_an_error_and_keeps_exactly_what_was_acknowledged(tmp_path, connect):
    with python(FILLS_THE_DISK, tmp_path / "remit.db") as writer:
        acknowledged, message = writer.stdout.read().split(maxsplit=1)
    assert message.startswith("Cannot write the store") and "disk" in message
    assert 0 < int(acknowledged) == (await connect(tmp_path / "remit.db").claim("t")).last_seq


@pytest.mark.parametrize("exists", [False, True])
async def test_an_unwritable_store_says_so(connect, exists):
    with tempfile.TemporaryDirectory() as folder:  # not tmp_path, which only its owner can enter
        path = Path(folder, "remit.db")
        if exists:
            await connect(path).database.close()
        Path(folder).chmod(0o555)
        with python(WITHOUT_RIGHTS, path) as writer:
            assert "Both the file and its folder must be writable" in writer.stdout.read()
        Path(folder).chmod(0o700)
