import json

import pytest
from click.testing import CliRunner

from rootstep import diagnose
from rootstep.cli.demo import EXAMPLES
from rootstep.cli.main import main
from tests.runs import act, result, run, say, user


def attempt(*calls, id="failed", **fields):
    steps = [step for call in calls for step in (call, result("ok"))]
    return run(user("Swap my jacket, and update my address."), *steps, say("Bye."), id=id, **fields)


def twin(*calls, id="twin"):
    return attempt(*calls, id=id, outcome="succeeded")


SWAP, MOVE, LOOK = act("exchange", items=["B-9", "C-1"]), act("update_address", zip="94110"), act("get_order")


def test_shows_the_wrong_argument_beside_the_right_one():
    diagnosis = diagnose(attempt(MOVE, act("exchange", items=["B-7", "C-1"])), twins=[twin(LOOK, SWAP, MOVE)])
    assert (diagnosis.verdict, diagnosis.critical_step, diagnosis.twin) == ("located", 3, "twin")
    assert diagnosis.summary == "`exchange` has items=B-7 where a successful run has B-9"


def test_names_the_write_that_never_came_at_the_hand_over():
    diagnosis = diagnose(attempt(MOVE, act("transfer_to_human")), twins=[twin(SWAP, MOVE)])
    assert (diagnosis.critical_step, diagnosis.errors[0].kind) == (3, "missing-write")
    assert "`exchange`" in diagnosis.summary


def test_ignores_order_reads_and_what_varies_among_successes():
    twins = [twin(SWAP, act("add_note", ref=f"n-{n}"), id=f"t{n}") for n in (1, 2)]
    same = attempt(LOOK, act("add_note", ref="n-3"), act("exchange", items=["C-1", "B-9"]))
    assert not [error for error in diagnose(same, twins=twins).errors if "twin" in error.sources]


def test_a_failed_run_is_no_twin():
    assert diagnose(attempt(MOVE), twins=[attempt(SWAP, id="other")]).twin is None


def test_diff_marks_the_divergence():
    files = [str(EXAMPLES / f"exchange-trial-{n}.json") for n in (2, 1)]
    assert (
        "new_sku=TJ-4417 where a successful run has TJ-4452"
        in CliRunner().invoke(main, ["diff", *files]).output
    )
    printed = json.loads(CliRunner().invoke(main, ["diff", "--json", *files]).stdout)
    assert [(pair["left"], pair["right"]) for pair in printed["pairs"] if pair["matters"]] == [(8, 8)]


def test_diff_picks_runs_by_id():
    chosen = CliRunner().invoke(
        main, ["diff", f"{EXAMPLES}#exchange-trial-1", f"{EXAMPLES}#exchange-trial-2"]
    )
    vague = CliRunner().invoke(main, ["diff", f"{EXAMPLES}#exchange", str(EXAMPLES)])
    assert (chosen.exit_code, vague.exit_code) == (0, 2)
    assert "names several runs" in vague.output


def test_an_unrelated_extra_write_does_not_outrank_the_missing_one():
    twins = [twin(act("enable_roaming", line_id="L1"))]
    unrelated = diagnose(attempt(act("send_reminder", bill_id="B1")), twins=twins)
    instead = diagnose(attempt(act("suspend_line", line_id="L1")), twins=twins)
    assert (unrelated.errors[0].kind, instead.errors[0].kind) == ("missing-write", "wrong-write")


def test_a_run_that_is_not_known_to_have_failed_may_differ_from_its_twins():
    steps = act("exchange", items=["B-7", "C-1"]), MOVE
    assert diagnose(attempt(*steps), twins=[twin(SWAP, MOVE)]).verdict == "located"
    assert diagnose(attempt(*steps, outcome="unknown"), twins=[twin(SWAP, MOVE)]).verdict == "suspected"


@pytest.mark.parametrize(
    ("words", "ours", "theirs", "verdict"),
    [
        ("Make it three.", {"count": 3}, {"count": 1}, "suspected"),
        ("And gift wrap it.", {"gift_wrap": True}, {"gift_wrap": False}, "suspected"),
        ("The quick way.", {"delivery": "express"}, {"delivery": "standard"}, "suspected"),
        ("The first one.", {"delivery": "opt_1"}, {"delivery": "opt_2"}, "suspected"),
        ("Standard.", {"delivery": "express"}, {"delivery": "standard"}, "located"),
    ],
)
def test_users_who_asked_for_different_things_prove_nothing(words, ours, theirs, verdict):
    def order(reply, options, **fields):
        return run(
            user("A lamp."),
            say("Express or standard?"),
            user(reply),
            act("place_order", **options),
            result("ok"),
            **fields,
        )

    success = order("Standard.", theirs, id="twin", outcome="succeeded")
    assert diagnose(order(words, ours), twins=[success]).verdict == verdict


def test_a_write_that_the_twins_make_too_is_not_suspect_for_being_a_write():
    def reasons(twins):
        return [
            why
            for candidate in diagnose(attempt(LOOK, SWAP), twins=twins).candidates
            for why in candidate.reasons
        ]

    assert "its action cannot be undone" in reasons([])
    assert "its action cannot be undone" not in reasons([twin(SWAP)])


@pytest.mark.parametrize("written", [lambda count: count, lambda count: 500 - count])
def test_the_read_behind_a_small_or_worked_out_figure_takes_the_blame(written):
    def restock(depot, count, **fields):
        read = act("stock_level", depot=depot), result(f'{{"on_hand": {count}}}')
        return run(
            user("Restock."), *read, act("create_order", quantity=written(count)), result("ok"), **fields
        )

    diagnosis = diagnose(restock("york", 12), twins=[restock("leeds", 31, id="twin", outcome="succeeded")])
    assert diagnosis.critical_step == 1
    assert "leeds" in diagnosis.critical_error.hint


def test_a_write_that_changed_nothing_in_the_twin_is_not_missed():
    idle = act("enable_alerts", user="U-4"), result("Alerts were already enabled.")
    flips = (act("toggle_lock"), result("ok")) * 2
    other = run(user("Swap it."), *idle, *flips, SWAP, result("ok"), id="twin", outcome="succeeded")
    [finding] = diagnose(attempt(LOOK), twins=[other]).critical_error.findings
    assert finding.expected == ("exchange",)


@pytest.mark.parametrize(
    ("reply", "blamed"),
    [
        ("Yes, go ahead. Bye!", (2, "user")),
        ("Yes, please do. Bye!", (2, "user")),
        ("Yes, but don't go ahead yet.", (1, "agent")),
        ("Yes, that's all.", (1, "agent")),
    ],
)
def test_a_user_who_approves_and_leaves_gave_the_agent_no_turn(reply, blamed):
    ended = run(user("I have moved."), say("Shall I set your zip to 94110?"), user(reply))
    error = diagnose(ended, twins=[twin(MOVE)]).errors[0]
    assert (error.origin, error.fault) == blamed


def test_a_tool_of_unknown_effect_is_contrasted_as_a_lead():
    ours, theirs = (act("waive_fine", fine=fine) for fine in ("F-9174", "F-3301"))
    diagnosis = diagnose(attempt(ours), twins=[twin(theirs)])
    assert diagnosis.verdict == "suspected"
    assert diagnosis.summary == "`waive_fine` has fine=F-9174 where a successful run has F-3301"
    assert not diagnose(attempt(ours), twins=[twin(theirs), twin(ours, id="other")]).critical_error


def test_a_tool_that_ran_on_another_record_is_not_said_never_to_have_come():
    first, second = (act("update_loan", days=2, loan_id=loan) for loan in ("L1", "L2"))
    summary = diagnose(attempt(first), twins=[twin(first, second)]).summary
    assert summary == "`update_loan` was called, but never with loan_id=L2, as a successful run calls it"


def test_the_advice_never_repeats_a_write_that_the_run_made():
    right, extra = (act("send_voucher", amount=amount) for amount in (50, 100))
    error = diagnose(attempt(right, extra), twins=[twin(right)]).critical_error
    assert (error.origin, error.hint) == (3, "leave this call to `send_voucher` out")
    assert error.headline.endswith("a call that this run makes too")


@pytest.mark.parametrize("skipped", [act("waive_fine", fine="F-9174"), act("transfer_to_human")])
@pytest.mark.parametrize(
    ("extra", "verdict"), [("update_profile", "suspected"), ("delete_profile", "located")]
)
def test_an_extra_write_that_can_be_undone_is_a_lead_beside_a_skipped_call(skipped, extra, verdict):
    ours = attempt(act(extra, member="M-5"))
    diagnosis = diagnose(ours, twins=[twin(skipped), twin(skipped, id="other")])
    assert diagnosis.verdict == verdict
    assert f"`{skipped.calls[0].name}`" in diagnosis.summary
    assert diagnose(ours, twins=[twin(skipped), twin(id="other")]).verdict == "located"


def test_a_run_that_was_cut_off_at_work_has_not_turned_away():
    cut_off = run(user("Swap my jacket."), LOOK, result("ok"), LOOK, result("ok"))
    assert diagnose(cut_off, twins=[twin(SWAP)]).verdict == "suspected"
    assert diagnose(attempt(LOOK), twins=[twin(SWAP)]).verdict == "located"


def test_the_advice_keeps_the_order_of_a_list():
    route = twin(act("update_route", stops=["York", "Derby"]))
    wrong, missing = attempt(act("update_route", stops=["Hull"])), attempt(LOOK)
    assert all(
        "York, Derby" in diagnose(ours, twins=[route]).critical_error.hint for ours in (wrong, missing)
    )


def test_the_advice_names_every_missing_tool_and_the_read_that_comes_first():
    found = act("list_loans", state="late"), result('[{"loan_id": "L-120"}]')
    writes = act("update_loan", loan_id="L-120"), result("ok"), MOVE, result("ok")
    success = run(user("Sort it out."), *found, *writes, id="twin", outcome="succeeded", task_id="1")
    ours = run(user("Sort it out."), say("Nothing to do."), task_id="1")
    assert diagnose(ours, twins=[success]).critical_error.hint == (
        "find the loan_id with `list_loans`, as a successful run does. "
        "Then call `update_loan(loan_id=L-120)` and `update_address` before finishing"
    )


@pytest.mark.parametrize(
    ("reply", "verdict"), [("Yes, please.", "suspected"), ("What time is it?", "located")]
)
def test_an_extra_write_that_the_user_agreed_to_is_a_lead(reply, verdict):
    ours = run(user("I have moved."), say("Shall I note that?"), user(reply), MOVE, result("ok"))
    diagnosis = diagnose(ours, twins=[twin()])
    assert (diagnosis.verdict, diagnosis.critical_step) == (verdict, 3)


@pytest.mark.parametrize(
    ("answer", "is_missed"),
    [
        ('{"message": "Successfully waived 3.50", "fine": "F-1"}', True),
        ('{"ok": true, "message": "Waiver saved."}', True),
        ('{"fine": "F-1", "message": "Reminder sent", "due": 3}', False),
    ],
)
def test_a_tool_that_reports_its_change_in_json_is_a_write(answer, is_missed):
    success = run(
        user("Waive it."), act("waive_fine", fine="F-1"), result(answer), id="twin", outcome="succeeded"
    )
    kinds = [error.kind for error in diagnose(attempt(LOOK), twins=[success]).errors]
    assert ("missing-write" in kinds) == is_missed


def test_a_write_that_was_tried_and_refused_is_not_said_never_to_be_called():
    tried = act("exchange", order_id="W1"), result("Error: it is no longer delivered", status="error")
    ours = run(user("Swap it."), act("cancel_order", order_id="W1"), result("ok"), *tried)
    errors = diagnose(ours, twins=[twin(act("exchange", order_id="W1"))]).errors
    [extra] = [error for error in errors if error.kind == "wrong-write"]
    assert extra.headline.endswith("they all call `exchange`, and this run gets no such call through")
