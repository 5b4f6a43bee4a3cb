"""Honest but awkward uses: odd types, clashing names, and one mishap on top of another."""

import asyncio
import json
from datetime import date
from pathlib import Path

import pytest
from pydantic import BaseModel, Field, HttpUrl, field_serializer, field_validator

from remit import Agent, Brief, Grounded, Limits, Memory, Policy, Runtime, UsageError, flow, tool
from remit.testing import ScriptedModel, call, text_of


@tool(approval=True)
def pay() -> str:
    return "Paid."


class Aliased(BaseModel):
    order_id: int = Field(serialization_alias="orderId")


class Hidden(BaseModel):
    thought: str = Field(exclude=True)


class Dated(BaseModel):
    day: date

    @field_serializer("day")
    def _british(self, day):
        return day.strftime("%d/%m/%Y")


class Cents(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def _from_euros(cls, euros):
        return euros * 100


@pytest.mark.parametrize(
    ("gives", "written"),
    [(Aliased, {"order_id": 1}), (Hidden, {"thought": "Hm."}), (Dated, {"day": "2025-01-02"}), (Cents, {"amount": 3})],
)
async def test_an_output_that_does_not_read_back_what_it_writes_arrives_as_it_was_checked(scripted, gives, written):
    runtime, _ = scripted([call("finish", **written)])
    agent = Agent("clerk", "Answer.", gives=gives)
    run = await runtime.run(agent, "Go")
    assert run.output == (await runtime.get(run.id)).output == gives(**written)


async def test_a_field_that_an_output_excludes_does_not_reach_a_parent(scripted):
    runtime, model = scripted([call("clerk", goal="Think."), call("finish", thought="A doubt."), "Done."])
    await runtime.run(Agent("boss", "Delegate.", tools=[Agent("clerk", "Answer.", gives=Hidden)]), "Go")
    assert "outcome: done" in text_of(model.requests[-1]) and "A doubt." not in text_of(model.requests[-1])


async def test_an_optional_output_given_without_its_wrapper_is_not_lost(scripted):
    runtime, model = scripted([call("finish", order_id=7), call("finish", answer=5), call("finish", result=5)])
    assert (await runtime.run(Agent("clerk", "Answer.", gives=Aliased | None), "Go")).output == Aliased(order_id=7)
    assert (await runtime.run(Agent("clerk", "Answer.", gives=int | None), "Go")).output == 5
    model.assert_finished()


@pytest.mark.parametrize(
    ("gives", "value"), [(Path, "a/b"), (list[HttpUrl], ["https://example.com/"]), (dict[date, int], {"2025-01-02": 1})]
)
async def test_any_output_can_be_printed_as_json(scripted, gives, value):
    runtime, _ = scripted([call("finish", result=value)])
    run = await runtime.run(Agent("clerk", "Answer.", gives=gives), "Go")
    assert json.loads(json.dumps(run.to_json()))["output"] == value


async def test_a_result_written_before_a_denial_was_known_is_not_the_output(scripted):
    runtime, model = scripted([[call("pay"), call("finish", result=True)], call("finish", result=False)])
    agent = Agent("clerk", "Say whether you paid.", tools=[pay], gives=bool)
    run = await runtime.run(agent, "Pay.")
    await runtime.deny(run.pending[0].id, "Over budget.")
    assert (await runtime.resume(agent, run.id)).output is False
    assert "Over budget." in text_of(model.requests[-1])


async def test_a_check_that_breaks_is_named(scripted):
    runtime, _ = scripted(["Hello."])
    run = await runtime.run(Agent("clerk", "Answer.", check=lambda text: {}[text]), "Go")
    assert run.status == "failed" and "its check raised KeyError" in run.error


async def test_instructions_ground_for_the_whole_team_but_not_what_they_quote_from_a_model(scripted):
    def close(account: Grounded[str]) -> str:
        return "Closed."

    back = Agent("back", lambda context: f"Your job: {context.brief.reason}", tools=[close])
    front = Agent("front", lambda context: "The customer's account is C-77.", handoffs=[back])
    closing = [call("close", account="C-78"), call("close", account="C-77")]
    runtime, model = scripted([call("handoff_to_back", reason="Close C-77 and C-78."), closing, "Done."])
    await runtime.run(front, "Close my account.")
    invented, given = model.requests[-1].messages[-2:]
    assert "did not come from" in invented.text and given.text == "Closed."


async def test_a_run_id_does_not_open_a_thread_of_that_name(scripted):
    runtime, model = scripted(lambda _: "Noted.")
    agent = Agent("clerk", "Answer.")
    await runtime.run(agent, "A private matter.", thread="42")
    with pytest.raises(UsageError, match="thread named '42'"):
        await runtime.run(agent, "Hello.", run_id="42")
    assert len(model.requests) == 1


async def test_feedback_for_one_run_outlasts_its_compactions_but_not_the_run(scripted):
    def read(page: int) -> str:
        return f"{'word ' * 40}{page}"

    agent = Agent("clerk", "Read.", tools=[read], memory=Memory(tokens=1500))
    runtime, model = scripted([*(call("read", page=page) for page in range(25)), "Read."] * 2)
    await runtime.tell("t", "Today is a holiday.", pin=False)
    assert (await runtime.run(agent, "Read on.", thread="t")).status == "done"
    assert all("holiday" in text_of(request) for request in model.seen_by("clerk"))
    await runtime.run(agent, "Read on.", thread="t")
    assert "holiday" not in text_of(model.requests[-1])


async def test_an_outage_while_making_way_leaves_the_new_run_nothing_to_wait_for(scripted):
    class Server:
        outages = 0

        async def tools(self):
            if self.outages:
                self.outages -= 1
                raise OSError("down")
            return [pay]

    agent = Agent("clerk", "Pay.", tools=[server := Server()])
    runtime, model = scripted([call("pay"), "It was not paid."])
    first = await runtime.run(agent, "Pay.", thread="t")
    await runtime.approve(first.pending[0].id)
    server.outages = 1
    assert (await runtime.run(agent, "Well?", thread="t")).status == "done"
    assert "Not started" in text_of(model.requests[-1])


async def test_a_contract_field_is_redacted_whatever_its_name(scripted):
    class Lead(Brief):
        source: str
        extra: dict

    class Discreet(Policy):
        def redact(self, text):
            return text.replace("SECRET", "[hidden]")

    runtime, _ = scripted(["Noted."], policy=Discreet())
    lead, stored = Lead(source="SECRET", extra={"what": "SECRET", "SECRET": 1}), []
    await runtime.run(Agent("clerk", "File it.", takes=Lead), lead, on_event=stored.append)
    assert "[hidden]" in repr(stored) and "SECRET" not in repr(stored)


async def test_superseding_lets_an_idempotent_write_finish(scripted):
    began = asyncio.Event()

    @tool(effect="idempotent")
    async def launch() -> str:
        began.set()
        await asyncio.sleep(0.3)
        return "Launched i-1."

    agent = Agent("fleet", "Scale.", tools=[launch])
    runtime, model = scripted(lambda _: "Enough." if began.is_set() else call("launch"))
    first = asyncio.create_task(runtime.run(agent, "Tick.", thread="t"))
    await began.wait()
    await runtime.run(agent, "Tick.", thread="t", if_busy="supersede")
    await first
    assert "Launched i-1." in text_of(model.requests[-1])


async def test_an_idempotent_write_that_times_out_is_not_said_to_have_failed(scripted):
    @tool(effect="idempotent", timeout=0.01)
    async def launch() -> None:
        await asyncio.Event().wait()

    runtime, model = scripted([call("launch"), "I will look first."])
    await runtime.run(Agent("fleet", "Scale.", tools=[launch]), "Tick.")
    assert "may or may not have taken effect: Timed out" in text_of(model.requests[-1])


@pytest.mark.parametrize("keys", ["SECRET-1 " * 6, " ".join(f"SECRET-{n}" for n in range(6))])
async def test_a_child_that_is_stuck_on_a_private_tool_does_not_quote_it(scripted, keys):
    @tool(private=True)
    def vault(key: Grounded[str]) -> str:
        return "Open."

    guesses = [call("vault", key=key) for key in keys.split()]
    runtime, model = scripted({"boss": [call("clerk", goal="Open it."), "Sorry."], "clerk": guesses})
    await runtime.run(Agent("boss", "Delegate.", tools=[Agent("clerk", "Open.", tools=[vault])]), "Go")
    seen = text_of(model.seen_by("boss")[-1])
    assert "outcome: failed" in seen and "SECRET" not in seen and "vault" not in seen


@pytest.mark.parametrize("limit", [{"model_calls": float("inf")}, {"seconds": float("inf")}, {"concurrency": 1.5}])
def test_a_limit_that_could_not_be_stored_or_used_is_refused(limit):
    with pytest.raises(UsageError, match=next(iter(limit))):
        Limits(**limit)


def test_a_flow_refuses_guards_that_it_would_not_enforce():
    async def work(task, brief): ...

    with pytest.raises(UsageError, match="no option 'requires'"):
        flow(work, requires=["pay"])
    with pytest.raises(UsageError, match="no `check`"):
        flow(work).replace(check=lambda output: "never")


async def test_an_object_in_place_of_its_id_is_a_usage_error():
    runtime, agent = Runtime(":memory:", model=ScriptedModel([call("pay")])), Agent("a", "Pay.", tools=[pay])
    run = await runtime.run(agent, "Go")
    for slip in runtime.approve(run.pending[0]), runtime.resume(agent, run), runtime.get(run), runtime.cancel(run):
        with pytest.raises(UsageError, match="Pass an id"):
            await slip
