import time

from remit import Agent, Runtime, Task, flow
from remit.contracts.errors import ModelError
from remit.contracts.messages import Reply, Usage
from remit.insight import stats as module
from remit.insight.stats import latency_of, load_stats
from remit.runtime import journal_of
from remit.testing import ScriptedModel, call
from tests.insight import shop


def picked(item, *names):
    return tuple(getattr(item, name) for name in names)


async def test_agents_boundaries_and_tools_are_counted_over_runs_and_resumptions(store, monkeypatch):
    monkeypatch.setattr(module, "_PAGE", 2)
    for _ in range(3):
        runtime, run = await shop.run_to_the_end(store)
        await runtime.aclose()
    async with Runtime(store) as runtime:
        stats = await load_stats(journal_of(runtime))

    assert picked(stats, "runs", "statuses", "success", "cost") == (3, {"done": 3}, 1, None)
    assert abs(stats.tokens - 3 * run.usage.total_tokens) < 100  # ids of other lengths
    assert {it.name: picked(it, "succeeded", "ended", "dropped_steps") for it in stats.agents} == {
        "auditor": (3, 3, {}),
        "billing": (3, 3, {"refund": 3}),
        "shipping": (0, 3, {}),
        "triage": (6, 6, {}),
    }
    columns = "crossings", "rejected", "repairs", "questions", "recalled"
    assert {(it.sender, it.receiver): picked(it, *columns) for it in stats.boundaries} == {
        ("billing", "auditor"): (3, 0, 0, 3, {}),
        ("triage", "billing"): (3, 0, 3, 0, {"find_orders": 3}),
        ("triage", "shipping"): (3, 3, 0, 0, {}),
    }
    refund, find_orders = stats.tools
    assert picked(refund, "name", "calls", "failure_rate", "retry_tokens") == ("refund", 3, 0, 0)
    assert picked(find_orders, "calls", "failure_rate", "retries") == (6, 0.5, 3)
    assert find_orders.retry_tokens > 0


async def test_filters(store):
    async with Runtime(store, model=ScriptedModel(lambda _: Reply("Hi", usage=Usage(9, 1, cost=0.5)))) as runtime:
        for root, thread in [("a", "x"), ("a", "y"), ("b", "z")]:
            await runtime.run(Agent(root, "Greet."), "Hi", thread=thread)
        filters = [{}, {"root": "a"}, {"thread": "z"}, {"last": 2}, {"since": time.time() + 9}, {"thread": "none"}]
        found = [await load_stats(journal_of(runtime), **it) for it in filters]
        assert [picked(it, "runs", "tokens", "cost") for it in found] == [
            (n, 10 * n, n / 2) for n in (3, 2, 1, 2, 0, 0)
        ]
        await runtime.delete_thread("z")
        assert [it.name for it in (await load_stats(journal_of(runtime))).agents] == ["a"]


async def test_a_failure_counts_where_it_began_until_it_is_resumed():
    worker = Agent("worker", "Work.")

    @flow
    async def boss(task: Task, brief) -> str:
        return (await task.delegate(worker, "Do")).output

    runtime = Runtime(":memory:", model=ScriptedModel([ModelError("down", "unavailable"), "Done."]))
    run = await runtime.run(boss, "Go.")
    stats = await load_stats(journal_of(runtime))
    assert [picked(it, "name", "failed", "failed_first") for it in stats.agents] == [("boss", 1, 0), ("worker", 1, 1)]
    await runtime.resume(boss, run.id)
    stats = await load_stats(journal_of(runtime))
    assert [picked(it, "failed", "done") for it in (*stats.agents, *stats.boundaries)] == [(0, 1)] * 3


async def test_a_denial_is_not_the_tools_failure_and_waiting_is_not_latency(monkeypatch):
    runtime, triage, run = await shop.run_until_approval(":memory:")
    assert (await load_stats(journal_of(runtime))).statuses == {"waiting": 1}
    await runtime.deny(run.pending[0].id)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
    await runtime.resume(triage, run.id)
    stats = await load_stats(journal_of(runtime))
    assert picked(stats.tools[0], "name", "stopped", "failure_rate") == ("refund", 1, None)
    assert max(agent.latency.p99 for agent in stats.agents) < 1800


async def test_repairs_belong_to_the_receiver_however_its_name_is_spelt():
    receiver = Agent("Café desk", "Refund.", takes=shop.Refund)

    def hand_off(**fields):
        return lambda request: call(request.tools[0].name, reason="Yours.", **fields)

    runtime = Runtime(":memory:", model=ScriptedModel([hand_off(), hand_off(order_id="1"), "Done."]))
    await runtime.run(Agent("triage", "Route.", handoffs=[receiver]), "Go.")
    [boundary] = (await load_stats(journal_of(runtime))).boundaries
    assert picked(boundary, "receiver", "crossings", "repairs") == ("Café desk", 1, 1)


async def test_an_answer_in_a_later_run_is_not_another_crossing():
    child = Agent("child", "Work.")

    @flow
    async def relay(task: Task, brief) -> str:
        if "child" in task.state:
            return (await task.child(child, task.state["child"]).send(brief.request)).output
        asking = await task.delegate(child, "Paint it")
        task.state["child"] = asking.id
        return asking.outcome.question

    runtime = Runtime(":memory:", model=ScriptedModel([call("ask", question="Colour?"), "Painted."]))
    for message in ("Go.", "Blue"):
        await runtime.run(relay, message, thread="t")
    [boundary] = (await load_stats(journal_of(runtime))).boundaries
    assert picked(boundary, "crossings", "questions", "done") == (1, 1, 1)


def test_percentiles_are_by_nearest_rank():
    assert picked(latency_of(range(100, 0, -1)), "p50", "p90", "p99") == (50, 90, 99)
    assert picked(latency_of([7]), "p50", "p99") == (7, 7)
    assert latency_of([]) is None
