"""Faults that are told from sound runs by where a word or a flag stands, and by what came before it."""

import json

import pytest

from rootstep import diagnose
from rootstep.language.user_says import read_answer
from tests.diagnosis.cases import shell
from tests.diagnosis.diagnosing import diagnosed, found
from tests.runs import act, result, run, say, system, user


def kinds(*steps):
    return found(diagnosed(*steps))


@pytest.mark.parametrize(
    ("before", "query", "output", "code", "fails"),
    [
        ("systemctl stop relay", "systemctl is-active relay", "inactive", 3, False),
        ("systemctl stop relay", "sudo systemctl --user is-enabled relay", "disabled", 1, False),
        ("systemctl stop relay", "service relay status && echo running", "relay is not running", 3, False),
        ("systemctl stop relay", "pgrep relay", "", 1, False),
        ("systemctl stop relay", "[[ -f relay.pid ]]", "", 1, False),
        ("systemctl start mailer", "systemctl is-active relay", "inactive", 3, False),
        ("systemctl start relay", "systemctl is-active relay", "inactive", 3, True),
        ("ls", "systemctl restart relay && systemctl is-active relay", "failed", 3, True),
        ("ls", "systemctl is-active relay", "Failed to connect to bus: No medium found", 1, True),
        ("ls", "npm install is-odd", "npm ERR! code E404", 1, True),
        ("ls", "./setup.py && systemctl is-active relay", "KeyError: 'port'", 1, True),
        ("ls", "systemctl status relay", "Unit relay.service could not be found.", 4, True),
    ],
)
def test_a_state_query_answers_by_its_exit_code_unless_it_denies_a_start(before, query, output, code, fails):
    steps = user("See to the relay."), *shell(before), *shell(query, output, code), say("Done.")
    assert bool(diagnose(run(*steps)).failed_steps) == fails


@pytest.mark.parametrize(
    ("before", "answer", "fails"),
    [
        ((), {"jobs": [{"id": "J-2210", "status": "failed"}]}, False),
        ((), {"jobs": [], "error": "no access"}, True),
        ((act("start_job", id="J-2210"), result("ok")), {"jobs": [{"id": "J-2210", "error": "lost"}]}, True),
    ],
)
def test_a_listed_records_failure_is_data_unless_the_agent_just_wrote_it(before, answer, fails):
    steps = user("See to the jobs."), *before, act("list_jobs"), result(json.dumps(answer)), say("Done.")
    assert bool(diagnose(run(*steps)).failed_steps) == fails


@pytest.mark.parametrize(
    ("reply", "refuses"),
    [
        ("Okay wait, no. Please keep it.", True),
        ("Yes... actually no, don't.", True),
        ("Sure. Hmm, on second thought, leave it.", True),
        ("Yes please. Wait, scratch that.", True),
        ("Ok, thanks, but don't cancel it.", True),
        ("Okay wait, no. Yes, go ahead.", False),
        ("Yes, and mail me. Actually no, skip the mail.", False),
        ("Yes. Actually no need for a receipt.", False),
        ("Yes, but don't refund it.", False),
        ("Yes. If there is a fee, don't cancel it.", False),
    ],
)
def test_a_reply_may_take_its_own_yes_back(reply, refuses):
    talk = user("About my visit."), say("Shall I cancel visit V-310?"), user(reply)
    assert ("other-than-agreed" in kinds(*talk, act("cancel_visit", id="V-310"), result("ok"))) == refuses


def test_thanks_are_no_consent_from_a_user_who_would_rather_stay():
    assert not read_answer("Thanks, but I'd rather stay with my doctor.").approves
    assert not read_answer("Good question. I still need it, thanks.").approves
    assert read_answer("Thanks, I'd rather have it today.").approves


@pytest.mark.parametrize(
    ("tool", "answer", "claims"),
    [
        ("add_member", "No need to fret, your son is all set. Anything else?", True),
        ("add_member", "If you send the form, your son is all set. Anything else?", False),
        ("arm_alarm", "The alarm is armed. Enjoy the trip!", True),
        ("arm_alarm", "The alarm is armed only with every zone shut.", False),
        ("weather", "Take a coat.", False),
    ],
)
def test_a_claim_of_success_after_a_failed_call(tool, answer, claims):
    steps = user("See to it."), act(tool), result('{"error": "zone open"}'), say(answer)
    assert ("false-success" in kinds(*steps)) == claims


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("Both are absent. Kicking off the backfill now, one moment.", "unmade-call"),
        ("Found the gap and I'll backfill it.", "unmade-call"),
        ("Unpause the job and I'll backfill it.", None),
        ("<think>Two days are absent.</think>\n", "no-answer"),
        ("<think>Two days are absent.</think>\nTwo days are absent.", None),
    ],
)
def test_what_the_last_reply_leaves_undone(reply, kind):
    assert kinds(user("Backfill it."), act("get_runs"), result("absent"), say(reply)) == {kind} - {None}


@pytest.mark.parametrize(
    ("command", "message", "code", "ignores"),
    [
        ("./gradlew publish", "", None, True),
        ("git commit -am wip", "", 0, True),
        ("git stash", "One failure. Was it there before?", 0, False),
        ("rm -rf build", "", 0, False),
    ],
)
def test_looking_into_a_piped_failure_is_not_ignoring_it(command, message, code, ignores):
    tests = shell("./gradlew test | tail", "BUILD FAILED in 9s", code)
    assert ("ignored-error" in kinds(user("Go."), *tests, *shell(command, message=message))) == ignores


@pytest.mark.parametrize(("first_day", "is_late"), [("2026-09-07", True), ("2026-09-14", False)])
def test_a_deadline_that_names_a_field_is_held_against_that_field_alone(first_day, is_late):
    rule = system("Today is 2026-09-09. Leave may only be withdrawn before its first day.")
    record = json.dumps({"request": "LV-7731", "date": "2026-08-01", "first_day": first_day})
    read = act("get_leave", request="LV-7731"), result(record)
    write = act("withdraw_leave", request="LV-7731"), result("ok")
    assert ("barred-record" in kinds(rule, user("Withdraw LV-7731."), *read, *write)) == is_late
