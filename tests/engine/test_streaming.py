from contextlib import aclosing

from remit import Agent
from remit.testing import call
from tests.engine.shop import Slow


async def test_a_run_does_not_wait_for_its_reader_and_the_reader_misses_nothing(scripted):
    slow, answer = Slow(effect="read"), " ".join(["word"] * 2000)
    slow.release.set()
    agent = Agent("a", "", tools=[slow.tool])
    runtime, _ = scripted([call("slow"), answer, "Next."])
    stream = runtime.stream(agent, "Go", thread="t", run_id="unread")
    assert (await anext(stream)).kind == "run_started"

    await runtime.run(agent, "And then?", thread="t", if_busy="queue")
    assert (await runtime.get("unread")).status == "done"

    rest = [event async for event in stream]
    assert "".join(event.text for event in rest if event.kind == "text_delta") == answer
    assert (rest[-1].kind, rest[-1].status) == ("run_stopped", "done")


async def test_a_reader_that_leaves_interrupts_the_run_and_it_can_be_resumed(scripted):
    slow = Slow(effect="read")
    agent = Agent("a", "", tools=[slow.tool])
    runtime, _ = scripted([call("slow"), "Done."])
    async with aclosing(runtime.stream(agent, "Go", run_id="left")) as stream:
        await anext(stream)
        await slow.entered.wait()
    assert slow.unwound

    slow.release.set()
    assert (await runtime.resume(agent, "left")).output == "Done."
