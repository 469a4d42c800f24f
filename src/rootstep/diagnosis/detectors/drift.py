"""Small deviations in one quantity add up.

Why it matters: each step rounds or restates the number a little, none looks wrong by itself, and
the end is clearly off.

Example: `rate: 7.1284` is restated as `rate 7.1`, then as `rate = 7.0`.

When it is wrong: a quantity that is being tuned or measured again moves in small steps too.
"""

from collections.abc import Iterator

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import numbers_in
from rootstep.links import Node, fields_in

_SMALL = 0.05
_NOTICEABLE = 0.005
_DEVIATIONS = 2
_RECENT_STEPS = 6
_FEW_TERMS = 200
"""Among the many numbers of a longer text, one is always close by chance."""

_Trail = tuple[tuple[int, str], ...]
"""A quantity's successive values, each with its position."""


class Drift(Detector):
    CONFLICT = "self"
    HINT = "pass the exact value along, and round once, at the end"

    def start(self) -> None:
        self._trails: dict[str, _Trail] = {}
        """By their latest value."""

    def on_agent_step(self, node: Node) -> Findings:
        values = numbers_in(node.coined) if len(node.said) <= _FEW_TERMS else ()
        if not values or any(action.command for action in node.actions):
            return
        recent = self._numbers_before(node.position)
        for value in values:
            if trail := next(self._trails_to(value, node.position, recent), None):
                self._trails[value] = trail
                if len(trail) == _DEVIATIONS + 1 and _deviation(trail[0][1], value) >= _NOTICEABLE:
                    yield from self._drifted(trail)

    def _numbers_before(self, position: int) -> list[tuple[int, str]]:
        """Each with its position, the nearest first."""
        return [
            (before.position, number)
            for before in reversed(self.links.nodes[max(0, position - _RECENT_STEPS) : position])
            if len(before.said) + len(before.seen) <= _FEW_TERMS
            for number in numbers_in(before.said | before.seen if before.said else before.seen)
        ]

    def _trails_to(self, value: str, position: int, recent: list[tuple[int, str]]) -> Iterator[_Trail]:
        number = float(value)
        near = ((at, n) for at, n in recent if (last := float(n)) and abs(number / last - 1) <= _SMALL)
        for at, earlier in near:
            trail = self._trails.get(earlier, ((at, earlier),))
            if len(trail) <= _DEVIATIONS and _continues(trail, value):
                yield (*trail, (position, value))

    def _drifted(self, trail: _Trail) -> Findings:
        """The finding for a trail, if its numbers go by one name and so are one quantity."""
        links, values = self.links, [value for _, value in trail]
        names = [{f.key for f in fields_in(links.text_at(at)) if f.value == value} for at, value in trail]
        if shared := set.intersection(*names):
            notes = ("the original", "the first deviation", "the next")
            original, first, second = (
                self.cite.term(*stop, note) for stop, note in zip(trail, notes, strict=True)
            )
            name = min(" ".join(sorted(key)) for key in shared)
            yield self.finding(
                trail[1][0],
                f"`{name}` drifted by {_deviation(values[0], values[-1]):.1%}: {' → '.join(values)}",
                first,
                original,
                second,
                values=tuple(values[1:]),
                expected=(values[0],),
            )


def _continues(trail: _Trail, value: str) -> bool:
    last = trail[-1][1]
    if "." not in last + value and abs(float(last) - float(value)) <= 1:
        return False  # Pages, years and ids count up by one.
    return _deviation(trail[0][1], value) > _deviation(trail[0][1], last)


def _deviation(original: str, value: str) -> float:
    return abs(float(value) / float(original) - 1)
