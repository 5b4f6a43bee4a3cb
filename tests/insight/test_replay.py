import pytest

from remit import Agent, Runtime, Task, UsageError, flow
from remit.insight.replay import Recording
from remit.insight.trace import load_trace
from remit.runtime import journal_of
from remit.testing import ScriptedModel, call, text_of
from tests.insight import shop


async def recording_of(runtime, run, number):
    journal = journal_of(runtime)
    return await Recording.load(journal, await load_trace(journal, run.id), number)


@pytest.fixture
async def billing():
    """Its recording, and the model that first ran it."""
    model, triage = shop.script(), shop.team()
    runtime = Runtime(":memory:", model=model)
    run = await runtime.run(triage, "I was charged twice. I'm ana@example.com")
    await runtime.approve(run.pending[0].id)
    return await recording_of(runtime, await runtime.resume(triage, run.id), 2), model


async def test_the_same_replies_get_the_same_requests_and_nothing_is_stored(billing):
    recording, first = billing
    stored = len(await recording.journal.events(recording.briefed.thread))
    again = await recording.replay(model := shop.script(), {})

    def seen(model):
        return [(it.instructions, it.tools, text_of(it)) for it in model.seen_by("billing")]

    assert seen(model) == seen(first)
    assert {request.agent for request in model.requests} == {"billing"}
    assert again == recording.original()
    assert again.ending.text == "Refunded."
    assert len(await recording.journal.events(recording.briefed.thread)) == stored


async def test_an_edited_brief_is_shown_and_a_new_call_is_not_run(billing):
    model = ScriptedModel([call("refund", order_id="B-2"), call("recall", ref="[r2]"), call("reject", reason="No.")])
    again = await billing[0].replay(model, {"order_id": "B-2"}, "Be strict.")
    assert "order_id: B-2" in text_of(model.requests[0]) and model.requests[0].instructions == "Be strict."
    assert "was not run" in text_of(model.requests[1])
    assert [it.result for it in again.calls] == [None, '[{"order_id":"A-1001","total":30}]']
    assert (again.ending.call.tool, again.ending.call.arguments) == ("reject", {"reason": "No."})


async def test_a_model_that_never_finishes_is_stopped(billing):
    again = await billing[0].replay(ScriptedModel(lambda _: call("recall", ref="r99")), {})
    assert again.ending.how == "unfinished" and not any(it.result for it in again.calls)


async def test_a_receiver_keeps_what_it_knew_from_earlier_turns():
    expert = Agent("expert", "Answer.")
    desk = Agent("desk", "Route.", handoffs=[expert])
    expert.handoffs.append(desk)
    there, back = call("handoff_to_expert", reason="Yours."), call("handoff_to_desk", reason="Not now.")
    first = ScriptedModel([there, back, "Ask again.", there, "Now yes."])
    runtime = Runtime(":memory:", model=first)
    await runtime.run(desk, "One", thread="t")
    recording = await recording_of(runtime, await runtime.run(desk, "Two", thread="t"), 1)
    await recording.replay(model := ScriptedModel(["Again."]), {})
    assert text_of(model.requests[0]) == text_of(first.requests[-1])


async def test_what_cannot_be_replayed_says_why(billing):
    with pytest.raises(UsageError, match="facts"):
        await billing[0].replay(ScriptedModel([]), {"facts": 3})

    @flow
    async def inner(task: Task, brief) -> str:
        await (await task.delegate(Agent("worker", "Work."), "Learn")).fork(["Apply"])
        return "Done."

    @flow
    async def outer(task: Task, brief) -> str:
        return (await task.delegate(inner, "Do")).output

    runtime = Runtime(":memory:", model=ScriptedModel(lambda _: "OK"))
    run = await runtime.run(outer, "Go.")
    for number, why in [(1, "it is a flow"), (3, "is a fork"), (4, "It has: 1 outer to inner, 2 inner to worker")]:
        with pytest.raises(UsageError, match=why):
            await recording_of(runtime, run, number)
