"""The support desk's mechanics, on a scripted model."""

import runpy
from pathlib import Path

import pytest

from remit import Rejected, Runtime
from remit.testing import ScriptedModel, call, text_of

FIND_ANA = call("find_orders", email_or_order_id="ana@example.com")


@pytest.fixture
def shop():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "support.py"))


async def serve(shop, request, **script):
    model = ScriptedModel(script)
    async with Runtime(":memory:", model=model) as runtime:
        run = await runtime.run(shop["agent"], request)
    model.assert_finished()
    return run, model


def to(agent, order_id):
    return call(f"handoff_to_{agent}", reason="It is theirs.", order_id=order_id)


async def test_a_small_duplicate_charge_is_refunded_unattended(shop):
    run, _ = await serve(
        shop,
        "I was charged twice for my keyboard. My email is ana@example.com.",
        triage=[FIND_ANA, to("billing", "A-1001")],
        billing=[call("refund", order_id="A-1001"), "Refunded."],
    )
    assert (run.status, run.agent, run.handoffs[0].brief.order_id) == ("done", "billing", "A-1001")
    assert shop["ORDERS"]["A-1001"].charges == 1


async def test_a_fault_gets_the_fix_for_its_product(shop):
    run, model = await serve(
        shop,
        "The router of order d-4001 is dead.",
        triage=[call("find_orders", email_or_order_id="d-4001"), to("technical", "D-4001")],
        technical=[call("troubleshoot", order_id="D-4001"), "Reset it."],
    )
    assert (run.status, run.agent) == ("done", "technical")
    assert shop["FIXES"]["router"] in text_of(model.seen_by("technical")[-1])


async def test_billing_refuses_an_order_that_was_charged_once(shop):
    run, model = await serve(
        shop,
        "I paid twice for my mouse. ana@example.com",
        triage=[FIND_ANA, to("billing", "A-1002"), "You were charged once."],
        billing=[call("refund", order_id="A-1002"), call("reject", reason="No duplicate charge.")],
    )
    assert (run.status, run.agent, run.handoffs[0].outcome) == ("done", "triage", Rejected("No duplicate charge."))
    assert "charged only once" in text_of(model.seen_by("triage")[-1])
    assert shop["ORDERS"]["A-1002"].charges == 1


async def test_an_invented_order_id_never_crosses(shop):
    run, model = await serve(shop, "I paid twice.", triage=[to("billing", "A-1001"), "What is your email?"])
    assert (run.status, run.handoffs) == ("done", [])
    assert "did not come from the user" in text_of(model.requests[-1])


async def test_a_large_refund_waits_for_approval(shop):
    script = {"triage": [to("billing", "B-2001")], "billing": [call("refund", order_id="B-2001"), "Refunded."]}
    async with Runtime(":memory:", model=ScriptedModel(script)) as runtime:
        run = await runtime.run(shop["agent"], "Order B-2001 was charged twice.")
        assert (run.status, run.pending[0].arguments) == ("waiting", {"order_id": "B-2001"})
        assert shop["ORDERS"]["B-2001"].charges == 2

        await runtime.approve(run.pending[0].id)
        assert (await runtime.resume(shop["agent"], run.id)).status == "done"
    assert shop["ORDERS"]["B-2001"].charges == 1
