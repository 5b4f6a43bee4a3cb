"""examples/fleet.py on a scripted model. benchmarks/fleet_ticks.py does the same for 10,000 ticks."""

import configparser
import json
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.fleet_ticks import operate
from remit import Context, Memory, Runtime
from remit.cli import app
from remit.testing import ScriptedModel, call, text_of
from tests import strict_server

ROOT = Path(__file__).parents[2]
FLEET = runpy.run_path(str(ROOT / "examples" / "fleet.py"))
AGENT = FLEET["agent"].replace(memory=Memory(tokens=3_000))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("FLEET_STATE", "REMIT_STORE"):
        monkeypatch.delenv(variable, raising=False)


def state():
    return json.loads(Path("fleet.json").read_text())


async def tick(runtime, text="Tick."):
    return await runtime.run(AGENT, text, thread="fleet", if_busy="supersede")


async def test_it_remembers_feedback_and_can_say_why_it_launched_an_instance():
    model, reason = ScriptedModel(operate), "At tick 5 demand was 165 rps and load 82%."
    async with Runtime("remit.db", model=model) as runtime:
        for number in range(1, 101):
            if number == 3:
                await runtime.tell("fleet", "Knowledge base change: never stop i-0001.")
            run = await tick(runtime)
            for request in run.pending:
                await runtime.approve(request.id)

    async with Runtime("remit.db", model=model) as later:
        await tick(later)
        assert "never stop i-0001" in text_of(model.requests[-1])
        assert reason not in text_of(model.requests[-1])
        assert reason in (await tick(later, "Why did you launch i-0003?")).output

    assert len(model.seen_by("fleet:notes")) > 5
    assert "i-0003" not in state()["instances"]


async def test_a_stop_waits_for_approval_and_the_next_tick_goes_on_without_it():
    Path("fleet.json").write_text(json.dumps({"instances": ["i-0001", "i-0002", "i-0003", "i-0004"]}))
    async with Runtime(":memory:", model=ScriptedModel(operate)) as runtime:
        ignored, second = await tick(runtime), await tick(runtime)
        assert (await runtime.get(ignored.id)).status == "cancelled"
        assert len(state()["instances"]) == 4

        [request] = await runtime.pending()
        await runtime.approve(request.id)
        assert (await runtime.resume(AGENT, second.id)).output == "Stopped i-0004."

    assert state()["instances"] == ["i-0001", "i-0002", "i-0003"]


async def test_an_acknowledged_alert_is_paged_no_more():
    def heed(request):
        step = operate(request)
        is_acknowledged = "disk-0012 is acknowledged" in text_of(request)
        return "Left alone." if is_acknowledged and step == call("page_operator", alert_id="disk-0012") else step

    Path("fleet.json").write_text(json.dumps({"tick": 11, "instances": [f"i-{n}" for n in range(6)]}))
    async with Runtime(":memory:", model=ScriptedModel(heed)) as runtime:
        assert (await tick(runtime)).output == "The operator has been paged about disk-0012."
        await runtime.tell("fleet", "Alert disk-0012 is acknowledged.")
        assert (await tick(runtime)).output == "Left alone."


def test_a_launch_that_is_repeated_after_a_crash_launches_nothing_more():
    launch = FLEET["launch_instance"].function

    launched = [launch("Load is 90%.", Context(idempotency_key=key)) for key in ("a", "a", "b")]

    assert launched == ["Launched i-0003.", "Launched i-0003.", "Launched i-0004."]


def test_the_systemd_unit_runs_a_tick(monkeypatch):
    def script(request):
        return "Healthy." if request["messages"][-1]["role"] == "tool" else [strict_server.call("observe")]

    unit = configparser.ConfigParser()
    unit.read(ROOT / "examples" / "systemd" / "fleet.service")
    words = [word.replace("/opt/remit", str(ROOT)) for word in shlex.split(unit["Service"]["ExecStart"])[1:]]
    monkeypatch.setattr(sys, "path", [*sys.path])

    with strict_server.StrictServer(script) as server:
        environment = {"REMIT_MODEL": "chat:any", "REMIT_BASE_URL": server.url}
        outputs = [CliRunner().invoke(app, words, env=environment).stdout for _ in range(2)]

    assert (outputs, server.faults, state()["tick"]) == (["Healthy.\n"] * 2, [], 2)
    assert len(server.requests[-1]["messages"]) == 8  # one conversation
