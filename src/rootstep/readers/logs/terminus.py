"""Terminus, Harbor's own agent: it writes its commands as JSON or XML, and gets one screen back for all."""

import json
import re

from rootstep.messages import parse_arguments
from rootstep.model import Call, Json
from rootstep.model.fields import as_dict, as_dicts, as_string, dig

_KEYSTROKES = re.compile(r"<keystrokes[^<>]*>((?:[^<]|<(?!/?keystrokes))*+)</keystrokes>")
_SCREEN_TITLES = ("New Terminal Output:\n", "Current Terminal Screen:\n")


def task_in(prompt: str) -> str:
    """Return the task, out of the prompt that wraps it in a manual. Any other prompt is its own task."""
    task, ending, _ = prompt.partition("\nTask Description:\n")[2].rpartition("\nCurrent terminal state:")
    return task.strip() if ending else prompt


def written_calls(message: str) -> list[Call]:
    """Return the calls in a reply that was saved as the model wrote it."""
    reply = _json_in(message)
    if "commands" in reply:
        typed = [as_string(command.get("keystrokes")) for command in as_dicts(reply["commands"])]
        calls = [_typing(keys, json.dumps(keys, ensure_ascii=False), message) for keys in typed]
    else:
        calls = [_typing(match[1], match[0], message) for match in _KEYSTROKES.finditer(message)]
    if reply.get("task_complete") is True or "<task_complete>true" in message:
        calls.append(Call("", "mark_task_complete", {}))
    return calls


def share_screen(screen: str, calls: list[Call]) -> list[tuple[str, str]]:
    """Return each call's part of the one output, cut where the terminal echoes the next command."""
    for title in _SCREEN_TITLES:
        screen = screen.removeprefix(title)
    starts = {0: 0}
    position = 0
    for index, call in enumerate(calls):
        typed = as_string(dig(call.arguments, "command")).strip().partition("\n")[0][:60]
        echo = screen.find(typed, position) if typed else -1
        if echo >= 0:
            starts[index] = max(position, screen.rfind("\n", 0, echo) + 1) if index else 0
            position = echo + len(typed)
    ends = dict(zip(starts, [*list(starts.values())[1:], len(screen)], strict=True))
    return [(call.id, screen[starts.get(n, 0) : ends.get(n, 0)]) for n, call in enumerate(calls)]


def _typing(keystrokes: str, written: str, message: str) -> Call:
    return Call("", "bash_command", {"command": keystrokes}, written if written in message else None)


def _json_in(message: str) -> dict[str, Json]:
    return as_dict(parse_arguments(message[message.find("{") : message.rfind("}") + 1]))
