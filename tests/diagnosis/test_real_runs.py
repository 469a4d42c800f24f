"""The engine on other people's runs and traces."""

import json

import pytest
from msgspec.structs import replace

import rootstep
from tests.diagnosis.quotes import assert_verbatim


@pytest.mark.parametrize(
    "pattern", ["runs/labelled", "runs/coding-unlabelled", "runs/tau2/*_gpt41mini.*", "traces/public"]
)
def test_every_run_is_diagnosed_with_verbatim_quotes(shared, pattern):
    runs = list(rootstep.read(*shared.glob(pattern), on_error=lambda error: None))
    assert runs
    for run in runs:
        diagnosis = rootstep.diagnose(run)
        assert not diagnosis.warnings, run.id
        assert not (run.outcome == "failed" and diagnosis.verdict == "no_fault_found")
        assert_verbatim(run, diagnosis)


def test_the_invoice(shared):
    run = next(rootstep.read(shared / "traces/step-log/invoice.json"))
    diagnosis = rootstep.diagnose(run)
    assert (diagnosis.verdict, diagnosis.critical_step, diagnosis.path) == ("located", 6, (6, 8, 11, 12, 14))
    assert [error.origin for error in diagnosis.errors if error.state == "repaired"] == [2]
    assert [(gap.kind, gap.step) for gap in diagnosis.coverage.gaps] == [("missing_step", 9)]
    bare = tuple(replace(step, declared=replace(step.declared, phase=None)) for step in run.steps)
    assert rootstep.diagnose(replace(run, steps=bare)).critical_step == 6


def captures(shared):
    folder = shared / "traces/captured"
    for name, facts in json.loads((folder / "expected.json").read_text())["files"].items():
        (run,) = rootstep.read(folder / name)
        yield name, facts, run, rootstep.diagnose(run)


def test_every_framework_blames_the_same_call(shared):
    for name, facts, run, diagnosis in captures(shared):
        assert_verbatim(run, diagnosis)
        if facts["root_cause"] is None:
            assert diagnosis.verdict == "no_fault_found", name
        elif facts["degraded"] is None or diagnosis.verdict == "located":
            quotes = " ".join(evidence.quote for evidence in diagnosis.errors[0].evidence)
            assert diagnosis.verdict == "located", name
            assert "write_file" in [call.name for call in run.by_number[diagnosis.critical_step].calls], name
            assert "port: 5432" in quotes and "5433" in quotes, name
            assert min(diagnosis.errors, key=lambda error: error.origin).state == "repaired", name
        else:
            assert diagnosis.verdict == "undetermined", name
            assert not [f for error in diagnosis.errors for f in error.findings if f.absence], name
