import asyncio
import base64
import threading

import httpx
import pytest
from fastapi import FastAPI

from remit import Agent, Runtime, tool
from remit.contracts.errors import ModelError
from remit.testing import ScriptedModel, call
from remit.web import create_app
from tests.web.support import Case, events_in, eventually, serving

TWICE = {"input": "I was charged twice", "wait": True}


def held_model(gate, reply="one two three"):
    async def step(_):
        while not gate.is_set():
            await asyncio.sleep(0.005)
        return reply

    return ScriptedModel(step)


def test_an_approval_continues_the_run_once(connect, shop, store):
    client = connect(create_app(shop.agent, Runtime(store, model=shop.model)))
    run = client.post("/runs", json=TWICE).json()
    [request] = client.get("/pending").json()["items"]
    assert (run["status"], run["pending"]) == ("waiting", [request])
    assert (request["tool"], request["arguments"], request["path"]) == ("refund", {"order_id": "A-1001"}, ["billing"])

    decision = client.post(f"/pending/{request['id']}/approve").json()
    assert decision["not_continued"] is None
    run = eventually(client, run["id"], "done")
    assert run["handoffs"][0]["brief"]["order_id"] == "A-1001"
    assert client.post(f"/pending/{request['id']}/approve").status_code == 404
    assert shop.refunded == ["A-1001"]


def test_a_denial_reaches_the_model_and_a_wrong_verdict_changes_nothing(client, shop):
    id = client.post("/runs", json=TWICE).json()["pending"][0]["id"]
    assert "use approve or deny" in client.post(f"/pending/{id}/retry").json()["detail"]
    run = client.post(f"/pending/{id}/deny", json={"reason": "too late", "wait": True}).json()["run"]
    assert "too late" in run["output"]
    assert shop.refunded == []


def test_without_an_agent_a_decision_stands_and_the_next_server_acts_on_it(connect, shop, runtime):
    run = runtime.run_sync(shop.agent, "charged twice")
    bare = connect(create_app(None, runtime))
    assert "remit serve FILE" in bare.post("/runs", json=TWICE).json()["detail"]
    assert "no agent" in bare.post(f"/pending/{run.pending[0].id}/approve").json()["not_continued"]
    eventually(connect(create_app(shop.agent, runtime)), run.id, "done")
    assert shop.refunded == ["A-1001"]


def test_a_run_that_a_stop_interrupted_goes_on_at_the_next_start(connect, tmp_path):
    gate, agent = threading.Event(), Agent("a", "Talk.")
    runtime = Runtime(tmp_path / "r.db", model=held_model(gate))
    with serving(create_app(agent, runtime)) as url:
        run = httpx.post(f"{url}/runs", json={"input": "hi"}, trust_env=False).json()
    assert run["status"] == "running"
    gate.set()
    assert eventually(connect(create_app(agent, runtime)), run["id"], "done")["output"] == "one two three"


def test_a_retry_with_the_same_id_runs_nothing_twice(client, shop):
    body = {"input": "hello", "run_id": "orders/7", "thread": "t", "wait": True}
    assert client.post("/runs", json=body).json() == client.post("/runs", json=body).json()
    assert client.get("/runs/orders/7").json()["output"] == "You said hello"
    assert len(shop.model.requests) == 1
    assert client.post("/runs", json=body | {"thread": "other", "wait": False}).status_code == 400


def test_a_busy_thread_is_a_conflict_unless_superseded(client):
    first = client.post("/threads/ana", json=TWICE).json()
    assert client.post("/threads/ana", json={"input": "hello"}).status_code == 409
    assert client.post("/threads/ana", json={"input": "again", "if_busy": "supersede"}).status_code == 200
    assert client.get(f"/runs/{first['id']}").json()["status"] == "cancelled"


def test_cancel_stops_a_run_at_work(connect):
    client = connect(create_app(Agent("a", "Talk."), Runtime(":memory:", model=held_model(threading.Event()))))
    run = client.post("/runs", json={"input": "hi", "thread": "t"}).json()
    assert client.delete("/threads/t").status_code == 409
    assert client.post(f"/runs/{run['id']}/cancel").json()["status"] == "cancelled"


def test_a_run_is_resumed_after_an_outage(connect):
    model = ScriptedModel([ModelError("down", "unavailable"), "Back."])
    client = connect(create_app(Agent("a", "Talk."), Runtime(":memory:", model=model)))
    run = client.post("/runs", json={"input": "hi", "wait": True}).json()
    assert run["status"] == "failed"
    assert client.post(f"/runs/{run['id']}/resume", json={"wait": True}).json()["output"] == "Back."


def test_a_brief_and_attachments_are_input(connect):
    model = ScriptedModel(["Seen."])
    client = connect(create_app(Agent("a", "Look.", takes=Case), Runtime(":memory:", model=model)))
    assert "order_id" in client.post("/runs", json={"input": {"goal": "x"}}).json()["detail"]
    assert "actions" in client.post("/runs", json={"input": {"order_id": "1", "actions": []}}).json()["detail"]
    image = {"media_type": "image/png", "data": base64.b64encode(b"png").decode()}
    run = client.post("/runs", json={"input": {"order_id": "Z-9"}, "attachments": [image], "wait": True}).json()
    [message] = model.requests[0].messages
    assert (run["output"], "Z-9" in message.text, message.attachments[0].data) == ("Seen.", True, b"png")


def test_events_stream_live_with_text_as_it_is_written(connect):
    gate = threading.Event()
    client = connect(create_app(Agent("a", "Talk."), Runtime(":memory:", model=held_model(gate))))
    run = client.post("/runs", json={"input": "hi"}).json()
    events = []
    with client.stream("GET", f"/runs/{run['id']}/events") as response:
        for id, event in events_in(response):
            events.append((id, event))
            if event["kind"] == "configured":
                gate.set()
    assert "".join(event["text"] for id, event in events if id is None) == "one two three"
    stored = [id for id, _ in events if id]
    assert stored == list(range(1, len(stored) + 1))
    assert events[-1][1]["outcome"] == {"status": "done", "output": "one two three"}


def test_a_stream_resumes_where_it_left_off_whoever_drives_the_run(client, shop, runtime):
    run = client.post("/runs", json=TWICE).json()
    path = f"/runs/{run['id']}/events"
    last, stopped = list(events_in(client.get(path)))[-1]
    assert stopped["status"] == "waiting"

    async def elsewhere():
        await runtime.approve(run["pending"][0]["id"])
        await runtime.resume(shop.agent, run["id"])

    with client.stream("GET", path, headers={"Last-Event-ID": str(last)}) as response:
        asyncio.run(elsewhere())
        rest = list(events_in(response))
    assert (rest[0][0], rest[-1][1]["status"]) == (last + 1, "done")
    assert client.get(path, params={"after": rest[-1][0]}).status_code == 204


def test_lists_are_paged_and_filtered(client):
    for number in range(5):
        client.post("/runs", json={"input": f"twice {number}%" if number < 3 else "hello", "wait": True})

    def everything(path, **params):
        page = client.get(path, params={"limit": 2, **params}).json()
        assert len(page["items"]) <= 2
        return page["items"] + (everything(path, **params | {"cursor": page["next"]}) if page["next"] else [])

    assert [run["input"] for run in everything("/runs")] == ["hello", "hello", "twice 2%", "twice 1%", "twice 0%"]
    assert [run["agent"] for run in everything("/runs", status="waiting")] == ["billing"] * 3
    assert len(everything("/runs", search="1%")) == 1
    assert len({request["id"] for request in everything("/pending")}) == 3


def test_a_conversation_is_read_in_pages_and_erased(client, tmp_path):
    path = "/threads/shop/ana é"
    for text in ("secret-one", "two", "three"):
        run = client.post(path, json={"input": text}).json()
    pin = client.post("/feedback", json={"thread": "shop/ana é", "text": "Be brief."}).json()
    recent = client.get(path, params={"limit": 2}).json()
    assert [it["content"] for it in recent["messages"]] == ["two", "You said two", "three", "You said three"]
    assert recent["feedback"] == [pin]
    older = client.get(path, params={"cursor": recent["next"]}).json()
    assert ([it["role"] for it in older["messages"]], older["next"]) == (["user", "assistant"], None)
    assert client.delete(f"/feedback/{pin['id']}").status_code == 204

    assert client.delete(path).status_code == 204
    assert {client.get(gone).status_code for gone in (path, f"/runs/{run['id']}")} == {404}
    assert not any(b"secret-one" in file.read_bytes() for file in tmp_path.glob("remit.db*") if file.is_file())


def test_a_question_and_its_answer_are_part_of_the_conversation(connect):
    @tool(effect="read")
    def look() -> str:
        """Look."""
        return "seen"

    model = ScriptedModel([call("ask", question="Which?"), call("look"), "Done."])
    client = connect(create_app(Agent("a", "Do.", tools=[look], requires=[look]), Runtime(":memory:", model=model)))
    [request] = client.post("/threads/t", json={"input": "Go"}).json()["pending"]
    client.post(f"/pending/{request['id']}/answer", json={"text": "Red", "wait": True})
    assert [it["content"] for it in client.get("/threads/t").json()["messages"]] == ["Go", "Which?", "Red", "Done."]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff\xfe",
        b"[" * 100_000,
        b'{"input": ""}',
        b'{"input": 3}',
        b'{"input": "hi", "thred": "x"}',
        b'{"input": "hi", "\\ud800": "x"}',
        b'{"input": "hi", "run_id": "\\ud800"}',
        b'{"input": "hi", "run_id": ""}',
        b'{"input": "hi", "thread": "a\\u0000b"}',
        b'{"input": {"goal": "\\ud800"}}',
        b'{"input": "hi", "metadata": %s}' % (b'{"a":' * 200 + b"1" + b"}" * 200),
        b'{"input": "%s"}' % (b"x" * (2 << 20)),
    ],
    ids=lambda body: repr(body[:40]),
)
def test_a_bad_body_gets_a_short_reason_and_starts_nothing(client, body):
    response = client.post("/runs", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)
    assert 0 < len(response.json()["detail"]) < 300
    assert client.get("/runs").json()["items"] == []


def test_bad_parameters_are_named(client):
    for path in ("/runs?limit=0", f"/runs?cursor={2**70}", "/runs?thread=%00", "/runs/%00", "/runs/x/events?after=-1"):
        assert client.get(path).status_code == 422, path
    assert {client.get(path).status_code for path in ("/runs/x", "/runs/x/events", "/threads/x")} == {404}


def test_it_works_mounted_in_another_app(connect, shop, runtime):
    outer = FastAPI()
    outer.mount("/agents", create_app(shop.agent, runtime, token="s3"))
    client = connect(outer)
    assert client.get("/agents/runs").status_code == 401
    assert "/runs/{run_id}/events" in client.get("/agents/openapi.json").json()["paths"]
    run = client.post("/agents/runs", json=TWICE, headers={"Authorization": "Bearer s3"}).json()
    assert run["status"] == "waiting"


def test_deciding_one_page_of_requests_skips_none_of_the_next(client):
    asked = [client.post("/runs", json=TWICE).json()["pending"][0]["id"] for _ in range(5)]
    decided, params = [], {"limit": 2}
    while True:
        page = client.get("/pending", params=params).json()
        decided += [client.post(f"/pending/{it['id']}/deny").json()["request"]["id"] for it in page["items"]]
        if not page["next"]:
            break
        params["cursor"] = page["next"]
    assert decided == asked
    assert client.get("/pending", params={"cursor": "2"}).status_code == 422


def test_a_stream_that_starts_past_the_last_event_closes_when_the_run_ends(client):
    run = client.post("/runs", json=TWICE).json()
    with client.stream("GET", f"/runs/{run['id']}/events", params={"after": 999}, timeout=10) as response:
        client.post(f"/runs/{run['id']}/cancel")
        assert list(events_in(response)) == []


@pytest.mark.parametrize(("data", "status"), [("aG\nk=\n", 200), ("data:text/plain;base64,aGk=", 422), ("!!", 422)])
def test_an_attachment_that_is_not_base64_is_refused_rather_than_garbled(client, data, status):
    turn = {"input": "Look", "attachments": [{"media_type": "text/plain", "data": data}]}
    assert client.post("/threads/t", json=turn).status_code == status


def test_feedback_with_half_a_surrogate_pair_is_acknowledged(client):
    body = rb'{"thread": "t", "text": "Cut off \ud83d"}'
    told = client.post("/feedback", content=body, headers={"Content-Type": "application/json"})
    assert client.get("/threads/t").json()["feedback"] == [told.json()]


def test_a_run_whose_id_ends_like_a_route_can_be_read_and_followed(client):
    for run_id in ("shop", "shop/events"):
        client.post("/runs", json={"input": "Hi", "run_id": run_id, "wait": True})
    assert client.get("/runs/shop%2Fevents").json()["id"] == "shop/events"
    for path, run_id in (("/runs/shop/events", "shop"), ("/runs/shop%2Fevents/events", "shop/events")):
        assert {event["run_id"] for _, event in events_in(client.get(path))} == {run_id}


def test_deps_that_raise_are_named_and_do_not_hide_a_decision(connect, shop, caplog):
    databases = {"ana": "her database"}
    client = connect(create_app(shop.agent, Runtime(":memory:", model=shop.model, deps=lambda it: databases[it["of"]])))
    refused = client.post("/runs", json=TWICE)
    assert refused.status_code == 500 and "`deps`" in refused.json()["detail"]
    assert client.get("/runs").json()["items"] == []

    [request] = client.post("/runs", json=TWICE | {"metadata": {"of": "ana"}}).json()["pending"]
    databases.clear()
    decision = client.post(f"/pending/{request['id']}/approve").json()
    assert "KeyError" in decision["not_continued"] and "ana" not in decision["not_continued"]
    assert "KeyError: 'ana'" in caplog.text and client.get("/pending").json()["items"] == []
