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


def test_a_known_read_is_let_through():
    assert answer("get_name_and_city", account="ACC-48231") == "allow"
    assert answer("frobnicate", Settings(tools=ToolSettings(read=("frob*",))), account="ACC-48231") == "allow"


@pytest.mark.parametrize("tool", UNKNOWN)
@pytest.mark.parametrize(("account", "status"), [("ACC-48231", 1), ("ACC-90577", 1), ("ACC-48213", 0)])
def test_the_gate_trips(tool, account, status):
    call = {"id": "c1", "function": {"name": tool, "arguments": json.dumps({"account": account})}}
    messages = [
        {"role": "user", "content": TASK},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "ok"},
        {"role": "assistant", "content": "That is done."},
    ]
    ended = CliRunner().invoke(main, ["diagnose", "-", "--fail-on", "irreversible"], json.dumps(messages))
    assert ended.exit_code == status
