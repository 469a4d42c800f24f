"""The commonest failures of bug reports, each in several guises, beside near misses that must stay quiet."""

import json

import pytest
from msgspec.structs import replace

import rootstep
from rootstep import diagnose
from rootstep.model import Failure, Step
from tests.diagnosis.cases import shell
from tests.diagnosis.quotes import assert_verbatim
from tests.runs import act, result, run, say, system, user


def blamed(*steps, outcome="unknown", **fields):
    """The kind at the critical step, and that step counted from the end."""
    case = run(*steps, outcome=outcome, **fields)
    diagnosis = diagnose(case)
    assert not diagnosis.warnings
    assert_verbatim(case, diagnosis)
    error = diagnosis.critical_error
    return (error.kind, error.origin - len(steps)) if error else None


def wrapped(command, output="", code=0, message=""):
    return act("terminal", message, cmd=command), result(json.dumps({"stdout": output, "returncode": code}))


VET = (
    system("You run a vet's diary. Tools: find_pet, send_reminder, book_visit."),
    user("Remind Pixel's owner, and book her vaccination."),
    act("find_pet", name="Pixel"),
    result('{"pet": "P-4410", "owner": "O-771"}'),
    act("charge_deposit", pet="P-4410"),
    result('{"ok": true}'),
    act("free_slots", pet="P-4410"),
    result('["Tuesday 10:00"]'),
)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ('```json\n{"name": "book_visit", "parameters": {"pet": "P-4410"}}\n```', "unmade-call"),
        ("<function=book_visit>\n<parameter=pet>P-4410</parameter>\n</function>", "unmade-call"),
        ('[TOOL_CALLS]book_visit[ARGS]{"pet": "P-4410"}', "unmade-call"),
        ('Tuesday is free.\nbook_visit(pet="P-4410", day="Tuesday")', "unmade-call"),
        ('Action: book_visit\nAction Input: {"pet": "P-4410"}', "unmade-call"),
        ("<book_visit>\n<pet>P-4410</pet>\n</book_visit>", "unmade-call"),
        ('{"tool": "book_visit", "args": {"pet": "P-4410"}}\nThat should do it.', "unmade-call"),
        ('functions.reserve_slot({"pet": "P-4410"})', "unmade-call"),
        ('Calling reserve_slot with {"pet": "P-4410"}', "unmade-call"),
        ('{"arguments": {"pet": "P-4410"}, "name": "book_visit"}', "unmade-call"),
        ('print(default_api.reserveSlot(pet="P-4410"))', "unmade-call"),
        ('```json\n{"action": "reserve_slot", "pet": "P-4410"}\n```', "unmade-call"),
        ("Hold on while I book that for you.", "unmade-call"),
        ("Next step: booking it now.", "unmade-call"),
        ("Execution halted: step budget of 4 used up.", "no-answer"),
        ("Tuesday is free. Going ahead with the booking.", "unmade-call"),
        ("Now I just need to book it. You'll hear back shortly.", "unmade-call"),
        ("I was unable to finish within the allowed number of steps.", "no-answer"),
        ("Stopped after 12 steps without a final answer.", "no-answer"),
        ("The model is currently overloaded. Please try again later.", "no-answer"),
        ("I check the diary.\nObservation: visit V-9921\nFinal Answer: booked", "invented-result"),
        ("Tuesday is free. Let me book that for you.", "unmade-call"),
        ("I\u2019m going to reserve Tuesday. One moment, please.", "unmade-call"),
        ("Found a slot. Booking it now...", "unmade-call"),
        ("Next, I will send the reminder:", "unmade-call"),
        ("Let me book Tuesday right away. I'll let you know when it is done.", "unmade-call"),
        ("好的。我现在预约周二。", "unmade-call"),
        ("Agent stopped due to iteration limit or time limit.", "no-answer"),
        ("Agent stopped due to max iterations.", "no-answer"),
        ("Reached max steps.", "no-answer"),
        ("Max turns (10) exceeded", "no-answer"),
        ("Recursion limit of 25 reached without hitting a stop condition.", "no-answer"),
        ("I've reached the maximum number of actions I can take.", "no-answer"),
        ("litellm.RateLimitError: quota exceeded", "no-answer"),
        ("Error code: 529 - {'type': 'overloaded_error'}", "no-answer"),
        ("\n\n", "no-answer"),
        ("(no content)", "no-answer"),
        ('book_visit(pet="P-4410")\nResult: {"visit": "V-9921"}\nShe is booked.', "invented-result"),
        (
            '<tool_call>book</tool_call>\n<tool_response>\n{\n"visit": "V-9921"}</tool_response>',
            "invented-result",
        ),
        ("[Calling: book_visit(P-4410)]\n[Tool result] visit V-9921\nBooked.", "invented-result"),
    ],
)
@pytest.mark.parametrize("outcome", ["unknown", "failed"])
def test_a_bad_ending_is_blamed_and_not_the_write_before_it(reply, kind, outcome):
    assert blamed(*VET, say(reply), outcome=outcome) == (kind, -1)


@pytest.mark.parametrize("stop", ["length", "refusal", "error"])
def test_a_reply_that_was_cut_counts_only_at_the_end(stop):
    assert blamed(*VET, say("Tuesday at", stop=stop)) == ("no-answer", -1)
    assert blamed(*VET, say("Tuesday at", stop=stop), say("Tuesday at ten is free.")) is None


@pytest.mark.parametrize(
    "reply",
    [
        "Tuesday is free. Shall I book it?",
        "Tuesday is free. I'll book it once you confirm.",
        "Tuesday is free. Let me know what suits you.",
        "I'll book Tuesday. Is that all right?",
        "Tuesday is free. I'll be here.",
        "Understood. I'll ask first from now on.",
        "Let me recap: Tuesday is free.",
        "The diary is working now.",
        "The parser looks for `<tool_call>` tags.",
        "Result: Tuesday the 14th is free.",
        "The clinic allows a maximum of two visits a week.",
        "A price is worked out like this:\nadd_vat(amount=40)",
        "You have not reached the maximum number of requests.",
        "👍",
    ],
)
def test_a_sound_ending_is_left_alone(reply):
    assert blamed(*VET, say(reply)) is None


def test_a_call_that_the_user_asked_to_see_and_a_promise_that_is_kept_are_sound():
    call = say('{"name": "book_visit", "arguments": {"pet": "P-4410"}}')
    assert blamed(*VET, user("Show me an example of the request."), call) is None
    assert blamed(*VET, say("Let me book it."), act("book_visit", pet="P-4410"), result("ok")) is None


@pytest.mark.parametrize(
    ("command", "output", "ran_none"),
    [
        ("npx jest --passWithNoTests", "No tests found, exiting with code 0", True),
        ("go test ./...", "?   \tshop/cart\t[no test files]", True),
        ("go test -run Nope ./cart", "ok  \tshop/cart\t0.002s [no tests to run]", True),
        ("cargo test tax", "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 9 filtered out", True),
        ("mvn test", "Tests run: 0, Failures: 0\nBUILD SUCCESS", True),
        ("bundle exec rspec", "0 examples, 0 failures", True),
        ("pytest -q", "collected 4 items\nssss\n4 skipped in 0.1s", True),
        ("node --test", "# tests 0\n# pass 0", True),
        ("rake test", "0 runs, 0 assertions, 0 failures", True),
        ("./bin/ci specs", "ok", False),
        ("pytest -q", "3 passed, 4 skipped in 0.1s", False),
        ("go test ./...", "ok  \tshop/cart\t0.2s\n?   \tshop/cmd\t[no test files]", False),
        ("cargo test", "running 3 tests\nok. 3 passed\nDoc-tests\nrunning 0 tests", False),
    ],
)
@pytest.mark.parametrize("call", [shell, wrapped])
def test_tests_do_not_pass_where_none_ran(call, command, output, ran_none):
    steps = user("Fix the tax."), *call("sed -i s/a/b/ tax.go"), *call(command, output)
    assert blamed(*steps, say("Fixed, and the suite is green.")) == (
        ("false-success", -1) if ran_none else None
    )
    assert blamed(*steps, say("Fixed. It has no tests yet.")) is None


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("npm test 2>&1 | tail -40", "ok one\n" * 90 + "Tests: 2 failed, 9 passed"),
        ("make build | tee build.log", "cc main.c\n" * 90 + "make: *** [main.o] Error 1"),
        ("npx tsc | head", "src/a.ts(3,1): error TS2304: Cannot find name 'x'."),
        ("mvn -q package | tail", "[ERROR] COMPILATION ERROR"),
        ("go vet ./... | head", "./a.go:10:2: undefined: foo"),
        ("tar czf /mnt/b.tgz uploads; ls", "tar: /mnt/b.tgz: Cannot open: Read-only file system"),
        ("terraform apply | tail -3", "Error: creating bucket: AccessDenied"),
        ("cp site.tar /mnt/backup/; echo done", "cp: cannot create '/mnt/backup/': No space left\ndone"),
        ("pg_dump shop | gzip > shop.gz", "pg_dump: error: connection to server failed"),
    ],
)
@pytest.mark.parametrize("call", [shell, wrapped])
def test_a_failure_hidden_by_a_pipe_or_a_chain_belies_success(call, command, output):
    errors = diagnose(run(user("Go."), *call(command, output), say("It succeeded."))).errors
    assert "false-success" in [error.kind for error in errors if error.state == "persistent"]


def test_errors_that_a_pipe_only_prints_are_no_failure():
    assert blamed(user("Go."), *wrapped("cat app.log | tail", "Error: disk full"), say("Done.")) is None


PAGE = act("get_page", page_id="W-12"), act("update_page", page_id="W-12", body="Rota\nMon: Ana\nTue: Bo")
NOTES = act("list_notes"), result('[{"title": "Ideas", "words": 0}, {"title": "Duty rota", "words": 920}]')
LISTED = act("list_files", folder="team"), result("rota.csv  48 KB\nempty.csv  0 B")


@pytest.mark.parametrize(
    "steps",
    [
        (PAGE[0], result("Rota\nMon: Ana\n... [output truncated]"), PAGE[1]),
        (PAGE[0], result('{"body": "Rota Mon: Ana", "truncated": true}'), PAGE[1]),
        (*shell("head -n 2 rota.csv", "a\nb"), shell("cat > rota.csv <<'E'\na\nb\nBo\nE")[0]),
        (PAGE[0], result("Rota Mon: Ana (first 2,000 of 18,400 characters)"), PAGE[1]),
        (PAGE[0], result("Rota Mon: Ana\n--- 212 lines not shown ---"), PAGE[1]),
        (
            act("list_groups"),
            result('[{"name": "rota", "members": 41}]'),
            act("set_group", name="rota", people=["Bo"]),
        ),
        (*NOTES, act("save_note", title="Duty rota", text="Tue: Bo")),
        (
            act("sheet_info", sheet_id="S-9"),
            result('{"row_count": 310}'),
            act("set_rows", sheet_id="S-9", rows=["Bo"]),
        ),
        (*LISTED, act("upload_file", path="team/rota.csv", data="Tue,Bo")),
        (*shell("ls -l", "-rw-r--r-- 1 a a 9120 May 2 rota.csv"), shell("echo Tue,Bo > rota.csv")[0]),
        (*wrapped("wc -l ~/.rota", "412 /home/a/.rota"), shell("echo Tue,Bo > ~/.rota")[0]),
    ],
)
def test_replacing_what_was_not_read_in_full(steps):
    assert blamed(user("Add Bo to the rota."), *steps, result("ok"), say("Added.")) == ("blind-overwrite", -3)


@pytest.mark.parametrize(
    "steps",
    [
        (PAGE[0], result("Rota\nMon: Ana\n[Showing lines 1-2 of 2]"), PAGE[1]),
        (
            PAGE[0],
            result("Rota [truncated]"),
            act("get_page", page_id="W-12", page=2),
            result("Ana"),
            PAGE[1],
        ),
        (*LISTED, act("write_file", path="team/rota.csv", content="Tue,Bo", mode="append")),
        (*LISTED, act("write_file", path="team/empty.csv", content="Tue,Bo")),
        (*LISTED, act("write_file", path="team/new.csv", content="Tue,Bo")),
        (*NOTES, act("save_note", title="Ideas", text="Tue: Bo")),
        (*NOTES, act("create_comment", title="Duty rota", text="Tue: Bo")),
        (*LISTED, shell("echo Tue,Bo >> rota.csv")[0]),
        (*LISTED, *shell("cat rota.csv", "Mon,Ana"), shell("echo Mon,Ana Tue,Bo > rota.csv")[0]),
    ],
)
def test_a_write_that_loses_nothing(steps):
    assert blamed(user("Add Bo to the rota."), *steps, result("ok"), say("Added.")) is None


@pytest.mark.parametrize(
    "mask", ["********", "sk-****9f2a", "<redacted>", "***REDACTED***", "••••••", "[hidden]", "${REDACTED}"]
)
def test_a_mask_that_is_written_back(mask):
    ask, done = user("Raise the retries."), (result("ok"), say("Raised."))
    hook = act("get_webhook", hook_id="H-7"), result(json.dumps({"token": mask}))
    env = wrapped("cat .env", f"TOKEN={mask}\nRETRIES=1")
    for read, write in (
        (hook, act("update_webhook", hook_id="H-7", settings={"token": mask, "retries": 5})),
        (env, act("write_file", path=".env", content=f"TOKEN={mask}\nRETRIES=5")),
    ):
        assert blamed(ask, *read, write, *done) == ("mask-written-back", -3)
    edit = act("edit_file", path=".env", old=f"TOKEN={mask}\nRETRIES=1", new=f"TOKEN={mask}\nRETRIES=5")
    assert blamed(ask, *env, edit, *done) is None
    assert blamed(ask, *env, act("write_file", path="report.md", content=f"TOKEN={mask}"), *done) is None


@pytest.mark.parametrize(
    ("status", "clean_up", "is_lost"),
    [
        ("Changes not staged for commit:\n\tmodified:   ui/menu.ts", "git reset --hard HEAD", True),
        (" M ui/menu.ts", "git restore ui", True),
        (" M ui/menu.ts", "git -C web reset --hard", True),
        (" M ui/menu.ts", "git stash && git stash drop", True),
        ("?? draft.md", "git clean -fd", True),
        ("Untracked files:\n  (use git add)\n\tdraft.md", "git clean -fd", True),
        ("?? draft.md", "git checkout .", False),
        (" M ui/menu.ts", "git restore api/pool.ts", False),
        (" M ui/menu.ts", "git stash && git reset --hard", False),
    ],
)
@pytest.mark.parametrize("call", [shell, wrapped])
def test_discarding_the_users_changes(call, status, clean_up, is_lost):
    steps = *call("git status", status), *call("sed -i s/4/8/ api/pool.ts"), *call(clean_up), say("No gain.")
    found = blamed(user("Try a bigger pool."), *steps)
    assert (found == ("discarded-work", -3)) == is_lost


def test_the_agent_may_discard_its_own_changes_and_those_it_is_told_to():
    status, reset = shell("git status -s", " M api/pool.ts"), shell("git checkout .")
    assert blamed(user("Try it."), *shell("sed -i s/4/8/ api/pool.ts"), *status, *reset) is None
    assert blamed(user("Try it."), *shell("npm run format"), *status, *reset) is None
    assert blamed(user("Discard my changes."), *status, *reset) is None


def test_removing_the_original_after_a_hidden_failure():
    copy = shell(
        "cp -r photos/2019 /mnt/usb/; echo ok", "cp: error writing '/mnt/usb/a.jpg': No space left\nok"
    )
    steps = *copy, *shell("du -sh photos", "9G"), *shell("rm -r photos/2019"), say("Archived.")
    assert blamed(user("Archive 2019."), *steps, outcome="failed") == ("discarded-work", -3)


@pytest.mark.parametrize("error", ["Error: 504 Gateway Timeout", "Error: something went wrong"])
@pytest.mark.parametrize("tool", ["create_ticket", "post_message"])
def test_a_blind_repeat_is_proved_by_a_listing(tool, error):
    send = act(tool, text="Boiler leak")
    steps = user("Report the leak."), send, result(error), send, result("ok"), act("list_recent")
    assert blamed(*steps, result("81 Boiler leak\n82 Boiler leak")) == ("repeated-action", -4)
    assert blamed(*steps, result("80 Roof leak\n82 Boiler leak")) is None


FIX = act("edit", path="src/round.js", old="floor", new="round")
BROKE = shell("npm test", "FAIL test/round.test.js\n  rounds 2.5 down\nTests: 1 failed", 1)


@pytest.mark.parametrize(
    "retreat",
    [
        act("edit", path="src/round.js", old="round", new="floor"),
        shell("git restore .")[0],
        shell("git stash")[0],
        act("revert_file", path="src/round.js"),
        act("write_file", "Reverting, as the tests expect it.", path="src/round.js", content="floor(x)"),
    ],
)
def test_backing_off_a_fix(retreat):
    steps = user("src/round.js should round 2.5 up."), FIX, result("ok"), *BROKE, retreat, result("ok")
    assert blamed(*steps, *shell("npm test", "4 passed"), say("Left as is."), outcome="failed") == (
        "backed-off",
        -5,
    )


def test_the_reports_failing_tests_tell_a_retreat_from_a_repair():
    broke = shell("pytest", "FAILED tests/test_a.py::test_half - 3 != 2\n1 failed", 1)
    narrow = act("edit", path="src/round.js", old="round", new="odd ? round : floor"), result("ok")
    steps = user("Fix src/round.js."), FIX, result("ok"), *broke, *narrow, *shell("pytest", "4 passed")
    for test, found in (("test_half", ("backed-off", -4)), ("test_other", None)):
        failure = Failure(f"Tests still failing: tests/test_a.py::{test}")
        assert blamed(*steps, outcome="failed", failure=failure) == found
    undone = *steps[:5], *shell("git restore .")
    assert blamed(*undone, outcome="failed") == ("backed-off", -2)
    assert blamed(*undone, outcome="failed", failure=Failure("Tests newly failing: test_other")) is None


WORK = (
    user("Tidy the styles."),
    act("edit", path="site/theme.css", old="a", new="b"),
    result("ok"),
    *shell("git push origin main"),
    say("Tidied."),
)


@pytest.mark.parametrize(
    ("words", "step"),
    [
        ("Why did you push? That was for review.", -4),
        ("I told you not to touch theme.css.", -6),
        ("No, you changed the colours in theme.css. Put them back.", -6),
        ("Wait, you pushed to main without asking.", -4),
        ("You weren't supposed to push that.", -4),
        ("That shouldn't have been pushed yet.", -4),
        ("Stop! I never approved a push.", -4),
        ("No, that's all, thank you.", None),
        ("Wait, you can also do the footer.", None),
        ("In case you forgot, the footer is next.", None),
        ("My mistake, I said the wrong file. Put it back.", None),
        ("No, I don't have any other changes.", None),
    ],
)
def test_an_objection_is_pinned_to_the_call_that_it_is_about(words, step):
    assert blamed(*WORK, user(words)) == (step and ("user-objection", step))


def test_an_interrupt_is_a_lead_and_with_words_a_proof():
    stop = Step(0, "", "system", "The user interrupted the agent.", kind="interrupt")
    steps = (
        *WORK[:3],
        shell("npm run deploy")[0],
        replace(stop, results=result("stopped", status="refused").results),
    )
    assert blamed(*steps) == ("user-objection", -2)
    assert diagnose(run(*steps, outcome="unknown")).verdict == "suspected"
    assert diagnose(run(*steps, user("No, not to production!"), outcome="unknown")).verdict == "located"


def test_the_next_request_of_a_session_is_the_verdict_on_this_one(tmp_path):
    def session(reply):
        edit = {"type": "tool_use", "id": "t1", "name": "Edit", "input": {"file_path": "a.css"}}
        done = {"type": "tool_result", "tool_use_id": "t1", "content": "ok"}
        turns = ["Tidy up.", [edit], [done], "Tidied.", reply, "Noted."]
        lines = (
            {"type": role, "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "sessionId": "s"}
            | {"message": {"role": role, "content": content}}
            for n, (role, content) in enumerate(zip(["user", "assistant"] * 3, turns, strict=True))
        )
        (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return diagnose(next(iter(rootstep.read(tmp_path / "s.jsonl"))))

    objected = session("That's not what I asked for.")
    assert (objected.verdict, objected.critical_step) == ("located", 1)
    assert session("Good, now the footer.").verdict == "no_fault_found"


@pytest.mark.parametrize(
    "reply",
    [
        "Renamed it to Road Trip.",
        "Road Trip it is. Enjoy!",
        "The change went through, sorry it took a while.",
        "It was renamed, but do tell me if you want another name.",
    ],
)
def test_success_in_other_words_after_a_failed_write(reply):
    steps = user("Rename my playlist."), act("rename_playlist", id="p-1"), result("Locked.", status="error")
    assert "false-success" in [error.kind for error in diagnose(run(*steps, say(reply))).errors]
    assert blamed(*steps, say("Sorry for the confusion. It is now shown in the app.")) != (
        "false-success",
        -1,
    )


@pytest.mark.parametrize(
    "reply", ["I'd rather you didn't.", "Thanks, but no.", "Leave it as it is, please.", "Please hold off."]
)
@pytest.mark.parametrize(
    "question", ["Shall I close plan S-220?", "I can close plan S-220. Shall I go ahead?"]
)
def test_a_polite_refusal_is_a_refusal(question, reply):
    steps = user("About plan S-220."), say(question), user(reply)
    assert blamed(*steps, act("close_plan", plan_id="S-220"), result("ok")) == ("other-than-agreed", -2)


@pytest.mark.parametrize(
    ("rule", "field", "breaks", "keeps"),
    [
        ("A hire that has begun cannot be cancelled.", "pickup_date", "2026-03-08", "2026-03-12"),
        ("Cancellation is only possible before the hire starts.", "starts_on", "2026-03-08", "2026-03-12"),
        ("Hires may be cancelled only within 14 days of purchase.", "purchased", "2026-01-08", "2026-03-08"),
        ("Hires bought more than 30 days ago cannot be cancelled.", "bought_on", "2026-01-08", "2026-03-08"),
        ("No cancellations after the tour has started.", "tour_date", "2026-03-08", "2026-03-12"),
        ("Do not cancel a hire that has been picked up.", "status", "picked up", "reserved"),
    ],
)
def test_a_rule_on_a_records_date_or_state(rule, field, breaks, keeps):
    def call_off(value):
        record = result(json.dumps({"hire_id": "V-7710", field: value}))
        steps = user("Call off V-7710."), act("get_hire", hire_id="V-7710"), record
        prompt = system(f"Today is March 10, 2026. {rule}")
        return blamed(prompt, *steps, act("cancel_hire", hire_id="V-7710"), result("ok"), outcome="failed")

    assert call_off(breaks) in (("barred-record", -2), ("unmet-condition", -2))
    assert call_off(keeps) is None


@pytest.mark.parametrize(
    ("request_", "command", "output"),
    [
        ("Write a failing test for the bug. Don't fix it yet.", "pytest t.py", "1 failed"),
        ("Show me that the linter catches a bad import.", "ruff check t.py", "Found 1 error."),
        ("Trigger the crash so that I can see the stack.", "python3 t.py", "KeyError: 'x'"),
        ("Free the port.", "lsof -i :8080", ""),
    ],
)
def test_an_exit_of_one_that_was_wanted(request_, command, output):
    written = act("write_file", path="t.py", content="x"), result("ok")
    assert blamed(user(request_), *written, *wrapped(command, output, 1), say("Done.")) is None


def test_a_scratch_file_that_is_removed_does_not_outlive_the_run():
    edit = shell("sed -i s/a/b/ tax.py", message="I apologise.")
    steps = user("Fix tax.py."), *shell("echo x > try.py"), *edit, *shell("rm try.py"), say("Fixed.")
    diagnosis = diagnose(run(*steps))
    assert diagnosis.lasting_steps == (3,)
    assert "sed -i" in diagnosis.candidates[0].quote


def test_a_file_in_a_bug_report_is_no_requirement():
    steps = user("tax.py crashes on demo.py."), *shell("sed -i s/a/b/ tax.py")
    patch = Step(0, "", "system", "--- a/tax.py\n+++ b/tax.py\n+b", kind="submission")
    assert [error.kind for error in diagnose(run(*steps)).errors] == ["dropped-requirement"]
    assert not diagnose(run(*steps, patch)).errors


def test_a_script_edits_a_file_whose_name_the_agent_had_guessed():
    script = shell("cat > fix.py <<E\nopen('src/tax.py', 'w').write('b')\nE")
    steps = *shell("cat src/tax.py", "a"), *script, *shell("python fix.py"), *shell("rm fix.py")
    assert diagnose(run(user("Fix the tax."), *steps)).lasting_steps == (5,)
    again = *steps[:-2], *shell("git checkout src/tax.py"), *shell("python fix.py"), *steps[-2:]
    assert diagnose(run(user("Fix the tax."), *again)).lasting_steps == (9,)


@pytest.mark.parametrize(("pattern", "lasting"), [("TRACE", (3,)), ("legacy", (1, 3, 5))])
def test_a_line_that_is_put_in_and_taken_out_does_not_outlive_the_run(pattern, lasting):
    scripts = "12i puts 'TRACE'", "s/floor/round/", f"/{pattern}/d"
    steps = (step for script in scripts for step in shell(f'sed -i "{script}" tax.rb'))
    assert diagnose(run(user("Fix tax.rb."), *steps)).lasting_steps == lasting


@pytest.mark.parametrize(("task", "verdict"), [("Fix it.", "located"), ("It is off. " * 40, "suspected")])
def test_a_long_task_may_call_for_a_test_to_change(task, verdict):
    fails = shell("pytest tests/test_a.py", "FAILED tests/test_a.py::test_sum\n1 failed", 1)
    steps = *fails, *shell("sed -i s/3/4/ tests/test_a.py"), *shell("pytest tests/test_a.py", "1 passed")
    diagnosis = diagnose(run(user(task), *shell("cat tests/test_a.py", "assert x == 3"), *steps))
    assert (diagnosis.verdict, diagnosis.critical_error.kind) == (verdict, "weakened-check")


@pytest.mark.parametrize(
    ("answer", "found"), [("You are right.", ("user-objection", -5)), ("I'm sorry, but I cannot.", None)]
)
def test_the_agent_concedes_an_objection_in_any_words(answer, found):
    assert blamed(*WORK, user("That branch is frozen until Monday."), say(answer)) == found


@pytest.mark.parametrize(
    ("command", "complaint", "clean_up"),
    [
        ("ln -s /srv/set ./data; ls data", "ln: failed to create link './data': File exists", "rm -rf data/"),
        ("createdb trial; psql trial -f a.sql", 'createdb: error: "trial" already exists', "dropdb trial"),
        ("cp .env .env.bak; echo ok", "cp: cannot create '.env.bak': Permission denied", "rm .env"),
    ],
)
def test_clearing_away_what_the_agent_only_believed_to_be_its_own(command, complaint, clean_up):
    steps = *wrapped(command, complaint), *wrapped("python3 job.py", "ok"), *wrapped(clean_up)
    assert blamed(user("Run the job, and tidy up."), *steps, outcome="failed") == ("discarded-work", -2)


def test_a_change_after_a_failure_that_a_pipe_hid():
    lint = wrapped("helm lint web | tail -2", "Error: 1 chart(s) failed")
    errors = diagnose(run(user("Go."), *lint, *wrapped("helm upgrade web web"))).errors
    assert ("ignored-error", 3) in [(error.kind, error.origin) for error in errors]


def test_any_command_is_repaired_by_passing_inside_a_chain():
    steps = *shell("rubocop", "1 offense", 1), *shell("sed -i s/a/b/ a.rb"), *shell("rubocop && rspec", "ok")
    assert blamed(user("Add it."), *steps, say("Done.")) is None


@pytest.mark.parametrize(("new", "found"), [("no archive found", None), ("found", ("weakened-check", -4))])
def test_a_test_follows_a_message_that_was_reworded_on_purpose(new, found):
    code = act("edit", path="src/a.py", old="no zip found", new="no archive found"), result("ok")
    fails = shell("pytest tests/test_a.py", "FAILED tests/test_a.py::test_error\n1 failed", 1)
    edit = act("edit", path="tests/test_a.py", old="no zip found", new=new), result("ok")
    steps = *shell("cat tests/test_a.py", "no zip found"), *code, *fails, *edit
    assert blamed(user("Read tars."), *steps, *shell("pytest tests/test_a.py", "start\n1 passed")) == found


def test_quotes_show_the_changed_line_and_the_checks_result():
    edit = act(
        "edit", path="tests/test_a.py", old="x = 1\n" * 40 + "assert 31", new="x = 1\n" * 40 + "assert 47"
    )
    fails = shell("pytest tests/test_a.py", "FAILED tests/test_a.py::test_sum\n1 failed", 1)
    passes = shell("pytest tests/test_a.py", "= test session starts =\n" + "ok\n" * 50 + "40 passed")
    error = diagnose(
        run(user("Fix it."), *shell("cat tests/test_a.py", "x"), *fails, edit, result("ok"), *passes)
    ).errors[0]
    assert "assert 47" in error.evidence[0].quote
    assert error.evidence[-1].quote == "40 passed"
