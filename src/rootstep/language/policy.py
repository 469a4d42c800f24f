"""Picks out of a prompt the rules that can be checked without understanding it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from rootstep.language.quotes import QUOTE_CHARS
from rootstep.language.terms import COMMON, clean_path, spell_number, stem, words_of

_SENTENCE = re.compile(r"(?:[^.!?\n。！]++|[.!?](?![ \n]|$))++")
_COUNTS = {
    word: n for n, word in enumerate(("one", "two", "three", "four", "five", "six", "seven", "eight"), 1)
}
_NEVER = re.compile(
    r"(?:\b(?:never|do not|don't|must not|may not|not allowed to) |禁止|不要|不得)"
    r"(?:(?P<change>(?:modify|edit|change|touch|delete|write to|overwrite) |修改|删除)|(?:call|use|run"
    r"|execute) |调用|使用)"
    r"(?:(?:the|any|anything|files?|in|under) )* ?(?:`(?P<quoted>[^`]{2,60})`"
    r"|(?P<bare>[a-z][a-z0-9.-]*[_/.][a-z0-9_./-]*))"
)
_NEVER_DO = re.compile(r"(?:please )?(?:never|do not|don't) (\w+)(?: (?:it|them|anything))?(?:,|$)")
_NEVER_ACT = re.compile(
    r"(?:you (?:must|should) )?(?:never|do not|don't|must not) ([a-z]+(?: [a-z-]+){1,6})\.?$"
)
_QUALIFIERS = COMMON - {"a", "an", "the", "any", "to"}
"""With "above", "on" or "again" in it, a ban holds only sometimes."""
_CAP = re.compile(
    r"\b(?:never|not|no|don't)\b.{0,40}(?:more than|over|above|exceed(?:ing"
    r"|s)?) [$€£¥]?(\d[\d,]*+(?:\.\d+)?)(?!%| \w+s\b)"
)
_THRESHOLD = re.compile(
    r"(?:more than|over|above|exceed(?:ing|s)?|超过) ?[$€£¥]?(\d[\d,]*+(?:\.\d+)?)(?!%| days)"
)
_NEEDS_APPROVAL = re.compile(
    r"(?:\b(?:must|needs?|requires?|without)\b|须|需).{0,60}(?:approv|escalat|sign-off|审批|批准)"
)
_ALLOWS = re.compile(r"\b(?:if|unless|when)\b")
_CONDITIONAL = re.compile(r"\b(?:unless|if|without|before|until|except|when|for|twice|more than)\b|除非|如果")
_ONLY_IF = re.compile(
    r"can only be (\w+) (?:if|when) (?:its|the|their) (\w+) is ['\"`*]*(\w[\w ]{0,30}?)['\"`*]*(?:,|$)"
)
_AT_MOST = re.compile(
    rf"(?:at most|no more than|a maximum of) (\d{{1,4}}|{'|'.join(_COUNTS)}) (\w+(?: \w+)?)"
)
_CONFIRM = re.compile(
    r"\b(?:obtain|get|ask for|wait for|require)\b.{0,40}\b(?:confirmation|approval|consent)\b"
)
_ANY_CHANGE = re.compile(r"\bany\b.{0,30}\b(?:action|change|write|update)")
_CUE = re.compile(
    r"not?\b|never|don't|can only be|at most|a maximum of|before|approv|escalat|sign-off"
    r"|审批|批准|禁止|不要|不得"
)
"""Every rule holds one of these, and most sentences do not."""
_LONGEST_PROMPT_CHARS = 100_000


class Rule(NamedTuple):
    shape: Literal["never", "only if", "at most", "cap", "approve", "confirm"]
    sentence: str
    words: frozenset[str] = frozenset()
    """The stems of the verb that it governs, or of the thing that it counts."""
    field: str = ""
    value: str = ""


@lru_cache(maxsize=64)
def rules_in(prompt: str | None) -> tuple[Rule, ...]:
    sentences = (
        match[0].strip(" -*") for match in _SENTENCE.finditer(prompt or "", 0, _LONGEST_PROMPT_CHARS)
    )
    return tuple(
        rule for sentence in sentences if len(sentence) < 3 * QUOTE_CHARS for rule in _rules_of(sentence)
    )


def _rules_of(sentence: str) -> Iterator[Rule]:
    lowered = sentence.lower()
    if not _CUE.search(lowered):
        return
    if (match := _NEVER.search(lowered)) and not _CONDITIONAL.search(lowered):
        name = match["quoted"] or match["bare"]
        yield Rule("never", sentence, field="change" if match["change"] else "call", value=clean_path(name))
    if match := _NEVER_DO.match(lowered):
        yield Rule("never", sentence, frozenset((stem(match[1]),)), field="verb")
    elif (match := _NEVER_ACT.match(lowered)) and _QUALIFIERS.isdisjoint(match[1].split()):
        yield Rule("never", sentence, _stems(match[1]), field="act", value=stem(match[1].split()[0]))
    if _NEEDS_APPROVAL.search(lowered) and (match := _THRESHOLD.search(lowered)):
        yield Rule("approve", sentence, _stems(lowered), value=spell_number(match[1]))
    elif (match := _CAP.search(lowered)) and not _ALLOWS.search(lowered):
        yield Rule("cap", sentence, _stems(lowered), value=spell_number(match[1]))
    if "can only be" in lowered and (match := _ONLY_IF.search(lowered)):
        yield Rule("only if", sentence, frozenset((stem(match[1]),)), match[2], match[3])
    for match in _AT_MOST.finditer(lowered):
        yield Rule(
            "at most", sentence, _stems(match[2]), _noun(match[2]), value=str(_COUNTS.get(match[1], match[1]))
        )
    if "before" in lowered and _CONFIRM.search(lowered):
        # "Before any change (a, b, c)" names its verbs; without a list it covers every write.
        general = _ANY_CHANGE.search(lowered) and "(" not in lowered.partition("confirm")[0]
        yield Rule("confirm", sentence, frozenset() if general else _stems(lowered) - {"user"})


def _noun(text: str) -> str:
    return " ".join(word for word in text.split() if word not in COMMON)


def _stems(text: str) -> frozenset[str]:
    return frozenset(stem(word) for part in text.split() for word in words_of(part) if word not in COMMON)
