"""The staged strategies. The model is scripted."""

import pytest

from tests.judge.scripted import Ended, cite, claim, course, direct, origin, refund_run

REFUND = claim((6, 'issue_refund(item="blender")'), kind="act", problem="It paid out.")


@pytest.fixture
def staged(judge):
    return lambda: judge(strategy="windows").opinion(refund_run())


def states(opinion):
    return [(claim.step, claim.impact, claim.repaired_at) for claim in opinion.claims]


def test_three_calls_find_an_error_of_meaning(model, staged):
    opinion = staged()
    assert model.stages == ["triggers", "state", "origin"]
    assert (opinion.step, opinion.sureness, opinion.usage.calls) == (4, 0.8, 3)


def test_an_error_that_a_later_stage_leaves_out_is_kept(model, staged):
    model.script |= {"triggers": {"triggers": [REFUND, claim()]}, "state": {"errors": [course(2, 7)]}}
    assert states(staged()) == [(4, "semantic", None), (6, "semantic", None)]


def test_the_origin_keeps_its_own_step_and_words_within_a_group(model, staged):
    model.script["triggers"] = {"triggers": [REFUND, claim()]}
    model.script |= {"state": {"errors": [course(1, 2, impact="none")]}, "origin": direct(REFUND)}
    [error] = staged().claims
    assert (error.step, error.headline, error.impact) == (6, "It paid out", "semantic")
    assert "Error at step 6: It paid out" in model.requests[-1].question


@pytest.mark.parametrize(
    ("fields", "expected", "rejected"),
    [
        ({"impact": "budget"}, (4, "budget", None), 0),
        ({"repaired": cite(8, "on its way")}, (4, "none", 8), 0),
        ({"repaired": cite(8, "I took it back")}, (4, "semantic", None), 1),
        ({"repaired": cite(2, "get_order")}, (4, "semantic", None), 1),
    ],
)
def test_the_state_of_an_error(model, staged, fields, expected, rejected):
    model.script |= {"state": {"errors": [course(1, **fields)]}, "origin": origin(None)}
    opinion = staged()
    assert (states(opinion), opinion.rejected_quotes) == ([expected], rejected)


def test_an_origin_with_no_quoted_error_is_rejected(model, staged):
    model.script["origin"] = direct(claim((8, "made up")))
    opinion = staged()
    assert (opinion.step, opinion.rejected_quotes, len(opinion.claims)) == (None, 1, 1)


def test_per_step_asks_about_each_step_and_one_unanswered_costs_only_itself(model, judge):
    model.script["triggers"] = lambda r: (
        Ended("refused") if "step 8;" in r.question else {"triggers": [claim()]}
    )
    opinion = judge(strategy="per-step").opinion(refund_run())
    assert model.stages == ["triggers"] * 5 + ["state", "origin"]
    assert (opinion.step, len(opinion.claims)) == (4, 1)
    assert opinion.warnings == ("the model did not judge step 8: it refused to answer",)
