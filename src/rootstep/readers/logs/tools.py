"""Shell commands, exit codes and refusals, which each coding agent wraps in its own prose.

One table serves all readers, because ATIF carries any agent's output unchanged.
"""

import re
import shlex

from msgspec.structs import replace

from rootstep.messages import parse_arguments
from rootstep.model import Call, Json, Result, Status, as_text
from rootstep.model.fields import as_dict, as_int, as_list, as_string, dig, without_nulls
from rootstep.regexes import regex

_SHELL_TOOLS = frozenset(
    {"bash", "bash_command", "container.exec", "exec_command", "execute_bash", "execute_command",
     "local_shell", "powershell", "read_bash", "run_commands", "run_shell_command", "shell", "shell_command",
     "terminal", "write_stdin"}
)  # fmt: skip

SCRIPT_FLAGS = ("-c", "-lc", "-Command")
_REFUSAL = regex(
    r"(?:<tool_use_error>|Error: )?(?:"
    r"The user doesn't want to |\[Request interrupted by user|Interrupted by user|User rejected "
    r"|\[Operation Cancelled\]|Tool (?:execution|use) [^\n]{0,200}?(?:denied|rejected|blocked)"
    r"|Claude requested permissions |Permission (?:to use|for this) [\s\S]{0,2000}?denied"
    r"|This (?:Bash )?command [^\n]{0,200}?requires? approval|[^\n]{0,400}? was blocked\. For security"
    r"|PreToolUse:\S{1,200} hook|\S{1,200} operation blocked by hook"
    r"|(?:patch|exec command) rejected|rejected by user|aborted(?: by user|\Z)|user (?:cancelled|rejected) "
    r"|Command was cancelled by user|Wall time: [\d.]{1,20} seconds\naborted by user"
    r"|exec_command failed[^\n]{0,2000}?(?:rejected by user|Rejected\()"
    r"|The user (?:denied this operation|rejected permission|has specified a rule)|Tool execution aborted"
    r"|[^\n]{0,200}?(?:permission was declined|requires approval in a TTY)"
    r"|(?:Command failed: )?Command (?:was )?aborted)"
)
_DENIED_BY_SANDBOX = regex(r"operation not permitted|permission denied|read-only file system", re.I)

_TAGGED = regex(r"<(tool_use_error|untrusted_context)>\n?(.*)</\1>\s*", re.S)
_FAILURE_OPENING = regex(r"(?:Error: )?Exit code (-?\d{1,9})(?:\n|\Z)")
_OPENING = regex(
    r"\[?Command (?:(?:exited with|failed with exit|executed successfully \(exit) code (-?\d{1,9})[])]?\.?"
    r"|executed\.)(?:\nOutput:)?(?:\n|\Z)"
)
_CLOSING = regex(
    r"\n?\[(?:The command completed|Command finished) with exit code (-?\d{1,9})\.?\]"
    r"|(?:\n\nCommand exited with|\n?<(?:shellId: \S{1,99} completed|exited) with exit) code (-?\d{1,9})>?\Z"
)
_CODEX_HEADER = regex(
    r"(?:(?:Chunk ID:|Wall time:?|Exit code:|Process (?:exited|running) with|Original token count:"
    r"|Total output lines:) [^\n]*\n){1,8}Output:(?:\n|\Z)"
)
_CODEX_EXIT = regex(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.M)
_CODEX_RUNNING = regex(r"^Process running with[^\n]*", re.M)
_CODEX_SANDBOX = regex(r"failed in sandbox[^\n]{0,200}?exit code: (-?\d{1,9}), stdout: ")
_GEMINI_HEADER = regex(r"(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", re.S)
_GEMINI_FIELDS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code", "Error")


def make_call(call_id: Json, tool: Json, arguments: Json) -> Call:
    """Return a call whose shell command is one string named `command`, however the agent spells it."""
    name, arguments = as_string(tool), parse_arguments(arguments)
    if is_shell(name) and isinstance(arguments, str):
        arguments = {"command": arguments}
    elif is_shell(name) and isinstance(arguments, dict):
        key = next((key for key in ("command", "cmd", "commands", "keystrokes") if key in arguments), None)
        if key is not None:
            others = {other: value for other, value in arguments.items() if other != key}
            commands = as_list(arguments[key]) if key == "commands" else ()
            arguments = {"command": "\n".join(map(command_line, commands or [arguments[key]])), **others}
    return Call(as_string(call_id), name or "unknown", arguments)


def is_shell(tool: str) -> bool:
    return tool.lower() in _SHELL_TOOLS


def is_finish(tool: str) -> bool:
    return tool in ("finish", "mark_task_complete", "attempt_completion", "submit_and_exit")


def command_line(command: Json) -> str:
    """Return a command as one string, without the shell that was asked to run it."""
    if not isinstance(command, list):
        return as_text(command)
    words = [as_text(word) for word in command]
    if len(words) == 3 and words[1] in SCRIPT_FLAGS:
        return words[2]
    return shlex.join(words)


def is_refusal(text: str) -> bool:
    """Whether a failed call's text is an agent's way of saying that a person or policy stopped it."""
    return _REFUSAL.match(text) is not None


def make_result(tool: str, call_id: str, text: str, *, failed: bool = False) -> Result:
    """Return a tool's text as a result, with its exit code and status taken out of the prose."""
    return unwrapped(tool, Result(text, call_id or None, "error" if failed else None))


def unwrapped(tool: str, result: Result) -> Result:
    """Return a result without the CLI's wrapping, and with the exit code or refusal that it states."""
    if result.status == "error" and is_refusal(result.text):
        result = replace(result, status="refused")
    if wrapper := _TAGGED.fullmatch(result.text):
        result = replace(result, text=wrapper[2].removesuffix("\n"))
    # A file that is read may hold anything, so only what runs commands is unwrapped.
    if is_shell(tool) or tool in ("apply_patch", ""):
        for unwrap in (_codex_json, _codex_header, _codex_sandbox, _gemini, _exit_line):
            if bare := unwrap(result):
                return bare
    return result


def terminal_result(result: Result, details: dict[str, Json]) -> Result:
    """Add what OpenHands keeps beside a command's output. Its exit code -1 means that it has not ended."""
    metadata = as_dict(details.get("metadata"))
    exit_code = as_int((metadata | without_nulls(details)).get("exit_code"))
    if exit_code != -1:
        return replace(result, exit_code=exit_code)
    text = (result.text + as_string(metadata.get("suffix"))).strip()
    if "timed out" in as_string(metadata.get("suffix")):
        return replace(result, text=text, status="error", error_code="timeout")
    # It has only gone quiet, as a server does, though version 0 calls that no success.
    return replace(result, text=text, status=None) if "no new output" in text else replace(result, text=text)


def _exit_line(result: Result) -> Result | None:
    text = result.text
    if match := _OPENING.match(text) or (_FAILURE_OPENING.match(text) if result.status else None):
        return replace(result, text=text[match.end() :], exit_code=as_int(match[1]))
    match = _CLOSING.search(text, max(0, len(text) - 1000)) if " code " in text[-1000:] else None
    return match and replace(result, text=text[: match.start()], exit_code=int(match[1] or match[2]))


def _codex_json(result: Result) -> Result | None:
    wrapper = as_dict(parse_arguments(result.text)) if '"exit_code"' in result.text else {}
    exit_code = as_int(dig(wrapper if "chunk_id" in wrapper else wrapper.get("metadata"), "exit_code"))
    if exit_code is None or "output" not in wrapper:
        return None
    return replace(result, text=as_text(wrapper["output"]), exit_code=exit_code)


def _codex_header(result: Result) -> Result | None:
    header = _CODEX_HEADER.match(result.text)
    if header is None:
        return None
    text = result.text[header.end() :]
    if running := _CODEX_RUNNING.search(header[0]):
        # The agent's next call names this session, so the line is part of what it learnt.
        text = f"{running[0]}\n{text}"
    exit_code = _CODEX_EXIT.search(header[0])
    return replace(result, text=text, exit_code=int(exit_code[1]) if exit_code else None)


def _codex_sandbox(result: Result) -> Result | None:
    match = _CODEX_SANDBOX.match(result.text)
    if match is None:
        return None
    # Old versions say "sandbox denied" of any command that fails in the sandbox, even a syntax error.
    text = result.text[match.end() :].replace(", stderr: ", "", 1)
    status: Status = "refused" if _DENIED_BY_SANDBOX.search(text) else "error"
    return replace(result, text=text, status=status, exit_code=int(match[1]))


def _gemini(result: Result) -> Result | None:
    # Ordinary output may start with `Output: ` too, so the closing fields decide.
    text = result.text
    fields = {}
    for name in _GEMINI_FIELDS:
        before, _, last = text.rpartition("\n")
        if last.startswith(f"{name}: "):
            text, fields[name] = before, last.removeprefix(f"{name}: ")
    header = _GEMINI_HEADER.match(text) if fields else None
    if header is None:
        return None
    output = text[header.end() :]
    lines = [] if output == "(empty)" else [output]
    lines += (
        f"{name}: {fields[name]}"
        for name in ("Error", "Signal", "Background PIDs")
        if fields.get(name, "0") not in ("(none)", "0")
    )
    return replace(result, text="\n".join(lines), exit_code=as_int(fields.get("Exit Code")))
