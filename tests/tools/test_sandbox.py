import asyncio
import os
import shlex
import socket
import sys
import uuid
from pathlib import Path

import pytest

from remit.contracts.errors import ToolError, UsageError
from remit.tools import Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


@pytest.fixture
def make(tmp_path):
    def make(**options):
        sandbox = Sandbox(tmp_path / "workspace", **options)
        if sandbox.unavailable:
            pytest.skip(sandbox.unavailable)
        return sandbox

    return make


def python(source):
    return f"python -c {shlex.quote(source)}"


def running(marker):
    def mentions(entry):
        try:
            return marker.encode() in (entry / "cmdline").read_bytes()
        except OSError:
            return False

    return any(map(mentions, Path("/proc").glob("[0-9]*")))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def test_real_tests_run_on_the_files_that_were_written(make):
    sandbox = make()
    sandbox.write_file("test_sum.py", "def test_sum():\n    assert 1 + 1 == 3\n")
    command = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
    assert (await sandbox.run_command(command))["exit_code"] == 1
    sandbox.edit_file("test_sum.py", "3", "2")
    assert "1 passed" in (await sandbox.run_command(command))["output"]
    assert await sandbox.run_command("echo a; echo b >&2; cat; exit 3") == {"exit_code": 3, "output": "a\nb\n"}


async def test_there_is_no_network(make):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = python(f"import socket; socket.create_connection({server.getsockname()}, 5)")
        assert (await make(isolate=False).run_command(connect))["exit_code"] == 0
        assert "ConnectionRefusedError" in (await make().run_command(connect))["output"]


async def test_only_the_workspace_and_what_was_allowed_can_be_seen(make, tmp_path, monkeypatch):
    for folder in ("home", "reference"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "file").write_text(f"in {folder}")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SOME_API_KEY", "hunter2")
    sandbox = make(readable=[tmp_path / "reference"], env={"MODE": "test"})
    seen = await sandbox.run_command("cat ../home/file ~/file ../reference/file; env; echo x > ../reference/file")
    assert all(text in seen["output"] for text in ("in reference", "MODE=test", "Read-only"))
    assert not any(text in seen["output"] for text in ("in home", "hunter2"))
    await sandbox.run_command("echo x > ../beside; echo y > kept")
    assert not (tmp_path / "beside").exists()
    assert sandbox.read_file("kept") == "y\n"


@pytest.mark.parametrize("isolate", [True, False])
async def test_the_time_limit_keeps_what_was_printed(make, isolate):
    result = await make(timeout=1, isolate=isolate).run_command("echo started; sleep 100")
    assert (result["output"], result["stopped"]) == ("started\n", "it passed the time limit of 1 s")
    assert result["exit_code"] != 0


async def test_memory_is_limited_for_one_process_and_for_all(make):
    sandbox = make(memory=128 << 20)
    assert "MemoryError" in (await sandbox.run_command(python("bytearray(256 << 20)")))["output"]
    hold = python("import time; held = b'x' * (60 << 20); time.sleep(100)")
    assert "memory limit" in (await sandbox.run_command(f"{hold} & {hold} & {hold} & wait"))["stopped"]


async def test_processes_are_limited(make):
    result = await make(processes=10).run_command("for i in $(seq 30); do sleep 100 & done; wait")
    assert "10 processes" in result.get("stopped", "") or "fork" in result["output"]


async def test_long_output_keeps_its_start_and_end_and_endless_output_is_stopped(make):
    sandbox = make(output=100)
    output = (await sandbox.run_command(r"seq 100000; printf '\377'"))["output"]
    assert output.startswith("1\n2\n")
    assert output.endswith("100000\n\ufffd")
    assert "bytes left out" in output
    assert len(output) < 150
    assert "too much output" in (await sandbox.run_command("yes"))["stopped"]


@pytest.mark.parametrize(("isolate", "detach"), [(True, "setsid"), (False, "")])
async def test_nothing_outlives_a_command_or_its_cancellation(make, isolate, detach):
    sandbox, marker = make(isolate=isolate), uuid.uuid4().hex
    background = f"{detach} sh -c 'touch started; sleep 100; : {marker}' &"
    assert (await sandbox.run_command(f"{background} sleep 0.1"))["exit_code"] == 0
    await until(lambda: not running(marker))

    (sandbox.workspace / "started").unlink(missing_ok=True)
    command = asyncio.create_task(sandbox.run_command(f"{background} wait"))
    await until((sandbox.workspace / "started").exists)
    assert running(marker)
    command.cancel()
    with pytest.raises(asyncio.CancelledError):
        await command
    await until(lambda: not running(marker))


@pytest.mark.parametrize("installed", [False, True])
async def test_without_isolation_it_refuses(tmp_path, monkeypatch, installed):
    if installed:
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'no namespaces here' >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    sandbox, reason = Sandbox(tmp_path), "no namespaces here" if installed else "not installed"
    with pytest.raises(ToolError, match=f"{reason}.*isolate=False"):
        await sandbox.run_command(": > ran")
    with pytest.raises(UsageError, match=reason):
        await sandbox.tools()
    assert not (tmp_path / "ran").exists()
    await Sandbox(tmp_path, isolate=False).run_command(": > ran")
    assert (tmp_path / "ran").exists()


def test_bad_settings_are_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="workspace directory"):
        Sandbox(tmp_path / "file")
    with pytest.raises(UsageError, match="memory must be"):
        Sandbox(tmp_path, memory="1G")
    with pytest.raises(UsageError, match="does not exist"):
        Sandbox(tmp_path, readable=[tmp_path / "absent"])


@pytest.fixture
def files(tmp_path):
    (tmp_path / "workspace-2").mkdir()
    (tmp_path / "workspace-2/secret").write_text("secret")
    sandbox = Sandbox(tmp_path / "workspace", output=60)
    (sandbox.workspace / "to-file").symlink_to("../workspace-2/secret")
    (sandbox.workspace / "to-folder").symlink_to(tmp_path / "workspace-2")
    (sandbox.workspace / "to-nothing").symlink_to("../workspace-2/new")
    return sandbox


@pytest.mark.parametrize(
    "path", ["../workspace-2/secret", "{}/workspace-2/secret", "to-file", "to-folder/secret", "to-nothing", "a/../.."]
)
def test_file_tools_stay_inside(files, tmp_path, path):
    path = path.format(tmp_path)
    for action in (files.read_file, files.list_files, lambda p: files.write_file(p, "x")):
        with pytest.raises(ToolError, match="outside the workspace"):
            action(path)
    with pytest.raises(ToolError, match="outside the workspace"):
        files.edit_file(path, "secret", "x")
    assert [file.read_text() for file in (tmp_path / "workspace-2").iterdir()] == ["secret"]
    assert "secret" not in files.list_files()


@pytest.mark.parametrize("path", ["to-file", "to-folder/secret"])
def test_a_link_that_appears_after_the_check_is_refused(files, monkeypatch, path):
    monkeypatch.setattr(os.path, "realpath", os.path.abspath)
    with pytest.raises(ToolError, match="Cannot use"):
        files.read_file(path)


def test_files_are_written_listed_and_paged(files):
    files.write_file("src/deep/a.txt", "longer than what follows" * 20)
    files.write_file("src/deep/a.txt", "".join(f"line {n}\n" for n in range(1, 13)))
    (files.workspace / "inner").symlink_to("src/deep")
    assert files.list_files("src") == "src/deep/a.txt\n"
    assert files.read_file("inner/a.txt").endswith("line 8\n[There are 12 lines: go on with start_line=9.]")
    assert files.read_file("inner/a.txt", 12) == "line 12\n"


def test_an_edit_keeps_the_mark_and_line_ends_of_a_windows_file(files):
    (files.workspace / "a").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert files.read_file("a") == "one\ntwo\n"
    with pytest.raises(ToolError, match="occurs 2 times"):
        files.edit_file("a", "o", "0")
    files.edit_file("a", "one\ntwo", "1\n2")
    assert (files.workspace / "a").read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n"


def test_what_cannot_be_read_says_why(files):
    os.mkfifo(files.workspace / "pipe")
    (files.workspace / "loop").symlink_to("loop")
    (files.workspace / "image").write_bytes(b"\x89PNG")
    with (files.workspace / "huge").open("wb") as file:
        file.truncate(17 << 20)
    reasons = {"pipe": "regular", ".": "regular", "loop": "links", "image": "UTF-8", "huge": "16 MiB"}
    for path, reason in (reasons | {"absent": "No such file", "a\0": "usable path"}).items():
        with pytest.raises(ToolError, match=reason):
            files.read_file(path)
