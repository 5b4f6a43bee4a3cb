"""The adapters under the real engine."""

import json
import re
from contextlib import ExitStack

import pytest

from remit import Agent, Attachment, Runtime, testing, tool
from remit.models import ChatModel, ModelError
from tests.models.providers import NAMES, SIGNATURES, THOUGHT, hosted, says
from tests.models.support import in_turn
from tests.strict_server import Server, StrictServer, call


@tool(effect="read")
def lookup(email: str) -> dict:
    """Find a customer's order."""
    return {"order_id": "ORD-4417"}


def refund(order_id: str) -> str:
    """Refund an order."""
    return "Refunded"


def passing_on(provider, receiver):
    return in_turn(
        says(provider, calls={"lookup": {"email": "ana@example.com"}}),
        says(provider, calls={f"handoff_to_{receiver}": {"reason": "Yours now"}}),
    )


async def test_team_with_a_provider_each_keeps_reasoning_to_itself_and_passes_the_image_on():
    with ExitStack() as stack:
        last = stack.enter_context(StrictServer(lambda _: "All done."))
        agent = Agent("last", "Finish.", model=ChatModel("m", base_url=last.url, prices={"input": 1, "output": 1}))
        servers = {}
        for provider in NAMES:
            server = servers[provider] = stack.enter_context(Server(passing_on(provider, agent.name)))
            agent = Agent(provider, "Pass it on.", model=hosted(provider, server), tools=[lookup], handoffs=[agent])

        photo = Attachment(b"PNG", "image/png", "photo.png")
        run = await Runtime(":memory:").run(agent, "I am ana@example.com", attachments=[photo])

    assert (run.status, run.output, len(run.handoffs), last.faults) == ("done", "All done.", 3, [])
    assert (run.usage.model_calls, run.usage.cached_tokens) == (7, 6 * 40) and run.usage.cost > 0
    for provider, server in (servers | {"chat": last}).items():
        first, everything = json.dumps(server.requests[0]), json.dumps(server.requests)
        assert "UE5H" in first and THOUGHT not in first
        assert {owner for owner in NAMES if SIGNATURES[owner] in everything} == {provider} & NAMES.keys()
    assert "ORD-4417" in json.dumps(last.requests)


async def resumed(store, first_model, second_model):
    """Run until the refund needs approval, then go on as another process would."""
    agent = Agent("billing", "Refund.", tools=[tool(refund, approval=True)])
    async with Runtime(store, model=first_model) as runtime:
        run = await runtime.run(agent, "Refund ORD-4417")
    async with Runtime(store, model=second_model) as runtime:
        await runtime.approve(run.pending[0].id)
        return await runtime.resume(agent, run.id)


def refunding(provider):
    return in_turn(says(provider, "Refunding.", calls={"refund": {"order_id": "ORD-4417"}}), says(provider, "Done."))


@pytest.mark.parametrize("provider", NAMES)
async def test_request_rebuilt_from_the_journal_is_the_same(provider, tmp_path):
    with Server(refunding(provider)) as reopened:
        run = await resumed(tmp_path / "remit.db", hosted(provider, reopened), hosted(provider, reopened))
    with Server(refunding(provider)) as unbroken:
        agent = Agent("billing", "Refund.", tools=[refund])
        await Runtime(":memory:", model=hosted(provider, unbroken)).run(agent, "Refund ORD-4417")

    assert (run.status, run.output) == ("done", "Done.")
    assert SIGNATURES[provider] in json.dumps(reopened.requests[1])
    # Gemini gives no call ids, so the library makes up new ones each time.
    same = [re.sub("pyd_ai_[0-9a-f]+", "", json.dumps(server.requests[1])) for server in (reopened, unbroken)]
    assert json.loads(same[0]) == json.loads(same[1])


async def test_chat_signature_survives_reopening(tmp_path):
    signed = call("refund", order_id="ORD-4417") | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    with StrictServer(in_turn({"reasoning_content": "Hmm.", "tool_calls": [signed]}, "Done.")) as server:
        await resumed(tmp_path / "remit.db", *(ChatModel("m", base_url=server.url) for _ in range(2)))

    turn = server.requests[1]["messages"][2]
    assert (turn["reasoning_content"], turn["tool_calls"][0]["extra_content"]) == ("Hmm.", signed["extra_content"])


async def test_reasoning_stays_behind_when_the_model_is_changed(tmp_path):
    with Server(refunding("anthropic")) as before, Server(lambda _: says("openai", "Done.")) as after:
        run = await resumed(tmp_path / "remit.db", hosted("anthropic", before), hosted("openai", after))

    request = json.dumps(after.requests)
    assert run.status == "done" and "Refunding." in request
    assert THOUGHT not in request and SIGNATURES["anthropic"] not in request


async def test_receiver_that_cannot_use_an_attachment_fails_loudly():
    handoff = [call("handoff_to_reader", reason="Listen to this")]
    with StrictServer(lambda _: handoff) as first, Server(lambda _: says("anthropic", "Heard")) as second:
        reader = Agent("reader", "Read.", model=hosted("anthropic", second))
        triage = Agent("triage", "Route.", model=ChatModel("m", base_url=first.url), handoffs=[reader])
        run = await Runtime(":memory:").run(triage, "Hear", attachments=[Attachment(b"RIFF", "audio/wav", "call.wav")])

    assert (run.status, second.requests) == ("failed", [])
    assert "call.wav" in str(run.error) and "reader" in str(run.error)


@pytest.mark.parametrize("media_type", ["application/zip", "text/csv"])
async def test_an_unusable_attachment_does_not_poison_its_thread(media_type, tmp_path):
    async def run(text, *attachments):
        async with Runtime(tmp_path / "remit.db", model=ChatModel("m", base_url=server.url)) as runtime:
            return await runtime.run(Agent("reader", "Read."), text, thread="t", attachments=attachments)

    with StrictServer(lambda _: "Seen.") as server:
        await run("First", Attachment(b"earlier words", "text/plain"))
        assert "bad.file" in (await run("Second", Attachment(b"\xff", media_type, "bad.file"))).error
        assert (await run("Third", Attachment(b"later words", "Text/Plain; charset=utf-8"))).output == "Seen."

    assert all(words in str(server.requests[-1]) for words in ("earlier words", "bad.file", "later words"))


async def test_an_unusable_attachment_does_not_cross_in_later_briefs():
    model = testing.ScriptedModel([ModelError("unusable"), testing.call("handoff_to_reader", reason="Go."), "Seen."])
    triage = Agent("triage", "Route.", handoffs=[Agent("reader", "Read.")])
    runtime = Runtime(":memory:", model=model)
    zipped = Attachment(b"PK", "application/zip", "all.zip")
    assert (await runtime.run(triage, "Look", thread="t", attachments=[zipped])).status == "failed"

    run = await runtime.run(triage, "Never mind", thread="t")
    assert (run.output, run.handoffs[0].brief.attachments) == ("Seen.", ())


def test_a_file_of_no_known_type_is_text(tmp_path):
    (tmp_path / "server.unheard-of").write_text("Started.")
    assert Attachment.from_path(tmp_path / "server.unheard-of").media_type == "text/plain"


async def test_a_wrong_path_is_named():
    with StrictServer(lambda _: (404, {"error": "page not found"})) as server:
        run = await Runtime(":memory:", model=ChatModel("m", base_url=server.url)).run(Agent("a", "Help."), "Hi")
    assert "/chat/completions: HTTP 404: page not found" in run.error


async def test_failure_is_a_status_and_the_key_is_never_stored(tmp_path):
    key = "sk-" + "secret" * 4
    with StrictServer(lambda _: (401, {"error": f"Bad key {key}"})) as server:
        async with Runtime(tmp_path / "remit.db", model=ChatModel("m", base_url=server.url, api_key=key)) as runtime:
            run = await runtime.run(Agent("a", "Help."), "Hello")

    assert run.status == "failed" and "HTTP 401" in str(run.error)
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
