import re
import signal
import subprocess
import sys

import httpx
from typer.testing import CliRunner

from remit.cli import app
from remit.web.server import listen
from tests.web.support import events_in

APP = """
import asyncio
from remit import Agent
from remit.testing import ScriptedModel

agent = Agent("slow", "Wait.", model=ScriptedModel(lambda request: asyncio.sleep(600)))
"""


def test_ctrl_c_stops_the_server_cleanly_under_an_open_stream(tmp_path):
    (tmp_path / "slow.py").write_text(APP)
    command = [sys.executable, "-c", "from remit.cli import main; main()", "serve", "slow.py", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                run = client.post("/runs", json={"input": "hi"}).json()
                with client.stream("GET", f"/runs/{run['id']}/events") as response:
                    server.send_signal(signal.SIGINT)
                    assert "run_stopped" not in [event["kind"] for _, event in events_in(response)]
            assert server.communicate(timeout=30)[1].strip() == ""
        finally:
            server.kill()


def test_another_address_needs_a_token():
    result = CliRunner().invoke(app, ["serve", "--host", "0.0.0.0"], env={"REMIT_TOKEN": None})
    assert (result.exit_code, "REMIT_TOKEN" in result.output) == (2, True)


def test_a_port_in_use_is_named(runtime, tmp_path):
    with listen("127.0.0.1", 0) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(app, ["serve", "--store", str(tmp_path / "remit.db"), "--port", port])
    assert (result.exit_code, f"port {port}" in result.output) == (1, True)
