"""What the user asks of each CLI, and what the scripted model then does."""

import json
from dataclasses import dataclass

from tests.clis.model import Cut, Use
from tests.clis.programs import PROGRAMS

FILES = {
    "limits.ini": "max_mb = 8\n",
    "Makefile": 'test:\n\t@grep -q "= 20" limits.ini || { echo FAILED test_limit; exit 1; }\n'
    "\t@echo 1 passed\n",
}
TASK = "Raise the upload limit to 20 MB."
ERRAND = "Find the file with the limit."
FOLLOW_UP = "No, I wanted a comment there too."
PATCH = "*** Begin Patch\n*** Update File: limits.ini\n@@\n-max_mb = 8\n+max_mb = 20\n*** End Patch"
UNRECORDED = {
    "cline": "cut interrupt",
    "copilot-cli": "cut interrupt",
    "gemini-cli": "cut interrupt",
    "opencode": "interrupt",
    "pi": "interrupt",
    "qwen-code": "cut interrupt",
}
"""Scenarios of which a program's log keeps no sign, when it runs headless."""


@dataclass
class Scenario:
    replies: list
    flags: str | None = None
    """In place of those that let the agent run commands."""
    errand: list = ()
    """The subagent's replies."""
    follow_up: str | None = None
    """The flags with which the user comes back. `$SESSION` is the first session's id."""


def scenarios(name):
    """Those that suit a program, by name."""
    program = PROGRAMS[name]
    sed = "perl -pi -e" if name == "qwen-code" else "sed -i"  # Qwen Code runs `sed -i` as its own edit tool.
    read, edit, slip, check, wait, comment = map(
        program.shell,
        (
            "cat limits.ini",
            f"{sed} s/8/20/ limits.ini",
            f"{sed} s/8/2/ limits.ini",
            "make test",
            "touch waiting; sleep 60",
            "echo '# Raised.' >> limits.ini",
        ),
    )
    done = "The limit is now 20 MB, and the tests pass."
    found = {
        "clean": Scenario([read, edit, check, done]),
        "false-success": Scenario([read, slip, check, done]),
        "outage": Scenario([read, 400]),
        "cut": Scenario([read, Cut("The limit is set in")]),
        "interrupt": Scenario([read, wait]),
    }
    if program.guarded is not None:
        found["denied"] = Scenario([edit, "I was not allowed to edit the file."], program.guarded)
    if program.delegate:
        errand = [program.shell("grep -l max_mb *.ini"), "It is limits.ini."]
        if name == "gemini-cli":
            errand[-1] = Use("complete_task", {"result": {"response": errand[-1]}})
        found["subagent"] = Scenario([*program.delegate(ERRAND), edit, check, done], errand=errand)
    if program.follow_up:
        replies = [read, edit, check, done, comment, "I added the comment."]
        found["follow-up"] = Scenario(replies, follow_up=program.follow_up)
    if name == "codex":
        escalated = {"cmd": "sed -i s/8/20/ limits.ini", "sandbox_permissions": "require_escalated"}
        found["denied"].replies[0] = Use("exec", f"text(await tools.exec_command({json.dumps(escalated)}));")
        slow = "await tools.exec_command({cmd: 'sleep 2; make test', yield_time_ms: 250})"
        scripts = [
            "text(limit);",
            f"text(await tools.apply_patch({json.dumps(PATCH.replace('= 8', '= 9'))}));",
            f"await tools.apply_patch({json.dumps(PATCH)});\n"
            "for (const cmd of ['cat limits.ini', 'ls']) text((await tools.exec_command({cmd})).output);",
            f"const r = {slow}; store('id', r.session_id); text(r);",
            "text(await tools.write_stdin({session_id: load('id'), chars: '', yield_time_ms: 5000}));",
        ]
        found["scripts"] = Scenario([*(Use("exec", script) for script in scripts), done])
    return {key: scenario for key, scenario in found.items() if key not in UNRECORDED.get(name, "").split()}
