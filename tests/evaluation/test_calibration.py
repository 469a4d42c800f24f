"""Refitting the trust in a model. Its answers are made up."""

import msgspec
import pytest

import rootstep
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
