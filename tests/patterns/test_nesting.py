"""Every pattern in every other, with a question and an approval at the bottom, and interrupted along the way."""

import asyncio
from itertools import count, product

import pytest
from pydantic import BaseModel

from remit import Agent, Context, Runtime, tool
from remit.patterns import SendBack, dialogue, escalate, pipeline, stages
from remit.testing import ScriptedModel, call, text_of

STRIDE = 17  # events between one interruption and the next; 1 tries them all


class Note(BaseModel):
    note: str


def helper(role, level, **options):
    return Agent(f"{role}_{level}", "Help.", **options)


def in_pipeline(inner, level):
    first = helper("noter", level, gives=Note)
    return pipeline(first, inner, back=[SendBack(inner, to=first)], name=f"pipeline_{level}")


PATTERNS = {
    "pipeline": in_pipeline,
    "escalate": lambda inner, level: escalate(helper("refuser", level), inner, name=f"escalate_{level}"),
    "stages": lambda inner, level: stages(helper("noter", level, gives=Note), inner, name=f"stages_{level}"),
    "dialogue": lambda inner, level: dialogue(
        inner, helper("voice", level), helper("noter", level, gives=Note), name=f"dialogue_{level}"
    ),
}


def respond(request):
    """Depends on the request alone, so it can be asked again after an interruption."""
    role, last = request.agent.partition("_")[0], request.messages[-1].text
    if role == "payer":
        if "paid in full" in last:
            return "Paid."
        return call("pay") if "euros" in text_of(request) else call("ask", question="Which currency?")
    return {"noter": call("finish", note="n"), "refuser": call("reject", reason="No."), "voice": "{{plan}}"}[role]


class Desk:
    """A team, and a person who answers and approves. Every step is taken by a new runtime."""

    def __init__(self, store, outer, inner, stop_at=None):
        self.store, self.stop_at = store, stop_at
        self.payments, self.asked, self.events, self.interrupted = set(), [], 0, False

        @tool(effect="idempotent", approval=True)
        def pay(context: Context) -> str:
            """Pay."""
            self.payments.add(context.idempotency_key)
            return "paid in full"

        self.team = PATTERNS[outer](PATTERNS[inner](Agent("payer", "Pay.", tools=[pay]), 2), 1)

    async def say(self, text, run_id):
        while True:
            async with Runtime(self.store, model=ScriptedModel(respond)) as runtime:
                self.running = asyncio.create_task(
                    runtime.run(self.team, text, thread="t", run_id=run_id, on_event=self._count)
                )
                await asyncio.wait([self.running])
                if self.running.cancelled():
                    continue
                if (run := self.running.result()).status != "waiting":
                    return run
                for request in run.pending:
                    self.asked.append(request.question or request.tool)
                    await (runtime.answer(request.id, "euros") if request.question else runtime.approve(request.id))

    def _count(self, event):
        self.events += event.kind != "text_delta"
        if self.events == self.stop_at and not self.interrupted:
            self.interrupted = True
            self.running.cancel()

    async def check(self):
        run = await self.say("Pay the bill", "first")
        if run.output == "Which currency?":  # in a conversation, a question is the reply
            self.asked.append(run.output)
            run = await self.say("euros", "second")
        assert (run.status, run.output) == ("done", "Paid."), run.error
        assert self.asked == ["Which currency?", "pay"]
        assert len(self.payments) == 1


@pytest.mark.parametrize(("outer", "inner"), list(product(PATTERNS, repeat=2)))
async def test_questions_and_approvals_pass_through_two_patterns(tmp_path, outer, inner):
    await Desk(tmp_path / "remit.db", outer, inner).check()


@pytest.mark.parametrize(
    ("outer", "inner"),
    [("pipeline", "stages"), ("escalate", "dialogue"), ("stages", "escalate"), ("dialogue", "pipeline")],
)
async def test_a_nest_can_be_interrupted_and_resumed(tmp_path, outer, inner):
    for stop_at in count(3, STRIDE):
        desk = Desk(tmp_path / f"{stop_at}.db", outer, inner, stop_at)
        await desk.check()
        if not desk.interrupted:
            break
    assert stop_at > 30


async def test_a_supervisor_answers_a_question_from_inside_a_pattern(scripted):
    def answer(request):
        task_id = request.messages[-1].text.split()[1]
        return call("stages_1", goal="euros", task_id=task_id)

    boss = Agent("boss", "Delegate.", tools=[PATTERNS["stages"](Agent("payer", "Pay."), 1)])
    runtime, model = scripted(
        boss=[call("stages_1", goal="Pay"), answer, "Done."],
        noter_1=[call("finish", note="n")],
        payer=[call("ask", question="Which currency?"), "Paid."],
    )
    assert (await runtime.run(boss, "Pay the bill")).output == "Done."
    assert "outcome: question\nWhich currency?" in text_of(model.seen_by("boss")[1])
    assert "euros" in text_of(model.seen_by("payer")[1])
