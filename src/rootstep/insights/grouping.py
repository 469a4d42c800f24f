"""Joins causes that say the same thing in different words."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

from rootstep.insights.causes import DETAIL_MARK, UNEXPLAINED, Cause
from rootstep.language import COMMON, terms_of

Alike: TypeAlias = Callable[[str, Sequence[str]], int | None]
"""Given a name and some others, the position of the other that says the same, if one does."""

_SHARED_WORDS = 0.6
_RIVALS = 200
"""A cause is compared with only the commonest groups of its kind, which keeps grouping linear."""
_IDENTIFIER = re.compile(r"`[^`]{1,200}`")


def group(runs: Mapping[Cause, int], alike: Alike) -> list[list[Cause]]:
    """Each group starts with its commonest cause, and holds those that are like that one."""
    groups: list[list[Cause]] = []
    families: dict[object, list[list[Cause]]] = {}
    for cause in sorted(runs, key=lambda cause: (-runs[cause], cause.key, cause.tool or "")):
        family = families.setdefault(_family(cause), [])
        match = alike(cause.name, [rival[0].name for rival in family]) if family else None
        if match is not None:
            family[match].append(cause)
            continue
        groups.append([cause])
        if len(family) < _RIVALS:
            family.append(groups[-1])
    return groups


def share_words(name: str, others: Sequence[str]) -> int | None:
    ours = _words(name)
    shares = [len(ours & theirs) / (len(ours | theirs) or 1) for theirs in map(_words, others)]
    return shares.index(max(shares)) if max(shares) >= _SHARED_WORDS else None


def detail_of(name: str) -> str:
    """The part of a name to compare: not what a whole family shares, such as a headline before a detail."""
    return name.partition(DETAIL_MARK)[2] or name.removeprefix("the agent ")


def _family(cause: Cause) -> object:
    """However alike they read, causes stay apart if they are about different tools or arguments."""
    if cause.kind == UNEXPLAINED or cause.from_twins or cause.is_named:
        return cause.key
    return cause.kind, cause.tool, frozenset(_IDENTIFIER.findall(cause.name)) - {f"`{cause.tool}`"}


@lru_cache(maxsize=1 << 12)
def _words(name: str) -> frozenset[str]:
    return terms_of(detail_of(name)) - COMMON
