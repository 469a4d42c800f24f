"""Counts tokens without a tokenizer, and cuts text to a count."""

import string
from collections.abc import Sequence

_DIGITS = string.digits.encode()
_MARKS = (string.punctuation + "\n\r\t").encode()
_PLAIN = (string.ascii_letters + " ").encode()
_CUT = " […] "
_MOST_ANCHORS = 4
_MOST_CHARS_A_TOKEN = 4


def tokens(text: str) -> int:
    """An estimate that errs high. Digits, punctuation and other scripts cost far more than English words."""
    data = text.encode(errors="replace")
    dense = data.translate(None, _PLAIN)
    no_digits = dense.translate(None, _DIGITS)
    other = len(no_digits.translate(None, _MARKS))
    plain, digits, marks = len(data) - len(dense), len(dense) - len(no_digits), len(no_digits) - other
    return (25 * plain + 110 * digits + 80 * marks + 50 * other + 99) // 100


def shorten(text: str, budget: int, anchors: Sequence[str] = ()) -> str:
    """The text within a budget. It keeps the start, the end and the surroundings of each anchor."""
    if len(text) <= budget * _MOST_CHARS_A_TOKEN and tokens(text) <= budget:
        return text
    spots = [text.find(anchor) + len(anchor) // 2 for anchor in anchors[:_MOST_ANCHORS] if anchor in text]
    chars = min(len(text), budget * _MOST_CHARS_A_TOKEN)
    while chars > 0:
        excerpt = _excerpt(text, chars, spots)
        if (size := tokens(excerpt)) <= budget:
            return excerpt
        chars = min(chars - 1, chars * budget // size)
    return ""


def line(text: str, budget: int) -> str:
    """The start of the text, on one line."""
    start = text[: budget * _MOST_CHARS_A_TOKEN]
    kept = " ".join(start.split())
    cut = len(start) < len(text)
    while kept and (size := tokens(kept + _CUT * cut)) > budget:
        kept, cut = kept[: min(len(kept) - 1, len(kept) * budget // size)], True
    return kept + _CUT.rstrip() * cut


def level(sizes: Sequence[int], budget: int) -> int:
    """The highest cap on each size that keeps their sum in the budget, so that only the largest are cut."""
    for index, size in enumerate(ordered := sorted(sizes)):
        if size * (len(ordered) - index) > budget:
            return budget // (len(ordered) - index)
        budget -= size
    return max(sizes, default=0)


def _excerpt(text: str, chars: int, spots: list[int]) -> str:
    edge = chars // (8 if spots else 3)
    reach = (chars - 3 * edge) // (2 * len(spots)) if spots else 0
    spans = [(0, 2 * edge), (len(text) - edge, len(text)), *((at - reach, at + reach) for at in spots)]
    pieces, reached = [], 0
    for start, end in sorted(spans):
        if end > reached:
            pieces.append(_CUT * (start > reached) + text[max(start, reached) : end])
            reached = end
    return "".join(pieces)
