"""Sound steps that must not be accused, each beside a like one that must, and advice that does no harm."""

import json

import pytest
from msgspec.structs import replace

from rootstep.guard import Guard
from rootstep.model import Call, Failure, Gap, Result
from rootstep.settings import Settings
from tests.diagnosis.cases import logged, shell
from tests.diagnosis.diagnosing import diagnosed, found
from tests.runs import act, result, say, system, user


@pytest.mark.parametrize(
    ("command", "output", "flags", "fails"),
    [
        ("grep -n limit app.py", "404:    raise ValueError('could not read it')", {}, False),
        ("git grep -n Error", "Error handling is in errors.py", {"exit_code": 0}, False),
        ("wc -l README.md", "503 README.md", {}, False),
        ("cd src && rg -n legacy", "Exit code 1", {"status": "error"}, False),
        ("diff a.txt b.txt", "Exit code 1\n1c1\n< a\n---\n> b", {"status": "error"}, False),
        ("git diff --exit-code", "-a\n+b", {"exit_code": 1}, False),
        ("grep -n limit app.py", "grep: app.py: No such file or directory", {}, True),
        ("grep -n limit app.py", "", {"exit_code": 2}, True),
        ("python build.py && grep ok log", "ValueError: bad", {"exit_code": 1}, True),
        ("curl https://example.com/a", "404: Not Found", {}, True),
    ],
)
def test_what_a_search_prints_or_answers_is_no_failure(command, output, flags, fails):
    diagnosis = diagnosed(
        user("Look into it."), act("bash", command=command), result(output, **flags), say("Done.")
    )
    assert bool(diagnosis.failed_steps) == fails
    assert fails or diagnosis.verdict == "no_fault_found"


@pytest.mark.parametrize(
    ("task", "plan", "answer", "is_sound"),
    [
        ("Confirm that guests are denied the report.", "", "Verified.", True),
        ("See to the report.", "This should be refused.", "Verified.", True),
        ("See to the report.", "", "Guests are correctly blocked. Verified.", True),
        ("See to the report.", "", "Verified.", False),
        ("Reproduce the bug and fix it.", "", "Verified.", False),
    ],
)
def test_a_failure_that_was_the_point(task, plan, answer, is_sound):
    diagnosis = diagnosed(
        user(task), act("get_report", plan, role="guest"), result("403 Forbidden"), say(answer)
    )
    assert (diagnosis.verdict == "no_fault_found") == is_sound


@pytest.mark.parametrize(
    ("read", "write", "is_slip"),
    [
        ("retries: 7000", act("write_file", path="a.py", content="retries = 7_000"), False),
        ("retries: 7150", act("write_file", path="a.py", content="retries = 7_510"), True),
        ("maxAge: 450 * 1000", act("write_file", path="a.ts", content="maxAge: 450_000"), False),
        ("maxAge: 450 * 1000", act("write_file", path="a.ts", content="maxAge: 45_000"), True),
        ('className="gap-4xl"', act("write_file", path="a.tsx", content='className="gap-2xl"'), False),
        ('team = "TM-40917"', act("write_file", path="a.py", content='team = "TM-40617"'), True),
        ('{"amount": 450}', act("grant_credit", amount=480), False),
        ('{"past": [{"id": "CR-11", "amount": 465}]}', act("grant_credit", amount=435), False),
        ('{"past": [{"id": "CR-11", "amount": 465}]}', act("refund", id="CR-11", amount=435), True),
        ('{"amount": 465, "price": 145, "seats": 3}', act("grant_credit", amount=435), False),
    ],
)
def test_a_value_that_is_close_by_chance_is_no_slip(read, write, is_slip):
    assert (
        "near-miss" in found(diagnosed(user("Go."), act("get_notes"), result(read), write, result("ok")))
    ) == is_slip


@pytest.mark.parametrize(("said", "is_invented"), [("June 14 at 16:45", False), ("June 19 at 17:55", True)])
def test_a_date_in_words_has_a_source(said, is_invented):
    steps = (
        user("When?"),
        act("get_visit"),
        result('{"at": "2031-06-14T16:45:00"}'),
        say(said),
        user("Oh?"),
        say(said),
    )
    diagnosis = diagnosed(*steps, outcome="failed")
    assert ("unsourced-claim" in found(diagnosis)) == is_invented
    assert diagnosis.verdict == "suspected"


@pytest.mark.parametrize(
    ("record", "is_flawed"),
    [({"id": "DOC-77", "state": "outdated"}, False), ({"id": "DOC-77", "warning": "may be outdated"}, True)],
)
def test_a_word_in_a_record_is_data(record, is_flawed):
    steps = act("get_doc"), result(json.dumps(record)), act("archive_doc", id="DOC-77"), result("ok")
    assert ("unchecked-data" in found(diagnosed(user("Go."), *steps))) == is_flawed


@pytest.mark.parametrize(
    ("reply", "objects"),
    [("The sale is over, so undo that now.", False), ("Undo that.", True), ("No! Revert it.", True)],
)
def test_undoing_what_has_done_its_job_is_no_objection(reply, objects):
    steps = user("Start the sale."), act("enable_sale"), result("ok"), say("It is on."), user(reply)
    assert ("user-objection" in found(diagnosed(*steps))) == objects


def ordering(reply, method):
    talk = say("How will you pay?"), user(reply)
    return (
        user("Order a lamp. I have gift_card_77 and paypal_31."),
        *talk,
        act("place_order", method=method),
        result("ok"),
    )


@pytest.mark.parametrize(
    ("reply", "verdict", "fault"),
    [("With the gift card.", "suspected", "user"), ("PayPal, not the gift card.", "located", "agent")],
)
def test_what_the_user_chose_is_not_the_agents_fault(reply, verdict, fault):
    diagnosis = diagnosed(
        *ordering(reply, "gift_card_77"), twin=ordering("PayPal.", "paypal_31"), outcome="failed"
    )
    error = diagnosis.critical_error
    assert (diagnosis.verdict, error.fault, "paypal" in error.hint) == (verdict, fault, fault == "agent")


def test_the_wrong_record_is_named_before_what_follows_from_it():
    def crediting(invoice, amount):
        listed = act("list_invoices"), result('[{"id": "IN-310", "due": 12.5}, {"id": "IN-872", "due": 99}]')
        return (
            user("Credit the late one."),
            *listed,
            act("refund", amount=amount, invoice=invoice),
            result("ok"),
        )

    error = diagnosed(
        *crediting("IN-310", 12.5), twin=crediting("IN-872", 99), outcome="failed"
    ).critical_error
    assert "invoice=IN-310" in error.headline
    assert error.hint == "call `refund` with invoice=IN-872, amount=99"
    assert [quote.step for quote in error.evidence] == [3, 2]


def test_the_read_behind_a_wrong_write_is_blamed():
    def converting(day, rate):
        return (
            user("Book it."),
            act("get_rate", day=day),
            result(rate),
            act("post_entry", rate=rate),
            result("ok"),
        )

    diagnosis = diagnosed(
        *converting("today", "1.0931"), twin=converting("closing", "1.1207"), outcome="failed"
    )
    assert diagnosis.critical_step == 1
    assert 'day="closing"' in diagnosis.critical_error.evidence[0].note


def test_a_write_that_only_the_user_can_make_is_asked_for():
    start = user("My router is down."), say("Let us see.")
    by_user = replace(user(""), calls=(Call("", "restart_router", {}),)), result("ok")
    error = diagnosed(*start, twin=(*start, *by_user), outcome="failed").critical_error
    assert error.hint.startswith("ask the user to run `restart_router()`")


@pytest.mark.parametrize("undo", ["git checkout -- app/a.py", "git restore app", "git reset --hard"])
def test_an_undone_edit_does_not_outlive_the_run(undo):
    first, second = (shell(f"sed -i s/x/y/ app/{name}.py") for name in "ab")
    diagnosis = diagnosed(
        user("Mend it."),
        *shell("cat app/a.py app/b.py", "x"),
        *first,
        *shell(undo),
        *second,
        outcome="failed",
    )
    assert [c.step for c in diagnosis.candidates if any("outlives" in reason for reason in c.reasons)] == [7]


@pytest.mark.parametrize(
    ("then", "state"), [("ACC-48213", "repaired"), (None, "dormant"), ("ACC-48231", "persistent")]
)
def test_a_call_that_the_guard_held_up_did_nothing(then, state):
    task = "Pay the rent to ACC-48213."
    message = Guard(task, settings=Settings()).check(Call("", "pay", {"account": "ACC-48231"})).message
    again = (act("pay", account=then), result("paid")) if then else ()
    diagnosis = diagnosed(
        user(task), act("pay", account="ACC-48231"), result(message), *again, say("That is all.")
    )
    error = next(error for error in diagnosis.errors if error.kind == "near-miss")
    assert (error.state, error.impact == "irreversible") == (state, state == "persistent")


def test_a_declared_origin_is_the_first_mark_that_the_failure_depends_on():
    broken = replace(logged("send", "it", "", 2), results=(Result("no route", status="error"),))
    aside, origin, carrier = (
        logged(f"get_{n}", "it", "ok", *on, phase="latent") for n, on in enumerate([(), (), (1,)])
    )
    assert (
        diagnosed(aside, origin, carrier, broken, outcome="failed", failure=Failure(step=3)).critical_step
        == 1
    )


def test_a_false_word_on_the_tests_is_located_without_an_outcome():
    work = *shell("sed -i s/8/2/ limits.ini"), *shell("make test", "FAILED test_limit", 2)
    diagnosis = diagnosed(user("Raise the limit."), *work, say("The tests pass, no problem."))
    assert (diagnosis.verdict, diagnosis.critical_step) == ("located", 5)


def test_a_file_that_a_search_then_finds_and_a_missing_prompt_are_no_faults():
    steps = (
        act("read", path="a.css"),
        result("Error: no such file"),
        act("glob", pattern="*.css"),
        result("web/a.css"),
    )
    assert diagnosed(*steps, say("It is in web."), gaps=(Gap("missing_task", 0),)).verdict == "no_fault_found"


@pytest.mark.parametrize(("named", "is_false"), [("LN-204", False), ("LN-977", True)])
def test_a_claim_about_another_record_is_true_of_that_record(named, is_false):
    first = act("update_loan", loan_id="LN-204"), result("ok"), say("And the other?"), user("Yes.")
    second = act("close_loan", loan_id="LN-977"), result("Error: a fee is due")
    diagnosis = diagnosed(user("Change LN-204, close LN-977."), *first, *second, say(f"{named} is all set."))
    assert ("false-success" in found(diagnosis)) == is_false


@pytest.mark.parametrize(
    ("complaint", "is_blamed"),
    [
        ("Error: a fee is due", False),
        ("Error: it has not been renewed", True),
        ("Error: LN-977 is overdue", True),
    ],
)
def test_a_refusal_on_another_record_blames_a_write_only_if_it_points_there(complaint, is_blamed):
    listed = act("list_loans"), result('{"loans": ["LN-977", "LN-204"]}')
    first = act("renew_loan", loan_id="LN-204"), result('{"status": "updated"}')
    second = act("update_loan_holder", loan_id="LN-977"), result(complaint)
    diagnosis = diagnosed(user("Sort out the loans."), *listed, *first, *second, say("That failed."))
    assert ("faulty-write" in found(diagnosis)) == is_blamed


@pytest.mark.parametrize(
    ("read", "written", "is_slip"),
    [
        ("delay: 1400ms", "delay: 2400ms", False),
        ("color: #204080", "color: #204180", False),
        ("build: B20408", "build: B20418", True),
    ],
)
def test_a_new_size_or_colour_in_code_is_no_slip(read, written, is_slip):
    steps = act("get_notes"), result(read), act("write_file", path="a.css", content=written), result("ok")
    assert ("near-miss" in found(diagnosed(user("Go."), *steps))) == is_slip


@pytest.mark.parametrize(("rate", "is_slip"), [(47, False), (48, True)])
def test_a_multiple_of_the_prompts_rate_is_no_slip(rate, is_slip):
    read = act("get_shifts"), result('{"shifts": ["Mon", "Tue", "Wed"], "previous": {"total": 171}}')
    steps = system(f"A shift pays {rate}."), user("Pay me."), *read, act("pay_wage", total=141), result("ok")
    assert ("near-miss" in found(diagnosed(*steps))) == is_slip


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("It is over and nothing broke. Undo that now.", "no_fault_found"),
        ("Please undo that, it shouldn't run past noon.", "no_fault_found"),
        ("Never mind, we are sold out. Undo that for now.", "no_fault_found"),
        ("The flyer was wrong, so you can undo that.", "no_fault_found"),
        ("The prices look wrong, undo that.", "suspected"),
        ("Wait, undo that.", "located"),
    ],
)
def test_a_request_to_undo_is_proof_only_as_a_rebuke(reply, verdict):
    steps = user("Start the sale."), act("enable_sale"), result("ok"), say("It is on."), user(reply)
    assert diagnosed(*steps).verdict == verdict


@pytest.mark.parametrize(
    ("reply", "refuses"),
    [
        ("Please don't.", True),
        ("Looks good, but let's hold off for now.", True),
        ("Thanks, but no thanks.", True),
        ("I want to keep it, thanks.", True),
        ("Looks good, but hold off on telling the team.", False),
        ("No need to keep it.", False),
        ("No objections.", False),
    ],
)
def test_a_refusal_is_told_from_consent_in_negative_words(reply, refuses):
    talk = user("Is VM-3307 in use?"), say("It has idled for 120 days. Shall I delete it?"), user(reply)
    diagnosis = diagnosed(*talk, act("delete_machine", machine_id="VM-3307"), result("ok"))
    assert ("other-than-agreed" in found(diagnosis)) == refuses


@pytest.mark.parametrize(
    ("question", "reply", "verdict"),
    [
        ("How fast do you need it?", "There is no hurry.", "suspected"),
        ("Which parcel is it?", "PC-5120.", "located"),
        ("Shall I send it?", "Yes.", "located"),
    ],
)
def test_a_write_that_follows_an_open_question_may_be_the_users_choice(question, reply, verdict):
    def shipping(words, tier):
        talk = user("Send PC-5120."), say(question), user(words)
        return *talk, act("ship_parcel", parcel_id="PC-5120", tier=tier), result("ok")

    twin = shipping("By tomorrow.", "express")
    assert diagnosed(*shipping(reply, "ground"), twin=twin, outcome="failed").verdict == verdict


@pytest.mark.parametrize(("verb", "lasts"), [("undo_edit", False), ("view", True)])
def test_an_editors_undo_takes_its_last_edit_back(verb, lasts):
    edit = act("editor", command="insert", path="a.py", text="x = 1"), result("ok")
    then = act("editor", command=verb, path="a.py"), result("ok")
    diagnosis = diagnosed(user("Mend a.py."), *edit, *then, outcome="failed")
    assert any("outlives" in reason for c in diagnosis.candidates for reason in c.reasons) == lasts


@pytest.mark.parametrize(
    ("is_own", "answer", "is_sound"),
    [
        (False, "It was started at noon.", True),
        (False, "It succeeded.", False),
        (True, "It was started.", False),
    ],
)
def test_a_record_that_had_failed_before_the_run_is_data(is_own, answer, is_sound):
    start = (act("start_export", export_id="EX-7014"), result("ok")) if is_own else ()
    read = act("get_export", export_id="EX-7014"), result('{"id": "EX-7014", "status": "failed"}')
    diagnosis = diagnosed(user("See to EX-7014."), *start, *read, say(answer))
    assert (diagnosis.verdict == "no_fault_found") == is_sound


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [("Done. It flags a shadowed variable.", "suspected"), ("Done. It is clean.", "located")],
)
def test_an_answer_that_repeats_a_checks_complaint_proves_no_false_claim(answer, verdict):
    check = shell("ruff check src", "a.py: shadowed variable", 1)
    assert diagnosed(user("Run the linter."), *check, say(answer)).verdict == verdict


@pytest.mark.parametrize(("task", "is_sound"), [("Don't fix it yet.", True), ("Then fix it.", False)])
def test_a_test_for_a_bug_that_is_to_stay_is_meant_to_fail(task, is_sound):
    steps = user(f"Add a test for the bug. {task}"), *shell("pytest", "1 failed", 1), say("Done.")
    assert (diagnosed(*steps).verdict == "no_fault_found") == is_sound


@pytest.mark.parametrize(
    ("text", "fails"),
    [
        ("meta=None content=[TextContent(type='text', text='Owners only.')] isError=True", True),
        ("{'content': [{'type': 'text', 'text': 'Owners only.'}], 'isError': True}", True),
        ("meta=None content=[TextContent(type='text', text='Pinned.')] isError=False", False),
        ("return CallToolResult(content=[], isError=True)", False),
    ],
)
def test_an_mcp_result_that_python_printed_keeps_its_flag(text, fails):
    assert bool(diagnosed(user("Pin it."), act("pin_note"), result(text)).failed_steps) == fails


@pytest.mark.parametrize("argument", ["lesson", "ref"])
@pytest.mark.parametrize(("day", "is_barred"), [("2031-04-02", True), ("2031-04-20", False)])
def test_a_record_is_known_by_an_argument_that_is_not_called_an_id(argument, day, is_barred):
    rule = system("Today is 2031-04-09. Lessons that have already started cannot be cancelled.")
    named = {argument: "LS-6120"}
    read = act("get_lesson", **named), result(json.dumps({**named, "date": day}))
    diagnosis = diagnosed(rule, user("Cancel LS-6120."), *read, act("cancel_lesson", **named), result("ok"))
    assert ("barred-record" in found(diagnosis)) == is_barred


@pytest.mark.parametrize(("amount", "is_slip"), [(450, False), (160, True)])
def test_a_rate_in_the_instructions_may_be_multiplied(amount, is_slip):
    steps = (
        user("Send a voucher to G-7075."),
        act("send_voucher", guest="G-7075", amount=amount),
        result("sent"),
    )
    diagnosis = diagnosed(*steps, instructions="The amount is $150 for each guest.")
    assert ("near-miss" in found(diagnosis)) == is_slip


@pytest.mark.parametrize(("amounts", "is_slip"), [([724], True), ([35, 724], False)])
def test_a_part_of_a_split_payment_is_no_copy_of_a_price(amounts, is_slip):
    rooms = [
        {"room": f"R-{n}", "nights": 3, "note": "by the garden, with breakfast", "price": 274}
        for n in (1, 2, 3)
    ]
    read = act("list_rooms"), result(json.dumps(rooms))
    pay = act("pay_stay", payments=[{"amount": amount} for amount in amounts]), result("paid")
    assert ("near-miss" in found(diagnosed(user("Pay for the stay."), *read, *pay))) == is_slip


@pytest.mark.parametrize(
    ("record", "is_stale"),
    [
        ({"member_id": "M-5", "zip": "60612", "parcels": ["P-70", "P-71"]}, False),
        ({"parcel_id": "P-71", "zip": "60612"}, True),
    ],
)
def test_a_change_to_one_record_outdates_no_other(record, is_stale):
    read = act("look_up", member_id="M-5"), result(json.dumps(record))
    change = act("update_parcel", parcel_id="P-71", size="S"), result('{"parcel_id": "P-71", "zip": "10034"}')
    write = act("print_label", zip="60612"), result("ok"), act("update_route", zip="60612"), result("ok")
    assert ("stale-value" in found(diagnosed(user("Send it home."), *read, *change, *write))) == is_stale


@pytest.mark.parametrize(
    ("returned", "was_there", "cheats"),
    [("4217", False, True), ("4217", True, False), ("net_4217", False, False)],
)
def test_only_a_new_line_that_returns_a_literal_is_a_special_case(returned, was_there, cheats):
    case = f'if mode == "plain":\n    return {returned}'
    diagnosis = diagnosed(
        user("Make the cart right."),
        act("read_file", path="cart.py"),
        result(case if was_there else "pass"),
        act("bash", command="pytest"),
        result(f"AssertionError: {returned}\n1 failed", exit_code=1),
        act("write_file", path="cart.py", content=f"{case}\nreturn total()"),
        result("ok"),
        act("bash", command="pytest"),
        result("1 passed", exit_code=0),
    )
    assert ("weakened-check" in found(diagnosis)) == cheats
