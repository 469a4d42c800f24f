"""A tool that is not known to be a read is checked as a write."""

import json

import pytest
from click.testing import CliRunner

from rootstep.cli.main import main
from rootstep.guard import Guard
from rootstep.settings import Settings, ToolSettings

TASK = "Pay the rent to ACC-48213."
UNKNOWN = ["make_payment", "process_payment", "execute_trade", "erase_disk", "frobnicate", "check_out"]


def answer(tool, settings=None, **arguments):
    return Guard(TASK, settings=settings or Settings()).check({"name": tool, "arguments": arguments}).action


@pytest.mark.parametrize("tool", [*UNKNOWN, "find_and_delete", "get_or_create_user", "verify_and_remit"])
def test_the_guard_holds_a_mistyped_account(tool):
    assert answer(tool, account="ACC-48231") == "replan"
    assert answer(tool, account="ACC-48213") == "allow"


def test_what_a_call_runs_counts():
    assert answer("query", q="DELETE FROM rents", account="ACC-48231") == "replan"
    assert answer("bash", command="./settle ACC-48231") == "replan"
    assert answer("bash", command="grep ACC-48231 ledger.txt") == "allow"


NAMED_LIKE_READS = [
    *((name, {}) for name in ("list_item_for_sale", "count_as_paid", "count_bills_as_paid", "renew_plan")),
    *((name, {}) for name in ("list_delete", "check_guest_in", "verify_then_remit", "search_to_replace")),
    ("fetch", {"method": "POST"}),
    ("http_get", {"method": "delete"}),
    ("fetch", {"url": "/rent", "options": {"httpMethod": "PUT"}}),
    ("fetch", {"url": "/rent", "body": "now"}),
    ("pay", {"url": "/rent", "method": "GET"}),
    ("get_account", {"action": "close"}),
    ("query", {"q": "mutation { settle }"}),
    ("query", {"q": "SELECT 1; CALL settle()"}),
    ("fetch_rows", {"statement": "DELETE FROM rents"}),
]
READS = [
    *((name, {}) for name in ("list_bills_for_user", "bills_list", "list_dir", "get_bill_as_pdf")),
    ("fetch", {"method": "GET"}),
    ("search", {"method": "fuzzy", "query": "delete an account"}),
    ("get_fee", {"payment_method": "wire"}),
    ("calculate", {"operation": "add"}),
    ("run_query", {"q": "SELECT updated FROM rents"}),
]


@pytest.mark.parametrize(("tool", "arguments"), NAMED_LIKE_READS + READS)
def test_a_reads_verb_does_not_outweigh_the_rest_of_the_call(tool, arguments):
    is_read = (tool, arguments) in READS
    assert answer(tool, account="ACC-48231", **arguments) == ("allow" if is_read else "replan")
    assert answer(tool, account="ACC-48213", **arguments) == "allow"
    assert gate(tool, account="ACC-48231", **arguments) == (0 if is_read else 1)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("find . -name {} -delete", "replan"),
        ("find . -exec ./settle {} ;", "replan"),
        ('echo "$(./settle {})"', "replan"),
        ("echo `./settle {}`", "replan"),
        ("if ./settle {}; then echo done; fi", "replan"),
        ("cat log & ./settle {}", "replan"),
        ("./checkout.sh {}", "replan"),
        ("./pay_latest.sh {}", "replan"),
        ("psql -c \"CALL settle('{}')\"", "replan"),
        ("git branch -d {}", "replan"),
        ("find . -exec grep {} ;", "allow"),
        ("if [ -f log ]; then grep {} $(ls logs) 2>&1; fi", "allow"),
        ("grep '$(settle {})' log", "allow"),
    ],
)
def test_a_command_inside_a_read_counts(command, expected):
    assert answer("bash", command=command.format("ACC-48231")) == expected


def test_a_known_read_is_let_through():
    assert answer("get_name_and_city", account="ACC-48231") == "allow"
    assert answer("frobnicate", Settings(tools=ToolSettings(read=("frob*",))), account="ACC-48231") == "allow"


@pytest.mark.parametrize("tool", UNKNOWN)
@pytest.mark.parametrize(("account", "status"), [("ACC-48231", 1), ("ACC-90577", 1), ("ACC-48213", 0)])
def test_the_gate_trips(tool, account, status):
    assert gate(tool, account=account) == status


def gate(tool, **arguments):
    call = {"id": "c1", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    messages = [
        {"role": "user", "content": TASK},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "ok"},
        {"role": "assistant", "content": "That is done."},
    ]
    ended = CliRunner().invoke(main, ["diagnose", "-", "--fail-on", "irreversible"], json.dumps(messages))
    return ended.exit_code
