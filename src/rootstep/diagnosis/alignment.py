"""Lines two runs of one task up, step by step."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, NamedTuple

from rootstep.diagnosis.writes import Write, writes_of
from rootstep.links import Links, Node, link
from rootstep.model import Run, Step
from rootstep.settings import Settings

_LONGEST_RUN = 2000
"""Matching is quadratic at worst. Beyond this many steps, runs are paired in order."""


class Pair(NamedTuple):
    left: Step | None
    right: Step | None
    state: Literal["same", "changed", "only_left", "only_right"]
    """Wording is not compared: two messages of one role are the same."""
    matters: bool
    """It holds a write that the other run never makes."""


def align(run: Run, other: Run, settings: Settings | None = None) -> list[Pair]:
    left, right = link(run, settings), link(other, settings)
    writes = [list(writes_of(links)) for links in (left, right)]
    made: list[set[Write]] = [{write for _, write in side} for side in writes]
    ours, theirs = (
        {action.position for action, write in side if write not in others}
        for side, others in zip(writes, reversed(made), strict=True)
    )
    pairs = []
    for one, two in _matched(left, right):
        matters = bool(one and one.position in ours) or bool(two and two.position in theirs)
        state: Literal["same", "changed", "only_left", "only_right"]
        if one is None or two is None:
            state = "only_right" if one is None else "only_left"
        else:
            state = "same" if _exact(one) == _exact(two) else "changed"
        pairs.append(Pair(one.step if one else None, two.step if two else None, state, matters))
    return pairs


def _matched(left: Links, right: Links) -> Iterator[tuple[Node | None, Node | None]]:
    ours, theirs = left.nodes, right.nodes
    if max(len(ours), len(theirs)) > _LONGEST_RUN:
        yield from zip_longest(ours, theirs)
        return
    matcher = SequenceMatcher(None, [*map(_rough, ours)], [*map(_rough, theirs)], autojunk=False)
    for tag, start, end, other_start, other_end in matcher.get_opcodes():
        mine, others = ours[start:end], theirs[other_start:other_end]
        if tag == "equal":
            yield from zip(mine, others, strict=True)
        else:
            yield from ((node, None) for node in mine)
            yield from ((None, node) for node in others)


def _rough(node: Node) -> tuple[str, ...]:
    """A key for the part that a step plays: its role, and the tools called or answered for."""
    return (node.step.role, *(action.tool for action in node.actions or node.answered))


def _exact(node: Node) -> tuple[str, ...]:
    results = (result.text for result in node.step.results)
    return (*(action.identity for action in node.actions), *results)
