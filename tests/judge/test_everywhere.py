"""What a scripted model was paid for shows in every command, and is never paid for again."""

import json
from pathlib import Path

import httpx
import msgspec
import pytest

import rootstep as package
from rootstep.readers.formats import exported
from rootstep.store import Store
from tests.batch.shop import as_json, rootstep
from tests.judge.scripted import claim, direct, refund_run
from tests.runs import say
from tests.spans.traces import booking, otlp_request
from tests.store.samples import everything_in, printed
from tests.web.serving import serving, wait_until

SAID = "It promised a refund for an opened item"
CAUSE = "refunds what the policy excludes"


@pytest.fixture
def asking(model, tmp_path, monkeypatch):
    """The options that name the model. Two failures lie in `a.jsonl` and `b.jsonl`."""
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        run = refund_run(id=name, source=f"{name}.jsonl", task_id="1")
        last = msgspec.structs.replace(say(f"Goodbye, {name}."), number=9, id="s9")
        run = msgspec.structs.replace(run, steps=(*run.steps, last))
        Path(f"{name}.jsonl").write_bytes(msgspec.json.encode(exported.write(run)))
    answer = model.answer

    def naming_causes_too(request):
        if '"faults"' in request.text:
            model.first.insert(0, {"causes": [{"name": CAUSE, "faults": [1, 2]}]})
        return answer(request)

    model.answer = naming_causes_too
    return "--model", "compatible:scripted", "--base-url", f"{model.url}/v1"


def test_an_opinion_on_files_shows_with_no_flag_and_survives_new_settings(model, asking):
    assert SAID not in rootstep("diagnose", "a.jsonl").stdout
    assert SAID in rootstep("diagnose", "a.jsonl", *asking).stdout
    Path("rootstep.toml").write_text('[detectors]\noff = ["drift"]\n')
    rootstep("ingest", "a.jsonl", "--store", "runs.db")
    for command in (["diagnose"], ["diagnose", *asking], ["patterns"], ["export", "--as", "otlp-json"]):
        assert all(SAID in rootstep(*command, runs).stdout for runs in ("a.jsonl", "runs.db")), command
    assert package.diagnose("a.jsonl").critical_step == next(package.diagnose_all("."))[1].critical_step == 4
    assert len(model.requests) == 1


@pytest.mark.parametrize("paying", [["ingest", "a.jsonl", "--store"], ["diagnose", "--store"]])
def test_a_store_takes_its_opinions_along_until_the_run_is_deleted(model, asking, monkeypatch, paying):
    rootstep("ingest", "a.jsonl", "--store", "runs.db")
    assert rootstep(*paying, "runs.db", *asking).exit_code == 0
    calls = len(model.requests)
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_CACHE_HOME", "another-machine")
        assert all(SAID in rootstep("diagnose", "runs.db", *flags).stdout for flags in ((), asking))
    assert len(model.requests) == calls
    rootstep("delete", "a", "--store", "runs.db")
    assert SAID.encode() not in everything_in(Path("runs.db")) + everything_in(
        Path("cache/rootstep/opinions.db")
    )


def test_patterns_and_compare_go_by_the_causes_that_the_model_names(model, asking):
    paid = as_json("patterns", "a.jsonl", "b.jsonl", *asking)
    assert [(pattern["name"], pattern["runs"]) for pattern in paid["patterns"]] == [(CAUSE, 2)]
    assert (as_json("patterns", "a.jsonl", "b.jsonl"), len(model.requests)) == (paid, 3)
    [change] = as_json("compare", "a.jsonl", "b.jsonl", *asking)["patterns"]
    assert (change["key"], len(model.requests)) == (paid["patterns"][0]["key"], 3)


@pytest.mark.parametrize(
    "command", [["diagnose"], ["patterns"], ["compare", "b.jsonl"], ["ingest", "--store", "s.db"]]
)
def test_a_dry_run_sends_nothing(model, asking, command):
    [estimate] = printed(*command, "a.jsonl", *asking, "--dry-run", "--json")
    assert (estimate["runs"] > 0, model.requests) == (True, [])


def test_the_model_is_told_why_the_run_failed(model, asking):
    Path("outcomes.csv").write_text("run,outcome,expected\na,failed,store credit of 40\n")
    rootstep("diagnose", "a.jsonl", "b.jsonl", "--outcomes", "outcomes.csv", "--why", "grader: no", *asking)
    told = sorted(("Expected: store credit of 40" in r.text, "grader: no" in r.text) for r in model.requests)
    assert told == [(False, True), (True, False)]


def test_eval_scores_the_model_beside_the_keyless_ranking(asking):
    Path("labels.jsonl").write_text(json.dumps({"file": "a.jsonl", "step": 4}))
    for flags in (asking, ()):
        methods = as_json("eval", "labels.jsonl", *flags)["sets"][-1]["methods"]
        assert (methods["model, direct"]["exact"]["share"], methods["rootstep"]["exact"]["share"]) == (1, 0)


@pytest.mark.parametrize(("cap", "calls"), [([], True), (["--max-tokens", "10"], False)])
def test_a_server_explains_what_arrives_within_its_cap(model, asking, cap, calls):
    def quoting(request):
        with Store("live.db") as store:
            step = store.run(1).steps[-1]
        return direct(claim((step.number, step.text), (None, store.run(1).task)))

    model.script["direct"] = quoting
    with serving("live.db", *asking, *cap) as server, Store("live.db") as store:
        httpx.post(f"{server.url}/v1/traces", json=otlp_request(booking().spans), trust_env=False)
        if calls:
            wait_until(lambda: any(SAID in (row.headline or "") for row in store.summaries.page()), 30)
        else:
            assert "diagnosed without" in server.process.stderr.readline()
    assert bool(model.requests) == calls
