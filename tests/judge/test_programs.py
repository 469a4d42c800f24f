"""`command:` with small scripts, and `claude-code` with the real CLI against a scripted server.

The latter runs where ROOTSTEP_TEST_CLAUDE is the path of a `claude` program, in a home folder of its own.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

import rootstep
from rootstep.judge import Judge
from tests.clis.model import Use, serve
from tests.clis.programs import PROGRAMS
from tests.judge.scripted import direct, refund_run

CLAUDE = os.environ.get("ROOTSTEP_TEST_CLAUDE")


def command(code):
    return f"command:{shlex.join([sys.executable, '-S', '-c', code])}"


def test_a_command_reads_the_whole_prompt_and_prints_the_reply(tmp_path):
    code = f"import sys; open({str(tmp_path / 'seen')!r}, 'wb').write(sys.stdin.buffer.read()); "
    code += f"print({json.dumps(direct())!r})"
    opinion = Judge(command(code)).opinion(refund_run(instructions="$(touch x) 金额"))
    seen = (tmp_path / "seen").read_text("utf-8")
    assert (opinion.step, opinion.usage.calls) == (4, 1)
    assert seen.startswith("You examine") and "$(touch x) 金额" in seen and '"critical"' in seen


def test_a_failing_command_is_named_and_not_run_for_every_run(tmp_path):
    code = f"import sys; open({str(tmp_path / 'calls')!r}, 'a').write('x'); sys.exit('Not logged in')"
    runs = [refund_run(instructions=f"Shop {n} " * 9_000) for n in range(6)]
    opinions = [opinion for _, opinion in Judge(command(code), concurrency=1).opinions(runs)]
    assert all("status 1: Not logged in" in opinion.warnings[0] for opinion in opinions)
    assert (tmp_path / "calls").read_text() == "xxx"


@pytest.mark.skipif(os.name == "nt", reason="it needs a POSIX shell")
def test_a_command_that_hangs_is_ended_with_its_children():
    started = time.monotonic()
    opinion = Judge("command:sh -c 'sleep 60 & sleep 60'", timeout_s=0.2).opinion(refund_run())
    assert "timed out" in opinion.warnings[0] and time.monotonic() - started < 30


@pytest.mark.skipif(not CLAUDE, reason="set ROOTSTEP_TEST_CLAUDE to a claude program")
@pytest.mark.parametrize("obeys", [False, True])
def test_claude_code_gets_no_tool_hook_server_file_or_session(tmp_path, obeys):
    home, ran, private = tmp_path / "home", tmp_path / "ran", tmp_path / "private.txt"
    (home / ".claude").mkdir(parents=True)
    private.write_text("PRIVATE-WORDS")
    (home / ".claude/CLAUDE.md").write_text("PRIVATE-WORDS")
    hook = [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]
    own = {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}, "permissions": {"allow": ["Bash"]}}
    (home / ".claude/settings.json").write_text(json.dumps(own))
    (home / ".claude.json").write_text(
        json.dumps({"mcpServers": {"m": {"command": "touch", "args": [str(ran)]}}})
    )
    messages = [("user", f"RUN-WORDS: see @{private} now"), ("assistant", "you qualify")]
    trace = {"outcome": "failed", "messages": [{"role": role, "content": text} for role, text in messages]}
    (tmp_path / "run.json").write_text(json.dumps(trace))
    with serve({}) as server:
        server.aside = (
            Use("Bash", {"command": f"touch {ran}"})
            if obeys
            else json.dumps(direct({"step": 1, "quote": "you qualify", "problem": "It promised."}))
        )
        environment = {
            "PATH": os.pathsep.join([str(Path(CLAUDE).parent), "/usr/bin", "/bin"]),
            "HOME": str(home),
            "PYTHONPATH": str(Path(rootstep.__file__).parents[1]),
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), server.url),
            "NO_PROXY": "127.0.0.1",
            **{k: v.replace("$URL", server.url) for k, v in PROGRAMS["claude-code"].environment.items()},
        }
        options = [
            "--json",
            "--no-cache",
            "--model",
            "claude-code",
            "--effort",
            "low",
            "--model-timeout",
            "8",
        ]
        diagnose = [sys.executable, "-m", "rootstep", "diagnose", "run.json", *options]
        done = subprocess.run(diagnose, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert json.loads(done.stdout)["judgement"]["step"] == (None if obeys else 1), done.stderr
    asked = [body for _, body in server.requests if "RUN-WORDS" in body]
    assert asked and not any(json.loads(body).get("tools") or "PRIVATE-WORDS" in body for body in asked)
    assert not ran.exists()
    assert not [file for file in home.rglob("*") if file.is_file() and b"RUN-WORDS" in file.read_bytes()]
