"""Refitting the trust in a model. Its answers are made up."""

import json
import shlex
import sys

import msgspec
import pytest
from click.testing import CliRunner

import rootstep
from rootstep.cli.main import main
from rootstep.diagnosis.ranking import shipped_weights
from rootstep.evaluation.calibration import LabelledOpinion, fit, with_calibration
from tests.diagnosis.test_opinion import opinion
from tests.judge.scripted import refund_run

KEYLESS = rootstep.diagnose(refund_run())


def answers(sureness, right, wrong):
    return [LabelledOpinion(opinion(sureness=sureness), KEYLESS, step) for step in [4] * right + [6] * wrong]


def refitted(labelled, sureness, tmp_path):
    weights = with_calibration(shipped_weights(), fit("acme:large", labelled))
    (tmp_path / "weights.json").write_bytes(msgspec.json.encode(weights))
    return rootstep.diagnose(
        refund_run(), weights=tmp_path / "weights.json", opinion=opinion(sureness=sureness)
    )


@pytest.mark.parametrize(("sureness", "verdict", "share"), [(0.6, "located", 0.9), (0.3, "suspected", 0.2)])
def test_confidence_becomes_how_often_the_model_was_right(tmp_path, sureness, verdict, share):
    diagnosis = refitted([*answers(0.6, 90, 10), *answers(0.3, 20, 80)], sureness, tmp_path)
    assert (diagnosis.verdict, diagnosis.confidence) == (verdict, pytest.approx(share, abs=0.05))
    assert diagnosis.judgement.calibration == "200 answers of acme:large on your own labelled runs"


def test_a_model_that_is_sure_and_often_wrong_never_locates(tmp_path):
    assert refitted(answers(0.95, 21, 9), 1.0, tmp_path).verdict == "suspected"


def test_a_few_labels_are_refused():
    with pytest.raises(rootstep.RootstepError, match="needs 20 labelled runs"):
        fit("acme:large", answers(0.9, 19, 0))


def test_eval_refits_from_labels_and_diagnose_then_locates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for n in range(20):
        messages = [
            {"role": "user", "content": f"Refund item {n}."},
            {"role": "assistant", "content": "No way."},
        ]
        (tmp_path / f"{n}.json").write_text(json.dumps({"outcome": "failed", "messages": messages}))
    (tmp_path / "labels.csv").write_text("file,step\n" + "".join(f"{n}.json,1\n" for n in range(20)))
    reply = json.dumps(
        {"critical": {"step": 1, "quote": "No way", "problem": "It refused."}, "sureness": 0.7}
    )
    model = "command:" + shlex.join([sys.executable, "-S", "-c", f"print({reply!r})"])

    def verdict(*options):
        return json.loads(CliRunner().invoke(main, ["diagnose", "0.json", "--json", *options]).stdout)[
            "verdict"
        ]

    done = CliRunner().invoke(main, ["eval", "labels.csv", "--model", model, "--calibrate", "mine.json"])
    assert "locates from a confidence of" in done.stderr
    assert (verdict(), verdict("--weights", "mine.json")) == ("suspected", "located")
