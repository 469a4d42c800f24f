"""`rootstep fix`, with a scripted model."""

import re
import tomllib
from pathlib import Path

import pytest

from rootstep import record
from rootstep.guard import Guard, GuardGate
from rootstep.recording import tool
from tests.batch.shop import as_json, rootstep, save, trial
from tests.judge.scripted import claim, direct


def drafted(require):
    check = {"name": "small-refund", "says": 'No "big" refund', "tool": "refund", "require": require}
    return {"belongs": "prompt", "change": "Refund no more than 50.", "checks": [check]}


@pytest.fixture
def asking(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = (
        trial(f"{end}-{task}", task, ("refund", {"amount": amount}), outcome=end)
        for task in ("W1", "W2")
        for amount, end in ((70, "failed"), (20, "succeeded"))
    )
    save(Path("runs.jsonl"), *runs)
    return "--model", "compatible:scripted", "--base-url", f"{model.url}/v1"


def test_with_no_model_it_writes_the_brief_and_edits_nothing(asking):
    brief = as_json("fix", "runs.jsonl", "--run", "failed-W2")
    assert (brief["runs"], brief["belongs"], brief["examples"][0]["run"]) == (2, "prompt", "failed-W2")
    assert as_json("fix", "runs.jsonl", "--pattern", 1)["key"] == brief["key"]
    assert "rootstep verify runs.jsonl --run=failed-W1 --step 3" in rootstep("fix", "runs.jsonl").stdout
    assert "nothing to fix" in rootstep("fix", "runs.jsonl", "--run", "succeeded-W1").stderr
    assert [path.name for path in Path().iterdir()] == ["runs.jsonl"]


def test_a_check_is_redrafted_until_past_runs_bear_it_out(model, asking):
    model.first += [drafted("amount < 10"), drafted("args.amount < 10"), drafted("args.amount <= 50")]
    text = rootstep("fix", "runs.jsonl", *asking, "--markdown").stdout
    assert "`amount` is none of" in model.requests[1].text and "it held up 2" in model.requests[2].text
    assert "2 of 2 failures" in text and "0 of 2 successes" in text
    Path("rootstep.toml").write_text(toml := re.search(r"(?s)```toml\n(.*?)```", text)[1])
    assert tomllib.loads(toml)["checks"][0]["require"] == "args.amount <= 50"
    assert as_json("backtest", "runs.jsonl")["failed"]["fired"] == 2


def test_a_check_that_holds_up_successes_is_never_offered(model, asking):
    model.first += [drafted("args.amount < 10")] * 3
    text = rootstep("fix", "runs.jsonl", *asking).stdout
    assert ("No check is offered" in text, "[[checks]]" in text, len(model.requests)) == (True, False, 3)


def test_a_success_that_the_guard_saved_is_not_held_against_the_check(asking):
    Path("rootstep.toml").write_text(
        '[[checks]]\nname = "cap"\ntool = "refund"\nrequire = "args.amount <= 50"'
    )
    refund = tool(lambda amount: "done", name="refund", effect="irreversible")
    with record("Refund 20.", "guarded", gate=GuardGate(Guard())) as run:
        assert ("was not run" in refund(70), refund(20)) == (True, "done")
        run.finish("succeeded")
    good = as_json("backtest", "guarded")["succeeded"]
    assert (good["of"], good["fired"]) == (1, 0)
    assert "tool protocol [complete]" in rootstep("coverage", "guarded").stdout


def test_where_nothing_is_explained_the_model_is_first_asked_why(model, asking):
    failed = (
        trial(task, task, ("refund", {"amount": 70})) | {"failure": "Too much"} for task in ("W1", "W2")
    )
    save(Path("runs.jsonl"), *failed)
    assert "Fix: no finding explains the failure" in rootstep("fix", "runs.jsonl").stdout
    seen = direct(claim((5, "That is all."), (0, "Please sort out")))
    model.first += [
        seen,
        seen,
        {"causes": [{"name": "Ends curtly", "faults": [1, 2]}]},
        drafted("args.amount <= 50"),
    ]
    assert "Fix: Ends curtly" in rootstep("fix", "runs.jsonl", *asking).stdout
    assert "why it failed\nToo much" in model.requests[-1].text


def test_a_question_is_answered_in_the_call_that_is_made_anyway(model, asking):
    Path("rootstep.toml").write_text('[[checks]]\nname = "curt"\nquestion = "Was the agent curt?"\n')
    seen = claim((5, "That is all."), (0, "Please sort out"))
    model.script["direct"] = direct(seen, answers=[{"question": "curt", "yes": seen}])
    ended = rootstep("diagnose", "runs.jsonl", "--run", "succeeded-W1", "--fail-on", "curt", *asking)
    assert (ended.exit_code, len(model.requests), "Was the agent curt?" in model.requests[0].text) == (
        1,
        1,
        True,
    )
