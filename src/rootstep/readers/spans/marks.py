"""Marks that travel inside a text to say that it was cut or withheld, and the reading of cut JSON.

A text passes through several decoders and is compared with its other copies. With the mark inside it, the
best copy can be chosen last, and a gap reported only where even that copy is damaged.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from rootstep.model import Gap, Json, as_text
from rootstep.readers.spans.span import Span

CUT = "\ufdd0"
"""Ends a text that the tracer truncated. Unicode reserves the character for a program's internal use."""
WITHHELD = "\ufdd1"
"""Stands for a text that existed and was not recorded."""
_UNREAD = re.compile("\ufdd2([ -~]*)\ufdd2")
"""Holds the gap for a part of a message that cannot be read, such as an image."""

_CUT_FIELD = f'"{CUT}": ""'
_SMALLEST_LIMIT = 32
_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+("?)|[\[\]{},:]', re.DOTALL)
_BROKEN_ESCAPE = re.compile(r"(?:\\u[dD][89abAB]\w\w)?(?:\\u\w{0,3})?$")
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{"]|")')


def is_whole(value: Json) -> bool:
    return value is not None and CUT not in (text := as_text(value)) and WITHHELD not in text


def unmarked(text: str) -> str:
    if text.isascii():
        return text
    if CUT in text:
        text = text.replace(f", {_CUT_FIELD}", "").replace(_CUT_FIELD, "")
    return _UNREAD.sub("", text).replace(CUT, "").replace(WITHHELD, "")


def unread_marks(gaps: Iterable[Gap]) -> str:
    """Returns marks that carry these gaps along with a text."""
    return "".join(f"\ufdd2{json.dumps(msgspec.to_builtins(gap))}\ufdd2" for gap in gaps)


def unread_gaps(text: str) -> Iterator[Gap]:
    for written in () if text.isascii() else _UNREAD.findall(text):
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(written, type=Gap)


def unmarked_value(value: Json) -> Json:
    if isinstance(value, str):
        return unmarked(value) or (None if value else value)
    return value if value is None or is_whole(value) else json.loads(unmarked(as_text(value)))


def better(first: Json, second: Json) -> Json:
    """Of two copies of a value, the first whole one, or else the longer."""
    if isinstance(first, str) and isinstance(second, str) and is_whole(first) and first != second:
        return first + "".join(mark[0] for mark in _UNREAD.finditer(second) if mark[0] not in first)
    if second is None or second is first or is_whole(first):
        return first
    if first is None or is_whole(second):
        return second
    return max(first, second, key=lambda copy: len(unmarked(as_text(copy))))


def decode(value: Json, times: int = 2) -> Json:
    """What a JSON string holds, even one encoded twice or cut short. Any other value stays as it is."""
    for _ in range(times):
        if not isinstance(value, str) or not _JSON_START.match(value):
            break
        try:
            value = json.loads(_closed(value[:-1]) if value.endswith(CUT) else value)
        except (ValueError, RecursionError):
            break
    return value


def is_cut_json(text: str) -> bool:
    """Whether the text is the beginning of a JSON value, and no more."""
    if not _JSON_START.match(text):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return bool(decode(text + CUT) != text + CUT)
    return False


def _closed(text: str) -> str:
    """Finish cut JSON. The mark ends the string that was cut, or is a last key of the object that was."""
    closers: list[str] = []
    safe_end, expects_key = 0, False
    for token in _TOKEN.finditer(text):
        symbol = token[0][0]
        if symbol == '"' and not expects_key:
            if not token[1]:
                head, tail = text[: token.end()][:-12], text[: token.end()][-12:]
                kept = head + _BROKEN_ESCAPE.sub("", tail, count=1)
                if (len(kept) - len(kept.rstrip("\\"))) % 2:
                    kept = kept[:-1]
                return f'{kept}{CUT}"' + "".join(reversed(closers))
            safe_end = token.end()
        elif symbol in "[{":
            closers.append("]" if symbol == "[" else "}")
            safe_end, expects_key = token.end(), symbol == "{"
        elif symbol in "]}" and closers:
            closers.pop()
            safe_end, expects_key = token.end(), False
        elif symbol == ",":
            safe_end, expects_key = token.start(), closers[-1:] == ["}"]
        elif symbol == ":":
            expects_key = False
    ending = "".join(reversed(closers))
    arrays, brace, rest = ending.partition("}")
    kept = text[:safe_end] + arrays
    field = _CUT_FIELD if kept.endswith("{") else f", {_CUT_FIELD}"
    return kept + (field + brace + rest if brace else "")


def length_limit(spans: Sequence[Span]) -> int | None:
    """The length at which the SDK silently cut these spans' values, if it did.

    Nothing is longer than such a limit. Two of three signs must agree: several different values stop at
    it, JSON breaks off at it, and it is a number that a person would choose.
    """
    texts = [value for span in spans for value in span.attributes.values() if isinstance(value, str)]
    limit = max(map(len, texts), default=0)
    if limit < _SMALLEST_LIMIT:
        return None
    longest = {text for text in texts if len(text) == limit}
    several, chosen = len(longest) > 1, limit % 50 == 0 or limit % 128 == 0 or limit.bit_count() == 1
    if not several and not chosen:
        return None
    if any(map(is_cut_json, longest)):
        return limit
    # JSON that parses is whole, however many values share its length.
    return limit if several and chosen and not any(map(_JSON_START.match, longest)) else None


def mark_cuts(span: Span, limit: int) -> Span:
    def marked(attributes: dict[str, Json]) -> dict[str, Json]:
        return {k: v + CUT if isinstance(v, str) and len(v) == limit else v for k, v in attributes.items()}

    events = tuple(replace(event, attributes=marked(event.attributes)) for event in span.events)
    return replace(span, attributes=marked(span.attributes), events=events)
