"""The ways in which a value gets mistyped."""

import re
from collections.abc import Container, Iterator
from string import ascii_lowercase, digits

from rootstep.language import DATE, is_number, spell_number

SHORTEST_NUMBER = 3
SHORTEST_ID = 5
_LONGEST_ID = 64
_DIGITS = re.compile(r"\d{1,9}")


def neighbours(value: str) -> Iterator[list[str]]:
    """Every spelling that is one slip away, in groups, the likeliest first."""
    number = is_number(value)
    if not (SHORTEST_NUMBER if number else SHORTEST_ID) <= len(value) <= _LONGEST_ID:
        return
    cuts = [(value[:i], value[i], value[i + 1 :]) for i in range(len(value))]
    yield [head + tail[0] + own + tail[1:] for head, own, tail in cuts[:-1] if own != tail[0]]
    if DATE.match(value):
        yield [f"{value[:5]}{value[8:10]}-{value[5:7]}{value[10:]}"]
        return  # The next day differs by a digit too.
    for head, own, tail in reversed(cuts):
        others = digits if own.isdigit() else ascii_lowercase * own.isalpha()
        yield [f"{head}{other}{tail}" for other in others if other != own]
    if number:
        yield [spell_number(f"{float(value) * scale:.6f}") for scale in (10, 0.1, 100, 0.01, 1000, 0.001)]
    if len(value) > SHORTEST_NUMBER:
        yield [head + tail for head, _, tail in cuts]
    added = digits if number else digits + ascii_lowercase
    for head, tail in ((value[:i], value[i:]) for i in range(len(value) + 1)):
        yield [f"{head}{character}{tail}" for character in added]


def is_swap(value: str, rival: str) -> bool:
    return sorted(value) == sorted(rival)


def continues_series(value: str, seen: Container[str]) -> bool:
    """Whether the two before it have been seen, as INV-0041 and INV-0042 for INV-0043."""
    return any(
        all(
            f"{value[: part.start()]}{int(part[0]) - back:0{len(part[0])}}{value[part.end() :]}" in seen
            for back in (1, 2)
        )
        for part in _DIGITS.finditer(value, 0, _LONGEST_ID)
    )
