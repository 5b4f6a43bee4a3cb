"""Whatever a model writes, every request stays legal and every run ends in a status."""

import json
import random

import pytest
from pydantic import BaseModel

from remit import Agent, Limits, Memory, Require, ToolError, tool
from remit.models import ModelError, RawCall, Reply
from remit.testing import call
from tests.engine.shop import FIND, Shop, events, find_orders, last, offered, results

finder = Agent("finder", "", tools=[find_orders])
ARGUMENTS = '{"email": "a"}'


@pytest.mark.parametrize("ids", [("", ""), ("same", "same"), ("not legal!", "x" * 41), ("\ud800", "ok")])
async def test_unusable_call_ids_are_replaced_once(scripted, ids):
    reply = [RawCall("find_orders", ARGUMENTS, id) for id in ids]
    runtime, model = scripted([reply, reply, "Done."])
    assert (await runtime.run(finder, "Go")).status == "done"
    assert model.requests[1].messages[1].calls == model.requests[2].messages[1].calls


@pytest.mark.parametrize(
    ("raw", "told"),
    [
        (RawCall("find_orders", '{"email": "a'), "not a JSON object"),
        (RawCall("find_orders", "[1]"), "not a JSON object"),
        (RawCall("find_orders", '{"email": ' + "[" * 70 + "]" * 70 + "}"), "nested over 64"),
        (RawCall("find_orders", "[" * 100_000), "over 64"),
        (RawCall("find_orders", '{"mail": 1}'), "email"),
        (RawCall("Find Orders!", ARGUMENTS), "Your tools: find_orders"),
        (RawCall("", ""), "no tool called"),
        (RawCall("refund", "{}"), "no tool called"),
        (RawCall("finish", "{}"), "no tool called"),
    ],
)
async def test_unusable_call_is_explained_to_the_model(scripted, raw, told):
    runtime, model = scripted([raw, "Done."])
    assert (await runtime.run(finder, "Go")).status == "done"
    assert told in last(model.requests[1])


async def test_raw_text_of_broken_arguments_is_kept_in_the_journal(scripted):
    runtime, _ = scripted([RawCall("find_orders", '{"email": "a'), "Done."])
    run = await runtime.run(finder, "Go")
    assert (await events(runtime, run, "replied"))[0].calls[0].raw == '{"email": "a'


async def test_truncated_call_never_runs(scripted):
    shop = Shop()
    runtime, model = scripted([Reply(calls=[call("refund", order_id="ORD-1")], truncated=True), "Done."])
    await runtime.run(shop.billing, "Refund ORD-1")
    assert shop.refunded == [] and "cut off" in last(model.requests[1])


async def test_empty_replies_are_retried_then_fail_and_the_thread_stays_usable(scripted):
    runtime, _ = scripted([FIND, "", " ", "", "Hello again."])
    run = await runtime.run(finder, "Go", thread="t")
    assert run.status == "failed" and "finder failed at step 4" in run.error and "unusable" in run.error
    assert (await runtime.run(finder, "Try again", thread="t")).output == "Hello again."


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "find_orders", "arguments": {"email": "a"}}',
        '```json\n{"type": "function", "function": {"name": "find_orders", "arguments": {}}}\n```',
        'One moment. <tool_call>\n{"name": "find_orders", "arguments": {}}</tool_call>',
        'find_orders(email="a")',
        "I'm transferring you to our billing team.",
    ],
)
async def test_call_written_as_text_is_not_an_answer(scripted, text):
    runtime, _ = scripted([text, "A real answer."])
    assert (await runtime.run(Shop().triage, "Go")).output == "A real answer."


@pytest.mark.parametrize("text", ['{"name": "Ana"}', "I used find_orders.", "Shall I transfer you to billing?"])
async def test_ordinary_text_is_an_answer(scripted, text):
    runtime, _ = scripted([text])
    assert (await runtime.run(Shop().triage, "Go")).output == text


async def test_goal_wrapped_in_a_schema_is_unwrapped(scripted):
    wrapped = call("finder", goal={"type": "string", "description": "Find it"})
    runtime, _ = scripted({"boss": [wrapped, "Done."], "finder": ["Found."]})
    run = await runtime.run(Agent("boss", "", tools=[finder]), "Go")
    assert run.handoffs[0].brief.goal == "Find it"


@pytest.mark.parametrize(("reply", "most"), [(FIND, 5), (call("find_orders"), 6), (call("nothing"), 6)])
async def test_same_reply_for_ever_is_stopped(scripted, reply, most):
    runtime, model = scripted(lambda _: reply)
    run = await runtime.run(finder, "Go")
    assert run.status == "failed" and len(model.requests) <= most


async def test_tools_own_errors_go_to_the_model_and_do_not_count_against_it(scripted):
    def flaky(attempt: int) -> str:
        raise ToolError("Try later") if attempt else ZeroDivisionError("oops")

    runtime, model = scripted([*(call("flaky", attempt=n) for n in range(9)), "Gave up."])
    assert (await runtime.run(Agent("a", "", tools=[flaky]), "Go")).status == "done"
    assert results(model.requests[-1])[:2] == ["Error: ZeroDivisionError: oops", "Error: Try later"]


async def test_oversized_results_are_named_and_a_write_is_not_called_failed(scripted):
    nested = []
    for _ in range(70):
        nested = [nested]
    tools = [
        tool(lambda: "x" * (17 << 20), name="huge", effect="read"),
        tool(lambda: nested, name="deep"),
        tool(lambda: "bad \ud800 text", name="odd"),
    ]
    runtime, model = scripted([[call("huge"), call("deep"), call("odd")], "Done."])
    await runtime.run(Agent("a", "", tools=tools), "Go")
    huge, deep, odd = model.requests[1].messages[2:]
    assert "16 MiB" in huge.text and huge.is_error and "64 deep" in deep.text and not deep.is_error
    assert odd.text == "bad ? text"


class Verdict(BaseModel):
    score: int


async def test_typed_output_comes_through_finish_and_its_check(scripted):
    def check(verdict):
        return None if verdict.score <= 10 else "At most 10"

    agent = Agent("judge", "", tools=[find_orders], gives=Verdict, check=check)
    script = ["It is 7", call("finish", score="high"), call("finish", score=70), [call("finish", score=7), FIND]]
    runtime, model = scripted(script)
    run = await runtime.run(agent, "Judge")
    assert run.output == Verdict(score=7) == (await runtime.get(run.id)).output
    assert ["finish" in last(model.requests[1]), "score" in last(model.requests[2])] == [True, True]
    assert "At most 10" in last(model.requests[3]) and "finish" in offered(model.requests[0])


async def test_output_that_is_not_an_object_and_a_check_that_never_passes(scripted):
    runtime, _ = scripted(lambda _: call("finish", result=[1, 2]))
    assert (await runtime.run(Agent("a", "", gives=list[int]), "Go")).output == [1, 2]
    run = await runtime.run(Agent("a", "", gives=list[int], check=lambda _: "Never"), "Go")
    assert run.status == "failed" and "Never" in run.error


async def test_required_step_is_reminded_then_named(scripted):
    agent = Agent("a", "", tools=[find_orders], requires=[find_orders], handoffs=[Agent("b", "")])
    runtime, _ = scripted(["Done.", FIND, "Really done.", call("handoff_to_b", reason="x"), "No.", "No."])
    assert (await runtime.run(agent, "Go")).output == "Really done."
    run = await runtime.run(agent, "Go")
    assert run.status == "failed" and "find_orders" in run.error and run.handoffs == []


async def test_requirement_may_be_conditional_and_asking_is_not_finishing(scripted):
    shop = Shop()
    audit = Require("find_orders", when=lambda context: "refund" in context.succeeded)
    agent = Agent("a", "", tools=[find_orders, shop.refund], requires=[audit])
    script = ["Hello.", call("refund", order_id="ORD-1"), "Done.", call("ask", question="Email?"), FIND, "Done."]
    runtime, model = scripted(script)
    assert (await runtime.run(agent, "Hi")).status == "done"
    run = await runtime.run(agent, "Refund ORD-1")
    assert (run.status, run.pending[0].kind, run.pending[0].question) == ("waiting", "question", "Email?")
    await runtime.answer(run.pending[0].id, "ana@example.com")
    assert (await runtime.resume(agent, run.id)).status == "done"
    model.assert_finished()


def arbitrary_reply(rng, request):
    if rng.random() < 0.03:
        return ModelError("no", rng.choice(["overflow", "unavailable", "request"]))
    values = [
        "ORD-4417",
        "",
        "r1",
        "r2",
        "x" * 3000,
        "\x00",
        7,
        None,
        [],
        {"text": "a"},
        [{"text": "a", "source": "r1"}],
    ]
    fields = ["reason", "goal", "order_id", "email", "question", "ref", "page", "task_id", "facts", "score"]
    sound = {"reason": "r", "goal": "g", "order_id": "ORD-4417", "email": "e", "question": "q", "ref": "r1", "score": 1}

    def a_call():
        spec = rng.choice(request.tools)
        arguments = {name: sound[name] for name in spec.parameters.get("required", ())}
        arguments |= {rng.choice(fields): rng.choice(values) for _ in range(rng.choice([0, 0, 0, 1, 3]))}
        text = json.dumps(arguments)
        text = rng.choice([text] * 12 + [text[:-2], "", "null", json.dumps(text)])
        return RawCall(rng.choice([spec.name] * 15 + ["", "é é"]), text, rng.choice(["", "a", "b", "!"]))

    calls = [a_call() for _ in range(rng.choice([0, 1, 1, 1, 2, 4]))]
    return Reply(rng.choice(["", "", "Fine.", "{{r1}}", "\ud800"]), calls, truncated=rng.random() < 0.05)


@pytest.mark.parametrize("seed", range(40))
async def test_arbitrary_replies(scripted, seed):
    rng, shop = random.Random(seed), Shop(approval=True)
    strategy = rng.choice(["converse", "refine", "hybrid", "auto"])
    judge = Agent("judge", "", tools=[find_orders, shop.refund], gives=Verdict, on_question=strategy)
    root = shop.triage.replace(tools=[find_orders, judge], memory=Memory(tokens=2500))
    shop.billing.handoffs.append(root)
    runtime, _ = scripted(lambda request: arbitrary_reply(rng, request), limits=Limits(model_calls=25))
    for _ in range(3):
        run = await runtime.run(root, "About ORD-4417", thread="t", if_busy="supersede")
        if run.pending and rng.random() < 0.7:
            request = run.pending[0]
            await (runtime.approve(request.id) if request.kind == "approval" else runtime.answer(request.id, "Yes"))
            run = await runtime.resume(root, run.id)
        assert run.status in ("done", "waiting", "failed", "rejected") and run == await runtime.get(run.id)
        assert "Error:" not in (run.error or ""), "an exception escaped inside the engine"
