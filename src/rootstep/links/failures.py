"""Whether a result is a failure. Most formats have no flag for it, so the text is read too."""

from rootstep.language import first_line, is_value, quote_span, tool_names, tool_says, words_of
from rootstep.links.actions import Action
from rootstep.model import Result

_HEAD_CHARS = 300
_TAIL_CHARS = 2000
_SHORT_CHARS = 400
_SOON = 2
_TRACEBACK = "Traceback (most recent call last)"


def is_refusal(result: Result) -> bool:
    head = result.text[:100].lower()  # A look for these words spares most results the pattern.
    may_be = "user" in head or "用户" in head
    return result.status == "refused" or (may_be and tool_says.DECLINED.match(result.text) is not None)


def failure_line(action: Action, result: Result) -> str | None:
    """The line that shows the failure; empty if a flag shows it and the result has no text; else None."""
    text = result.text
    if result.exit_code == 1 and action.command and not action.is_check and _is_plain_no(action, text):
        return None
    if result.status == "error" or result.error_code or result.exit_code:
        return _last_complaint(text) or first_line(text)
    if text and text.strip() in action.call.text:
        return None  # A tool that hands back its argument, such as a final answer, has not failed.
    if action.command and result.exit_code is None and (ending := tool_says.BAD_EXIT.search(text[-40:])):
        if ending[0].split()[-1] == "1" and _is_plain_no(action, text.removesuffix(ending[0])):
            return None
        return _last_complaint(text) or first_line(text)
    if action.command and "{http_code}" in action.call.text and tool_says.BAD_STATUS.match(text):
        return first_line(text)
    if action.is_check and (match := tool_says.CHECK_FAILED.search(text, max(0, len(text) - _TAIL_CHARS))):
        return quote_span(text, *match.span())
    if action.command or not tool_names.RUNS_CODE.isdisjoint(words_of(action.call.name)):
        return _script_failure(action, result)
    if (
        _fetches_a_log(action)
        and "\n" in text.strip()
        and not tool_says.NOT_FOUND.search(text[:_HEAD_CHARS].lower())
    ):
        return None
    # A job's log shows how it ended. The same lines from a tool that only reads logs are its data.
    reads = action.effect == "read" and not action.effect_unknown and not action.is_check
    logged = (
        None
        if reads
        else tool_says.LOGGED.search("\n".join(text[-_TAIL_CHARS:].rstrip().rsplit("\n", 2)[-2:]))
    )
    if logged:
        return first_line(logged[0])
    return _announced_failure(text) or (_turned_down(text) if action.effect != "read" else None)


def _turned_down(text: str) -> str | None:
    """Signs that would be data in what a lookup returns, and are a refusal in the answer to a write."""
    if len(text) >= _SHORT_CHARS:
        return None
    explained = (
        match
        for match in tool_says.EXPLANATION.finditer(text)
        if tool_says.DESCRIBED.search(match[1].lower())
    )
    match = tool_says.TURNED_DOWN.search(text) or next(explained, None)
    return match and quote_span(text, *match.span())


def confirms_removal(lookup: Action, write: Action) -> bool:
    """Not finding what has just been removed, or being shut out of it, is the hoped-for answer."""
    if lookup.effect != "read" or lookup.index - write.index > _SOON:
        return False
    removes = not tool_names.REMOVES.isdisjoint(words_of(write.call.text if write.command else write.tool))
    is_gone = any(
        sign.search((lookup.failure or "").lower()) for sign in (tool_says.NOT_FOUND, tool_says.SHUT_OUT)
    )
    return removes and is_gone and any(map(_names_a_thing, lookup.terms & write.terms))


def _names_a_thing(term: str) -> bool:
    return is_value(term) or "-" in term


def _fetches_a_log(action: Action) -> bool:
    is_for_logs = action.is_named(tool_names.LOGS)
    return action.effect == "read" and (is_for_logs or any(path.endswith(".log") for path in action.reads))


def _is_plain_no(action: Action, text: str) -> bool:
    """A search that matches nothing and a comparison that differs both exit with 1."""
    searches = action.tool in tool_names.ONE_MEANS_NO or "grep " in action.call.text
    return searches and (not text.strip() or action.tool == "diff")


def _script_failure(action: Action, result: Result) -> str | None:
    # A command that prints a file is not failing with what the file says.
    if (
        action.command
        and not action.command.runs
        and action.tool in ("cat", "sed", "grep", "head", "tail", "nl")
    ):
        return None if result.exit_code == 0 else _announced_failure(result.text[: _SHORT_CHARS + 1])
    crashed = _TRACEBACK in result.text[-_TAIL_CHARS:]
    if (crashed or len(result.text) < _SHORT_CHARS) and (complaint := _last_complaint(result.text)):
        return complaint
    return None if result.exit_code == 0 else _announced_failure(result.text)


def _announced_failure(text: str) -> str | None:
    head = text[:_HEAD_CHARS]
    if head.lstrip()[:1] == "{":
        match = tool_says.FLAGGED.search(head)
        return quote_span(text, *match.span()) if match else None
    if tool_says.ANNOUNCED.match(head):
        return first_line(text)
    line = first_line(head).partition(". ")[0]
    return (
        line
        if len(text) < _SHORT_CHARS and line[:1] != "[" and tool_says.DESCRIBED.search(line.lower())
        else None
    )


def _last_complaint(text: str) -> str | None:
    traceback = text.rfind(_TRACEBACK)
    tail = traceback if traceback >= 0 else max(0, len(text) - _TAIL_CHARS)
    matches = list(tool_says.CRASHED.finditer(text, tail)) or list(
        tool_says.CHECK_FAILED.finditer(text, tail)
    )
    return first_line(text[text.rfind("\n", 0, matches[-1].start()) + 1 :]) if matches else None
