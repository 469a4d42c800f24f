"""Code that was run from a fenced block in a message, and the executor's report on it, as call and result."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from rootstep.model import Call, Result, Step
from rootstep.regexes import regex

_FENCE = r"```[ \t]{0,8}(%s)[ \t]{0,80}\r?\n"
_OPENING = regex(_FENCE % r"\w{0,24}")
_RUNNABLE_OPENING = regex(_FENCE % "python3?|py|bash|z?sh|shell|mswea_bash_command", re.IGNORECASE)
# An executor takes the first closing fence, so a block that holds a fence was run only up to it.
_CLOSING = regex(r"\n[ \t]{0,40}```")
# How mini-swe-agent, AutoGen and Magentic-One (with and without output) begin a report.
_REPORT = regex(
    r"<returncode>(-?\d{1,9})</returncode>\s*"
    r"|exitcode: (-?\d{1,9}) \(execution \w+\)\s*Code output: ?"
    r"|The script ran, then exited with (?:Unix|POSIX) exit code: (-?\d{1,9})\s*Its output was:\s?"
    r"|The script ran but produced no output to console\. The (?:Unix|POSIX) exit code was: (-?\d{1,9}).*"
)
_LOOK_BACK_STEPS = 8


def fenced_calls(message: str) -> list[Call]:
    """The calls that a message's shell and Python blocks would be. Unmarked ones count if they are alone."""
    if "```" not in message:
        return []
    blocks = list(_fenced_blocks(message, _RUNNABLE_OPENING))
    return [
        Call("", "python", {"code": code}, written)
        if language.startswith("py") or not language
        else Call("", "bash", {"command": code.strip()}, written)
        for language, code, written in blocks or (b for b in _fenced_blocks(message, _OPENING) if not b[0])
    ]


def _fenced_blocks(message: str, openings: re.Pattern[str]) -> Iterator[tuple[str, str, str]]:
    """Each block's language, code and whole text."""
    position = 0
    while opening := openings.search(message, position):
        closing = _CLOSING.search(message, opening.end() - 1)
        if closing is None:
            return
        position = closing.end()
        code, written = message[opening.end() : closing.start()], message[opening.start() : position]
        yield opening[1].lower(), code.removesuffix("\r"), written


def parse_report(message: str) -> Result | None:
    """The exit code and bare output of an executor's report. The output is a substring of the message."""
    header = _REPORT.match(message)
    if header is None:
        return None
    output = message[header.end() :]
    if header[1] is not None:
        output = between(output, "<output>", "</output>") if output.startswith("<output>") else output
        if output.startswith("<warning>"):
            output = between(output, "<output_head>", "</output_tail>")
    return Result(output.strip("\r\n"), exit_code=int(header[header.lastindex or 0]))


def between(text: str, opening: str, closing: str) -> str:
    """What stands between the first opening and the last closing, or all of the text where one is absent."""
    start, end = text.find(opening), text.rfind(closing)
    return text[start + len(opening) : end] if 0 <= start < end else text


def as_answer(step: Step, *results: Result) -> Step:
    """A step in which a framework, whatever role it took, gives a tool's answer."""
    return replace(step, role="tool", results=results)


def join_executions(steps: dict[int, Step]) -> None:
    """Turn each executor's report into a result, and the blocks that it ran into calls."""
    for number, step in steps.items():
        if step.role == "system" or step.calls or step.results:
            continue
        report = parse_report(step.message)
        if report is None:
            continue
        # One report covers all of the blocks of a message, and does not say which of them printed what.
        calls = _mark_executed(steps, number)
        steps[number] = as_answer(step, *([replace(report, call=call.id) for call in calls] or [report]))


def _mark_executed(steps: dict[int, Step], report: int) -> tuple[Call, ...]:
    for number in range(report - 1, report - 1 - _LOOK_BACK_STEPS, -1):
        step = steps.get(number)
        if step is None or step.role != "agent" or step.kind == "bookkeeping":
            continue
        if calls := fenced_calls(step.message):
            if not step.calls:
                named = (
                    replace(call, id=f"c{number}" + (f".{n}" if n else "")) for n, call in enumerate(calls)
                )
                step = steps[number] = replace(step, calls=tuple(named))
            return step.calls
    return ()
