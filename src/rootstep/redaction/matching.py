"""RE2 over UTF-8 bytes: its time is linear, and bytes carry the lone surrogates that it refuses in text."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import re2

COLOUR = r"(?:\x1b|\\+u001b|\\+x1b|\\+033)\[[0-9;]*m"
"""A terminal's escape, as it is or written out."""


class Hit(NamedTuple):
    """Where a secret stands, in bytes."""

    start: int
    end: int
    kind: str


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def _options(most_mib: int, *, longest_match: bool = False) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = most_mib * 2**20
    options.longest_match = longest_match
    return options


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    return re2.compile(to_bytes(pattern), _options(32))


@lru_cache(maxsize=8)
def compiled_set(patterns: tuple[str, ...]) -> Any:
    """One pass over a text that tells which of the patterns occur in it."""
    # RE2 gives the states that it has built a third of this. When that is full, it builds them all again.
    together = re2.Set.SearchSet(_options(96))
    for pattern in patterns:
        together.Add(to_bytes(pattern))
    together.Compile()
    return together


class Literals:
    """A growing set of strings to search for, at a cost that does not grow with their number.

    They are compiled in groups of doubling size, so that adding one seldom compiles the rest again.
    """

    def __init__(self) -> None:
        self._new: list[bytes] = []
        self._groups: list[tuple[list[bytes], Any]] = []

    def add(self, literals: Iterable[bytes]) -> None:
        self._new += literals

    def find(self, text: bytes) -> Iterator[tuple[int, int]]:
        if self._new:
            members, self._new = self._new, []
            while self._groups and len(self._groups[-1][0]) <= 2 * len(members):
                members += self._groups.pop()[0]
            # Not `re2.compile`, whose cache would keep the secrets after their run is gone.
            any_member = b"|".join(map(re2.escape, sorted(members)))
            pattern = re2._Regexp(any_member, _options(1024, longest_match=True))
            self._groups.append((members, pattern))
        for _, pattern in self._groups:
            for match in pattern.finditer(text):
                yield match.span()
