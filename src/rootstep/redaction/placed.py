"""Secrets that no name precedes: in a table's column, after a host and a user, or before their name."""

from collections.abc import Iterator
from itertools import accumulate

from rootstep.redaction import named, values
from rootstep.redaction.matching import Hit, compiled
from rootstep.regexes import regex

_HOST = r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|(?:://|\.)[a-z][a-z0-9-]*\.[a-z]{2,})(?::\d+)?/?"
_NEXT = r"""(?: |\\*["'], ?\\*["'])"""
_WORD = r"""([^\s\\"'`]*(?:[A-Z0-9][^\s\\"'`]{4}|[^\s\\"'`]{4}[A-Z0-9])[^\s\\"'`]*)"""
AFTER_A_USER = rf"{_HOST}{_NEXT}[a-z][\w.@-]*{_NEXT}{_WORD}"
BEFORE_ITS_NAME = (
    rf"""(?:\\[nrt])?{_WORD}[\\"'`]* (?:as|is) (?:the|my|your|our) (?:\w+ ){{0,2}}{named.NAME}"""
    r"(?:$|[^\w ]| [a-z]{2,4} )"
)

_BAR = r"(?:[,;|\t]|\\+t)"
_CELL = r"""(?:[\w "-]|\\+")*"""
_TITLE = rf"""{_CELL}{named.NAME}[ \\"]*"""
HEADING = (
    rf"""(?:^|\n|\\n|")((?:(?:{_CELL}{_BAR})+{_TITLE}|{_TITLE}{_BAR}{_CELL})"""
    rf"(?:{_BAR}{_CELL})*)(?:\r?\n|(?:\\+r)?\\+n)"
)
_SEPARATOR = regex(_BAR.encode())
_ROW = regex(rb"([^\r\n]{1,2000}?)(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n|$)")


def is_unmistakable(data: bytes) -> bool:
    """Returns whether it looks like a password, and like no name, hash or address."""
    value = data.decode(errors="replace")
    has_symbol = any(sign in value[1:] for sign in "!#$%^&*")
    is_random = value.isalnum() and values.is_random(value) and not values.is_hex(value)
    return is_random or (has_symbol and values.is_password(value))


def find_in_columns(text: bytes) -> Iterator[Hit]:
    position, expression = 0, compiled(HEADING)
    while heading := expression.search(text, position):
        position, bars = heading.end(), _SEPARATOR.findall(heading[1])
        bar = bars[-1] if bars else b","
        names = [name.strip(b' \\"').decode(errors="replace") for name in heading[1].split(bar)]
        kinds = [named.kind_of(name.replace(" ", "_")) for name in names]
        while any(kinds) and (row := _ROW.match(text, position)):
            cells = row[1].split(bar)
            if len(cells) < len(kinds) and row[1].strip(b"-+=: "):
                break
            starts = accumulate((len(cell) + len(bar) for cell in cells), initial=position)
            for kind, cell, start in zip(kinds, cells, starts, strict=False):
                core = cell.strip(b' \\"').partition(b'"')[0].rstrip(b"\\")
                if kind and _fits(kind, core.decode(errors="replace")):
                    yield Hit(at := start + cell.index(core), at + len(core), kind)
            position = row.end()
        position -= 2 * (position > heading.start() + 2)  # The line break may open the next heading.


def _fits(kind: str, value: str) -> bool:
    if " " in value or "(" in value:
        return False
    return values.is_password(value, plain=True) if kind == "password" else values.is_random(value, 16)
