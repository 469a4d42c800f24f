"""Whether a result is a failure. Most formats have no flag for it, so the text is read too."""

from functools import lru_cache

from msgspec.structs import replace

from rootstep.language import (
    agent_says,
    first_line,
    is_value,
    quote_span,
    stems_of,
    tool_names,
    tool_says,
    user_says,
    words_of,
)
from rootstep.links.actions import Action
from rootstep.links.shell import Command
from rootstep.model import Result

_HEAD_CHARS = 300
_TAIL_CHARS = 2000
_SHORT_CHARS = 400
_SOON = 2
_LOOKED_BACK = 200
_TRACEBACK = "Traceback (most recent call last)"


def is_refusal(result: Result) -> bool:
    return result.status == "refused" or _is_declined(result.text[:_HEAD_CHARS])


@lru_cache(maxsize=1024)
def _is_declined(head: str) -> bool:
    return bool(tool_says.HELD_UP.match(head) or tool_says.DECLINED.match(head))


def is_provoked(failed: Action, message: str, request: str) -> bool:
    """Whether the agent's message with a call, or the request behind it, wanted the call to fail."""
    complaint = (failed.failure or "").lower()
    if tool_says.OUTAGE.search(complaint) or "command not found" in complaint:
        return False
    is_probe = failed.effect == "read" or (failed.command and failed.effect == "write")
    request = request[:_TAIL_CHARS]
    is_meant = user_says.asks_for_a_failure(request) and (
        is_probe or stems_of(failed.tool) <= stems_of(request)
    )
    return bool(agent_says.EXPECTS_FAILURE.search(message[-_SHORT_CHARS:]) or is_meant)


def printed(text: str) -> str:
    """Set apart the lines that a JSON object wraps. Each is still a substring of the result."""
    return tool_says.WRAPPING.sub("\n", text).lstrip("\n") if text.startswith('{"') else text


def exit_code(action: Action) -> int | None:
    """Return a command's exit code, from its result's field or the JSON object that wraps it."""
    wrapped = tool_says.WRAPPED_EXIT.search(action.output) if action.output.startswith('{"') else None
    return int(wrapped[1]) if wrapped else action.result.exit_code if action.result else None


def failure_line(action: Action, result: Result, last_write: Action | None = None) -> str | None:
    """The line that shows the failure; empty if a flag shows it and the result has no text; else None."""
    if (
        action.command
        and result.text.startswith('{"')
        and (wrapped := tool_says.WRAPPED_EXIT.search(result.text))
    ):
        lines = (line for line in printed(result.text).split("\n") if not tool_says.WRAPPED_EXIT.search(line))
        result = replace(result, text="\n".join(lines), exit_code=int(wrapped[1]))
    text = result.text
    ends = text if len(text) < 2 * _HEAD_CHARS else f"{text[:_HEAD_CHARS]}\n{text[-_HEAD_CHARS:]}"
    stated = tool_says.BAD_EXIT.search(ends) if action.command and result.exit_code != 0 else None
    code = result.exit_code or (stated and int((stated[1] or stated[2])[:4]))
    if code == 1 and _is_plain_no(action, text.replace(stated[0], "") if stated else text):
        return None
    if code and _tells_a_state(action, code, text, last_write):
        return None
    if result.status == "error" or result.error_code or code:
        return _last_complaint(text) or first_line(text)
    if text.endswith(tool_says.PRINTED_FLAGS) and tool_says.PRINTED_RESULT.match(text):
        return first_line(text)
    if text and text.strip() in action.call.text:
        return None  # A tool that hands back its argument, such as a final answer, has not failed.
    if action.command and "{http_code}" in action.call.text and tool_says.BAD_STATUS.match(text):
        return first_line(text)
    if action.is_check and (match := tool_says.CHECK_FAILED.search(text, max(0, len(text) - _TAIL_CHARS))):
        return quote_span(text, *match.span())
    if action.command or not tool_names.RUNS_CODE.isdisjoint(words_of(action.call.name)):
        return _script_failure(action, result)
    is_log = _fetches_a_log(action) and "\n" in text.strip()
    if is_log and not tool_says.NOT_FOUND.search(text[:_HEAD_CHARS].lower()):
        return None
    # A job's log shows how it ended. The same lines from a tool that only reads logs are its data.
    reads = action.effect == "read" and not action.effect_unknown and not action.is_check
    ending = "" if reads else "\n".join(text[-_TAIL_CHARS:].rstrip().rsplit("\n", 2)[-2:])
    if logged := tool_says.LOGGED.search(ending):
        return first_line(logged[0])
    line = _announced_failure(text)
    if line and reads and _is_of_a_listed_record(action, last_write):
        return None
    return line or (_turned_down(text) if action.effect != "read" else None)


def _is_of_a_listed_record(lookup: Action, write: Action | None) -> bool:
    """Whether a flag of failure is that of a record in a list, and not of one that was just written."""
    flag = tool_says.FLAGGED.search(lookup.output, 0, _HEAD_CHARS)
    before = lookup.output[: flag.start()] if flag else ""
    is_own = write and any(map(_names_a_thing, lookup.result_terms & (write.terms | write.result_terms)))
    return before.count("[") > before.count("]") and not is_own


def _turned_down(text: str) -> str | None:
    """The line that refuses a write. In what a lookup returns, the same would be data."""
    if len(text) >= _SHORT_CHARS:
        return None
    explained = (m for m in tool_says.EXPLANATION.finditer(text) if tool_says.DESCRIBED.search(m[1].lower()))
    match = tool_says.TURNED_DOWN.search(text) or next(explained, None)
    return match and quote_span(text, *match.span())


def confirms_removal(lookup: Action, write: Action) -> bool:
    """Whether a lookup fails as hoped: it cannot find or reach what has just been removed."""
    if lookup.effect != "read" or lookup.index - write.index > _SOON:
        return False
    removes = not tool_names.REMOVES.isdisjoint(words_of(write.call.text if write.command else write.tool))
    is_gone = any(
        sign.search((lookup.failure or "").lower()) for sign in (tool_says.NOT_FOUND, tool_says.SHUT_OUT)
    )
    return removes and is_gone and any(map(_names_a_thing, lookup.terms & write.terms))


def reads_a_failed_record(lookup: Action, earlier: list[Action]) -> bool:
    """Whether a lookup works, and shows that its record had failed before the agent did anything."""
    if lookup.may_write or lookup.is_check or not (lookup.result and lookup.target in lookup.result_terms):
        return False
    is_flagged = lookup.result.status == "error" or lookup.result.error_code
    is_state = not is_flagged and tool_says.FAILED_STATE.search(lookup.output, 0, _HEAD_CHARS)
    return bool(is_state) and not any(action.may_write for action in earlier[-_LOOKED_BACK:])


def _names_a_thing(term: str) -> bool:
    return is_value(term) or "-" in term


def _fetches_a_log(action: Action) -> bool:
    is_for_logs = action.is_named(tool_names.LOGS)
    return action.effect == "read" and (is_for_logs or any(path.endswith(".log") for path in action.reads))


def _is_plain_no(action: Action, text: str) -> bool:
    """Whether exit code 1 is an answer: a search that matches nothing, or a comparison that differs."""
    command = action.command
    if not command or action.is_check or tool_names.ONE_MEANS_NO.isdisjoint(command.programs):
        return False
    if not text.strip():
        return True
    last = command.programs[-1]
    answers = " diff" in action.call.text if last == "git" else last in tool_names.ONE_MEANS_NO
    return answers and not _own_complaint(command, text) and not (action.may_write and _last_complaint(text))


def _tells_a_state(query: Action, code: int, text: str, write: Action | None) -> bool:
    """Whether an exit code only says "not running", of something that the agent has not just started."""
    command = query.command
    if not command or code not in command.no_codes or query.is_check:
        return False
    complains = _own_complaint(command, text) or tool_says.DESCRIBED.search(first_line(text).lower())
    if complains or (query.may_write and command.programs[1:] and _last_complaint(text)):
        return False
    lines = (a.terms for a in (query, write) if a and (a.terms & query.terms) - {*command.programs, "sudo"})
    return all(map(tool_names.STARTS.isdisjoint, lines))


def _own_complaint(command: Command, text: str) -> str | None:
    """A complaint of the shell or of one of its programs, unlike one in the text that they print."""
    names = (*command.programs, "sh", "bash", "zsh", "fatal", "error")
    found = tool_says.COMPLAINT.finditer(text, 0, _SHORT_CHARS)
    own = (m[0] for m in found if m[1] in names or (not m[1] and not m.start() and not m[0][0].isdigit()))
    return first_line(next(own, "")) or None


def _script_failure(action: Action, result: Result) -> str | None:
    if action.command and not (action.may_write or action.is_check or action.command.runs):
        # A command that only prints is not failing with what it prints.
        return None if result.exit_code == 0 else _own_complaint(action.command, result.text)
    crashed = _TRACEBACK in result.text[-_TAIL_CHARS:]
    # The exit code of a pipe or a chain is only that of its last program.
    chain = action.command if action.command and action.command.programs[1:] else None
    is_piped = (
        chain and chain.programs[-1] in tool_names.FILTERS and (action.is_check or action.effect != "read")
    )
    if (crashed or is_piped or len(result.text) < _SHORT_CHARS) and (
        complaint := _last_complaint(result.text)
    ):
        return complaint
    own = chain and action.may_write and _own_complaint(chain, result.text)
    if own and tool_says.GAVE_UP.search(own) and not own.startswith(("rm:", "ls:", "cat:", "grep:")):
        return own
    return None if result.exit_code == 0 else _announced_failure(result.text)


def _announced_failure(text: str) -> str | None:
    return _announced_at_the_start(text[: 2 * _HEAD_CHARS])


@lru_cache(maxsize=1024)  # Trials of one task get the same answers.
def _announced_at_the_start(text: str) -> str | None:
    head = text[:_HEAD_CHARS]
    if head.lstrip()[:1] == "{":
        match = tool_says.FLAGGED.search(head)
        return quote_span(text, *match.span()) if match else None
    if tool_says.ANNOUNCED.match(head):
        return first_line(text)
    line = first_line(head).partition(". ")[0]
    is_prose = len(text) < _SHORT_CHARS and line[:1] != "[" and not tool_says.NUMBERED_LINE.match(line)
    return line if is_prose and tool_says.DESCRIBED.search(line.lower()) else None


def _last_complaint(text: str) -> str | None:
    traceback = text.rfind(_TRACEBACK)
    tail = traceback if traceback >= 0 else max(0, len(text) - _TAIL_CHARS)
    matches = list(tool_says.CRASHED.finditer(text, tail)) or list(
        tool_says.CHECK_FAILED.finditer(text, tail)
    )
    return first_line(text[text.rfind("\n", 0, matches[-1].start()) + 1 :]) if matches else None
