"""Remembers what a function makes of each word. Words come by the million, and few of them are new."""

from collections.abc import Callable
from typing import TypeVar

Word = TypeVar("Word", bound=str | bytes)
T = TypeVar("T")

LONGEST_WORD = 200
_MOST_WORDS = 1 << 17


def memoised(function: Callable[[Word], T]) -> Callable[[Word], T]:
    """Like `lru_cache` in half the time, since it keeps no order of use: once full, it starts afresh."""

    class Memo(dict[Word, T]):
        def __missing__(self, word: Word) -> T:
            if len(self) >= _MOST_WORDS:
                self.clear()
            made = function(word)
            if len(word) <= LONGEST_WORD:
                self[word] = made
            return made

    return Memo().__getitem__
