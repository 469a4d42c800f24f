"""The commands, patches and tool calls that Codex reports as items, and the scripts that make them."""

import json
import re
import shlex
from contextlib import suppress

from msgspec.structs import replace

from rootstep.messages import parse_arguments
from rootstep.messages.spelling import snake
from rootstep.model import Call, Json, Result, Status
from rootstep.model.fields import as_dict, as_int, as_list, as_string, dig
from rootstep.readers.logs.thread import Thread, join_lines
from rootstep.readers.logs.tools import SCRIPT_FLAGS, command_line, make_result

_SCRIPT_HEADER = re.compile(
    r"Script (completed|failed|terminated|running[^\n]*)\nWall time:? [\d.]+ \w+\nOutput:\n*"
)
_TOOL_USE = re.compile(r"\btools\.(\w+)\(")
_LITERAL = re.compile(
    r"""\bcmd["']?\s*:\s*(?:("(?:[^"\\]|\\.)*+")|'([^'\\]*+)')|("\*\*\* Begin (?:[^"\\]|\\.)*+")"""
)
_WAITING = ("wait", "write_stdin")


def read_item(item: dict[str, Json], thread: Thread) -> tuple[Call, Result] | None:
    """Return the call that an item reports, and its result. None for an item that is no call."""
    call_id = as_string(item.get("call_id") or item.get("id"))
    exit_code, outcome = as_int(item.get("exit_code")), as_dict(item.get("result"))
    outcome = as_dict(outcome.get("Ok")) or outcome
    error = dig(item, "error", "message") or outcome.get("Err")
    failed = error or outcome.get("isError") or item.get("status") == "failed" or item.get("success") is False
    status: Status | None = "refused" if item.get("status") == "declined" else "error" if failed else None
    match snake(as_string(item.get("type"))):
        case "command_execution" | "exec_command_end":
            call = Call(call_id, "exec_command", {"command": _command(item.get("command"))})
            output = item.get("aggregated_output")
            if status == "error":  # Without an exit code or output, it was not allowed to start.
                status = None if exit_code else "error" if output else "refused"
        case "file_change" | "patch_apply_end":
            call = Call(call_id, "apply_patch", _patch(item.get("changes")))
            output = join_lines(as_string(item.get("stdout")), as_string(item.get("stderr")))
        case "mcp_tool_call" | "mcp_tool_call_end":
            asked = as_dict(item.get("invocation")) or item
            call = Call(call_id, f"mcp__{asked.get('server')}__{asked.get('tool')}", asked.get("arguments"))
            output = error or outcome.get("content") or outcome.get("structured_content")
        case "collab_tool_call":
            asked = {"agents": item.get("receiver_thread_ids"), "prompt": item.get("prompt")}
            call = Call(call_id, as_string(item.get("tool")), asked)
            output = item.get("agents_states") or None
        case _:
            return None
    return call, Result(thread.text_of(output), call_id, status, exit_code=exit_code)


def _command(command: Json) -> str:
    """Return a command without its shell, also where the two are written as one string."""
    with suppress(ValueError):
        words = shlex.split(command) if isinstance(command, str) else []
        if len(words) == 3 and "sh" in words[0] and words[1] in SCRIPT_FLAGS:
            return words[2]
    return command_line(command)


def _patch(changes: Json) -> str:
    """Write changes as the patch that the tool takes. A stream names the files, and has no diffs."""
    lines: list[str] = []
    for path, change in as_dict(changes).items() or [(dig(each, "path"), each) for each in as_list(changes)]:
        kind = as_string(dig(change, "type") or dig(change, "kind")).title()
        moved, added = dig(change, "move_path"), as_string(dig(change, "content")) if kind == "Add" else ""
        lines += (f"*** {kind} File: {path}", f"*** Move to: {moved}" if moved else "")
        lines.append(as_string(dig(change, "unified_diff")).rstrip("\n"))
        lines += (f"+{line}" for line in added.splitlines())
    return join_lines("*** Begin Patch", *lines, "*** End Patch")


class CodeMode:
    """Replaces each call of `exec`, which holds JavaScript, with the calls that the script made."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._scripts: dict[str, str] = {}
        """The scripts that have no output yet, by call id."""
        self._made: list[tuple[Call, Result]] = []
        self._running: set[str] = set()
        """Commands that outlived their script. They are reported when they end, during a later one."""

    def opened(self, call: Call) -> Call:
        """Return the call that a script's text shows. It stands unless Codex reports what really ran."""
        if call.name == "wait" and dig(call.arguments, "cell_id"):
            self._scripts[call.id] = ""
        if call.name != "exec" or not isinstance(script := call.arguments, str):
            return call
        self._scripts[call.id] = script
        tools = _TOOL_USE.findall(script)
        with suppress(ValueError):
            if len(tools) == 1 and (literal := _LITERAL.search(script)):
                quoted = literal[1] or literal[3]
                text = json.loads(quoted, strict=False) if quoted else literal[2]
                return Call(call.id, tools[0], text if literal[3] else {"command": text})
        return Call(call.id, tools[0] if len(tools) == 1 else "javascript", {"source": script})

    def note(self, event: dict[str, Json]) -> None:
        if event.get("type") == "turn_aborted":
            self._scripts, self._made = {}, []
        elif self._scripts and event.get("type") != "item_started":
            made = read_item(as_dict(event.get("item")) or event, self._thread)
            if made and made[0].id not in self._thread.callers:
                self._made.append(made)

    def results(self, result: Result) -> list[Result]:
        """Return the results that a call's output stands for, and give its step the calls to match."""
        if (script := self._scripts.pop(call_id := result.call or "", None)) is None:
            return [result]
        entry, reported, self._made = self._thread.callers[call_id], self._made, []
        own = next(call for call in entry.step.calls if call.id == call_id)
        header = _SCRIPT_HEADER.match(result.text)
        state, text = (header[1], result.text[header.end() :]) if header else ("", result.text)
        text, _, error = text.partition("Script error:\n") if state == "failed" else (text, "", "")
        result = make_result(own.name, call_id, error or text, failed=state == "failed") if header else result
        made = [pair for pair in reported if pair[0].text not in self._running]
        ended = [(call, ending) for call, ending in reported if call.text in self._running]
        self._running.difference_update(call.text for call, _ in ended)
        if ended and (own.name in _WAITING or own.text == ended[-1][0].text):
            made.append((own, replace(ended[-1][1], call=call_id)))
        if not made:
            if own.name == "exec_command" and result.exit_code is None and not result.status:
                self._running.add(own.text)
            result = replace(result, text=join_lines(text if error else "", result.text))
            return [replace(result, status="refused") if state == "terminated" else result]
        if error and made[-1][1].status:
            call, last = made[-1]
            made[-1] = call, replace(result, call=call.id, text=join_lines(last.text, error))
        elif error:
            made.append((Call(call_id, "javascript", {"source": script}), result))
        elif extra := _unshown(text, "\n".join(each.text for _, each in made)):
            made[-1] = made[-1][0], replace(made[-1][1], text=join_lines(made[-1][1].text, extra))
        calls = (*(call for call in entry.step.calls if call is not own), *(call for call, _ in made))
        script = "" if any(dig(call.arguments, "source") == script for call in calls) else script
        entry.amend(calls=calls, reasoning=join_lines(entry.step.reasoning, script))
        return [each for _, each in made]


def _unshown(printed: str, outputs: str) -> str:
    """Return the lines that a script printed beyond its calls' own output."""
    shown = {"", "{}", *outputs.splitlines()}
    lines = (line for line in printed.splitlines() if line not in shown)
    return "\n".join(line for line in lines if "chunk_id" not in as_dict(parse_arguments(line)))
