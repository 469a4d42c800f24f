import gc
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import rootstep
from rootstep import diagnose
from rootstep.cli.demo import EXAMPLES
from rootstep.diagnosis import Weights, engine, engine_id
from rootstep.diagnosis.detector import Kind
from rootstep.links import Links
from rootstep.model import Diagnosis, Failure, Gap, Result, Run
from rootstep.settings import Check, Settings, ToolSettings
from tests.diagnosis.cases import CASES, write_limit
from tests.runs import act, result, run, say, user


def example(name):
    return next(rootstep.read(EXAMPLES / f"{name}.json"))


def test_follows_an_error_from_its_origin_to_the_end():
    diagnosis = diagnose(example("payout"))
    error = diagnosis.critical_error
    assert (diagnosis.verdict, diagnosis.critical_step, diagnosis.surface_step) == ("located", 12, 39)
    assert (error.kind, error.fault, error.state, error.impact) == (
        "near-miss",
        "agent",
        "persistent",
        "irreversible",
    )
    phases = {mark.step: mark.phase for mark in error.phases}
    assert [phases[step] for step in (12, 32, 35, 37, 40)] == [
        "latent", "propagation", "manifestation", "cascade", "terminal",
    ]  # fmt: skip
    assert error.distance == 27
    assert error.blast_radius >= len(diagnosis.path) - 1
    assert {(e.origin, e.repaired_at) for e in diagnosis.errors if e.state == "repaired"} == {
        (2, 4),
        (16, 18),
    }
    assert {e.caused_by for e in diagnosis.errors[1:] if e.state == "persistent"} == {12}


def test_names_the_signals_that_fire():
    names = {signal.name for signal in diagnose(example("payout")).signals}
    assert names == {"shared-source", "failing-retries", "error-before-irreversible", "error-density"}
    assert [signal.name for signal in diagnose(CASES["lost-context"][0]).signals] == ["lost-context"]


def test_locates_without_an_outcome_only_where_the_run_shows_the_harm():
    assert diagnose(replace(example("payout"), outcome="unknown")).verdict == "located"
    assert diagnose(replace(write_limit(4570), outcome="unknown")).verdict == "suspected"
    assert diagnose(replace(write_limit(4750), outcome="unknown")).verdict == "no_fault_found"


def test_a_failed_run_without_evidence_is_ranked_but_not_located():
    diagnosis = diagnose(example("exchange-trial-1"))
    assert (diagnosis.verdict, diagnosis.critical_error, len(diagnosis.candidates)) == ("suspected", None, 3)


def test_a_rescued_run_has_no_fault_even_with_its_outcome_hidden():
    diagnosis = diagnose(replace(example("rescued-fix"), outcome="unknown"))
    assert (diagnosis.verdict, diagnosis.critical_step, diagnosis.path) == ("no_fault_found", None, ())
    assert [(error.kind, error.state) for error in diagnosis.errors] == [("regression", "repaired")]


def test_a_successful_run_lists_its_risks():
    diagnosis = diagnose(example("restock"))
    assert diagnosis.verdict == "no_fault_found"
    assert [(error.origin, error.state, error.fault) for error in diagnosis.errors] == [
        (2, "persistent", "tool")
    ]


def test_a_rewritten_value_is_repaired():
    slip = write_limit(4570)
    fix = (act("write_file", path="gateway.env", content="API_QUOTA=4750"), result("written"))
    diagnosis = diagnose(run(*slip.steps, *fix, outcome="unknown"))
    assert [(error.state, error.repaired_at) for error in diagnosis.errors] == [("repaired", 5)]


def test_a_gap_that_could_hide_the_source_withholds_the_finding():
    diagnosis = diagnose(replace(write_limit(4570), gaps=(Gap("truncated", 2, reason="cut"),)))
    assert (diagnosis.verdict, diagnosis.errors) == ("undetermined", ())
    assert [(held.kind, held.gap) for held in diagnosis.withheld] == [("near-miss", "truncated")]
    assert diagnosis.candidates


@pytest.mark.parametrize("gap", [Gap("truncated", 4), Gap("truncated", 2, hides=False), Gap("event_limit")])
def test_any_other_gap_is_only_a_caveat(gap):
    assert diagnose(replace(write_limit(4570), gaps=(gap,))).verdict == "located"


def test_a_refused_call_is_not_an_error():
    refused = run(user("Go."), act("write_file", path="a"), result("Error: denied", status="refused"))
    assert diagnose(refused).errors == ()


def test_earlier_requests_are_never_blamed():
    history = [replace(step, history=True) for step in write_limit(4570).steps]
    diagnosis = diagnose(run(*history, user("Now say hello."), say("Goodbye.")))
    assert (diagnosis.critical_step, diagnosis.errors) == (6, ())


def test_a_failed_run_with_nothing_to_rank():
    diagnosis = diagnose(Run("empty", "test", (), outcome="failed"))
    assert (diagnosis.verdict, diagnosis.critical_step) == ("undetermined", None)


def test_a_diagnosis_survives_json():
    diagnosis = diagnose(example("payout"))
    assert msgspec.json.decode(msgspec.json.encode(diagnosis), type=Diagnosis) == diagnosis


def test_the_engine_id_follows_weights_and_settings():
    changed = (
        engine_id(weights=Weights(1, {"last": 9})),
        engine_id(Settings(tools=ToolSettings(read=("x",)))),
    )
    assert len({engine_id(), *changed}) == 3


def test_the_engine_id_covers_all_code_that_runs_in_a_diagnosis(monkeypatch):
    ran, read, read_bytes = set(), set(), Path.read_bytes
    check = Check("seen", tool="*", require="seen(tool)")
    runs = [example(name) for name in ("payout", "restock", "rescued-fix")]
    sys.setprofile(lambda frame, *_: ran.add(Path(frame.f_code.co_filename)))
    try:
        for each in runs:
            engine.diagnose(each, settings=Settings(checks=(check,)))
    finally:
        sys.setprofile(None)
    plugin = Kind("plugin", detector=example)
    monkeypatch.setattr(engine, "kinds", lambda: {"plugin": plugin})
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.add(path) or read_bytes(path))
    engine._code_digest.__wrapped__()
    ours = {file for file in ran if file.is_relative_to(Path(engine.__file__).parents[1])}
    assert "conditions.py" in {file.name for file in ours}
    assert ours <= read
    assert Path(example.__code__.co_filename) in read


def test_a_diagnosis_leaves_nothing_for_the_garbage_collector():
    diagnose(run := example("payout"))
    gc.collect()
    gc.disable()
    try:
        diagnose(run)
        assert not any(isinstance(thing, Links) and thing.run is run for thing in gc.get_objects())
    finally:
        gc.enable()


def test_position_and_length_are_never_given_as_reasons():
    diagnosis = diagnose(example("exchange-trial-1"), weights=Weights(1, {"last": 9, "length": 1}))
    assert (diagnosis.critical_step, diagnosis.candidates[0].reasons) == (10, ())


def test_a_check_that_names_no_tool_still_fails_and_is_repaired_by_its_retry():
    failing = say("Totals differ.", kind="verify", results=(Result("Totals differ.", status="error"),))
    standing = diagnose(run(say("Add up."), failing, outcome="unknown"))
    retried = diagnose(run(say("Add up."), failing, say("They agree.", kind="retry"), outcome="unknown"))
    assert [(error.origin, error.state) for error in standing.errors] == [(1, "persistent")]
    assert [quote.call for quote in standing.errors[0].evidence] == [None] * len(standing.errors[0].evidence)
    assert [(error.origin, error.repaired_at) for error in retried.errors] == [(1, 2)]


def test_a_failed_model_request_counts_only_if_it_ends_the_run():
    outage = replace(result("429 Too Many Requests", status="error"), kind="model_error")
    ended = diagnose(run(user("Go."), say("On it."), outage))
    assert (ended.critical_step, ended.errors[0].fault) == (2, "environment")
    assert diagnose(run(user("Go."), outage, say("Done."))).errors == ()


def test_the_failure_message_leads_back_to_the_value_that_it_names():
    writes = [step for n in ("A-111", "B-222", "C-333") for step in (act("save", ref=f"{n}x"), result("ok"))]
    silent = run(user("Save them."), *writes, say("Saved."))
    told = replace(silent, failure=Failure("unexpected ref B-222x"))
    assert diagnose(silent).critical_step != diagnose(told).critical_step == 3


def test_the_path_of_a_persistent_error_ends_at_the_surface():
    diagnosis = diagnose(example("exchange-trial-1"), twins=[example("exchange-trial-2")])
    assert [(mark.step, mark.phase) for mark in diagnosis.errors[0].phases] == [
        (8, "latent"),
        (10, "terminal"),
    ]
