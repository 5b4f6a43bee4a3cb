"""Real processes that are killed, frozen, drained and restarted. benchmarks/cluster_failover.py times the same."""

import asyncio
import signal

import pytest

from remit import Runtime
from tests.cluster import shop
from tests.cluster.fleet import MODEL_CALLS, Fleet
from tests.cluster.support import eventually

ONCE_EACH = {"look_up": 1, "reserve": 1, "charge": 1, "track": 1, "notify": 1}


@pytest.fixture
def fleet(tmp_path, postgres, temporal):
    with Fleet(tmp_path, postgres, temporal) as fleet:
        yield fleet


async def sell(runtime):
    """Run an order up to its approval, and approve it."""
    run = await runtime.run(shop.agent, "order-1")
    await runtime.approve(run.pending[0].id)
    return run.id


async def test_a_killed_worker_is_replaced_and_only_its_unfinished_read_is_repeated(runtime, fleet):
    await asyncio.gather(fleet.start(), fleet.start())
    fleet.hold("track")
    run_id = await sell(runtime)
    (await fleet.worker_in("track")).kill()
    fleet.hold()

    run = await runtime.resume(shop.agent, run_id)

    assert (run.output, run.usage.model_calls) == ("Sold order-1.", MODEL_CALLS)
    assert fleet.calls() == ONCE_EACH | {"track": 2}


async def test_a_frozen_worker_that_wakes_after_the_takeover_starts_nothing(runtime, fleet):
    await asyncio.gather(fleet.start(), fleet.start())
    fleet.hold("charge", "track")
    run_id = await sell(runtime)
    frozen = await fleet.worker_in("charge")
    frozen.send_signal(signal.SIGSTOP)
    fleet.hold("track")

    [doubt] = (await runtime.resume(shop.agent, run_id)).pending
    assert (doubt.kind, doubt.tool) == ("unknown_outcome", "charge")
    await runtime.answer(doubt.id, "It was charged.")
    assert await fleet.worker_in("track") is not frozen

    frozen.send_signal(signal.SIGCONT)
    await eventually(lambda: "Another writer has taken over" in fleet.log_of(frozen))
    fleet.hold()
    run = await runtime.resume(shop.agent, run_id)

    assert (run.status, run.usage.model_calls, fleet.calls()) == ("done", MODEL_CALLS, ONCE_EACH)


async def test_sigterm_lets_a_write_finish_and_leaves_the_rest_to_another_worker(runtime, fleet):
    await asyncio.gather(fleet.start(), fleet.start())
    fleet.hold("charge")
    run_id = await sell(runtime)
    first = await fleet.worker_in("charge")
    first.terminate()
    await asyncio.sleep(1)
    assert first.poll() is None
    fleet.hold()

    run = await runtime.resume(shop.agent, run_id)

    assert (run.status, run.usage.model_calls, fleet.calls()) == ("done", MODEL_CALLS, ONCE_EACH)
    assert await fleet.worker_in("track") is not first
    assert await asyncio.to_thread(first.wait) == 0


@pytest.mark.usefixtures("postgres", "temporal")  # to skip with the rest: this test restarts servers of its own
async def test_nothing_is_lost_when_either_server_crashes_in_the_middle_of_a_write(tmp_path):
    from scripts.servers import Postgres, Temporal

    with Postgres() as database, Temporal() as temporal, Fleet(tmp_path, database.url, temporal.address) as fleet:
        async with Runtime(database.url, cluster=temporal.address) as runtime:
            await fleet.start()
            fleet.hold("reserve")
            running = asyncio.create_task(runtime.run(shop.agent, "order-1"))
            await fleet.worker_in("reserve")
            database.stop(signal.SIGQUIT)
            fleet.hold("charge")
            await asyncio.to_thread(database.start)
            run = await running

            temporal.stop(signal.SIGKILL)
            async with Runtime(database.url) as elsewhere:
                await elsewhere.approve(run.pending[0].id)
            await asyncio.to_thread(temporal.start)
            await fleet.worker_in("charge")
            temporal.stop(signal.SIGKILL)
            fleet.hold()
            await asyncio.to_thread(temporal.start)

            run = await runtime.resume(shop.agent, run.id)
            assert (run.status, run.usage.model_calls, fleet.calls()) == ("done", MODEL_CALLS, ONCE_EACH)
