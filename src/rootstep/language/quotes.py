"""Finds a term in text, and cuts the smallest passage that shows it. Every result is a substring."""

import re
from collections.abc import Iterator
from functools import lru_cache

from rootstep.language.terms import is_number, spell_number

QUOTE_CHARS = 160

_NUMBER = re.compile(r"(?<![\d.])(?:\d{1,3}(?:[,_]\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_BREAK = re.compile(r"\n|\\n|[.!?] |[。！？；]")
_FIELD_BREAK = re.compile(r""", (?=\w+=|["']\w+["']:)|[{}]""")
_REST_OF_WORD = re.compile(r"(?<=\w)\w+", re.ASCII)
_WORD_CHARS = 24
_LEAD_IN_CHARS = 40
_RECENT_TEXTS = 8
"""One long result is often searched for many terms in a row."""


def places(text: str, term: str) -> Iterator[tuple[int, int]]:
    """Where the term stands by itself: 5432 is not in 15432."""
    if is_number(term) and term not in text:  # It is written with grouping commas.
        yield from _grouped_numbers(text).get(term, ())
        return
    lowered = _lowered(text)
    start = lowered.find(term)
    while term and start >= 0:
        end = start + len(term)
        if is_number(term) and (number := _NUMBER.match(text, start)):
            if spell_number(number[0]) == term and not _joins(text[start - 1 : start]):
                yield number.span()
        elif not term.isascii() or not (_joins(text[start - 1 : start]) or _joins(text[end : end + 1])):
            yield start, end
        start = lowered.find(term, end)


@lru_cache(maxsize=_RECENT_TEXTS)
def _lowered(text: str) -> str:
    """The text in lower case. Unlike `str.lower`, this keeps every position."""
    return text.encode().lower().decode()


@lru_cache(maxsize=_RECENT_TEXTS)
def _grouped_numbers(text: str) -> dict[str, list[tuple[int, int]]]:
    spans: dict[str, list[tuple[int, int]]] = {}
    for number in _NUMBER.finditer(text):
        if "," in number[0] or "_" in number[0]:
            spans.setdefault(spell_number(number[0]), []).append(number.span())
    return spans


def _joins(character: str) -> bool:
    return character.isascii() and (character.isalnum() or character == "_")


def quote_term(text: str, term: str) -> str:
    """The sentence, line or field in which the term first stands, or else the text's first line."""
    place = next(places(text, term), None)
    return quote_span(text, *place) if place else first_line(text)


def quote_span(text: str, start: int, end: int) -> str:
    """The sentence or line around a span, or just its field where that would be long."""
    end = min(end, start + QUOTE_CHARS)
    room = max(20, (QUOTE_CHARS - (end - start)) // 2)
    left, right = max(0, start - QUOTE_CHARS), min(len(text), end + QUOTE_CHARS)
    for pattern in (_BREAK, _FIELD_BREAK):
        for match in pattern.finditer(text, left, right):
            if match.end() <= start:
                left = match.end()
            elif match.start() >= end:
                right = match.start() + (match[0][0] in ".!?。！？")
                break
        if right - left <= QUOTE_CHARS:
            return text[left:right].strip()
    left, right = max(left, start - room), min(right, end + room)
    begun = _REST_OF_WORD.match(text, left, start)
    return whole_words(text, begun.end() if begun else left, right, end)


def whole_words(text: str, start: int, end: int, least: int = 0) -> str:
    """A slice that does not end inside a word, unless the word is very long or begins before `least`."""
    if _REST_OF_WORD.match(text, end):
        earliest = max(start + 1, least, end - _WORD_CHARS)
        end = next((at for at in range(end, earliest - 1, -1) if not _joins(text[at - 1])), end)
    return text[start:end].strip()


def first_line(text: str) -> str:
    return whole_words(text.lstrip(), 0, QUOTE_CHARS).partition("\n")[0].strip()


def carried_on(text: str, quote: str) -> str:
    """A quote that only leads in, such as "The plan is:", with what follows it."""
    if len(quote) >= _LEAD_IN_CHARS and not quote.endswith((":", "：")):
        return quote
    start = text.find(quote)
    passage = whole_words(text, start, start + QUOTE_CHARS)
    ends = [match.start() + 1 for match in _BREAK.finditer(passage, len(quote) + _LEAD_IN_CHARS)]
    return passage[: ends[0] if ends else None].strip()
