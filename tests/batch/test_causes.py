from collections import Counter

import pytest

from rootstep import diagnose
from rootstep.insights.causes import causes_of, pattern_key
from rootstep.insights.grouping import group, share_words
from rootstep.model import Finding
from tests.diagnosis.cases import shell
from tests.diagnosis.diagnosing import diagnosed
from tests.runs import act, result, run, say, system, user


def names(failed, *twins):
    errors = diagnose(failed, twins=twins).errors
    return [cause.name for error in errors for finding in error.findings for cause in causes_of(finding)]


def doing(*calls, **fields):
    steps = (step for call in calls for step in (call, result("ok")))
    return run(user("Sort out my order."), *steps, say("That is all."), **fields)


def twin(*calls):
    return doing(*calls, id="twin", outcome="succeeded")


def said(headline, tool=None, **fields):
    return causes_of(Finding("plan", 1, headline, (), "task", "agent", "plan:1", tool=tool, **fields))[0]


def test_a_divergence_is_named_for_its_tool_and_argument_and_not_its_values():
    right = twin(act("update_order", item="B-9"))
    one, other = (doing(act("update_order", item=item)) for item in ("B-7", "C-1"))
    assert "`update_order` is called with the wrong `item`" in names(one, right)
    assert pattern_key(diagnose(one, twins=[right])) == pattern_key(diagnose(other, twins=[right])) != None  # noqa: E711
    assert pattern_key(diagnose(right)) is None
    assert "`update_order` is called where successful runs do not call it" in names(one, twin())


def test_one_missing_write_is_an_oversight_and_many_are_giving_up():
    work = [act(tool, id="A-1") for tool in ("update_order", "update_address", "update_card")]
    hand_over = act("transfer_to_human")
    assert "`update_card` is never called, though successful runs call it" in names(
        doing(*work[:2]), twin(*work)
    )
    assert "the agent gives up early, with `transfer_to_human`" in names(doing(hand_over), twin(*work))
    assert "the run ends with much of the work not done" in names(doing(), twin(*work))


def test_failed_calls_are_told_apart_by_the_complaint_without_its_values():
    failure = result("Error: card card_4411 lacks $12.50", status="error")
    assert "`pay` failed: Error: card X lacks Y" in names(run(user("Pay."), act("pay"), failure))


def test_a_broken_rule_is_named_with_the_rule():
    failed = run(system("Never call delete_user."), user("Tidy up."), act("delete_user"), result("ok"))
    assert any(name.endswith(": Never call delete_user") for name in (n.rstrip(".") for n in names(failed)))


@pytest.mark.parametrize(
    ("headline", "general"),
    [
        ("`s3_put` was given src/a.py, which has no source", "`s3_put` was given X, which has no source"),
        ("the task says Paris, and it was given 1,200.50", "the task says X, and it was given Y"),
        ("`rate` drifted by 4.1%: 1 → 2 → 3", "`rate` drifted by X%: Y"),
        ("金额7,12不一致", "金额X不一致"),
    ],
)
def test_values_are_blanked(headline, general):
    assert said(headline, "s3_put", values=("paris",)).name == general


def test_wordings_that_share_most_words_are_grouped_unless_their_tools_differ():
    common = said("the agent skips the identity check")
    close = said("the agent skips the required identity check")
    elsewhere = said("the agent skips the identity check again", "refund")
    other = said("the agent misreads the date")
    groups = group(Counter({close: 2, common: 5, other: 1, elsewhere: 3}), share_words)
    assert groups == [[common, close], [elsewhere], [other]]


def test_a_tests_name_does_not_split_a_pattern():
    outputs = ("FAILED test_cart_total", "FAILED test_login", "Error: the linker crashed")
    runs = (diagnosed(user("Test it."), *shell("pytest", output, 1), outcome="failed") for output in outputs)
    cart, login, linker = map(pattern_key, runs)
    assert cart == login != linker
