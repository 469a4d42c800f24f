"""Secrets that follow a telling word, whatever the syntax between: code, a directive, a table or prose.

Such a place says little, so the value must look like a secret, and have no name of its own.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from rootstep.redaction import named, values
from rootstep.redaction.matching import COLOUR, Hit, compiled
from rootstep.regexes import regex

_LOGINS = (
    r"login|(?-i:[Aa]uth|AUTH\b|AUTH_)|identified (?:by|with)|securestring"
    r"|add_?user|sqlplus|net user?|getconnection|creds|wi-?fi|jwt"
)
_WORD = rf"(?:{named.NAME}|(?i:{_LOGINS}|pass|(?-i:psk|PSK)|bearer|sess(?:ion)?id|[._]sid|_pat))"
_IN_LINE = r"""(?:[^\\\n.]|\.[^ \\\n]|\\+[^\\n]|[|>{\[,(:'-](?:\r?\n|(?:\\+r)?\\+n))"""
_MIXED = (
    r"(?:[A-Za-z]{2}[!@#$%^&*?]*[0-9]|[0-9][!@#$%^&*?]*[A-Za-z][A-Za-z0-9]|[A-Z][a-z]{0,2}[A-Z]+[a-z]{1,3}[A-Z]"
    r"|[a-z][A-Z]{2,}[a-z]|[A-Za-z][0-9]+[A-Za-z])"
)
# Data and code are full of keys, so these count only just before a long value.
_KEY = r"""(?i:(?:key|salt)(?:[_-][\w-]+)?(?:[^\w\\]|\\+[^\\])+(?:is |\d: )?|session=)"""
_METHOD = r"""\.\w+\((?:\w+, )?\\*["']"""
TRIGGER = rf"({_WORD})(?:[^a-z\\\r\n.]|\\+[^\\nr]|{_METHOD})|{_KEY}[\w+/=-]{{12}}"

_MOST_WORDS = 6
# Digits or capitals among letters, in the same sentence or in a block that it opens.
_MAY_FOLLOW = regex(rf"{_IN_LINE}{{0,120}}?{_MIXED}|[|>{{\[,(:](?:\s|\\)".encode())
_NAME = regex(rb"[\w.-]*")
_REST_OF_NAME = regex(rb"[\w-]{0,60}")
_TOKEN = regex(
    rb"(?P<line>\n|\\{1,8}n)|\\{1,8}(?:[rt]|u(?!001b)\w{4})|%s|</?[\w:]{1,20}>|%%3[AD]|%%2[02]|[=:(\[{,;|>]"
    rb"|(?P<name>[A-Za-z_-]{1,40})(?:\\{0,8}[\"'])? ?(?:[=:]|(?=\([\\\"']))(?!//)"
    rb"|(?P<word>(?:(?!</|%%26|[&;,][\w-]{1,40}[=:])[^\s\"'`\\\x1b\x80-\xff]){1,4096})" % COLOUR.encode()
)
_HOLDS_VALUE = regex(rb"(?i)-*(?:value|default|body|text|data|string|str|is|to|type|by|plain|\d)")
_NAMES_ANOTHER = regex(
    rb"(?i)-*(?:id|request|commit|user(?:name)?|order|account|session|trace|job|run|file|hash|version|pod|in|at"
    rb"|for|from|of|on|and)"
)
_REACH = 120
_OPENS_BLOCK = regex(rb"""(?:[|>]-?|[{\[,(:])(?: |\r|\\+r)*$|^["'\\ ]*:.*- """, re.DOTALL)
_HINTS = {
    "password": regex(r"(?<!by)(?<!com)pass$|(?:^|_)psk$"),
    "login": regex(
        r"(?:login|auth|identified_(?:by|with)|secure_?string|add_?user|sqlplus|net_user?|get_connection"
        r"|creds|wi_?fi|jwt)$"
    ),
    "token": regex(r"(?:bearer|sess(?:ion)?id|session|(?:connect|session)_sid|_pat)$"),
    "key": regex(r"(?:^|_)(?:key|salt)$"),
}
# In code and data a key is mostly an identifier. In a variable of the environment or a header it seldom is.
_CREDENTIAL_KEY = regex(
    r"[A-Z0-9][_-]KEY|(?i:(?:^|[.-])x-[\w-]+-key|(?:admin|anthropic|app|application|aws|azure|client|consumer"
    r"|deploy|gemini|google|openai|role|service|session|shared|stripe|webhook)[_-]?key)"
)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str | None:
    """Returns the kind of secret that a name hints at. A `login` may be followed by any kind."""
    name = name[-80:]
    if kind := named.kind_of(name):
        return kind
    if values.is_random(name, 16) or name == "PASS":  # A test's verdict.
        return None
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    for end in range(len(words), max(len(words) - 3, 0), -1):
        stem = "_".join(words[:end])
        if named.NOT_SECRET.search(stem):
            return None
        if kind := named.kind_of(stem) or next((kind for kind in _HINTS if _HINTS[kind].search(stem)), None):
            return None if name == "sessionId" else kind
    return None


def find(text: bytes) -> Iterator[Hit]:
    position, expression = 0, compiled(TRIGGER)
    while match := expression.search(text, position):
        cue = match.start()
        position = named.end_of(_REST_OF_NAME, text, max(match.end(1), cue + 1))
        start = cue - named.end_of(_NAME, text[max(cue - 60, 0) : cue][::-1], 0)
        start += start < cue and text.endswith(b"\\", 0, start)  # The letter of an escape.
        name = text[start:position].decode(errors="replace")
        if name.lower() == "key" and named.NOT_SECRET.search(_with_word_before(text, start, name)):
            continue
        if (kind := kind_of(name)) and _MAY_FOLLOW.match(text, position):
            for span in _after(text, position, kind, name):
                position = span.end
                yield span


def _with_word_before(text: bytes, start: int, name: str) -> str:
    """Returns `cache_key` for the name in `the cache key`."""
    words = text[max(start - 20, 0) : start].decode(errors="replace").replace("\\n", " ")
    return re.sub(r"\W", "_", words) + name


def _after(text: bytes, start: int, kind: str, name: str) -> Iterator[Hit]:
    """Yields the first of the next few words that looks like a secret, and those in a list with it."""
    words, last, found = 0, b"", False
    for token in islice(_TOKEN.finditer(text, start, start + _REACH + 4096), 4 * _MOST_WORDS):
        between = text[start : token.start()]
        if token.start() > start + _REACH or words > _MOST_WORDS or b". " in between:
            return
        if token["line"]:
            if not _OPENS_BLOCK.search(between):
                return
        elif token["name"]:
            if not (_HOLDS_VALUE.fullmatch(token["name"]) or last == b"for" or _is_user(kind, between)):
                return
            last = b""
        elif word := token["word"]:
            core = word.lstrip(b"<*").rstrip(b".,;:)]}>*|")
            value = core.decode()
            is_word = len(value) < 6 or (value.isalpha() and value[1:].islower())
            if not (is_word or _NAMES_ANOTHER.fullmatch(last)) and _fits(kind, name, value, words, between):
                at = token.start() + word.index(core)
                yield Hit(at, at + len(core), {"login": "password", "key": "api-key"}.get(kind, kind))
                found = True
            elif found and value.strip("-"):
                return
            elif any(map(str.isalnum, value)):
                words, last = words + (not _HOLDS_VALUE.fullmatch(core)), core


def _is_user(kind: str, between: bytes) -> bool:
    """Returns whether a name with a colon may be the user in `login bob:secret`."""
    return kind == "login" and b"," not in between and not between.startswith((b"\\", b'"', b"'"))


def _fits(kind: str, name: str, value: str, words: int, between: bytes) -> bool:
    """Returns whether a value, so many words after a name, looks enough like a secret of its kind."""
    is_next = not words and b"\n" not in between and b"\\n" not in between
    if values.is_hex(value) and (words > 1 or len(value) < 16 or "-" in value):
        return "-" in value and is_next and name.isupper() and values.is_random(value, 36)
    if kind == "password":
        is_given = between.endswith((b"=", b'"', b"'")) or name.lower() not in ("password", "pass")
        return values.is_password(value, plain=is_next and is_given and b"," not in between)
    if kind == "login":
        has_symbol = values.is_password(value) and not value.isalnum()
        return has_symbol or (values.is_random(value) and not values.is_hex(value))
    if kind == "key":
        if value.count("/") > 1 and value == value.lower():
            return False  # An object's path.
        is_credential = bool(_CREDENTIAL_KEY.search(name))
        is_likely = is_credential or not re.search("[0-9a-f]{16}", value)
        return is_next and is_likely and values.is_random(value, 12 if is_credential else 20)
    return values.is_random(value, 12) or (kind == "secret" and is_next and values.is_password(value))
