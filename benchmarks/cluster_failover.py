"""How long another worker takes to go on with a run whose worker was killed or frozen. The model is scripted.

python -m benchmarks.cluster_failover
"""

import asyncio
import os
import signal
import tempfile
import time
from pathlib import Path

from remit import Runtime
from scripts.servers import Postgres, Temporal
from tests.cluster import shop
from tests.cluster.fleet import MODEL_CALLS, WRITES, Fleet
from tests.cluster.support import eventually


async def trial(runtime, fleet, order, how):
    """Strike the worker in the middle of a read, and time that read's second start."""

    def workers_in(tool):
        return [fleet.workers[int(pid)] for name, about, pid in fleet.lines() if (name, about) == (tool, order)]

    await fleet.start()
    fleet.hold("track")
    run = await runtime.run(shop.agent, order)
    await runtime.approve(run.pending[0].id)
    [victim] = await eventually(lambda: workers_in("track"))
    victim.send_signal(how)
    struck = time.monotonic()
    await eventually(lambda: len(workers_in("track")) == 2)
    seconds = time.monotonic() - struck

    victim.send_signal(signal.SIGCONT)
    fleet.hold()
    run = await runtime.resume(shop.agent, run.id)
    await asyncio.sleep(1)
    victim.kill()
    is_exact = run.usage.model_calls == MODEL_CALLS and all(len(workers_in(it)) == 1 for it in ("look_up", *WRITES))
    print(f"{how.name}: replaced in {seconds:.1f} s; {run.status}; every other call made once: {is_exact}", flush=True)


async def main():
    with (
        Postgres() as postgres,
        Temporal() as temporal,
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), postgres.url, temporal.address) as fleet,
    ):
        async with Runtime(postgres.url, cluster=temporal.address) as runtime:
            await fleet.start()
            for number, how in enumerate([signal.SIGKILL] * 5 + [signal.SIGSTOP] * 5):
                await trial(runtime, fleet, f"order-{number}", how)
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    asyncio.run(main())
