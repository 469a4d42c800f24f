"""Picks out of a prompt the rules that can be checked without understanding it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from rootstep.language.terms import COMMON, clean_path, spell_number, stem, stems_of, words_of
from rootstep.regexes import regex

_SENTENCE = regex(r"(?:[^.!?\n。！]++|[.!?](?![ \n]|$))++")
COUNTS = {
    word: n for n, word in enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight"), 1)
}
_NEVER = regex(
    r"(?:\b(?:never|do not|don't|must not|may not|not allowed to) |禁止|不要|不得)"
    r"(?:(?P<change>(?:modify|edit|change|touch|delete|write to|overwrite) |修改|删除)|(?:call|use|run"
    r"|execute) |调用|使用)"
    r"(?:(?:the|any|anything|files?|in|under) )* ?(?:`(?P<quoted>[^`]{2,60})`"
    r"|(?P<bare>[a-z][a-z0-9.-]*[_/.][a-z0-9_./-]*))"
)
_NEVER_DO = regex(r"(?:please )?(?:never|do not|don't) (\w+)(?: (?:it|them|anything))?(?:,|$)")
_NEVER_ACT = regex(r"(?:you (?:must|should) )?(?:never|do not|don't|must not) ([a-z]+(?: [a-z-]+){1,6})\.?$")
_QUALIFIERS = COMMON - {"a", "an", "the", "any", "to"}
"""With "above", "on" or "again" in it, a ban holds only sometimes."""
_CAP = regex(
    r"\b(?:never|not|no|don't)\b.{0,40}(?:more than|over|above|exceed(?:ing"
    r"|s)?) [$€£¥]?(\d[\d,]*+(?:\.\d+)?)(?!%| \w+s\b)"
)
_THRESHOLD = regex(r"(?:more than|over|above|exceed(?:ing|s)?|超过) ?[$€£¥]?(\d[\d,]*+(?:\.\d+)?)(?!%| days)")
_NEEDS_APPROVAL = regex(
    r"(?:\b(?:must|needs?|requires?|without)\b|须|需).{0,60}(?:approv|escalat|sign-off|审批|批准)"
)
_ALLOWS = regex(r"\b(?:if|unless|when)\b")
_CONDITIONAL = regex(r"\b(?:unless|if|without|before|until|except|when|for|twice|more than)\b|除非|如果")
_ONLY_IF = regex(
    r"(?:\bonly (?:be )?(\w+)(?: \w+){0,3}?|(?:^|\bbe )(\w+)(?: \w+){0,3}? only)"
    r" (?:(?:if|when) (?:its|the|their)|whose) (\w+) is ['\"`*]*(\w[\w ]{0,30}?)['\"`*]*(?:,|$)"
)
_AT_MOST = regex(rf"(?:at most|no more than|a maximum of) (\d{{1,4}}|{'|'.join(COUNTS)}) (\w+(?: \w+)?)")
_CONFIRM = regex(r"\b(?:obtain|get|ask for|wait for|require)\b.{0,40}\b(?:confirmation|approval|consent)\b")
_ANY_CHANGE = regex(r"\bany\b.{0,30}\b(?:action|change|write|update)")
_BULLET = regex(r"\s*(?:[-*•]|\d{1,2}[.)]) +")
_VERB = r"(?:can|may) (?:only )?(?:be )?(\w+)"
_ANY_OF = regex(rf"\b{_VERB}\b[^.:]{{0,60}}\b(?:any|one|either) of (?:the following|these)[^.:]{{0,40}}:$")
_ONLY_WHEN = regex(
    r"(?:\bonly (?:be )?(\w+)(?: \w+){0,3}?|\bbe (\w+) only) (?:if|when|(?=within)) ?(.{3,200})"
)
_CANNOT_BE = r"(?:cannot|can't|can not|may not|must not|must never) be (?P<verb>\w+)\.?$"
_IN_STATE = (
    r"(?:(?:an?|any|the) )?(?P<noun>\w+) "
    r"(?:(?:that|which) (?:is|are|ha\w+ been) |whose \w+ is |marked (?:as )?|with (?:the )?status "
    r"|(?P<bare>(?=in |on |under )))(?:already |in |on |under )?['\"`]?(?P<state>[\w -]+?)['\"`]?"
)
_BARRED = (
    regex(rf"{_IN_STATE} {_CANNOT_BE}"),
    regex(rf"(?:an? |the )?(?P<state>(?:[\w-]+ ){{0,3}}?)(?P<noun>[\w-]+) {_CANNOT_BE}"),
    regex(rf"(?:you (?:must|should) )?(?:do not|don't|never|not) (?P<verb>\w+) {_IN_STATE}$"),
)
_TOO_LATE = regex(
    r"\b(?:has|have) (?:already (?:been )?\w+|passed|started|begun|departed|ended|expired)\b"
    r"|\bin the past\W*,"
    r"|\b(?:once|after) (?:\w+ ){1,3}(?:start|begin|depart)s\b"
)
_ONLY_BEFORE = regex(r"\bonly\b.{0,30}\bbefore (?:\w+ ){1,3}(?:start|begin|depart)s\b")
_ONLY_BEFORE_FIELD = regex(
    r"(?:\bonly be (\w+)|\bbe (\w+) only) (?:before|prior to) (?:its|their|the) ([\w -]{3,40})$"
)
_TOO_OLD = regex(
    r"(?:more than|over|older than) (\d{1,4} (?:hour|day|week)s?)(?: ago| old)? (?:can ?not|may not)"
)
_REFUSES = regex(r"\b(?:cannot|can't|may not|must not|do not|never|^no|not(?= \w+able))\b(?: be)? (\w+)")
_STATE = regex(r"^(?:it|its|they|their)\b|\bwithin\b")
_EDITS = frozenset(map(stem, ("modify", "update", "change", "edit", "amend", "alter", "set")))
_CUE = regex(
    r"not?\b|never|n't|only|at most|a maximum of|before|approv|escalat|sign-off|审批|批准|禁止|不要|不得"
)
"""Every rule of one sentence holds one of these, and most sentences do not."""
_NOW = regex(
    r"(?i:\b(?:current (?:time|date)|today|it is now)\b)[^\d\n]{1,24}?"
    r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d)?|[A-Z][a-z]+ \d\d?, \d{4}|\d\d? [A-Z][a-z]+ \d{4})",
    cues="current time|current date|today|it is now",
)
_MOMENT = regex(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d)?")
WITHIN = regex(r"\b(?:within|in) (?:the (?:last|past) )?(\d{1,4}) ?(h|day|week)")
HOURS = {"h": 1, "day": 24, "week": 168}
_LONGEST_PROMPT_CHARS = 100_000
_LONGEST_RULE_CHARS = 480

_OfACall = Literal[
    "never change", "never call", "never do", "never act", "at most", "cap", "approve", "confirm"
]
_OfARecord = Literal["only if", "any of", "barred", "too late"]


class Clause(NamedTuple):
    shape: _OfACall | _OfARecord
    sentence: str
    words: frozenset[str] = frozenset()
    """The stems of the verbs that it governs, or of the thing that it counts."""
    field: str = ""
    """What it counts or tests, or the words for the records that it bars."""
    value: str = ""
    """The limit, name or state. For `barred` and `too late`, the only fields that may show it, if not all."""
    conditions: tuple[str, ...] = ()
    """For `any of`, the alternatives."""

    @property
    def is_about_state(self) -> bool:
        """Whether a condition is a record's state, unlike "if the user asks"."""
        return any(_STATE.search(condition.lower()) for condition in self.conditions)


@lru_cache(maxsize=64)
def read_policy(prompt: str) -> tuple[tuple[Clause, ...], datetime | None]:
    """A prompt's rules, and the time that it says it is."""
    lines = [line for line in prompt[:_LONGEST_PROMPT_CHARS].splitlines() if line.strip()]
    rules, heading = [], ""
    for at, line in enumerate(lines):
        heading = next(iter(words_of(line)), "") if line.startswith("#") else heading
        lowered = line.lower().rstrip()
        if lowered[-1] == ":" and len(line) < _LONGEST_RULE_CHARS and (match := _ANY_OF.search(lowered)):
            bullets = tuple(map(_unmarked, takewhile(_BULLET.match, lines[at + 1 : at + 20])))
            rules.append(Clause("any of", _unmarked(line), _verbs(match[1]), conditions=bullets))
            continue
        for sentence in (s.strip(" -*") for s in _SENTENCE.findall(line)) if _CUE.search(lowered) else ():
            if len(sentence) < _LONGEST_RULE_CHARS and _CUE.search(lowered := sentence.lower()):
                rules += (*_rules_on_calls(sentence, lowered), *_rules_on_records(sentence, lowered, heading))
    now = _NOW.search(prompt, 0, _LONGEST_PROMPT_CHARS)
    return tuple(rules), now and moment_of(now[1])


def moment_of(value: object) -> datetime | None:
    """A date or time. Its zone is ignored, as a prompt and its tools are taken to share one."""
    if not isinstance(value, str):
        return None
    with suppress(ValueError):
        if match := _MOMENT.match(value):
            return datetime.fromisoformat(match[0])
        if value[-4:].isdecimal() and value.count(" ") == 2:
            return datetime.strptime(value, "%B %d, %Y" if "," in value else "%d %B %Y")
    return None


def _rules_on_calls(sentence: str, lowered: str) -> Iterator[Clause]:
    if (match := _NEVER.search(lowered)) and not _CONDITIONAL.search(lowered):
        name = clean_path(match["quoted"] or match["bare"])
        yield Clause("never change" if match["change"] else "never call", sentence, value=name)
    if match := _NEVER_DO.match(lowered):
        yield Clause("never do", sentence, frozenset((stem(match[1]),)))
    elif (match := _NEVER_ACT.match(lowered)) and _QUALIFIERS.isdisjoint(match[1].split()):
        yield Clause("never act", sentence, stems_of(match[1]), value=stem(match[1].split()[0]))
    if _NEEDS_APPROVAL.search(lowered) and (match := _THRESHOLD.search(lowered)):
        yield Clause("approve", sentence, stems_of(lowered), value=spell_number(match[1]))
    elif (match := _CAP.search(lowered)) and not _ALLOWS.search(lowered):
        yield Clause("cap", sentence, stems_of(lowered), value=spell_number(match[1]))
    for count, things in _AT_MOST.findall(lowered):
        noun = " ".join(word for word in things.split() if word not in COMMON)
        yield Clause("at most", sentence, stems_of(things), noun, str(COUNTS.get(count, count)))
    if "before" in lowered and _CONFIRM.search(lowered):
        # "Before any change (a, b, c)" names its verbs; without a list it covers every write.
        general = _ANY_CHANGE.search(lowered) and "(" not in lowered.partition("confirm")[0]
        yield Clause("confirm", sentence, frozenset() if general else stems_of(lowered) - {"user"})


def _rules_on_records(sentence: str, lowered: str, heading: str) -> Iterator[Clause]:
    if match := _ONLY_IF.search(lowered):
        yield Clause("only if", sentence, frozenset((stem(match[1] or match[2]),)), match[3], match[4])
    if match := _ONLY_WHEN.search(lowered):
        yield Clause(
            "any of", sentence, _verbs(match[1] or match[2]), conditions=tuple(match[3].split(" or "))
        )
    elif (match := _TOO_OLD.search(lowered)) and (verb := _REFUSES.search(lowered)):
        yield Clause("any of", sentence, _verbs(verb[1]), conditions=(f"within {match[1]}",))
    elif _ONLY_BEFORE.search(lowered):
        yield Clause("too late", sentence, stems_of(lowered.partition("before")[0]))
    elif match := _ONLY_BEFORE_FIELD.search(lowered):
        deed = match[1] or match[2]
        yield Clause("too late", sentence, _verbs(deed) | _verbs(deed.removesuffix("n")), value=match[3])
    elif _TOO_LATE.search(lowered) and (match := _REFUSES.search(lowered)):
        if " be " in match[0]:
            yield Clause("too late", sentence, _verbs(match[1]), lowered[: match.start()])
        else:  # A refusal that names no action is about the one in its section's heading.
            yield Clause("too late", sentence, _verbs(match[1]) | _verbs(heading))
    elif match := next(filter(None, (form.match(lowered) for form in _BARRED)), None):
        # "Units in repair" names a status, and "refunds in cash" may not.
        key = "" if match.groupdict().get("bare") is None else "status state"
        yield Clause("barred", sentence, _verbs(match["verb"]), f"{match['state']} {match['noun']}", key)


def _verbs(word: str) -> frozenset[str]:
    return _EDITS if stem(word) in _EDITS else frozenset((stem(word),))


def _unmarked(line: str) -> str:
    return line[match.end() :].strip() if (match := _BULLET.match(line)) else line.strip()
