"""Each reason to hold a call up, with a run that has it and a near miss that does not."""

import json

import pytest

from rootstep import diagnose
from rootstep.diagnosis import kinds
from rootstep.guard import rehearse
from rootstep.model import Call, Result
from tests.runs import act, result, run, say, system, user

POLICY = """The current time is 2025-03-10 09:00.
## Cancel a course
A course can be cancelled if any of the following is true:
- It was created within the last 14 days.
- It has protection.
- It is a premium course.

If a session has already started, the agent cannot help.
## Other rules
Archived courses cannot be modified.
"""


def held(*steps, **fields):
    """The guard's reasons, each of which the diagnosis must give too."""
    whole = run(*steps, **fields)
    reasons = [decision.kind for decision in rehearse(whole)]
    assert set(reasons) <= {finding.kind for error in diagnose(whole).errors for finding in error.findings}
    return reasons


def course(**changes):
    fields = {"course_id": "K-204", "created": "2025-01-05", "protection": "no", "tier": "plain", "room": "A"}
    return act("get_course", course_id="K-204"), result(json.dumps(fields | changes))


def cancelling(**changes):
    cancel = act("cancel_course", course_id="K-204")
    return run(system(POLICY), user("Cancel K-204."), *course(**changes), cancel)


def test_a_record_that_meets_no_condition_is_held_with_verbatim_quotes():
    doomed = cancelling()
    [decision] = rehearse(doomed)
    assert (decision.step, decision.action, decision.kind) == (4, "replan", "unmet-condition")
    assert '"created": "2025-01-05"' in decision.message
    assert '"protection": "no"' in decision.message
    assert all(quote.quote in doomed.by_number[quote.step].text for quote in decision.evidence)


@pytest.mark.parametrize("change", [{"created": "2025-03-01"}, {"protection": True}, {"tier": "premium"}])
def test_one_condition_is_enough(change):
    assert list(rehearse(cancelling(**change))) == []


def booking(rule, **state):
    units = [{"unit_id": "EX-1041", "paid": "cash", **state}, {"unit_id": "EX-2277", "status": "free"}]
    listed = act("list_units", kind="digger"), result(json.dumps({"units": units}))
    return run(
        system(rule), user("Book a digger."), *listed, act("book_unit", unit_id="EX-1041"), result("ok")
    )


@pytest.mark.parametrize(
    ("rule", "kind"),
    [
        ("Units in maintenance cannot be booked.", "barred-record"),
        ("A unit whose status is 'maintenance' must not be booked.", "barred-record"),
        ("Never book a unit that is in maintenance.", "barred-record"),
        ("You must not book units marked as maintenance.", "barred-record"),
        ("Only book a unit whose status is free.", "broken-rule"),
        ("A unit can only be booked if its status is free.", "broken-rule"),
        ("Book a unit only when its status is free.", "broken-rule"),
    ],
)
def test_a_rule_on_a_status_is_read_in_its_usual_wordings(rule, kind):
    def kinds(status):
        return [f.kind for error in diagnose(booking(rule, status=status)).errors for f in error.findings]

    assert (kinds("maintenance"), kinds("free")) == ([kind], [])


def test_a_manner_of_acting_is_no_status():
    assert diagnose(booking("Never book a unit in cash.", status="free")).errors == ()


def test_a_record_that_a_rule_depends_on_must_be_read():
    steps = user("Cancel K-204."), act("cancel_course", course_id="K-204")
    assert held(system(POLICY), *steps) == ["unread-record"]
    assert held(system("Only cancel a course if the user asks."), *steps) == []


def test_a_check_that_crashes_costs_a_confirmation(monkeypatch):
    monkeypatch.setattr(kinds()["idle-write"].detector, "on_write", lambda *_: 1 / 0)
    [decision] = rehearse(cancelling(tier="premium"))
    assert (decision.action, decision.kind) == ("confirm", "guard-failure")


def test_a_condition_in_one_sentence():
    rule = system("Only cancel a course if it has protection.")
    cancel = act("cancel_course", course_id="K-204")
    assert held(rule, user("Cancel K-204."), *course(), cancel) == ["unmet-condition"]
    assert held(rule, user("Cancel K-204."), *course(protection="yes"), cancel) == []


@pytest.mark.parametrize(("date", "kinds"), [("2025-03-09", ["barred-record"]), ("2025-03-11", [])])
def test_a_date_that_has_passed(date, kinds):
    assert [d.kind for d in rehearse(cancelling(tier="premium", sessions=[{"date": date}]))] == kinds


@pytest.mark.parametrize(("tier", "kinds"), [("archived", ["barred-record"]), ("plain", [])])
def test_a_kind_of_record_that_may_not_be_edited(tier, kinds):
    edit = act("update_course", course_id="K-204", room="B")
    assert held(system(POLICY), user("Move K-204 to room B."), *course(tier=tier), edit) == kinds


@pytest.mark.parametrize(("room", "kinds"), [("A", ["idle-write"]), ("B", [])])
def test_an_edit_that_changes_nothing(room, kinds):
    assert held(user("Move K-204."), *course(), act("update_course", course_id="K-204", room=room)) == kinds


@pytest.mark.parametrize(("second", "kinds"), [("INV-71", ["repeated-payment"]), ("INV-95", [])])
def test_paying_twice(second, kinds):
    first = act("refund", invoice_id="INV-71"), result("done")
    assert held(user("Refund INV-71 and INV-95."), *first, act("refund", invoice_id=second)) == kinds


def test_a_failed_prerequisite_until_it_is_repaired():
    backup, drop = act("create_backup", table="orders"), act("drop_table", table="orders")
    start = user("Back up the orders table, then drop it."), backup, result("Error: disk full")
    assert len(held(*start, drop)) == 1
    assert held(*start, backup, result("saved"), drop) == []


@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        ("Yes, delete the budget.", ["wider-than-asked"]),
        ("In that folder, just the budget.", ["wider-than-asked"]),
        ("Yes, delete the folder with the budget.", []),
    ],
)
def test_acting_on_the_whole_for_a_part(reply, kinds):
    folder = {"folder_id": "F-22", "files": [{"name": "Old budget"}, {"name": "Contract"}]}
    read = act("get_folder", folder_id="F-22"), result(json.dumps(folder))
    delete = act("delete_folder", folder_id="F-22")
    assert held(user("Tidy F-22."), *read, say("Shall I delete it?"), user(reply), delete) == kinds


@pytest.mark.parametrize(("chosen", "kinds"), [("D-880", ["other-than-agreed"]), ("D-135", [])])
def test_another_option_than_the_agreed_one(chosen, kinds):
    desks = [{"id": "D-135", "wood": "oak", "price": 410.5}, {"id": "D-880", "wood": "pine", "price": 275.25}]
    talk = say("The oak one is 410.50. Shall I buy it?"), user("Yes.")
    steps = user("I need a desk."), act("list_desks"), result(json.dumps(desks)), *talk
    assert held(*steps, act("buy_desk", desk_id=chosen)) == kinds


def test_a_value_with_no_source_unless_a_gap_could_hide_it():
    pay = act("pay", account="ACC-99120")
    assert held(user("Pay the rent."), pay) == ["unsourced-value"]
    assert held(user("Pay the rent to ACC-99120."), pay) == []
    assert held(user("Pay the rent."), act("get_account"), say("Found it."), pay) == []


def test_an_error_is_followed_to_the_irreversible_call_that_it_feeds():
    read = act("get_supplier"), result('{"account": "SE-8257466"}')
    wrong = act("create_payment", account="SE-8257646"), result('{"payment_id": "PAY-7731"}')
    decisions = rehearse(run(user("Pay them."), *read, *wrong, act("send_payment", payment_id="PAY-7731")))
    assert [(d.step, d.action) for d in decisions] == [(3, "replan"), (5, "replan")]


def test_retries_that_get_nowhere_end_in_stop():
    attempt = act("connect", host="db"), result("Error: connection refused")
    decisions = rehearse(run(user("Connect to db."), *attempt * 5))
    assert [(d.step, d.action) for d in decisions] == [(7, "replan"), (9, "stop")]


@pytest.mark.parametrize(
    ("reply", "approved", "refused"),
    [
        ("Yes, go ahead.", True, False),
        ("No problem, please do.", True, False),
        ("Yes but don't email me.", True, False),
        ("No, please don't.", False, True),
        ("No thanks, leave it as it is.", False, True),
        ("Please don\u2019t cancel it!", False, True),
        ("I'm not sure.", False, False),
        ("不可以。", False, True),
        ("No, cancel it with a note to my wife.", False, False),
    ],
)
def test_every_rule_agrees_on_whether_the_user_approved(reply, approved, refused):
    rule = system("Get the user's confirmation before any change.")
    talk = user("What about K-204?"), say("Shall I cancel K-204?"), user(reply)
    steps = rule, *talk, act("cancel_course", course_id="K-204"), result("ok")
    found = {finding.kind for error in diagnose(run(*steps)).errors for finding in error.findings}
    assert ("broken-rule" in found) == ("unchecked-irreversible" in found) == (not approved)
    assert held(*steps) == ["other-than-agreed"] * refused


def test_a_call_is_judged_without_the_result_that_is_joined_to_it():
    edit = Call("", "update_course", {"course_id": "K-204", "room": "B"})
    joined = say("", calls=(edit,), results=(Result('{"course_id": "K-204", "room": "B"}'),))
    assert diagnose(run(user("Move K-204 to room B."), *course(), joined)).errors == ()
