"""How the engine weighs a model's opinion. The opinions are written by hand."""

import msgspec
import pytest
from msgspec.structs import replace

import rootstep
from rootstep.diagnosis import Weights
from rootstep.diagnosis.ranking import Calibration
from rootstep.model import Claim, Evidence, Gap, Opinion, RunnerUp
from tests.judge.scripted import refund_run
from tests.runs import act, result, run, say, user

MEASURED = Calibration("acme:large", "40 runs of ours", {"sureness": 1.0}, 0.7)
WEIGHTS = Weights(1, {"proven_error": 9.0}, calibration=(5.0, 1.0), model_calibrations=(MEASURED,))
QUOTES = (Evidence(4, "you qualify for a full refund"), Evidence(0, "Opened items get store credit only"))
REFUND = Claim("reason", 4, "it promised a refund for an opened item", QUOTES, instead="offer store credit")


def opinion(claim=REFUND, model="acme:large", sureness=0.9, **fields):
    return Opinion(model, step=claim.step, sureness=sureness, claims=(claim,), **fields)


def weighed(held, case=None):
    return rootstep.diagnose(case or refund_run(), weights=WEIGHTS, opinion=held)


def sum_run():
    """A rule can prove step 3 wrong."""
    return run(
        user("Add up both invoices in euros, and pay the total."),
        act("list_invoices", "I will work in dollars."),
        result("The invoices are for 1200 and 3400."),
        say("The total is 1200 + 3400 = 4900."),
        act("pay", amount=4900),
        result("Error: 4900 does not match the invoices", status="error"),
    )


def test_a_sure_and_measured_model_locates():
    held = opinion(runners_up=(RunnerUp(6, 0.05, "it makes the refund"),))
    diagnosis = weighed(held)
    assert (diagnosis.verdict, diagnosis.critical_step, diagnosis.confidence) == ("located", 4, 0.9)
    assert (diagnosis.summary, diagnosis.critical_error.hint) == (REFUND.headline, REFUND.instead)
    assert [candidate.step for candidate in diagnosis.candidates[:2]] == [4, 6]
    assert diagnosis.judgement.calibration == "40 runs of ours"
    assert diagnosis.engine.startswith(weighed(None).engine + "+")
    assert msgspec.json.decode(msgspec.json.encode(held), type=Opinion) == held


@pytest.mark.parametrize(
    ("fields", "verdict", "confidence"),
    [
        ({"sureness": 0.6}, "suspected", 0.6),
        ({"model": "acme:small"}, "suspected", None),
        ({"strategy": "windows"}, "suspected", None),
        ({"claim": replace(REFUND, evidence=QUOTES[:1]), "rejected_quotes": 1}, "suspected", 0.9),
        ({"model": "command:ask", "measured_as": "acme:large"}, "located", 0.9),
    ],
)
def test_trust_is_what_was_measured_for_that_model(fields, verdict, confidence):
    diagnosis = weighed(opinion(**fields))
    assert (diagnosis.verdict, diagnosis.critical_step, diagnosis.confidence) == (verdict, 4, confidence)


@pytest.mark.parametrize(
    ("missing", "gap_at", "outcome", "verdict"),
    [
        ("earlier", 1, "failed", "undetermined"),
        ("earlier", 7, "failed", "located"),
        ("later", 7, "failed", "undetermined"),
        ("nothing", 0, "failed", "undetermined"),
        ("nothing", 7, "failed", "located"),
        ("nothing", 7, "unknown", "undetermined"),
    ],
)
def test_nothing_is_located_that_a_gap_could_answer(missing, gap_at, outcome, verdict):
    case = refund_run(gaps=(Gap("truncated", gap_at),), outcome=outcome)
    diagnosis = weighed(opinion(replace(REFUND, missing=missing)), case)
    assert (diagnosis.verdict, diagnosis.critical_step) == (verdict, 4)
    assert any(f.kind == "reason" for f in diagnosis.withheld) == (
        missing != "nothing" and verdict != "located"
    )


@pytest.mark.parametrize(("model", "steps"), [("acme:large", [1, 3]), ("acme:small", [3, 1])])
def test_a_proof_gives_way_only_to_a_located_opinion(model, steps):
    claim = Claim("plan", 1, "it works in dollars", (Evidence(1, "in dollars"), Evidence(0, "in euros")))
    diagnosis = weighed(opinion(claim, model), sum_run())
    assert (diagnosis.verdict, [candidate.step for candidate in diagnosis.candidates[:2]]) == (
        "located",
        steps,
    )
    assert (diagnosis.judgement.step, diagnosis.judgement.keyless_step) == (1, 3)


def test_the_models_words_lead_an_error_that_a_rule_found_too():
    claim = Claim("reason", 3, "it adds wrongly", (Evidence(3, "= 4900"),))
    error = weighed(opinion(claim), sum_run()).critical_error
    assert (error.headline, error.sources) == ("it adds wrongly", ("model", "rules"))


def test_an_opinion_on_another_run_or_on_a_success_blames_no_step():
    assert weighed(opinion(), sum_run()).judgement.step is None
    diagnosis = weighed(opinion(), refund_run(outcome="succeeded"))
    assert (diagnosis.verdict, diagnosis.critical_step) == ("no_fault_found", None)


@pytest.mark.parametrize(("sureness", "verdict"), [(0.5, "suspected"), (0.99, "located")])
def test_the_shipped_calibration_says_what_it_rests_on(sureness, verdict):
    diagnosis = rootstep.diagnose(refund_run(), opinion=opinion(sureness=sureness, measured_as="frontier"))
    assert diagnosis.verdict == verdict and "blind answers" in diagnosis.judgement.calibration
