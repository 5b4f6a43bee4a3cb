import asyncio

import pytest

from remit import Agent, Context, NotFound, Policy, ThreadBusy, UnknownOutcome, UsageError, tool
from remit.models import ModelError
from remit.testing import call
from tests.engine.shop import REFUND, Shop, Slow, find_orders, last, results


def nested(shop):
    c = Agent("c", "", tools=[shop.refund])
    return Agent("a", "", tools=[Agent("b", "", tools=[c])])


DOWN = {"a": [call("b", goal="x")], "b": [call("c", goal="y")], "c": [REFUND]}
UP = {"a": ["A done."], "b": ["B done."], "c": ["C done."]}


async def test_approval_at_depth_is_decided_once_from_another_process(scripted, store):
    shop = Shop(approval=True)
    run = await scripted(DOWN, store)[0].run(nested(shop), "ORD-4417")
    [request] = run.pending
    assert (run.status, request.kind, request.agent, request.path) == ("waiting", "approval", "c", ("a", "b", "c"))
    assert (request.tool, request.arguments, request.run_id) == ("refund", {"order_id": "ORD-4417"}, run.id)

    later, model = scripted(UP, store)
    assert await later.pending() == [request] and (await later.resume(nested(shop), run.id)).status == "waiting"
    await later.approve(request.id, by="lead")
    with pytest.raises(NotFound, match="already decided"):
        await later.deny(request.id, "No")
    assert await later.pending() == [] == (await later.get(run.id)).pending
    runs = await asyncio.gather(*(later.resume(nested(shop), run.id) for _ in range(3)))
    assert [run.output for run in runs] == ["A done."] * 3 and shop.refunded == ["ORD-4417"]
    model.assert_finished()


@pytest.mark.parametrize(("verdict", "status", "refunds"), [(True, "done", 1), ("No", "done", 0), (None, "waiting", 0)])
async def test_one_policy_decides_for_the_whole_tree(scripted, verdict, status, refunds):
    class Deciding(Policy):
        async def decide(self, request, context):
            return verdict

    shop = Shop(approval=True)
    runtime, _ = scripted({name: DOWN[name] + UP[name] for name in "abc"}, policy=Deciding())
    assert (await runtime.run(nested(shop), "ORD-4417")).status == status and len(shop.refunded) == refunds


async def test_parallel_pauses_are_decided_in_any_order_and_a_denial_reaches_the_model(scripted):
    shop = Shop(approval=True)
    root = Agent("a", "", tools=[Agent(name, "", tools=[shop.refund]) for name in "bc"])
    script = {"a": [[call("b", goal="x"), call("c", goal="y")], "Done."], "b": [REFUND, "ok"], "c": [REFUND, "ok"]}
    runtime, model = scripted(script)
    run = await runtime.run(root, "ORD-4417")
    b, c = sorted(run.pending, key=lambda request: request.agent)
    await runtime.deny(c.id, "Over the limit")
    assert (await runtime.resume(root, run.id)).pending == [b] and "Over the limit" in last(model.seen_by("c")[1])
    await runtime.approve(b.id)
    assert (await runtime.resume(root, run.id)).status == "done" and len(shop.refunded) == 1


async def test_gated_calls_of_one_reply_are_listed_together_and_keep_their_order(scripted):
    shop = Shop(approval=True)
    runtime, _ = scripted([[call("refund", order_id=f"ORD-{n}") for n in (1, 2)], call("refund", order_id="ORD-1")])
    run = await runtime.run(shop.billing, "ORD-1 and ORD-2")
    first, second = run.pending
    await runtime.approve(second.id)
    assert (await runtime.resume(shop.billing, run.id)).pending == [first] and shop.refunded == []
    await runtime.approve(first.id)
    [third] = (await runtime.resume(shop.billing, run.id)).pending  # an approval is for one call only
    assert shop.refunded == ["ORD-1", "ORD-2"] and third.id != first.id


async def test_decision_reaches_a_run_that_is_still_at_work_elsewhere(scripted):
    shop, slow = Shop(approval=True), Slow(effect="read")
    root = Agent("a", "", tools=[Agent("b", "", tools=[shop.refund]), slow.tool])

    def release(_):
        slow.release.set()
        return "ok"

    runtime, _ = scripted({"a": [[call("b", goal="x"), call("slow")], "Done."], "b": [REFUND, release]})
    async for event in runtime.stream(root, "ORD-4417"):
        if event.kind == "paused":
            await runtime.approve(event.id)
    assert event.status == "done"


async def test_write_before_a_question_and_before_an_outage_is_not_repeated(scripted):
    shop = Shop()
    agent = Agent("a", "", tools=[shop.refund], requires=["refund"])
    runtime, _ = scripted([[REFUND, call("ask", question="More?")], ModelError("500", "unavailable"), "Done."])
    run = await runtime.run(agent, "ORD-4417", run_id="once")
    await runtime.answer(run.pending[0].id, "No")
    assert (await runtime.resume(agent, run.id)).status == "failed"
    assert (await runtime.run(agent, "ORD-4417", run_id="once")).output == "Done." and len(shop.refunded) == 1


@pytest.mark.parametrize("effect", ["read", "idempotent"])
async def test_interrupted_call_that_is_safe_runs_again(scripted, effect):
    slow = Slow(effect=effect)
    agent = Agent("a", "", tools=[slow.tool])
    runtime, _ = scripted([call("slow"), "Done."])
    await slow.interrupt(runtime.run(agent, "Go", run_id="r"))
    slow.release.set()
    assert (await runtime.get("r")).status == "running"
    assert (await runtime.resume(agent, "r")).status == "done" and slow.calls == 2


@pytest.mark.parametrize(
    ("verdict", "calls", "told"),
    [("answer", 1, "It went through"), ("retry", 2, "slowly"), ("deny", 1, "may or may not")],
)
async def test_interrupted_write_waits_for_word_of_what_it_did(scripted, verdict, calls, told):
    slow = Slow()
    agent = Agent("a", "", tools=[slow.tool])
    runtime, model = scripted([call("slow"), "Done."])
    await slow.interrupt(runtime.run(agent, "Go", run_id="r", thread="t"))
    slow.release.set()
    for if_busy in ("error", "supersede"):
        with pytest.raises(ThreadBusy, match="unknown_outcome"):
            await runtime.run(agent, "Hello?", thread="t", if_busy=if_busy)
    [request] = (await runtime.resume(agent, "r")).pending
    with pytest.raises(UsageError, match="answer or retry or deny"):
        await runtime.approve(request.id)
    await (
        runtime.retry(request.id) if verdict == "retry" else getattr(runtime, verdict)(request.id, "It went through")
    )
    assert (await runtime.resume(agent, "r")).status == "done"
    assert slow.calls == calls and told in last(model.requests[-1])


async def test_write_that_times_out_is_unknown_and_keeps_its_idempotency_key(scripted):
    keys = []

    @tool(timeout=0.05)
    async def pay(context: Context) -> str:
        keys.append(context.idempotency_key)
        if len(keys) == 1:
            await asyncio.sleep(60)
        if len(keys) == 2:
            raise UnknownOutcome("The connection dropped")
        return "paid"

    agent = Agent("a", "", tools=[pay, Slow(effect="read", timeout=0.01).tool])
    runtime, model = scripted([call("pay"), [call("pay"), call("slow")], "Done."])
    run = await runtime.run(agent, "Go")
    for _ in range(2):
        await runtime.retry(run.pending[0].id)
        run = await runtime.resume(agent, run.id)
    assert keys[0] == keys[1] == keys[2] != keys[3] and "Timed out" in results(model.requests[-1])[-1]


async def test_edits_do_not_strand_a_waiting_run_and_a_removal_is_named(scripted):
    shop = Shop(approval=True)
    runtime, model = scripted([REFUND, "Done."])
    run = await runtime.run(shop.billing, "ORD-4417")
    await runtime.approve(run.pending[0].id)
    with pytest.raises(UsageError, match="unfinished call of 'refund'"):
        await runtime.resume(shop.billing.replace(tools=[]), run.id)
    with pytest.raises(UsageError, match="started with the agent 'billing'"):
        await runtime.resume(shop.triage, run.id)
    edited = shop.billing.replace(instructions="Be kind.", tools=[shop.refund, find_orders])
    assert (await runtime.resume(edited, run.id)).status == "done" and model.requests[-1].instructions == "Be kind."


async def test_deps_come_back_from_metadata_in_another_process(scripted, store):
    @tool(approval=True)
    def whoami(context: Context) -> str:
        return context.deps

    agent = Agent("a", lambda context: f"Serve {context.metadata['user']}.", tools=[whoami])
    runtime, _ = scripted([call("whoami")], store, deps=lambda metadata: "first")
    run = await runtime.run(agent, "Go", metadata={"user": "ana"})
    later, model = scripted(["Done."], store, deps=lambda metadata: f"db of {metadata['user']}")
    await later.approve(run.pending[0].id)
    await later.resume(agent, run.id)
    assert (model.requests[0].instructions, last(model.requests[0])) == ("Serve ana.", "db of ana")


async def test_cancelling_a_waiting_run_clears_its_requests(scripted):
    shop = Shop(approval=True)
    runtime, _ = scripted(DOWN | {"a": [*DOWN["a"], "Hello."]})
    run = await runtime.run(nested(shop), "ORD-4417", thread="t")
    assert (await runtime.cancel(run.id)).status == "cancelled" and await runtime.pending() == []
    assert (await runtime.run(nested(shop), "Hi", thread="t")).output == "Hello." and shop.refunded == []
