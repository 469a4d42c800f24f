"""A gate trips on a regression, passes noise, and never passes what it cannot tell."""

import json

import pytest

from tests.batch.shop import as_json, idle, right, rootstep, save, trial, wrong_item
from tests.batch.test_compare import version

TASKS = [f"W{number}" for number in range(20)]


def gate(before, after, conditions, *more):
    ended = rootstep("compare", before, after, "--fail-on", conditions, *more)
    return ended.exit_code, ended.stderr


def unjudged(task, **fields):
    calls = ("get_item", {"item": "B-7"}), ("update_order", {"order": task, "item": "B-9"})
    return trial(task, task, *calls, outcome=None) | fields


@pytest.fixture
def good(tmp_path):
    return save(tmp_path / "good.jsonl", *(right(task, task) for task in TASKS))


@pytest.mark.parametrize("condition", ["worse", "worse-pattern", "worse-task", "new-pattern", "new-failure"])
def test_each_gate_trips_on_a_regression_and_not_on_the_same_runs(tmp_path, condition):
    before = version(tmp_path / "old.jsonl", W1="......", W2="......", W3="ii..")
    after = version(tmp_path / "new.jsonl", W1="wwwwww", W2="wwww..", W3="....")
    assert gate(before, after, condition) == (1, f"rootstep: --fail-on tripped: {condition} (1)\n")
    assert gate(after, after, condition) == (0, "")


@pytest.mark.parametrize(
    "fields",
    [{"status": "failed"}, {"success": False}, {"passed": False}, {"exit_code": 1}, {"reward": 0}],
)
def test_the_ordinary_ways_of_writing_a_failure_trip_it(good, tmp_path, fields):
    after = save(tmp_path / "new.jsonl", *(unjudged(task, **fields) for task in TASKS))
    assert gate(good, after, "worse")[0] == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({}, "record no outcome"), ({"score": 5}, "either outcome"), ({"outcome": 500}, "either outcome")],
)
def test_it_does_not_pass_outcomes_that_it_cannot_read(good, tmp_path, fields, cause):
    after = save(tmp_path / "new.jsonl", *(unjudged(task, **fields) for task in TASKS))
    status, said = gate(good, after, "worse")
    assert (status, cause in said) == (2, True)


def test_it_does_not_pass_for_want_of_runs(good, tmp_path):
    one, most = (save(tmp_path / f"{n}.jsonl", *(right(t, t) for t in TASKS[:n])) for n in (1, 19))
    for after, cause in (
        (one, "no result for 19 of the 20 tasks"),
        (most, "no result for 1 of"),
        (version(tmp_path / "other.jsonl", X1="."), "no task in common"),
        (tmp_path / "absent", "later version has no runs"),
    ):
        status, said = gate(good, after, "worse")
        assert (status, cause in said) == (2, True)
    assert gate(good, most, "worse", "--margin", 0.05)[0] == 0
    assert "`wrose` is none of" in gate(good, good, "wrose")[1]


def test_a_rise_that_few_runs_cannot_tell_from_noise_does_not_pass(tmp_path):
    before = version(tmp_path / "old.jsonl", W1="....", W2="w...")
    after = version(tmp_path / "new.jsonl", W1="w...", W2="ww..")
    status, said = gate(before, after, "worse")
    assert (status, "too few" in said) == (2, True)
    assert gate(before, after, "worse", "--margin", 0.3)[0] == gate(after, before, "worse")[0] == 0


def test_one_new_failure_counts_only_where_trials_never_disagree(tmp_path):
    for flaky, status in (("..", 1), ("i.", 0)):
        before = version(tmp_path / "old.jsonl", W1="..", W2=flaky)
        after = version(tmp_path / "new.jsonl", W1="ww", W2=flaky)
        assert gate(before, after, "new-failure")[0] == gate(before, after, "new-pattern")[0] == status


def test_a_gain_in_one_suite_does_not_hide_a_loss_in_another(tmp_path):
    def suites(name, **kinds):
        trials = (kind(f"{suite}{t}", t) | {"suite": suite} for suite, kind in kinds.items() for t in TASKS)
        return save(tmp_path / name, *trials)

    before, after = suites("old.jsonl", shop=right, bank=idle), suites("new.jsonl", shop=idle, bank=right)
    found = as_json("compare", before, after)
    assert found["failures"]["direction"] == "same"
    assert [(s["suite"], s["change"]["direction"]) for s in found["suites"]] == [
        ("shop", "new"),
        ("bank", "gone"),
    ]
    ended = rootstep("compare", before, after, "--fail-on", "worse")
    assert (ended.exit_code, ended.stdout.startswith("Worse in shop")) == (1, True)


def test_both_versions_show_what_they_spent(tmp_path):
    def spending(name, tokens):
        one = right("a", "W1")
        one["messages"][-1]["usage"] = {"prompt_tokens": tokens, "completion_tokens": 10}
        return save(tmp_path / name, one)

    text = rootstep("compare", spending("old.jsonl", 90), spending("new.jsonl", 1990)).stdout
    assert "100 tokens a run" in text and "2,000 tokens a run" in text


@pytest.mark.parametrize(
    ("table", "status", "said"),
    [
        ("run,exit_code\nW0,0", 0, ""),
        ("run,exit_code\nW0,1", 1, "tripped"),
        ("run,status\nW0,500", 2, "either outcome"),
        ("run,outcome\nW0,500", 2, "either outcome"),
        ("run,outcome\nother,succeeded", 2, "no row matches a run"),
    ],
)
def test_an_outcomes_file_is_read_as_meant_or_refused(tmp_path, table, status, said):
    (tmp_path / "outcomes.csv").write_text(table)
    runs = save(tmp_path / "run.jsonl", unjudged("W0", outcome="succeeded" if "other" in table else None))
    ended = rootstep("diagnose", runs, "--outcomes", tmp_path / "outcomes.csv", "--fail-on", "failed")
    assert (ended.exit_code, said in ended.stderr) == (status, True)


def test_the_gate_on_runs(tmp_path):
    runs = save(tmp_path / "runs.jsonl", right("good", "W1"), wrong_item("bad", "W1"))
    for condition in ("failed", "suspected", "wrong-write"):
        assert rootstep("diagnose", runs, "--fail-on", condition).exit_code == 1
        assert rootstep("diagnose", runs, "--run", "good", "--fail-on", condition).exit_code == 0
    ended = rootstep("diagnose", save(tmp_path / "open.jsonl", unjudged("W1")), "--fail-on", "failed")
    assert (ended.exit_code, "no outcome is recorded" in ended.stderr) == (2, True)


def test_a_given_outcome_only_fills_in_what_is_unknown(tmp_path):
    runs = save(tmp_path / "runs.jsonl", right("good", "W1"), wrong_item("bad", "W1", outcome=None))
    good, bad = map(
        json.loads, rootstep("diagnose", runs, "--outcome", "failed", "--json").stdout.splitlines()
    )
    assert (good["outcome"], bad["outcome"], bad["twin"]) == ("succeeded", "failed", "good")


@pytest.mark.parametrize(("owns", "twin"), [(["W5892"], None), (["W5892", "W1001"], "succeeded")])
def test_a_run_on_records_that_this_one_never_met_is_no_twin(tmp_path, owns, twin):
    def customer(orders, outcome):
        calls = ("get_my_orders", {}), ("cancel_order", {"order_id": orders[0]})
        one = trial(outcome, "mine", *calls, outcome=outcome, answer=json.dumps({"orders": orders}))
        return one | {"task_id": None}

    runs = save(tmp_path / "runs.jsonl", customer(["W1001"], "succeeded"), customer(owns, "failed"))
    assert as_json("diagnose", runs, "--run", "failed")["twin"] == twin


@pytest.mark.parametrize(
    ("request_", "theirs", "twin"),
    [
        ("Cancel the standby order for Lisbon.", "Lisbon standby", "succeeded"),
        ("Cancel my standby order for Lisbon.", "Lisbon standby", None),
        ("Cancel the standby order for Lisbon.", "Lisbon", None),
        ("Cancel the standby order for Lisbon.", "Lisbon standby of C-9921", None),
    ],
)
def test_a_twin_that_only_searched_better_is_kept(tmp_path, request_, theirs, twin):
    def attempt(query, order, outcome):
        calls = ("search_orders", {"query": query}), ("cancel_order", {"order_id": order})
        one = trial(outcome, "", *calls, outcome=outcome, answer=json.dumps({"id": order}))
        return one | {
            "task_id": None,
            "messages": [{"role": "user", "content": request_}, *one["messages"][3:]],
        }

    pair = attempt(theirs, "W1001", "succeeded"), attempt("Lisbon", "W5892", "failed")
    diagnosis = as_json("diagnose", save(tmp_path / "runs.jsonl", *pair), "--run", "failed")
    assert (diagnosis["twin"], "W1001" in json.dumps(diagnosis)) == (twin, bool(twin))


@pytest.mark.parametrize(("scores", "status"), [([0.05] * 12, 1), ([0.85, 0.95] * 6, 0), ([0.99] * 12, 0)])
def test_partial_scores_count_where_a_task_fails_in_both_versions(tmp_path, scores, status):
    def version(name, scores):
        runs = (trial(f"{name}{n}", f"W{n}", outcome=None) | {"score": s} for n, s in enumerate(scores))
        return save(tmp_path / f"{name}.jsonl", *runs)

    ended = rootstep("compare", version("a", [0.9] * 12), version("b", scores), "--fail-on", "worse")
    assert (ended.exit_code, ended.stdout.startswith("Worse: the score fell in 12")) == (status, bool(status))


def test_the_same_opening_words_are_not_the_same_task(tmp_path):
    def customer(order, outcome):
        call = {"id": "c", "function": {"name": "cancel_order", "arguments": json.dumps({"order_id": order})}}
        messages = [
            {"role": "user", "content": "I want to cancel my order"},
            {"role": "assistant", "content": "Which one?"},
            {"role": "user", "content": f"It is {order}."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "cancelled"},
        ]
        return {"id": outcome, "outcome": outcome, "messages": messages}

    runs = save(tmp_path / "runs.jsonl", customer("W1001", "succeeded"), customer("W5892", "failed"))
    found = as_json("diagnose", runs, "--run", "failed")
    assert (found["twin"], "W1001" in json.dumps(found)) == (None, False)
    runs = save(tmp_path / "runs.jsonl", customer("W1001", "succeeded"), customer("W1001", "failed"))
    assert as_json("diagnose", runs, "--run", "failed")["twin"] == "succeeded"
