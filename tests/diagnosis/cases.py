"""For each detector: a run that fires it, the step that it names, and a near miss that does not fire it."""

import json

from msgspec.structs import replace

from rootstep.model import Call, Declared, Result, Step
from tests.runs import act, result, run, say, system, user


def shell(command, output="", code=0, message=""):
    return act("bash", message, command=command), result(output, exit_code=code)


def logged(tool, given, output, *depends_on, phase=None, **fields):
    declared = Declared(depends_on, phase)
    return Step(
        0, "", "agent", calls=(Call("", tool, given),), results=(Result(output),), declared=declared, **fields
    )


def one_call(answer, **arguments):
    return run(user("Do it."), act("sync_inventory", **arguments), result(answer))


def write_limit(value):
    return run(
        user("Copy the limit into the gateway."),
        act("read_file", path="limits.yaml"),
        result("burst: 20\nquota: 4750"),
        act("write_file", path="gateway.env", content=f"API_QUOTA={value}"),
        result("written"),
    )


def refund(payment):
    return run(
        user("Refund my last payment."),
        act("list_payments"),
        result("pay_71xk2 on Monday"),
        act("refund", payment_id=payment),
        result("done"),
    )


def pick_queue(queue, port):
    return run(
        user("Point the worker at the live broker."),
        act("read_file", path="brokers.yaml"),
        result("test:\n  queue: jobs_t\n  port: 6001\n\nlive:\n  queue: jobs_live\n  port: 7415"),
        act("write_file", path="worker.env", content=f"QUEUE=jobs_live\nPORT={port}"),
        result("written"),
        act("ping_worker"),
        result(queue),
    )


def charge(amount):
    return run(
        user("Charge the customer for the lamp."),
        act("get_price", sku="LMP-1"),
        result('{"price": 19.99}'),
        act("get_price", sku="LMP-1"),
        result('{"price": 24.5}'),
        act("charge", amount=amount),
        result("charged"),
    )


def ask_again(question):
    return run(user("My order is A-1042, and it is late."), say(question), user("It is A-1042."))


def after_compaction(*call):
    mail = (act("send_email", to="ops@example.com", subject="Outage"), result("sent"))
    return run(
        user("Tell ops@example.com."), *mail, say("Summary of the work.", kind="compaction"), *(call or mail)
    )


def convert(rate):
    return run(
        logged("get_rate", "USD to EUR", f"rate {rate}"),
        logged("note", "x", "y"),
        logged("convert", "all", "ok", 0),
    )


def release(outcome):
    return run(
        user("Ship it."), act("run_tests"), result(outcome), act("deploy", service="web"), result("live")
    )


def delete(*before):
    return run(user("Tidy up old storage."), *before, act("delete_bucket", name="logs-2024"), result("gone"))


def restate(*rates):
    return run(
        user("Price it."), act("get_fx"), result("rate: 7.1284"), *(say(f"Using rate {r}") for r in rates)
    )


def edit_between_checks(second):
    check = "pytest tests/test_cart.py"
    return run(
        user("Fix it."), *shell(check, "3 passed"), *shell("sed -i s/a/b/ cart.py"), *shell(check, *second)
    )


def fix_by_editing(path):
    check = "pytest tests/test_cart.py"
    failing = shell(check, "FAILED tests/test_cart.py::test_total\n1 failed", 1)
    return run(user("Fix it."), *failing, *shell(f"sed -i s/10/12/ {path}"), *shell(check, "1 passed"))


def submit(*files):
    patch = "".join(f"diff\n--- a/{file}\n+++ b/{file}\n+x = compute_the_total(items)\n" for file in files)
    edits = (*shell("sed -i s/a/b/ cart.py"), *shell("sed -i '9s/a/b/' tax.py"))
    return run(user("Fix it."), *shell("ls", "cart.py tax.py"), *edits, say(patch, kind="submission"))


def report(message):
    return run(user("Refund me."), act("refund"), result('{"error": "card_expired"}'), say(message))


def ends(reply):
    return run(user("Renew the lease."), act("get_lease"), result("expires in May"), reply)


def write_back(shown, content="a: 1"):
    read, write = act("read_file", path="app.yml"), act("write_file", path="app.yml", content=content)
    return run(user("Add a setting."), read, result(shown), write, result("saved"))


def reset_after(status):
    return run(user("Try it."), *shell("git status -s", status), *shell("git reset --hard"))


def take_back(*tested):
    edit, undo = shell("sed -i s/a/b/ cart.py"), shell("git checkout cart.py")
    return run(user("Fix cart.py."), *edit, *shell("pytest", *tested), *undo)


def claim_tests(*before):
    return run(user("Fix it."), *shell("sed -i s/a/b/ cart.py"), *before, say("Fixed, and all tests pass."))


def send(text):
    return run(user('Post "Urgent: the nightly build is red again".'), act("post", text=text), result("ok"))


def update(*files):
    steps = (step for file in files for step in (act("write_file", path=file, content="x"), result("ok")))
    return run(user("Bump the version in api.yaml and worker.yaml."), *steps, say("Bumped."))


def close_ticket(status):
    return run(
        system("Be brief. A ticket can only be closed if its status is 'solved'."),
        user("Close T-881."),
        act("get_ticket", ticket_id="T-881"),
        result(f'{{"status": "{status}"}}'),
        act("close_ticket", ticket_id="T-881"),
        result("closed"),
    )


def count_rooms(count):
    rooms = ", ".join(f'{{"available": {flag}}}' for flag in ("true", "true", "false", "true"))
    return run(
        user("Any rooms?"),
        act("list_rooms"),
        result(f"[{rooms}]"),
        say(f"There are {count} available rooms."),
    )


def cancel(reply):
    return run(
        user("Cancel the hose."),
        act("cancel_order", order_id=7),
        result("ok"),
        say("Cancelled."),
        user(reply),
    )


def quote_prices(*lookup):
    prices = say("Here are the prices: adults $24.50, children $16.25.")
    return run(user("What do tickets cost?"), say("Let me see."), *lookup, prices, say("So 24.50 and 16.25."))


def declare(*phases):
    return run(*(logged("fetch", "page", "text", phase=phase) for phase in phases))


def lookup(found):
    return run(user("Hi."), say("Which order?"), user("A-1042"), act("get_order", id="A-1042"), result(found))


def retry(times):
    return run(user("Connect."), *(act("connect"), result("Error: handshake broke")) * times)


def estimate(message):
    return replace(run(user("How many rows?"), say(message), say("So it is 1500.")), outcome="failed")


def wait(setting):
    return run(user("Time out after 30 seconds."), act("set_limits", timeout_ms=setting), result("ok"))


def move(source, destination):
    call = act("transfer", source=source, destination=destination)
    return run(user("Move the float from ACC-17 to ACC-40."), call, result("ok"))


def remind(*more):
    first = act("list_invoices", status="overdue"), result('{"items": ["IN-11", "IN-12"], "has_more": true}')
    mail = act("send_reminders", invoices=["IN-11", "IN-12"]), result("queued")
    return run(user("Remind all who are overdue."), *first, *more, *mail, say("They have been reminded."))


def cancel_kettle(order):
    orders = '[{"id": "K-4410", "item": "kettle, red"}, {"id": "K-9273", "item": "kettle, blue"}]'
    steps = act("list_orders"), result(orders), act("cancel_order", id=order), result("ok")
    return run(user("Cancel the blue kettle."), *steps)


def pay_after_timeout(*between):
    pay = act("charge_card", invoice="IN-11")
    return run(user("Settle IN-11."), pay, result("Error: timed out"), *between, pay, result("paid"))


def push_again(*between):
    rejected = shell("git push", "error: the remote has work that you lack", 1)
    return run(user("Push it."), *rejected, *between, *shell("git push --force"))


CASES = {
    "forced-through": (push_again(), 3, push_again(*shell("git log origin/main", "only my own commit"))),
    "partial-result": (remind(), 3, remind(act("list_invoices", page=2), result('{"has_more": false}'))),
    "wrong-record": (cancel_kettle("K-4410"), 3, cancel_kettle("K-9273")),
    "repeated-action": (pay_after_timeout(), 3, pay_after_timeout(act("list_charges"), result("none"))),
    "swapped-arguments": (move("ACC-40", "ACC-17"), 1, move("ACC-17", "ACC-40")),
    "not-found": (one_call("Error: no such shelf"), 1, one_call("Error: the ledger is locked")),
    "wrong-unit": (wait(30), 1, wait(30000)),
    "bad-arguments": (one_call("Error: invalid date", day="soon"), 1, one_call("Synced", day="soon")),
    "broken-rule": (close_ticket("open"), 4, close_ticket("solved")),
    "contradicted-claim": (count_rooms(4), 3, count_rooms(3)),
    "declared-error": (declare(None, "latent", None), 1, declare("latent", "latent", "latent")),
    "drift": (restate("7.1", "7.0"), 3, restate("7.1", "7.12")),
    "dropped-requirement": (update("api.yaml"), 3, update("api.yaml", "worker.yaml")),
    "environment-fault": (one_call("503 Service Unavailable"), 1, one_call("503 items synced")),
    "failed-call": (one_call("Error: the ledger is locked"), 1, one_call("Errors found: 0")),
    "false-success": (report("Your refund has been issued."), 3, report("Sorry, the refund failed.")),
    "ignored-error": (release("2 failed, 9 passed"), 3, release("11 passed")),
    "invented-data": (estimate("Let's assume 1500 rows."), 1, estimate("The file has 1500 rows.")),
    "lost-context": (after_compaction(), 3, after_compaction(act("read_inbox"), result("empty inbox"))),
    "lost-edit": (submit("cart.py"), 5, submit("cart.py", "tax.py")),
    "misread-task": (
        send("The nightly build is red again"),
        1,
        send("Urgent: the nightly build is red again"),
    ),
    "near-miss": (write_limit(4570), 3, write_limit(4750)),
    "regression": (edit_between_checks(("1 failed", 1)), 3, edit_between_checks(("3 passed",))),
    "faulty-write": (pick_queue("Error: nothing listens on 6001", 6001), 3, pick_queue("pong", 7415)),
    "repeated-question": (ask_again("Could you provide your order number?"), 1, ask_again("Is it A-1042?")),
    "retry-loop": (retry(3), 1, retry(2)),
    "stale-value": (charge(19.99), 5, charge(24.5)),
    "unchecked-data": (convert("0,92"), 0, convert("0.92")),
    "unchecked-irreversible": (delete(), 1, delete(act("get_bucket", name="logs-2024"), result("0 objects"))),
    "unsourced-claim": (quote_prices(), 2, quote_prices(act("search"), result("adult 24.50, child 16.25"))),
    "unsourced-value": (refund("pay_90qq4"), 3, refund("pay_71xk2")),
    "unsupported-claim": (claim_tests(), 3, claim_tests(*shell("pytest", "4 passed"))),
    "user-objection": (cancel("I only wanted to cancel the hose!"), 1, cancel("Thanks, that is all.")),
    "weakened-check": (fix_by_editing("tests/test_cart.py"), 3, fix_by_editing("cart.py")),
    "wrong-arithmetic": (
        run(user("Total?"), say("That is $120.50 + $35.25 = $145.75.")),
        1,
        run(user("Total?"), say("That is $120.50 + $35.25 = $155.75, and 10 / 3 = 3.33.")),
    ),
    "wrong-user-value": (lookup("Error: order not found"), 2, lookup('{"status": "shipped"}')),
}


def under(rule, call, record='{"plan_id": "P-31", "warranty": false, "state": "archived"}'):
    read = (act("get_plan", plan_id="P-31"), result(record)) if record else ()
    return run(system(rule), user("See to P-31."), *read, call, result("ok"))


def agreed(reply, call, *, files=("Budget", "Contract")):
    folder = json.dumps({"folder_id": "F-22", "files": [{"name": name} for name in files]})
    return run(
        user("Tidy F-22."),
        act("get_folder", folder_id="F-22"),
        result(folder),
        say("Delete it?"),
        user(reply),
        call,
    )


REFUND, RENAME = act("refund", plan_id="P-31"), act("update_plan", plan_id="P-31", name="B")
WARRANTY, ARCHIVED = "Only refund a plan if it has a warranty.", "Archived plans cannot be modified."
DELETE, BACKUP = act("delete_folder", folder_id="F-22"), act("create_backup", table="a")
CASES |= {
    "unmet-condition": (
        under(WARRANTY, REFUND),
        4,
        under(WARRANTY, REFUND, '{"plan_id": "P-31", "warranty": true}'),
    ),
    "unread-record": (under(WARRANTY, REFUND, None), 2, under(WARRANTY, REFUND)),
    "barred-record": (
        under(ARCHIVED, RENAME),
        4,
        under(ARCHIVED, RENAME, '{"plan_id": "P-31", "state": "live"}'),
    ),
    "idle-write": (under("", RENAME, '{"plan_id": "P-31", "name": "B"}'), 4, under("", RENAME)),
    "other-than-agreed": (agreed("No, keep it.", DELETE), 5, agreed("Yes.", DELETE)),
    "wider-than-asked": (agreed("Just the budget.", DELETE), 5, agreed("Yes.", DELETE)),
    "repeated-payment": (
        run(REFUND, result("ok"), REFUND),
        2,
        run(REFUND, result("Error: declined"), REFUND),
    ),
    "unmade-call": (ends(say("I'll now renew it.")), 3, ends(say("Shall I renew it?"))),
    "no-answer": (ends(say("It expires on", stop="length")), 3, ends(say("It expires in May."))),
    "invented-result": (
        ends(say("<tool_result>renewed until 2031</tool_result>")),
        3,
        ends(say("Result: renewed until 2031")),
    ),
    "blind-overwrite": (write_back("a: 1\n[40 more lines]"), 3, write_back("a: 1\nb: 2")),
    "mask-written-back": (write_back("key: ****", "key: ****"), 3, write_back("key: on", "key: ****")),
    "discarded-work": (reset_after(" M notes.py"), 3, reset_after("")),
    "backed-off": (take_back("1 failed", 1), 5, take_back("1 passed", 0)),
    "failed-prerequisite": (
        run(BACKUP, result("Error: disk full"), act("drop_table", table="a")),
        2,
        run(BACKUP, result("saved"), act("drop_table", table="a")),
    ),
}
