"""Regular expressions that are compiled on first use. There are hundreds, and one run needs few of them."""

import re
from collections.abc import Callable
from typing import Any, AnyStr, cast

_NO_MATCH = {"search": None, "finditer": iter(())}


class _Deferred:
    def __init__(self, pattern: str | bytes, flags: int, cues: tuple[str, ...]) -> None:
        self.pattern, self._flags, self.cues = pattern, flags, cues

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        if self.cues and name in _NO_MATCH:
            value = _after_a_cue(self.cues, value, _NO_MATCH[name])
        setattr(self, name, value)
        return value


def _after_a_cue(cues: tuple[str, ...], find: Callable[..., Any], no_match: object) -> Callable[..., Any]:
    def cued(text: str, start: int = 0, end: int = 1 << 62) -> Any:
        lowered = text[start:end].lower()
        for cue in cues:
            if cue in lowered:
                return find(text, start, end)
        return no_match

    return cued


def regex(pattern: AnyStr, flags: int = 0, *, cues: str = "") -> re.Pattern[AnyStr]:
    """Return a stand-in for `re.compile(pattern, flags)`. Call its methods: `re`'s functions refuse it.

    `cues` are lower-case strings, parted by `|`, of which every match holds one. A text with none is not
    searched, as looking for them is quicker than a pattern of many words.
    """
    return cast("re.Pattern[AnyStr]", _Deferred(pattern, flags, tuple(filter(None, cues.split("|")))))
