"""Picks out of a prompt the clauses that say in which state a record may be acted on."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from rootstep.language import COMMON, stem, words_of

_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)]) +")
_VERB = r"(?:can|may) (?:only )?(?:be )?(\w+)"
_ANY_OF = re.compile(
    rf"\b{_VERB}\b[^.:]{{0,60}}\b(?:any|one|either) of (?:the following|these)[^.:]{{0,40}}:$"
)
_ONLY_IF = re.compile(r"(?:\bonly (?:be )?(\w+)(?: \w+){0,3}?|\bbe (\w+) only) (?:if|when) (.{3,200})")
_BARRED = re.compile(
    r"(?:an? |the )?((?:[\w-]+ ){1,4}?)(?:cannot|can't|can not|may not|must not) be (\w+)\.?$"
)
_TOO_LATE = re.compile(r"\b(?:has|have) (?:already (?:been )?\w+|passed|started|ended|expired)\b")
_REFUSES = re.compile(r"\b(?:cannot|can't|may not|must not|do not|never)\b(?: be)? (\w+)")
_STATE = re.compile(r"^(?:it|its|they|their)\b|\bwithin\b")
_EDITS = frozenset(map(stem, ("modify", "update", "change", "edit", "amend", "alter", "set")))
_LONGEST_PROMPT_CHARS = 100_000
_LONGEST_LINE_CHARS = 400


class Clause(NamedTuple):
    shape: Literal["any of", "barred", "too late"]
    quote: str
    verbs: frozenset[str]
    """The stems of the verbs that it may govern."""
    conditions: tuple[str, ...]
    """For `any of` the alternatives, and otherwise the words for what may not be touched."""

    @property
    def is_about_record(self) -> bool:
        """Whether a condition is a state, unlike "if the user asks"."""
        return any(_STATE.search(condition.lower()) for condition in self.conditions)

    def governs(self, tool: str) -> bool:
        return not self.verbs.isdisjoint(map(stem, words_of(tool)[:2]))


@lru_cache(maxsize=16)
def clauses_in(prompt: str) -> tuple[Clause, ...]:
    lines = [line for line in prompt[:_LONGEST_PROMPT_CHARS].splitlines() if line.strip()]
    clauses: list[Clause] = []
    heading = ""
    for at, line in enumerate(lines):
        if line.startswith("#"):
            heading = next(iter(words_of(line)), "")
        elif len(line) <= _LONGEST_LINE_CHARS:
            clauses += _clauses_of(_unmarked(line), lines[at + 1 : at + 20], heading)
    return tuple(clauses)


def stems_of(text: str) -> frozenset[str]:
    return frozenset(stem(word) for part in text.split() for word in words_of(part) if word not in COMMON)


def _clauses_of(line: str, following: list[str], heading: str) -> Iterator[Clause]:
    if match := _ANY_OF.search(line.lower()):
        if bullets := tuple(map(_unmarked, takewhile(_BULLET.match, following))):
            yield Clause("any of", line, _verbs(match[1]), bullets)
        return
    for sentence in re.split(r"(?<=\.) ", line):
        lowered = sentence.lower()
        if match := _ONLY_IF.search(lowered):
            yield Clause("any of", sentence, _verbs(match[1] or match[2]), tuple(match[3].split(" or ")))
        elif match := _BARRED.match(lowered):
            yield Clause("barred", sentence, _verbs(match[2]), (match[1],))
        elif _TOO_LATE.search(lowered) and (match := _REFUSES.search(lowered)):
            # A refusal that names no action is about the one in its section's heading.
            verbs = _verbs(match[1]) if " be " in match[0] else _verbs(match[1]) | _verbs(heading)
            yield Clause(
                "too late", sentence, verbs, (lowered[: match.start()] if " be " in match[0] else "",)
            )


def _verbs(word: str) -> frozenset[str]:
    return _EDITS if stem(word) in _EDITS else frozenset((stem(word),))


def _unmarked(line: str) -> str:
    return line[match.end() :].strip() if (match := _BULLET.match(line)) else line.strip()
