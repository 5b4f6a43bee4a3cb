import asyncio
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
REMIT = [sys.executable, "-m", "remit"]
TEAM = str(HERE / "team.py")


def environment(folder):
    return os.environ | {"TEAM_FOLDER": str(folder)}


@contextmanager
def serving(folder, *command):
    """The URL that a server prints as it starts. It is killed on the way out, with no chance to tidy up."""
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment(folder), stdout=output, stderr=output)
    try:
        while not (url := re.search(r"http://127\.0\.0\.1:\d+(?=\s)", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield url[0]
    finally:
        process.kill()
        process.wait()


async def until(condition):
    async with asyncio.timeout(60):
        while not (found := condition()):
            await asyncio.sleep(0.02)
    return found


async def approve_as_owner(folder, order):
    from remit import Runtime

    async with Runtime(folder / "remit.db") as runtime:
        [request] = [it for it in await runtime.pending() if it.arguments == {"order": order}]
        await runtime.approve(request.id)
