"""Secrets that no name precedes: in a table's column, after a host and a user, or before their name."""

from collections.abc import Iterator

from rootstep.redaction import named, values
from rootstep.redaction.matching import Hit, compiled
from rootstep.regexes import regex

_HOST = (
    r"(?:localhost|host=[\w.;=-]+|\d{1,3}(?:\.\d{1,3}){3}|(?:://|\.)[a-z][a-z0-9-]*\.[a-z]{2,})\]?(?::\d+)?/?"
)
_NEXT = r"""(?: |\\*["'], ?\\*["'])"""
_WORD = r"""([^\s\\"'`]*(?:[A-Z0-9][^\s\\"'`]{4}|[^\s\\"'`]{4}[A-Z0-9])[^\s\\"'`]*)"""
_USER = rf"{_HOST}{_NEXT}[a-z][\w.@-]*(?:{_NEXT}|:)"
_IN_ADDRESS = r"[/\\]\w+:(\w{8,})@\w"
_AS_NAME = rf"(?:as|(?:that |which )?is|that's) (?:the|my|your|our) (?:\w+ ){{0,2}}{named.NAME}"
AFTER_A_USER = f"{_USER}{_WORD}|{_IN_ADDRESS}"
BEFORE_ITS_NAME = rf"""(?:\\[nrt])?{_WORD}[\\"'`]* \(?{_AS_NAME}(?:$|[^\w ]| [a-z]{{2,4}} )"""

_BAR = r"(?:[,;|\t]|\\+t)"
_CELL = r"""(?:[\w "-]|\\+")*"""
_TITLE = rf"""{_CELL}{named.NAME}[ \\"]*"""
_ALIGNED = rf"[A-Z][\w -]*\w  +{_TITLE}(?:  [\w -]*)?"
HEADING = (
    rf"""(?:^|\n|\\n|")((?:(?:{_CELL}{_BAR})+{_TITLE}|{_TITLE}{_BAR}{_CELL})"""
    rf"(?:{_BAR}{_CELL})*|{_ALIGNED})(?:\r?\n|(?:\\+r)?\\+n)"
)
# The patterns above can start at any letter. As triggers they would make the pass over each text far slower.
USER_TRIGGER, NAME_TRIGGER = f"{_USER}|{_IN_ADDRESS}", _AS_NAME
HEADING_TRIGGER = rf"""{named.NAME}[ \\"]*(?:{_BAR}|  |[\r\n]|\\[rn])"""
_SEPARATOR = regex(_BAR.encode())
_GAP = regex(rb"  +")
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
        bar = bars[-1] if bars else None
        names = (name.decode(errors="replace").replace(" ", "_") for _, name in _cells(heading[1], bar))
        kinds = list(map(named.kind_of, names))
        while any(kinds) and (row := _ROW.match(text, position)):
            cells = list(_cells(row[1], bar))
            if len(cells) < len(kinds) and row[1].strip(b"-+=: "):
                break
            for kind, (start, cell) in zip(kinds, cells, strict=False):
                if kind and _fits(kind, cell.decode(errors="replace")):
                    yield Hit(position + start, position + start + len(cell), kind)
            position = row.end()
        position -= 2 * (position > heading.start() + 2)  # The line break may open the next heading.


def _cells(row: bytes, bar: bytes | None) -> Iterator[tuple[int, bytes]]:
    """Yields each cell's offset and bare text. Without a bar, the columns are aligned with spaces."""
    position = 0
    for cell in row.split(bar) if bar else _GAP.split(row):
        position = row.index(cell, position)
        core = cell.strip(b' \\"').partition(b'"')[0].rstrip(b"\\")
        yield position + cell.index(core), core
        position += len(cell) + len(bar or b"")


def _fits(kind: str, value: str) -> bool:
    if " " in value or "(" in value:
        return False
    return values.is_password(value, plain=True) if kind == "password" else values.is_random(value, 16)
