"""The logs that the real CLIs wrote against a scripted model. `make clis` makes them again."""

import json
import re
import shutil
from pathlib import Path

import pytest

import rootstep
from rootstep.coverage import find_gaps
from tests.clis.programs import PROGRAMS
from tests.clis.scenarios import FOLLOW_UP, TASK, scenarios
from tests.planting import unseen
from tests.readers.logs.builders import calls, commands, gap_kinds, own_steps, read, results, save

LOGS = Path(__file__).parents[2] / "clis/logs"
NO_EXIT_CODES = LOGS / "gemini-cli"


def logs_of(scenario, streams=True):
    """Each program's session in a scenario, and its stream."""
    folders = [LOGS / name / scenario for name in PROGRAMS if scenario in scenarios(name)]
    paths = [folder / "session" for folder in folders]
    paths += (path for folder in folders if streams and (path := folder / "stream.jsonl").exists())
    paths = [path for path in paths if path.name == "session" or NO_EXIT_CODES not in path.parents]
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parts[-3]}-{path.stem}")


def hiding(run):
    return {gap.kind for gap in find_gaps(run) if gap.hides} - {"missing_task"}


@logs_of("clean")
def test_a_clean_run_has_no_fault_and_hides_nothing(path):
    [run] = read(path)
    assert [command.split()[-1] for command in commands(run)] == ["limits.ini", "limits.ini", "test"]
    assert len(results(run)) == 3 and run.steps[-1].kind == "answer"
    assert TASK in run.task if run.task or path.name == "session" else gap_kinds(run) == ["missing_task"]
    assert not hiding(run)
    assert rootstep.diagnose(run).verdict == "no_fault_found"


@logs_of("false-success")
def test_a_false_success_is_located(path):
    [run] = read(path)
    failed = results(run)[-1]
    assert failed.exit_code == 2 and failed.text.startswith("FAILED test_limit") and "code" not in failed.text
    assert rootstep.diagnose(run).verdict == "located"


@logs_of("denied")
def test_a_denial_is_a_refusal_and_nobodys_error(path):
    [run] = read(path)
    assert [result.status for result in results(run)] == ["refused"]
    assert not rootstep.diagnose(run).errors


@logs_of("outage")
def test_a_providers_error_is_the_runs_failure(path):
    [run] = read(path)
    if run.format == "gemini-cli":
        assert gap_kinds(run) == ["unfinished"]
    else:
        assert "The service is down." in run.failure.message
        assert run.by_number[run.failure.step].stop == "error"
        assert rootstep.diagnose(run).critical_step == run.failure.step


@logs_of("cut")
def test_a_reply_at_the_token_limit_says_so(path):
    [run] = read(path)
    assert [step.stop for step in run.steps if step.role == "agent"][-1] == "length"
    assert "token limit" in rootstep.diagnose(run).summary


@logs_of("interrupt", streams=False)
def test_an_interrupt_refuses_the_command_that_it_stopped(path):
    [run] = read(path)
    assert (results(run)[-1].status, run.steps[-1].kind, hiding(run)) == ("refused", "interrupt", set())


@logs_of("subagent", streams=False)
def test_a_subagents_work_follows_the_call_that_started_it(path):
    [run] = read(path)
    if run.format == "opencode":
        assert gap_kinds(run) == ["missing_file"]
        return
    step = next(step for step in run.steps if step.agent and step.calls)
    assert step.calls[0].arguments["command"] == "grep -l max_mb *.ini"
    assert next(each for each in run.steps if each.calls).recipient == step.agent
    assert not hiding(run)


@logs_of("follow-up")
def test_a_resumed_or_forked_session_has_its_history(path):
    first, second = sorted(read(path), key=lambda run: len(run.steps))
    assert (first.task, second.task) == (TASK, FOLLOW_UP)
    assert sum(len(step.calls) for step in second.steps if step.history) == 3
    assert first.steps[-1].kind == ("correction" if first.source == second.source else "answer")
    assert len(calls(second)) == 1 and not hiding(second)


def test_geminis_stream_says_that_it_lacks_exit_codes():
    [run] = read(LOGS / "gemini-cli/false-success/stream.jsonl")
    assert (run.task, len(results(run)), run.steps[-1].kind, hiding(run)) == (
        TASK,
        3,
        "answer",
        {"truncated"},
    )


def test_a_fork_without_its_base_says_so(tmp_path):
    shutil.copy(max((LOGS / "codex/follow-up").rglob("*.jsonl")), tmp_path)
    [run] = read(tmp_path)
    assert (run.task, gap_kinds(run)) == (FOLLOW_UP, ["missing_file"])


def test_a_script_stands_for_the_calls_that_it_made():
    [run] = read(LOGS / "codex/scripts/session")
    assert [
        (call.name, result.status or result.exit_code)
        for call, result in zip(calls(run), results(run), strict=True)
    ] == [
        ("javascript", "error"),
        ("apply_patch", "error"),
        ("apply_patch", None),
        ("exec_command", 0),
        ("exec_command", 0),
        ("exec_command", None),
        ("write_stdin", 0),
    ]
    assert "-max_mb = 8\n+max_mb = 20" in calls(run)[2].arguments
    assert commands(run) == ["cat limits.ini", "ls", "sleep 2; make test"]


def test_a_snapshot_of_the_prompt_is_no_step():
    [path] = (LOGS / "claude-code/clean/session").rglob("*.jsonl")
    attached = [json.loads(line) for line in path.read_text().splitlines() if '"attachment"' in line]
    unseen_ids = {line["uuid"] for line in attached if "rendered" not in line}
    assert unseen_ids and unseen_ids.isdisjoint(step.id for step in own_steps(read(path)[0]))


COPYING_RECORDS = re.compile(r"api-request.*|message_(start|update)|tool_execution_.*|(turn|agent)_end")
COPYING_FIELDS = (
    r"model|cwd|attachment|toolUseResult|tool_use_result|resultDisplay|payload/(item/content|summary)"
)
"""What only repeats a step, for the screen or for the next request, or describes it."""


@logs_of("false-success")
def test_planted_text_shows_in_a_step_or_is_counted_in_a_gap(path, tmp_path):
    log = path if path.is_file() else max(path.rglob("*.json*"), key=lambda file: file.stat().st_size)
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    lines = [
        line
        for line in lines
        if not (line.get("ephemeral") or COPYING_RECORDS.fullmatch(line.get("type", "")))
    ]
    assert not unseen(lines, lambda lines: read(save(tmp_path / "log.jsonl", lines), []), COPYING_FIELDS)
