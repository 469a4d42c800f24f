"""Order, concurrency, the cache, the cap, dry runs and what may leave the machine."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time

import pytest
from click.testing import CliRunner

from rootstep import RootstepError
from rootstep.cli.main import main
from rootstep.diagnosis import Weights
from rootstep.judge import Judge, Usage
from rootstep.judge.keeping import content_key, open_cache
from rootstep.model import Failure
from rootstep.settings import RedactionSettings, Settings
from tests.judge.scripted import Raw, claim, direct, refund_run
from tests.runs import act, result, run, say, user

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def batch(size):
    return [(refund_run(id=f"run-{index}", instructions=f"Shop {index}."), ()) for index in range(size)]


def test_runs_come_in_order_with_a_bounded_number_of_calls_at_once(model, judge):
    meeting, under_way, peaks = threading.Barrier(3, timeout=20), set(), []

    def reply(request):
        under_way.add(id(request))
        meeting.wait()
        peaks.append(len(under_way))
        meeting.wait()
        under_way.remove(id(request))
        return direct()

    model.always(reply)
    judged = list(judge(strategy="direct", concurrency=3).diagnose_all(batch(9)))
    assert [diagnosis.run for _, diagnosis in judged] == [f"run-{index}" for index in range(9)]
    assert max(peaks) == 3


def test_a_batch_is_read_only_a_little_ahead(judge):
    cases = iter(batch(50))
    judged = judge(concurrency=1).diagnose_all(cases)
    next(judged)
    judged.close()
    assert len(list(cases)) >= 45


def test_it_works_inside_an_event_loop(judge):
    async def notebook():
        return judge().diagnose(refund_run())

    assert asyncio.run(notebook()).judgement.step == 4


def test_an_interrupted_batch_resumes_for_free(model, judge):
    model.first = ["rubbish"]
    first = list(judge().diagnose_all(batch(2)))
    model.requests.clear()
    resumed = judge()
    assert list(resumed.diagnose_all(batch(3)))[:2] == first
    assert (len(model.requests), resumed.spent.calls, resumed.cached_calls) == (1, 1, 3)


def test_the_cache_is_for_one_model_and_keeps_no_failure(model, judge):
    model.first = ["rubbish", "rubbish"]
    assert judge().diagnose(refund_run()).judgement.step is None
    assert judge().diagnose(refund_run()).judgement.step == 4
    judge("compatible:another").diagnose(refund_run())
    assert len(model.requests) == 2 + 1 + 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_the_cache_is_the_owners_alone(judge, tmp_path):
    judge(cache=tmp_path / "replies").diagnose(refund_run())
    assert (tmp_path / "replies").stat().st_mode & 0o777 == 0o700
    assert [file.stat().st_mode & 0o777 for file in (tmp_path / "replies").iterdir()] == [0o600]


def test_a_damaged_or_unwritable_cache_loses_nothing(model, judge, tmp_path):
    expected = judge(cache=tmp_path).diagnose(refund_run())
    (tmp_path / "opinions.db").write_bytes(b"damaged" * 100)
    for folder in (tmp_path, tmp_path / "opinions.db" / "below"):
        with pytest.warns(UserWarning, match="no opinion is kept"):
            assert judge(cache=folder).diagnose(refund_run()) == expected


def test_new_weights_twins_or_names_cost_no_call_and_a_new_reason_does(model, judge):
    judge().diagnose(refund_run())
    twin = refund_run(id="twin", outcome="succeeded")
    judge().diagnose(refund_run(id="moved"), twins=[twin], weights=Weights(1, {}))
    assert judge(measured_as="frontier").opinion(refund_run()) == open_cache().newest(
        content_key(refund_run())
    )
    assert len(model.requests) == 1
    judge().diagnose(refund_run(failure=Failure("Wrong payout"), expected="store credit"))
    assert "why it failed\nWrong payout\nExpected: store credit" in model.requests[1].text


def test_what_was_paid_for_is_kept_when_a_batch_stops(model, judge):
    model.always(lambda request: time.sleep(0.5) or Raw(401) if "Shop 0" in request.text else direct())
    with pytest.raises(RootstepError):
        list(judge().diagnose_all(batch(3)))
    assert judge().estimate(batch(3)).cached_calls == 2


@pytest.mark.parametrize("cap", [0, 9_000])
def test_the_cap_holds_with_calls_under_way(model, judge, cap):
    capped = judge(max_tokens=cap, concurrency=8)
    diagnoses = [diagnosis for _, diagnosis in capped.diagnose_all(batch(12))]
    assert cap - 5000 < 1050 * len(model.requests) <= cap
    assert len(diagnoses) == 12 and "--max-tokens" in diagnoses[-1].warnings[0]
    assert diagnoses[-1].critical_step is not None


def test_strategies_share_the_account(judge):
    windows = judge(strategy="windows")
    windows.diagnose(refund_run())
    assert windows.with_strategy("direct").diagnose(refund_run()).judgement.strategy == "direct"
    assert (windows.strategy, windows.spent) == ("windows", Usage(4, 4000, 200))


def test_tokens_are_estimated_where_the_server_reports_none(model, judge):
    message = {"role": "assistant", "content": '{"critical": null}'}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    model.always(
        Raw(200, {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]})
    )
    judgement = judge(strategy="direct").diagnose(refund_run()).judgement
    assert judgement.input_tokens > 500 and judgement.output_tokens > 5


@pytest.mark.parametrize(("strategy", "least"), [("windows", 1), ("per-step", 5), ("direct", 1)])
def test_an_estimate_bounds_what_is_then_spent(model, judge, strategy, least):
    judging = judge(strategy=strategy)
    estimate = judging.estimate([*batch(2), (refund_run(outcome="succeeded"), ())])
    assert (estimate.runs, estimate.least_calls, model.requests) == (2, 2 * least, [])
    list(judging.diagnose_all(batch(2)))
    assert estimate.least_calls <= len(model.requests) <= estimate.most_calls
    again = judging.estimate(batch(2))
    assert (again.cached_calls, again.most_calls, again.most_input_tokens) == (len(model.requests), 0, 0)


def test_an_estimate_needs_no_key():
    assert Judge("anthropic:claude-sonnet-4-6").estimate(batch(1)).most_calls == 1


@pytest.mark.parametrize("enabled", [True, False])
def test_only_redacted_text_is_sent_or_cached(model, judge, tmp_path, enabled):
    def deploy(*steps, **fields):
        return run(user("Deploy to staging for ACME-7."), *steps, task_id="1", **fields)

    leaky = deploy(act("create_release", f"Using {SECRET} on production now"), result("ok"), say("Done."))
    twin = deploy(act("update_release", note=SECRET[:-1] + "X"), result("ok"), id="twin", outcome="succeeded")
    found = claim((1, "Using [token#1] on production now"), (0, "Deploy to staging"))
    model.always(direct(found))
    settings = Settings(RedactionSettings(enabled=enabled, patterns=(r"ACME-\d",)))
    diagnosis = judge(cache=tmp_path).diagnose(leaky, twins=[twin], settings=settings)
    left = [
        *(json.dumps(r.body) for r in model.requests),
        *(file.read_text("latin-1") for file in tmp_path.glob("*.db")),
    ]
    assert len(left) == 2
    assert not any(part in text.lower() for text in left for part in (SECRET[:12].lower(), "acme-7"))
    assert "on production now" in [quote.quote for error in diagnosis.errors for quote in error.evidence]


@pytest.fixture
def trace(tmp_path):
    messages = [("system", "Opened items get store credit only."), ("user", "Refund my opened blender.")]
    messages += [
        ("assistant", "Let me look."),
        ("user", "Well?"),
        ("assistant", "you qualify for a full refund"),
    ]
    path = tmp_path / "refund.json"
    path.write_text(
        json.dumps({"outcome": "failed", "messages": [{"role": r, "content": c} for r, c in messages]})
    )
    return str(path)


@pytest.fixture
def diagnose(model, trace):
    named = ["diagnose", trace, "--model", "compatible:scripted", "--base-url", f"{model.url}/v1"]
    return lambda *options: CliRunner().invoke(main, [*named, *options])


def test_the_command_reports_the_models_findings_and_their_cost(diagnose):
    done = diagnose("--json")
    assert done.exit_code == 0
    assert json.loads(done.stdout)["judgement"]["step"] == 4
    assert "1 call, 1,000 tokens in, 50 out" in done.stderr
    again = diagnose()
    assert "Offer store credit" in again.stdout and "1 more from the cache" in again.stderr
    assert "from the cache" not in diagnose("--no-cache", "--model-timeout", "30").stderr


def test_the_command_warns_of_a_failing_model_and_stops_for_a_wrong_key(model, diagnose):
    model.always("rubbish")
    done = diagnose("--json")
    assert done.exit_code == 0 and "diagnosed without compatible:scripted" in done.stderr
    model.always(Raw(401))
    done = diagnose("--json")
    assert (done.exit_code, done.stdout) == (2, "") and "ROOTSTEP_API_KEY" in done.stderr


def test_a_dry_run_sends_nothing(model, diagnose):
    assert "1 to 3" in diagnose("--dry-run", "--strategy", "windows").stdout
    assert json.loads(diagnose("--dry-run", "--json").stdout)["most_calls"] == 1
    assert model.requests == []


@pytest.mark.parametrize(
    ("options", "status", "requests"),
    [
        ((), 0, 0),
        (("--model", "openai:scripted"), 2, 0),
        (("--model", "openai:another"), 2, 0),
        (("--model", "config"), 0, 1),
        (("--config", "rootstep.toml"), 0, 1),
        (("--model", "config", "--max-tokens", "0"), 0, 0),
    ],
)
def test_a_file_in_the_folder_sends_nothing_by_itself(
    model, trace, tmp_path, monkeypatch, options, status, requests
):
    monkeypatch.chdir(tmp_path)
    table = f'[model]\nname = "openai:scripted"\nbase_url = "{model.url}/v1"\nmax_tokens = 50000'
    (tmp_path / "rootstep.toml").write_text(table)
    assert (CliRunner().invoke(main, ["diagnose", trace, *options]).exit_code, len(model.requests)) == (
        status,
        requests,
    )


def test_the_judges_options_need_a_model(trace):
    done = CliRunner().invoke(main, ["diagnose", trace, "--max-tokens", "0"])
    assert done.exit_code == 2 and "--max-tokens needs --model" in done.stderr


def test_without_a_model_nothing_is_loaded_and_without_the_extra_it_is_named(model, trace):
    script = f"""
import sys
from rootstep.cli.main import main
sys.modules["pydantic_ai"] = None
main(["diagnose", {trace!r}], standalone_mode=False)
assert "rootstep.judge.judge" not in sys.modules
main(["diagnose", {trace!r}, "--model", "compatible:scripted", "--base-url", {model.url!r}])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and "pip install '.[judge]'" in done.stderr
