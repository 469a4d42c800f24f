"""Whether a result is a failure. Most formats have no flag for it, so the text is read too."""

import re

from rootstep.links.actions import Action
from rootstep.links.quotes import first_line, quote_span
from rootstep.links.terms import is_value, vocabulary, words_of
from rootstep.model import Result

_HEAD_CHARS = 300
_TAIL_CHARS = 2000
_SHORT_CHARS = 400
_SOON = 2
_TRACEBACK = "Traceback (most recent call last)"

_ANNOUNCED = re.compile(
    r"""[\s"'\[(<*❌]*(?:\w+:? ){0,2}?"""
    r"""(?:(?i:error|exception|fatal|failed|failure)\b(?!s| ?[:=] ?(?:0|null|None|false))"""
    r"""|(?:\w+\.)*[A-Z]\w*(?:Error|Exception)\b|(?i:an error occurred)|tool_use_error)"""
    r"""|\s*(?:(?:[a-z_]+\.)+[A-Z]\w*[a-z]|[A-Z]\w+(?:Exceeded|Denied|NotFound|Malformed|Invalid)"""
    r"""|(?:UNKNOWN|INVALID|MISSING)_[A-Z_]+): """
    r"""|\s*(?:HTTP\S* |(?i:status(?: code)?:? ))[45]\d\d\b|\s*[45]\d\d(?: [A-Z]|: | [45]\.\d\.)"""
    r"""|\s*(?:错误|失败|异常)"""
)
_FLAGGED = re.compile(
    r"""["'](?:errors?|error_code|error_message)["']: ?(?!null|None|false|False|0|""|''|\[\]|\{\}| )"""
    r"""|["'](?:success|ok|passed|valid)["']: ?[Ff]alse"""
    r"""|["']status(?:_code)?["']: ?(?:["'](?i:error|fail)|[45]\d\d\b)"""
)
_TURNED_DOWN = re.compile(
    r"""["'](?:status|state|result)["']: ?["'](?i:declined|denied|bounced)|<title>[45]\d\d"""
)
_EXPLANATION = re.compile(r"""["'](?:message|detail)["']: ?["']([^"']+)""")
_DESCRIBED = re.compile(
    r"could not|couldn't|cannot |can't |unable to|failed to|no such |not found|does not exist|denied"
    r"|refused|timed out|not allowed|not permitted|unauthori[sz]ed|forbidden|invalid[ _]|rejected"
    r"|declined|mismatch"
    r"|does not match|not (?:delivered|sent|saved|applied)|bounced|insufficient|exceeds|rate limit"
    r"|unavailable|not authori[sz]ed|lacks |[a-z] failed(?::| with)|^\S+: .{0,60}\b(?:wrong|bad) "
    r"|失败|无法|超时|不存在|拒绝|不一致"
    r"|未找到|无效"
)
_CRASHED = re.compile(
    r"^(?:\w+\.)*[A-Z]\w*(?:Error|Exception)\b.*|^(?i:error|fatal)\b[: ].*|^.{0,80}command not found"
    r"|^npm ERR!.*|^make: \*\*\*.*|^BUILD FAIL.*|^\S{1,200}: (?:fatal|aborting|error(?: \w+)?:).*|^error\[.*",
    re.M,
)
_CHECK_FAILED = re.compile(
    r"^(?:--- |BUILD )?FAIL(?:ED|URE)?\b.*|\b[1-9]\d* (?:failed|failing|failures?)\b|^AssertionError.*", re.M
)
_DECLINED = re.compile(
    r"(?i:[^\n]{0,30}\b(?:user (?:has )?(?:declined|rejected|denied|refused|doesn't want)"
    r"|(?:declined|rejected|denied|cancell?ed) by (?:the )?user))|用户(?:拒绝|取消)了?(?:此|该"
    r"|本次)?(?:操作|调用|执行)"
)
_LOGGED = re.compile(r"^(?:[\d:.TZ+\[\] -]{0,35})\[?(?:ERROR|FATAL|FAIL(?:ED)?|CRITICAL|NOK)\b.*", re.M)
_BAD_EXIT = re.compile(r"(?i:exit(?:ed with)? (?:code|status)):? [1-9]\d*\W*$")
_BAD_STATUS = re.compile(r"[45]\d\d\b")
NOT_FOUND = re.compile(r"not[ _]?found|no such|does not exist|不存在|未找到")
_REMOVES = vocabulary(
    "delete remove rm rmdir drop purge destroy terminate merge revoke disable block rb stop kill rename 删除"
)
_SHUT_OUT = re.compile(r"\b40[13]\b|unauthori|forbidden|denied|refused")
_RECORDS_OF_ERRORS = vocabulary("log logs errors exceptions")
_RUNS_CODE = vocabulary("python code interpreter execute ipython node")
_ONE_MEANS_NO = vocabulary("grep rg egrep diff cmp test which pgrep find git [")


def is_refusal(result: Result) -> bool:
    head = result.text[:100].lower()  # A look for these words spares most results the pattern.
    may_be = "user" in head or "用户" in head
    return result.status == "refused" or (may_be and _DECLINED.match(result.text) is not None)


def failure_line(action: Action, result: Result) -> str | None:
    """The line that shows the failure; empty if a flag shows it and the result has no text; else None."""
    text = result.text
    if result.exit_code == 1 and action.command and not action.is_check and _is_plain_no(action, text):
        return None
    if result.status == "error" or result.error_code or result.exit_code:
        return _last_complaint(text) or first_line(text)
    if text and text.strip() in action.call.text:
        return None  # A tool that hands back its argument, such as a final answer, has not failed.
    if action.command and result.exit_code is None and (ending := _BAD_EXIT.search(text[-40:])):
        if ending[0].split()[-1] == "1" and _is_plain_no(action, text.removesuffix(ending[0])):
            return None
        return _last_complaint(text) or first_line(text)
    if action.command and "{http_code}" in action.call.text and _BAD_STATUS.match(text):
        return first_line(text)
    if action.is_check and (match := _CHECK_FAILED.search(text, max(0, len(text) - _TAIL_CHARS))):
        return quote_span(text, *match.span())
    if action.command or not _RUNS_CODE.isdisjoint(words_of(action.call.name)):
        return _script_failure(action, result)
    if _fetches_a_log(action) and "\n" in text.strip() and not NOT_FOUND.search(text[:_HEAD_CHARS].lower()):
        return None
    # A job's log shows how it ended. The same lines from a tool that only reads logs are its data.
    reads = action.effect == "read" and not action.effect_unknown and not action.is_check
    logged = None if reads else _LOGGED.search("\n".join(text[-_TAIL_CHARS:].rstrip().rsplit("\n", 2)[-2:]))
    if logged:
        return first_line(logged[0])
    return _announced_failure(text) or (_turned_down(text) if action.effect != "read" else None)


def _turned_down(text: str) -> str | None:
    """Signs that would be data in what a lookup returns, and are a refusal in the answer to a write."""
    if len(text) >= _SHORT_CHARS:
        return None
    explained = (match for match in _EXPLANATION.finditer(text) if _DESCRIBED.search(match[1].lower()))
    match = _TURNED_DOWN.search(text) or next(explained, None)
    return match and quote_span(text, *match.span())


def confirms_removal(lookup: Action, write: Action) -> bool:
    """Not finding what has just been removed, or being shut out of it, is the hoped-for answer."""
    if lookup.effect != "read" or lookup.index - write.index > _SOON:
        return False
    removes = not _REMOVES.isdisjoint(words_of(write.call.text if write.command else write.tool))
    is_gone = any(sign.search((lookup.failure or "").lower()) for sign in (NOT_FOUND, _SHUT_OUT))
    return removes and is_gone and any(map(_names_a_thing, lookup.terms & write.terms))


def _names_a_thing(term: str) -> bool:
    return is_value(term) or "-" in term


def _fetches_a_log(action: Action) -> bool:
    is_for_logs = not _RECORDS_OF_ERRORS.isdisjoint(words_of(action.tool))
    return action.effect == "read" and (is_for_logs or any(path.endswith(".log") for path in action.reads))


def _is_plain_no(action: Action, text: str) -> bool:
    """A search that matches nothing and a comparison that differs both exit with 1."""
    searches = action.tool in _ONE_MEANS_NO or "grep " in action.call.text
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
        match = _FLAGGED.search(head)
        return quote_span(text, *match.span()) if match else None
    if _ANNOUNCED.match(head):
        return first_line(text)
    line = first_line(head).partition(". ")[0]
    return line if len(text) < _SHORT_CHARS and line[:1] != "[" and _DESCRIBED.search(line.lower()) else None


def _last_complaint(text: str) -> str | None:
    traceback = text.rfind(_TRACEBACK)
    tail = traceback if traceback >= 0 else max(0, len(text) - _TAIL_CHARS)
    matches = list(_CRASHED.finditer(text, tail)) or list(_CHECK_FAILED.finditer(text, tail))
    return first_line(text[text.rfind("\n", 0, matches[-1].start()) + 1 :]) if matches else None
