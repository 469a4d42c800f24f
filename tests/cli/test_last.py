import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from rootstep.cli.main import main
from tests.readers.logs.builders import claude, claude_call, claude_result, save

LOGS = Path(__file__).parents[1] / "clis/logs"
PLACES = {"claude-code": ".claude/projects", "codex": ".codex/sessions", "gemini-cli": ".gemini/tmp"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for folder in ("project/.git", "project/src", "other"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project/src")
    return tmp_path / "project"


def install(cli, scenario, began, time):
    """Put a real session where its CLI keeps it."""
    logs = shutil.copytree(LOGS / cli / scenario / "session", began.parent / PLACES[cli], dirs_exist_ok=True)
    for path in (LOGS / cli / scenario / "session").rglob("*.json*"):
        copy = logs / path.relative_to(LOGS / cli / scenario / "session")
        copy.write_text(path.read_text().replace("/home/dev/project", began.as_posix()))
        os.utime(copy, (time, time + ("rollout" in path.name and "subagent" in copy.read_text()[:2000])))
    if cli == "gemini-cli":
        (logs / "project/.project_root").write_text(str(began))


def last(*arguments):
    return CliRunner().invoke(main, ["last", *arguments])


@pytest.mark.parametrize("newest", PLACES)
def test_it_takes_the_projects_newest_session_whichever_cli_wrote_it(project, newest):
    for cli in PLACES:
        install(cli, "subagent", project, 2000 if cli == newest else 1000)
    install("codex", "outage", project.parent / "other", 3000)
    empty = {"type": "last-prompt", "sessionId": "opened", "cwd": str(project)}
    save(project.parent / ".claude/projects/p/opened.jsonl", [empty])
    result = json.loads(last("--json").stdout)
    assert PLACES[newest] in Path(result["source"]).as_posix()
    assert (result["verdict"], result["coverage"]["gaps"]) == ("no_fault_found", [])


def test_a_fork_finds_its_base_under_another_day(project):
    install("codex", "follow-up", project, 1000)
    base = min(project.parent.rglob("rollout-*"))
    os.utime(base, (1, 1))
    os.renames(base, base.parents[1] / "01" / base.name)
    assert json.loads(last("--json").stdout)["coverage"]["gaps"] == []


def test_with_no_session_it_says_where_it_looked(project):
    result = last()
    assert result.exit_code == 2 and "found no session" in result.stderr and ".codex" in result.stderr


@pytest.fixture
def session(project):
    def work(words, command):
        return [
            claude("user", words),
            claude_call(command),
            claude_result(command),
            claude("assistant", "Finished."),
        ]

    lines = [*work("List the files", "ls"), *work("Clear the cache", "rm -r data")]
    lines += [claude("user", "That's not what I asked for"), claude("assistant", "Sorry. Shall I go on?")]
    lines += [
        *work("No, show the \x1b[31mlog", "git log")[:2],
        claude("user", "[Request interrupted by user]"),
    ]
    save(project.parent / ".claude/projects/p/s1.jsonl", [line | {"cwd": str(project)} for line in lines])


def test_a_session_is_listed_in_the_users_words_with_the_corrected_requests_first(session):
    text = " ".join(last().stdout.split())
    assert text.partition("s1.jsonl ")[2].startswith(
        'Corrected or interrupted #2: Clear the cache then: "That\'s not what I asked for"'
    )
    assert "at step 5: the user objected to what" in text
    assert "#4: No, show the \\x1b[31mlog interrupted at step 12" in text
    assert "No fault found #1: List the files 3 runs" in text


@pytest.mark.parametrize(("name", "run"), [("#1", "s1"), ("#2", "s1#2"), ("s#4", "s1#4")])
def test_a_request_is_named_by_its_number(session, name, run):
    assert json.loads(last("--json", "--run", name).stdout)["run"] == run


def test_of_a_long_session_it_takes_the_latest_and_the_corrected_and_says_so(session, monkeypatch):
    monkeypatch.setattr("rootstep.cli.last._LONG_SESSION_BYTES", 10)
    monkeypatch.setattr("rootstep.cli.last._LATEST_REQUESTS", 1)
    text = last().stdout
    assert "#1:" not in text and "#2:" in text and "#4:" in text and "Add --all" in text
    assert "#1:" in last("--all").stdout and len(last("--json").stdout.splitlines()) == 3
