import asyncio
import time
from pathlib import Path

import pytest

from remit import Agent, NotFound, Runtime, flow
from remit.engine.runs.erasing import prune_threads
from remit.runtime import runner_of
from remit.testing import ScriptedModel, call, text_of
from tests.cli.support import json_of, terminal

analyst = Agent("analyst", "Count.", on_question="hybrid")


@flow
async def office(task, brief):
    child = await task.delegate(analyst, "Count the money.")
    await child.send(brief.request)
    return "Counted."


def learn(store, thread, answer):
    """Gives the analyst's first request."""
    model = ScriptedModel([call("ask", question="Which currency?"), "Ten."])
    assert Runtime(store, model=model).run_sync(office, answer, thread=thread).status == "done"
    return text_of(model.requests[0])


def context(remit, thread, *words):
    return remit("run", "desk.py", "context", "-t", thread, *words).stdout


def test_feedback_is_given_listed_and_withdrawn(remit):
    first = remit("tell", "t", "Be brief.")
    assert "has had no run in this store yet" in first.stderr
    remit("tell", "t", "Mind the gap.", "--once")
    assert [it["pin"] for it in json_of(remit("feedback", "t", "--json"))] == [True, False]

    seen = remit("run", "desk.py", "hi", "-t", "t").stderr
    assert "Be brief." in seen
    assert remit("feedback", "t").stdout.split() == f"ID LASTS TEXT {first.stdout} pinned Be brief.".split()

    remit("withdraw", first.stdout.strip())
    assert json_of(remit("feedback", "t", "--json")) == []
    assert "No feedback" in remit("withdraw", first.stdout.strip(), code=2).stderr


def test_a_lesson_leaves_its_thread_only_while_it_is_promoted(remit):
    learn("remit.db", "ana", "Always in euros.")
    [lesson] = json_of(remit("lessons", "--json"))
    assert "Which currency?  Always in euros." in remit("lessons", "-t", "ana").stdout
    assert "euros" not in learn("remit.db", "ben", "Pounds.")

    remit("lessons", "--promote", lesson["id"])
    assert "Always in euros." in learn("remit.db", "chloe", "Francs.")
    assert lesson["id"] in remit("prune", "--older-than", "0s", "--dry-run").stderr

    remit("lessons", "--forget", lesson["id"])
    assert "euros" not in learn("remit.db", "dev", "Rupees.")
    assert "There is no lesson" in remit("lessons", "--promote", lesson["id"], code=2).stderr


def test_deleting_a_thread_leaves_no_trace_in_any_file(remit):
    def stored():
        return b"".join(path.read_bytes() for path in Path().glob("remit.db*") if path.is_file())

    bystander = Runtime("remit.db")  # while it is open, SQLite does not tidy up by itself
    Path("scan.png").write_bytes(b"SECRET-bytes" * 5000)
    learn("remit.db", "SECRET-name", "SECRET-lesson")
    remit("run", "desk.py", "SECRET-long " * 5000, "-t", "SECRET-name", "--attach", "scan.png")
    remit("run", "desk.py", "pay SECRET-sum", "-t", "SECRET-name", "--metadata", '{"a": "SECRET-meta"}', code=3)
    remit("tell", "SECRET-name", "SECRET-feedback")
    remit("run", "desk.py", "harmless", "-t", "other")
    assert all(b"SECRET-" + it in stored() for it in (b"lesson", b"long", b"sum", b"meta", b"feedback"))

    assert "pass --yes" in remit("delete", "SECRET-name", code=2).stderr
    remit("delete", "SECRET-name", "--yes")

    assert b"SECRET" not in stored()
    assert b"U0VDUkVU" not in stored()  # the attachment, in base64
    assert "harmless" in context(remit, "other")
    asyncio.run(bystander.aclose())


async def test_a_deleted_thread_starts_afresh_in_every_runtime(store):
    agent, model = Agent("a", "Help."), ScriptedModel(lambda request: "Noted.")
    async with Runtime(store, model=model) as one, Runtime(store) as other:
        run = await one.run(agent, "my secret", thread="t")
        await other.delete_thread("t")

        for gone in (one.get(run.id), other.delete_thread("t")):
            with pytest.raises(NotFound):
                await gone
        await one.run(agent, "hello", thread="t")

    assert text_of(model.requests[-1]) == "hello"


def test_prune_erases_what_is_idle_and_finished(remit, store):
    at = ("--store", store)
    remit("run", "desk.py", "ancient", "-t", "old", *at)
    remit("run", "desk.py", "pay 1", "-t", "waiting", *at, code=3)

    assert remit("prune", "--older-than", "1d", *at).stdout == "Erased 0 threads.\n"
    assert remit("prune", "--older-than", "0s", "--dry-run", *at).stdout == "old\n"
    assert "pass --yes" in remit("prune", "--older-than", "0s", *at, code=2).stderr
    assert "such as 30d" in remit("prune", "--older-than", "30", *at, code=2).stderr
    assert remit("prune", "--older-than", "0s", "--yes", *at).stdout == "Erased 1 thread.\n"

    assert len(json_of(remit("pending", "--json", *at))) == 1
    assert "ancient" not in context(remit, "old", *at)


async def test_prune_spares_a_thread_that_was_used_after_it_was_listed():
    async with Runtime(":memory:", model=ScriptedModel(["Hello."])) as runtime:
        since = time.time()
        run = await runtime.run(Agent("a", "Help."), "hi", thread="t")

        assert await prune_threads(runner_of(runtime), ["t"], since) == []
        assert (await runtime.get(run.id)).output == "Hello."


def test_at_a_terminal_delete_asks_first(remit):
    remit("run", "desk.py", "keep this", "-t", "t")

    with terminal("delete", "t") as deleting:
        deleting.reply("for good?", "n\n")
        assert deleting.finish() == 1

    assert "keep this" in context(remit, "t")
