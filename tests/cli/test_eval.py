import json
from pathlib import Path

import pytest

from remit.testing import ScriptedModel


def write_cases(*cases):
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))


@pytest.fixture(autouse=True)
def cases(folder):
    write_cases(
        {"input": "whoami x", "metadata": {"user": "ana"}, "expect": {"contains": ["ana", "the database"]}},
        {"input": "escalate now", "expect": {"agent": "manager"}},
        {"id": "pays", "input": "pay 5", "expect": {"calls": "pay"}},
    )


def test_a_threshold_fails_the_job_and_nothing_is_approved_unasked(remit):
    told = remit("eval", "desk.py", "cases.jsonl", "--repeat", "2", "--fail-under", "0.9", code=1)
    assert "pay did not succeed: Denied" in told.stdout and "4/6" in told.stdout and "66.7%" in told.stderr
    assert not Path("effects.txt").exists()
    remit("eval", "desk.py", "cases.jsonl", "--approve", "pay", "--fail-under", "1")


def test_the_same_name_goes_on_and_no_name_starts_afresh(remit):
    for options, payments in [(["--name", "a"], 1), (["--name", "a"], 1), ([], 2)]:
        remit("eval", "desk.py", "cases.jsonl", "--approve", "all", *options)
        assert len(Path("effects.txt").read_text().splitlines()) == payments


def test_variants_side_by_side(remit):
    options = ["-v", "on_question=refine", "-v", "agent=manager", "-v", "collapsed", "--approve", "pay"]
    scores = json.loads(remit("eval", "desk.py", "cases.jsonl", *options, "--json").stdout)["variants"]
    assert [(it["variant"], it["passed"], it["trials"]) for it in scores] == [
        ("team", 3, 3),
        ("on_question=refine", 3, 3),
        ("agent=manager", 0, 2),
        ("collapsed", 0, 2),  # the script has no part for it
    ]
    assert (
        "agent=manager against the team: inconclusive, -100 points"
        in remit("eval", "desk.py", "cases.jsonl", *options).stdout
    )


def test_another_model_is_given_to_every_agent(remit, monkeypatch):
    small = ScriptedModel(lambda _: "Small.")
    monkeypatch.setattr("remit.models.resolve._from_string", {"ollama:small": small}.get)
    write_cases({"input": "Hi", "expect": {"output": "Small."}})
    scores = json.loads(remit("eval", "desk.py", "cases.jsonl", "-v", "model=ollama:small", "--json").stdout)
    assert [it["passed"] for it in scores["variants"]] == [0, 1]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["nope.jsonl"], "Cannot read nope.jsonl"),
        (["desk.py"], "desk.py, line 1: not JSON"),
        (["cases.jsonl", "-v", "tiny"], "is not a variant"),
        (["cases.jsonl", "-v", "model=tiny"], "does not name a model"),
        (["cases.jsonl", "-v", "agent=runtime"], "no agent in a variable called 'runtime'"),
        (["cases.jsonl", "--name", "a\nb"], "--name must be one line"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(remit, words, problem):
    assert problem in remit("eval", "desk.py", *words, "--approve", "all", code=2).stderr
    assert not Path("effects.txt").exists()


DOUBLER = """
from remit import Brief, Task, flow

class Job(Brief):
    number: int

@flow
async def agent(task: Task, job: Job) -> int:
    return job.number * 2
"""


def test_a_root_with_a_contract_takes_its_fields_as_input(remit):
    Path("doubler.py").write_text(DOUBLER)
    good = {"input": {"number": 2}, "expect": {"output": 4}}
    write_cases(good, {"input": [{"number": "two"}]})
    assert "Case 'line 2': agent takes a Job. number" in remit("eval", "doubler.py", "cases.jsonl", code=2).stderr
    assert json.loads(remit("runs", "--json").stdout) == []
    write_cases(good)
    assert "Playing 1 case." in remit("eval", "doubler.py", "cases.jsonl", "--fail-under", "1").stderr
