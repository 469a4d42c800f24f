"""A step's text, cut into its parts, with quotes marked where they stand."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

from rootstep.language.quotes import whole_words
from rootstep.model import Result, Step
from rootstep.reports.text import one_line

Span: TypeAlias = tuple[int, int]
_Part: TypeAlias = tuple[str, int, int, Result | None]

_AROUND_MARK = 600
_FENCE = re.compile(r"^ {0,8}```.*", re.MULTILINE)
_FENCES = 40
_WORD_CHARS = 24
_REST_OF_WORD = re.compile(rf"(?<=\w)(?:\w|[-.,](?=\d)){{1,{_WORD_CHARS}}}", re.ASCII)
_EDGE_CHARS = 80
_OPENING = re.compile(r"(?:\A|\n|[.!?] |[。！？])\s*\Z")
_CLOSING = re.compile(r"[ \t]*[.!?]?(?:[\r\n]|\Z)|[.!?] ")


class Piece(NamedTuple):
    text: str
    marked: bool = False
    left_out: int = 0
    """The number of characters that this piece stands for, where it has no text."""


class Passage(NamedTuple):
    kind: str
    """`reasoning`, `message`, `code` (fenced in the message), `call` or `result`."""
    pieces: list[Piece]
    result: Result | None = None


def passages(step: Step, marks: list[Span], most: int | None) -> Iterator[Passage]:
    """A quote may run over several parts. A part over `most` characters keeps its ends and its marks."""
    text = step.text
    for kind, start, end, result in _parts(step):
        part = text[start:end]
        start, end = start + len(part) - len(part.lstrip("\r\n")), start + len(part.rstrip())
        if start < end or result:
            yield Passage(kind, pieces(text, marks, most, (start, max(start, end))), result)


def find_marks(text: str, quotes: Iterable[str]) -> list[Span]:
    """Where each quote first stands, in order, and joined where they overlap."""
    found = sorted((at, at + len(quote)) for quote in quotes if quote and (at := text.find(quote)) >= 0)
    marks: list[Span] = []
    for start, end in found:
        if marks and start <= marks[-1][1]:
            marks[-1] = marks[-1][0], max(end, marks[-1][1])
        else:
            marks.append((start, end))
    return marks


def excerpt(text: str, quote: str) -> str:
    """A quote to the end of its last word, with an ellipsis at each end at which its sentence goes on."""
    if (start := text.find(quote)) < 0:
        return quote
    end = rest.end() if (rest := _REST_OF_WORD.match(text, start + len(quote))) else start + len(quote)
    opens = _OPENING.search(text[max(0, start - _EDGE_CHARS) : start])
    closes = text[start:end].endswith(tuple(".!?。！？")) or _CLOSING.match(text, end)
    return f"{'…' * (not opens)}{text[start:end]}{'…' * (not closes)}"


def clipped(text: str, width: int | None = None) -> str:
    """Plain text on one line, cut after a whole word, number or id."""
    line = one_line(text)
    if width is None or len(line) <= width:
        return line
    space = line.rfind(" ", max(1, width - _WORD_CHARS), width)
    return f"{(line[:space] if space > 0 else whole_words(line, 0, width - 1)).rstrip('.,')}…"


def pieces(text: str, marks: list[Span], most: int | None, within: Span | None = None) -> list[Piece]:
    first, last = within or (0, len(text))
    most = most if most is not None and last - first > most else None
    cut, at = [], first
    for start, end in marks:
        start, end = max(start, first), min(end, last)
        if start < end:
            cut += _between(text, at, start, most, opens=at == first, closes=False)
            cut.append(Piece(text[start:end], marked=True))
            at = end
    return cut + _between(text, at, last, most, opens=at == first, closes=True)


def _between(text: str, start: int, end: int, most: int | None, *, opens: bool, closes: bool) -> list[Piece]:
    if most is not None:
        head, tail = (most // 2 if at_edge else _AROUND_MARK for at_edge in (opens, closes))
        if (left_out := end - start - head - tail) > 0:
            return [
                Piece(text[start : start + head]),
                Piece("", False, left_out),
                Piece(text[end - tail : end]),
            ]
    return [Piece(text[start:end])] if start < end else []


def _parts(step: Step) -> Iterator[_Part]:
    """Every character of the step's text is in one part."""
    text, at = step.text, len(step.reasoning)
    yield "reasoning", 0, at, None
    if step.role == "tool" and len(step.results) == 1 and not step.calls:
        yield "result", at, len(text), step.results[0]  # With its framework's wrapping, which may be quoted.
        return
    wanted = [("call", call.text, None) for call in step.calls]
    for kind, part, result in (*wanted, *(("result", result.text, result) for result in step.results)):
        if (start := text.find(part, at)) >= 0:
            yield from _message(text, at, start)
            at = start + len(part)
            yield kind, start, at, result
    yield from _message(text, at, len(text))


def _message(text: str, start: int, end: int) -> Iterator[_Part]:
    fences = list(islice(_FENCE.finditer(text, start, end), _FENCES))
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        yield "message", start, opening.start(), None
        start = closing.end()
        yield "code", opening.start(), start, None
    yield "message", start, end, None
