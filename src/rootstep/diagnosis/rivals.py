"""The other values that a result offered beside the one that the agent chose."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from rootstep.language import COMMON, is_number, is_value, places, stem, terms_of, words_of
from rootstep.language.memo import memoised
from rootstep.links import Field, fields_in
from rootstep.links.tables import CELL_BREAK

_SCANNED_CHARS = 20_000
_MOST_RIVALS = 30
# From the largest kind of record to the smallest: a paragraph, a JSON object, a line, a clause.
_RECORD_BREAKS = tuple(
    map(re.compile, (r"\n\s*\n|\n(?=\w[^\n]{0,40}:\n)", r"\},\s?", r"\n", r"[;；]|\. |[,，] ?"))
)
_PART = re.compile(r"[a-z\d]+")
_NUMBERED = re.compile(r"[a-z]{1,4}\d+")


class Rival(NamedTuple):
    value: str
    start: int
    fits_better: bool
    """Its record or field has more of what was asked for than that of the chosen value."""
    records: tuple[frozenset[str], ...] = ()
    """The terms that describe the chosen value, and those that describe this one."""

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.value)


class ValueSource:
    """A text that values were taken from. It is taken apart once, however many values are asked about."""

    def __init__(self, text: str) -> None:
        self._text = text = text[:_SCANNED_CHARS]
        self._start_of = cache(lambda term: next((start for start, _ in places(text, term)), None))
        self._terms_between = cache(lambda start, end: terms_of(text[start:end]))
        self._cuts_by = cache(lambda pattern: [0, *(m.end() for m in pattern.finditer(text)), len(text)])

    def rivals_of(self, value: str, wanted: frozenset[str]) -> Iterator[Rival]:
        """Values of a like field, column or pattern. The `wanted` terms should have picked the record."""
        own = self._start_of(value)
        if own is None:
            return
        others = {*self._in_like_fields(value), *self._in_same_column(own)}
        if not is_number(value):
            others.update(self._by_shape.get(shape_of(value), ()))
        alike = sorted(other for other in others - {value} if is_number(other) == is_number(value))
        asked = _all_parts(wanted) - parts_in([value]) if alike else set()
        for other in alike[:_MOST_RIVALS]:
            if (start := self._start_of(other)) is not None:
                ours, theirs = (terms - {value, other} for terms in self._records(own, start))
                # In a bare list nothing describes the chosen value, so nothing shows it to be the worse fit.
                fits_better = bool(ours) and _fit(theirs, asked) > _fit(ours, asked)
                yield Rival(other, start, fits_better, (ours, theirs))

    def _in_like_fields(self, value: str) -> Iterator[str]:
        """The values of fields whose names end alike, as `net_kg` and `gross_kg` do."""
        own = [field for field in self._fields if field.value == value]
        endings, keys = {field.words[-1] for field in own} - {"id"}, {field.key for field in own}
        return (f.value for f in self._fields if own and (f.words[-1] in endings or f.key in keys))

    def _in_same_column(self, place: int) -> Iterator[str]:
        text = self._text
        if text.lstrip().startswith(("{", "[")):
            return
        column = len(CELL_BREAK.findall(text, text.rfind("\n", 0, place) + 1, place))
        if (width := len(self._rows[text.count("\n", 0, place)])) > 1:
            cells = "\n".join(row[column] for row in self._rows if len(row) == width)
            yield from (term for term in terms_of(cells) if is_value(term) or is_number(term))

    def _records(self, one: int, other: int) -> list[frozenset[str]]:
        """The terms of the largest pieces of the text that hold one place and not the other."""
        for pattern in _RECORD_BREAKS:
            if pattern.search(self._text, min(one, other), max(one, other)):
                cuts = self._cuts_by(pattern)
                ends = (bisect_right(cuts, place) for place in (one, other))
                return [self._terms_between(cuts[end - 1], cuts[end]) for end in ends]
        return [frozenset(), frozenset()]

    @cached_property
    def _fields(self) -> list[Field]:
        return [field for field in fields_in(self._text) if is_value(field.value) or is_number(field.value)]

    @cached_property
    def _rows(self) -> list[list[str]]:
        return [CELL_BREAK.split(line) for line in self._text.split("\n")]

    @cached_property
    def _by_shape(self) -> dict[str, list[str]]:
        terms: dict[str, list[str]] = {}
        for term in terms_of(self._text):
            terms.setdefault(shape_of(term), []).append(term)
        return terms


@memoised
def shape_of(value: str) -> str:
    """A key for an id's pattern: its prefix and punctuation, and the length of its codes."""
    return value if value.isalpha() else _PART.sub(lambda part: _shape_of_part(part[0]), value)


def _shape_of_part(part: str) -> str:
    if part.isalpha():
        return part
    return part.rstrip("0123456789") + "9" if _NUMBERED.fullmatch(part) else "x" * len(part)


def _fit(terms: frozenset[str], asked: set[str]) -> int:
    return len(asked.intersection(chain.from_iterable(map(_parts_of, terms)))) if asked else 0


def parts_in(terms: Iterable[str]) -> set[str]:
    return set(chain.from_iterable(map(_parts_of, terms)))


_all_parts = lru_cache(maxsize=1)(parts_in)
"""Each value of a write is asked about with the same wanted terms."""


@memoised
def _parts_of(term: str) -> tuple[str, ...]:
    """A value, and the stems of a term's words, so that `shipment` meets `shipping_zip`."""
    stems = () if term in COMMON else tuple(stem(word)[:4] for word in words_of(term))
    return (term, *stems) if is_value(term) else stems
