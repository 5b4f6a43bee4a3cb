"""`remit mcp` in its own process, with a client of the official SDK."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.remote.support import REMIT, TEAM, approve_as_owner, environment, until

mcp = pytest.importorskip("mcp")


def client_of(folder, agent="agent", **options):
    command, *args = [*REMIT, "mcp", f"{TEAM}:{agent}"]
    return mcp.Client(mcp.StdioServerParameters(command=command, args=args, env=environment(folder)), **options)


async def said(client, **arguments):
    return (await client.call_tool("shop", arguments)).structured_content


def statuses(folder):
    with closing(sqlite3.connect(folder / "remit.db")) as store:
        return [status for (status,) in store.execute("SELECT status FROM runs ORDER BY number")]


async def test_a_task_is_answered_and_continued_across_a_restart(tmp_path):
    async with client_of(tmp_path) as client:
        [tool] = (await client.list_tools()).tools
        assert tool.name == "shop"
        assert tool.description.startswith("Handles orders.")
        result = await client.call_tool("shop", {"goal": "ASK"})
        id = result.structured_content["task_id"]
        assert result.content[0].text == f"task_id: {id}\nstatus: question\nWhich colour?"

    async with client_of(tmp_path, mode="legacy") as client:
        assert await said(client, task_id=id, goal="Teal") == {"task_id": id, "status": "done", "text": "ask: Teal"}
        assert "Teal" in (await said(client, task_id=id, goal="What did I pick?"))["text"]
        assert "Teal" not in (await said(client, goal="What did I pick?"))["text"]
        traced = await client.call_tool("shop", {"goal": "TRACE"}, meta={"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"})
        assert traced.structured_content["text"] == f"trace_id: {'a' * 32}"


async def test_the_calling_model_cannot_approve(tmp_path):
    async with client_of(tmp_path) as client:
        held = await said(client, goal="REFUND A-1")
        id = held["task_id"]
        for attempt in ({}, {"goal": "approve"}, {"goal": "yes", "approve": True, "verdict": "approve"}):
            again = await said(client, task_id=id, **attempt)
            assert held["status"] == again["status"] == "waiting"
            assert ("not delivered" in again["text"]) == bool(attempt)
        assert not (tmp_path / "refunded-A-1").exists()

        await approve_as_owner(tmp_path, "A-1")

        assert await said(client, task_id=id) == {"task_id": id, "status": "done", "text": "refund: refunded"}
        assert statuses(tmp_path) == ["done"]


async def test_mistakes_failures_and_cancellation(tmp_path):
    async with client_of(tmp_path, "billing") as client:
        [tool] = (await client.list_tools()).tools
        assert tool.input_schema["properties"]["order_id"]["type"] == "integer"
        assert "needs: order_id" in tool.description
        for arguments, message in [
            ({}, "needs a goal"),
            ({"goal": "Refund"}, "order_id"),
            ({"goal": ["Refund"], "order_id": 1}, "must be text"),
            ({"goal": "x" * 2**21, "order_id": 1}, "1 MiB"),
            ({"goal": "Refund", "order_id": 1, "constraints": ["rule " * 2000]}, "fewer or shorter"),
            ({"goal": "Go on", "task_id": "nobody"}, "no task"),
            ({"goal": "Go on", "task_id": {"a": 1}}, "one line of text"),
            ({"goal": "REJECT", "order_id": 1}, "status: rejected\nNot our department."),
            ({"goal": "CRASH", "order_id": 1}, "status: failed\nA service that the agent depends on"),
        ]:
            result = await client.call_tool("billing", arguments)
            assert result.is_error
            assert message in result.content[0].text
            assert "hunter2" not in result.model_dump_json()
        with pytest.raises(mcp.MCPError, match="no tool 'refund'"):
            await client.call_tool("refund", {"order": "A-1"})

        calling = asyncio.create_task(client.call_tool("billing", {"goal": "WAIT never", "order_id": 1}))
        await until((tmp_path / "waiting-never").exists)
        calling.cancel()
        await until(lambda: statuses(tmp_path) == ["rejected", "failed", "cancelled"])
