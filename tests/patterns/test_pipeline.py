from dataclasses import dataclass
from typing import Any

import pytest
from pydantic import BaseModel, Field, create_model

from remit import Agent, Brief, Grounded, UsageError
from remit.patterns import SendBack, pipeline
from remit.testing import call, text_of


class Draft(BaseModel):
    title: str
    words: int


class ToEdit(Brief):
    title: str


class Review(BaseModel):
    problem: str | None = None


author = Agent("author", "Write.", gives=Draft)
editor = Agent("editor", "Edit.", takes=ToEdit)
critic = Agent("critic", "Judge.", gives=Review)
DRAFT = call("finish", title="Tides", words=900)


def reviewed(**options):
    return pipeline(author, editor, critic, back=[SendBack(critic, to=author, when=lambda it: it.problem, **options)])


async def test_a_contract_is_filled_from_the_output_before_and_other_outputs_are_shown_whole(scripted):
    runtime, model = scripted(author=[DRAFT], editor=["Tides, tightened"], critic=[call("finish")])
    run = await runtime.run(pipeline(author, editor, critic), "An essay on tides")

    assert run.output == Review()
    assert run.handoffs[1].brief.title == "Tides"
    shown = text_of(model.seen_by("critic")[0])
    assert "From editor: Tides, tightened" in shown
    assert shown.endswith("Your task: An essay on tides")
    assert "The user says" not in shown


async def test_the_pipelines_own_contract_reaches_a_later_stage(scripted):
    class Job(Brief):
        language: str

    translator = Agent("translator", "Translate.", takes=Job)
    runtime, _ = scripted(author=[DRAFT], translator=["Marées"])
    run = await runtime.run(pipeline(author, translator, takes=Job), Job(goal="An essay", language="fr"))
    assert (run.output, run.handoffs[1].brief.language) == ("Marées", "fr")


async def test_work_goes_back_to_the_same_child_and_through_every_stage_between(scripted):
    runtime, model = scripted(
        author=[DRAFT, call("finish", title="Spring tides", words=950)],
        editor=["first", "second"],
        critic=[call("finish", problem="Explain spring tides."), call("finish")],
    )
    run = await runtime.run(reviewed(), "An essay")

    assert run.output == Review()
    assert [it.receiver for it in run.handoffs] == ["author", "editor", "critic"] * 2
    again = text_of(model.seen_by("author")[1])
    assert '"words":900' in again
    assert again.endswith("Your task: Explain spring tides.")
    assert run.handoffs[4].brief.title == "Spring tides"


@pytest.mark.parametrize(("then", "status"), [("fail", "failed"), ("continue", "done")])
async def test_a_way_back_is_bounded(scripted, then, status):
    runtime, _ = scripted(author=[DRAFT] * 2, editor=["ok"] * 2, critic=[call("finish", problem="Dull.")] * 2)
    run = await runtime.run(reviewed(times=1, then=then), "An essay")
    assert run.status == status
    assert (
        run.output == Review(problem="Dull.")
        or "critic is not satisfied after 2 round(s) of author: Dull." in run.error
    )


async def test_a_rejection_takes_the_way_back_with_its_reason(scripted):
    runtime, model = scripted(author=[DRAFT] * 2, editor=[call("reject", reason="Too long."), "ok"])
    run = await runtime.run(pipeline(author, editor, back=[SendBack(editor, to=author)]), "An essay")
    assert run.output == "ok"
    assert text_of(model.seen_by("author")[1]).endswith("editor sent the work back: Too long.")


async def test_without_a_way_back_a_rejection_ends_the_pipeline(scripted):
    runtime, _ = scripted(author=[DRAFT], editor=[call("reject", reason="Not my field.")])
    run = await runtime.run(pipeline(author, editor, critic), "An essay")
    assert run.status == "rejected"
    assert "Not my field." in run.error


async def test_a_typed_brief_can_go_back(scripted):
    retitle = SendBack(critic, to=editor, when=lambda it: it.problem and ToEdit(goal="Retitle.", title=it.problem))
    runtime, _ = scripted(author=[DRAFT], editor=["a", "b"], critic=[call("finish", problem="Ebb"), call("finish")])
    run = await runtime.run(pipeline(author, editor, critic, back=[retitle]), "An essay")
    assert (run.handoffs[3].brief.goal, run.handoffs[3].brief.title) == ("Retitle.", "Ebb")


async def test_a_value_that_breaks_a_contract_is_named(scripted):
    class Short(Brief):
        words: int = Field(le=500)

    runtime, _ = scripted(author=[DRAFT])
    run = await runtime.run(pipeline(author, editor.replace(takes=Short)), "An essay")
    assert "editor cannot take what it was given. words: Input should be less than or equal to 500" in run.error


async def test_passing_through_a_pipeline_does_not_ground_an_invention(scripted):
    class Sourced(Brief):
        title: Grounded[str]

    runtime, _ = scripted(author=[DRAFT])
    run = await runtime.run(pipeline(author, editor.replace(takes=Sourced)), "An essay")
    assert "did not come from the user or from a tool" in run.error


async def test_a_declined_question_lets_the_stage_go_on(scripted):
    runtime, model = scripted(author=[call("ask", question="How long?"), DRAFT], editor=["ok"])
    team = pipeline(author, editor)
    run = await runtime.run(team, "An essay")
    await runtime.deny(run.pending[0].id, "You decide.")
    assert (await runtime.resume(team, run.id)).output == "ok"
    assert "You decide." in text_of(model.seen_by("author")[1])


@dataclass
class Lookalike:
    title: str


class Tree(BaseModel):
    branches: "list[Tree]"


def joined(given, wanted):
    source = Agent("source", "", gives=create_model("Given", value=(given, ...)))
    return pipeline(source, Agent("sink", "", takes=create_model("Wanted", __base__=Brief, value=(wanted, ...))))


@pytest.mark.parametrize(
    ("given", "wanted"),
    [(int, float), (str, str | None), (list[str], tuple[str, ...]), (Draft, Lookalike), (Any, int), (Tree, Tree)],
)
def test_types_that_fit(given, wanted):
    assert joined(given, wanted).name == "source_pipeline"


@pytest.mark.parametrize(
    ("given", "wanted", "message"),
    [
        (str, int, "sink takes value as integer, but source gives it as string"),
        (str | None, str, "gives it as string or null"),
        (list[str], list[int], r"as \[integer\], but source gives it as \[string\]"),
        (Lookalike, Draft, "as {title, words}, but source gives it as {title}"),
    ],
)
def test_types_that_do_not(given, wanted, message):
    with pytest.raises(UsageError, match=message):
        joined(given, wanted)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pipeline(critic, editor), "editor takes title, which nothing before it gives.*problem"),
        (lambda: pipeline([author, editor]), "one to an argument"),
        (lambda: pipeline(author), "at least two"),
        (lambda: pipeline(author, author), "two agents called 'author'"),
        (lambda: pipeline(author, editor, back=[SendBack(author, to=editor)]), "in that order"),
        (lambda: pipeline(author, editor, back=[SendBack(critic, to=author)]), "must be stages"),
        (lambda: pipeline(author, editor, back=SendBack(editor, to=author)), "a list of SendBack"),
        (lambda: SendBack(editor, to=author, times=-1), "times must be"),
    ],
)
def test_mistakes_are_refused_when_it_is_built(build, message):
    with pytest.raises(UsageError, match=message):
        build()


async def test_a_set_is_passed_on_in_one_order_so_that_another_process_can_resume(scripted):
    class Tags(BaseModel):
        tags: set[str]

    runtime, model = scripted(tagger=[call("finish", tags=list("fedcba"))], critic=[call("finish")])
    await runtime.run(pipeline(Agent("tagger", "Tag.", gives=Tags), critic), "Go")
    assert 'From tagger: {"tags":["a","b","c","d","e","f"]}' in text_of(model.seen_by("critic")[0])


@pytest.mark.parametrize("option", [{"model": "ollama:qwen3"}, {"check": lambda output: "Never."}])
def test_an_option_that_only_an_agent_has_is_refused_rather_than_ignored(option):
    with pytest.raises(UsageError, match="A pattern has no option"):
        pipeline(Agent("first", "Begin."), Agent("second", "End."), **option)
