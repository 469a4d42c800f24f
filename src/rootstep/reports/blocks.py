"""A report written once, as headings, tables and lists, and shown in a terminal or as Markdown."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from click import style

from rootstep.reports.text import markdown, one_line, plain

_ESCAPED_NAME = re.compile(r"(?<![^ (])\\`(?:[A-Za-z0-9.-]|\\_){1,200}\\`(?![^ ),.:;])")
_NARROWEST = 30


class Heading(NamedTuple):
    text: str
    minor: bool = False


class Table(NamedTuple):
    """The last column takes the room that is left. A title that starts with `>` aligns its column right."""

    titles: Sequence[str]
    rows: Sequence[Sequence[str]]


class Point(NamedTuple):
    label: str
    text: str
    quotes: Sequence[str] = ()


class Code(NamedTuple):
    """Lines to copy, which are never wrapped."""

    text: str
    language: str


Block: TypeAlias = Heading | Table | Code | list[Point] | str
"""Their text may be a run's own: both renderings keep it text."""


def as_terminal(blocks: Iterable[Block], width: int = 110) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            colour = None if block.minor else "cyan"
            lines += ["", *(style(line, fg=colour, bold=True) for line in _wrapped(block.text, width))]
        elif isinstance(block, Table):
            lines += _table_lines(block, width)
        elif isinstance(block, Code):
            lines += (f"    {line}" for line in plain(block.text).splitlines())
        elif isinstance(block, list):
            lines += _point_lines(block, width)
        else:
            lines += (f"  {line}" for line in _wrapped(block, width - 2))
    return "\n".join(lines).lstrip("\n")


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(_markdown_lines(block)) for block in blocks if block)


def _table_lines(table: Table, width: int) -> Iterator[str]:
    rows = [
        [title.removeprefix(">") for title in table.titles],
        *([*map(one_line, row)] for row in table.rows),
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(len(table.titles) - 1)]
    for number, row in enumerate(rows):
        cells = zip(row, widths, table.titles, strict=False)
        start = "".join(
            f"  {cell:{'>' if title.startswith('>') else '<'}{room}}" for cell, room, title in cells
        )
        for line in _wrapped(row[-1], width - len(start) - 2):
            yield style(f"{start}  {line}", dim=True) if number == 0 else f"{start}  {line}"
            start = " " * len(start)


def _point_lines(points: list[Point], width: int) -> Iterator[str]:
    margin = max((len(one_line(point.label)) for point in points), default=0) + 4
    for point in points:
        start = style(f"  {one_line(point.label)}:".ljust(margin), bold=True)
        for line in _wrapped(point.text, width - margin):
            yield start + line
            start = " " * margin
        for quote in point.quotes:
            first, *rest = _wrapped(quote, width - margin - 4)
            yield from (style(f"{start}  {line}", dim=True) for line in (first, *(f"  {r}" for r in rest)))


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(one_line(text), max(_NARROWEST, width), break_on_hyphens=False) or [""]


def _markdown_lines(block: Block) -> Iterator[str]:
    if isinstance(block, Heading):
        yield f"{'####' if block.minor else '###'} {inline_markdown(block.text)}"
    elif isinstance(block, Table):
        yield f"| {' | '.join(inline_markdown(title.removeprefix('>')) for title in block.titles)} |"
        yield f"| {' | '.join('--:' if title.startswith('>') else '---' for title in block.titles)} |"
        yield from (f"| {' | '.join(map(inline_markdown, row))} |" for row in block.rows)
    elif isinstance(block, Code):
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", block.text))])
        yield from (fence + block.language, plain(block.text), fence)
    elif isinstance(block, list):
        for point in block:
            yield f"- **{inline_markdown(point.label)}:** {inline_markdown(point.text)}"
            yield from (f"  - {inline_markdown(quote)}" for quote in point.quotes)
    else:
        yield inline_markdown(block)


def inline_markdown(text: str) -> str:
    """Escaped, except that a plain name in backticks stays code."""
    return _ESCAPED_NAME.sub(lambda match: match[0].replace("\\", ""), markdown(text))
