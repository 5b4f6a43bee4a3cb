from remit import Agent, Memory, Runtime
from remit.runtime import journal_of
from remit.testing import ScriptedModel

AGENT = Agent("keeper", "Keep the log.", memory=Memory(tokens=600))


async def steps_to_open(path, thread):
    """The instructions that SQLite runs to read for one more run in a new runtime: a cost that needs no clock."""
    steps = []
    async with Runtime(path, model=ScriptedModel(["Noted."])) as runtime:
        await journal_of(runtime).database.read(lambda c: c.set_progress_handler(lambda: steps.append(1), 1))
        await runtime.run(AGENT, "All is well.", thread=thread)
    return len(steps)


async def test_opening_a_thread_reads_no_more_as_it_ages(tmp_path):
    async with Runtime(tmp_path / "log.db", model=ScriptedModel(lambda request: "Noted.")) as runtime:
        for thread, runs in (("young", 40), ("old", 400)):
            for _ in range(runs):
                await runtime.run(AGENT, "All is well.", thread=thread)

    # The cost rises and falls between compactions, so take in whole cycles of them.
    young, old = [[await steps_to_open(tmp_path / "log.db", thread) for _ in range(30)] for thread in ("young", "old")]

    assert 0 < sum(old) < 1.5 * sum(young)
