"""Secrets known by the name that they are given: `password=...`, `"api_key": "..."`, `--token ...`.

The name alone proves little, since code and prose are full of `token = get_token()` and
`password: required`. So the value is judged too, and more strictly the less its setting says.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rootstep.redaction import values
from rootstep.redaction.matching import COLOUR, Hit, compiled
from rootstep.regexes import regex

_NAMES = {
    "password": r"pass(?:word|wd|phrase|code|wort)s?|[_-]pass|pwd|(?:\b|_|root|bind)pw|(?-i:npw)"
    r"|contraseña|kennwort|mot de passe|senha|密码|口令|パスワード|비밀번호|пароль|Пароль",
    "api-key": r"(?:api|access|secret|private|auth|account|signing|encryption|master|license|subscription)"
    r"[_ -]?keys?|密钥",
    "secret": r"secrets?|secret[_-]?(?:key[_-]?base|string|value)|credentials?"
    r"|(?:recovery|backup)[_ -]?codes?",
    "token": r"token|authorization|cookies?|[_-]auth|令牌",
}
NAME = f"(?i:{'|'.join(_NAMES.values())})"
_VARIANT = r"(?i:[_-]?(?:\d|prod(?:uction)?|stag(?:e|ing)|dev|live|old|new|db|admin|confirm(?:ation)?))?"
_CODE = (
    r"(?i:pin(?:[_ -]?(?:code|number))?|cv[vc]2?|csc|otp"
    r"|(?:security|verification|card|mfa|2fa)[_ -]?code|验证码|安全码)"
)
COMMA = r"""\\*["'],(?:\s|\\+[nrt])*b?\\*["']"""
_BLANK = r"(?:[ \t]|\\+t)"
_CLOSE = rf"""(?:[\\"'\]*`]|{COLOUR})*"""
_VALUE_KEY = r"""(?:,|\s|\\+[nrt])+[\\"']*(?:v|[A-Za-z]*V)alue[\\"']*[:=]"""
_SIGN = rf"(?:{_VALUE_KEY}|{_BLANK}*(?::=|=>|[:=]|：|是|为)| is:? )"
_FLAG = rf"--[\w-]*{NAME}"
_BEFORE_FLAG_VALUE = r"""( |\\*["'],(?:\s|\\+[nrt])*)"""

TRIGGER = "|".join(
    (
        f"{NAME}{_VARIANT}{_CLOSE}{_SIGN}",
        f"{_FLAG}{_BEFORE_FLAG_VALUE}",
        # A name that ends a JSON string may be the name in a pair of name and value.
        f'(?:"name|"key|Name|Key)":"[^"]*(?:{NAME}|_KEY|{_CODE}){_VARIANT}"',
    )
)
# Only words that say whose code it is: any others may be about a pin on a map, or a code's lifetime.
_WHOSE = (
    r"(?i: (?:on|for|of|from|in|to|the|my|your|his|her|our|this|that|it|i|you|we|they|me|just|got|sent"
    r"|received|printed|back|front|new|credit|debit|bank|card|visa|mastercard|amex|account|phone|sim|sms"
    r"|text|e-?mail|app|ending (?:in |with )?\d{4}))"
)
_ON_A_CARD = (
    r"(?i:(?:code|(?:three|four|[34]) (?:digits|numbers)|digit number) on the back|(?:three|3)[ -]digit code)"
)
CODE = (
    rf"(?:^|[^A-Za-z]|\\[nrt]|[Cc]ard)(?:{_CODE}|{_ON_A_CARD}){_CLOSE}"
    rf"""(?:{_SIGN}| |{_WHOSE}*(?::| (?:is|was|are|reads):? )) ?[\\"'*]*(\d{{3,8}})\b"""
)
"""A PIN, a card's code or a one-time code."""
_SETTING = rf"([\w.-]*{NAME}{_VARIANT})({_CLOSE}{_SIGN})|({_FLAG}){_BEFORE_FLAG_VALUE}"
_SPACE = r"(?:\s|\\+[nrt])*"
ELEMENT_TRIGGER = rf"<(?:[\w.-]+:)?([\w.-]*{NAME})(?: [^<>]*)?>"
_ELEMENT = rf"{ELEMENT_TRIGGER}{_SPACE}(?:<!\[CDATA\[(.*?)\]\]>|([^<]*?)){_SPACE}<\\*/"

_MAX_VALUE = 4096
_QUOTED = regex(rb"""[bru]?(\\{0,7}["'`])""")
_ESCAPED_QUOTE = regex(rb"""\\{0,31}["'`]|\n""")
_LEAD = regex(
    rb"(?:\*\* )?(?:[ \t]|%s){0,40}(?:&?(?:str|[sS]tring) = |[|>][+-]?\r?(?:\n|\\+n) {1,40})?"
    % COLOUR.encode()
)
_BARE = regex(rb"""[^\s"'`\\\x1b\x80-\xff]{1,%d}""" % _MAX_VALUE)
_NEXT_SETTING = regex(rb"[&;,][\w.-]{1,40}[=:]|</")
_LINE_START = regex(rb"""(?:^|\\n?|")(?:export )?$""")
_LINE_END = regex(rb"""[ \t]{0,40}(?:$|[\r\n#"']|\\+[nr"])""")

NOT_SECRET = regex(
    r"(?:page|next|continuation|cursor|sync|idempotency|cancel|cancellation|resume|start|stop|end|last|first"
    r"|prev|current|[be]os|pad|unk|sep|cls|mask|special|per)[_-]?token$"
    r"|(?:^|[_.-])(?:has|is|use|no|show|hide|ask|require|requires|allow|with)[_-]|^test_[a-z]+_"
    r"|(?:first|second|single|to|must|should|tests?|num|n|high|low|band|forward|backward)[_-]pass$"
    r"|(?:^|[_.-])(?:blob|bucket|cache|correlation|dedupe?|file|foreign|group|hash|idempotency|index|issue|item"
    r"|lock|lookup|object|partition|primary|project|pub|public|publishable|range|record|routing|row|s3?|shard"
    r"|sort|unique|host|site)[_-]key$|[a-z]pwd?$(?<!rootpw)(?<!bindpw)(?<!dbpwd)(?<![a-z](?-i:Pwd))"
    r"|_(?:ids?|name|file|path|dir|ur[il]|type|hash|digest|header|arn|ref|version|policy|field|sock|endpoint)$",
    re.IGNORECASE,
)
_KINDS = [(kind, regex(f"(?:{names}){_VARIANT}$", re.IGNORECASE)) for kind, names in _NAMES.items()]
_IS_CODE = regex(rf"(?:^|[^A-Za-z]|[Cc]ard){_CODE}$")
_EXPRESSION = regex(r"[*&!@]?[A-Za-z_][\w.]*(?:[(\[<]|->|::)|[-(\[{=:]|.*\)\.")
_ATTRIBUTE = regex(r"(?:[a-z_]\w*|[A-Za-z_]+(?=\D*$))(?:\.(?:[a-z_]+|[A-Za-z_]\w{0,23}))+")
_VARIABLE = regex(r"[A-Za-z_]+|[a-z_]*(?:pass(?:word|wd)?|pwd?|token|key|secret|hash)\d")
_FILE = regex(r"[a-z_./-]+\.(?:json|pem|txt|key|ya?ml)")
_CONSTANT = regex(r"[A-Z]+(?:_[A-Z]+)+")
_WORDS = regex(r"[A-Za-z_-]+")
_MAYBE_A_WORD = regex(r"(?i)(?!.*(?:access|api|auth|bearer|refresh|secret|session)).*token")
_SESSION_COOKIE = regex(r"=[\w%.+/-]{8}")
_SCHEME = regex(r"(?i:bearer|basic|token|digest)(?: |$)")


class _Setting(NamedTuple):
    """A name and its value, with what stands around them on their line."""

    before: bytes
    name: str
    sign: str
    value: str
    after: bytes


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str | None:
    """The kind of secret that a field or variable of this name holds, if any."""
    kind = next((kind for kind, ending in _KINDS if ending.search(name[-80:])), None)
    return None if kind is None or NOT_SECRET.search(name[-80:]) else kind


@lru_cache(maxsize=4096)
def holds_number(name: str) -> bool:
    """Returns whether a number in a field of this name is a secret."""
    return kind_of(name) == "password" or bool(_IS_CODE.search(name[-80:]))


def is_secret(kind: str, name: str, value: str) -> bool:
    """Judge a value that is known to be a literal: a JSON string, or one in quotes."""
    if values.is_stand_in(value) or _SCHEME.match(value):
        return False
    if value.lower() == name.lower() or value != value.strip() or "\n" in value:
        return False
    if "cookie" in name.lower():
        return bool(_SESSION_COOKIE.search(value))
    if kind != "password" and (not value.isascii() or _CONSTANT.fullmatch(value) or len(value) < 6):
        return False
    if kind in ("password", "secret"):
        return not values.is_message(value) and (value.isascii() or not value.isalpha())
    # A lexer's tokens are words.
    return " " not in value and not (
        len(value) < 12 and _WORDS.fullmatch(value) and _MAYBE_A_WORD.match(name)
    )


def find_in_field(name: str, data: bytes) -> Hit | None:
    """The secret that is the whole value of a JSON field, or all of it after a scheme such as `Bearer`."""
    kind = kind_of(name)
    if kind is None:
        is_code = data.isdigit() and 3 <= len(data) <= 8 and holds_number(name)
        return Hit(0, len(data), "password") if is_code else None
    value = data.decode(errors="replace")
    start = scheme.end() if (scheme := _SCHEME.match(value)) else 0
    return Hit(start, len(data), kind) if is_secret(kind, name, value[start:]) else None


def find(text: bytes) -> Iterator[Hit]:
    done = 0
    for match in compiled(_SETTING).finditer(text):
        if match.start() < done:
            continue
        name, sign = (part.decode(errors="replace") for part in match.groups() if part)
        if name[0] == "n" and text.endswith(b"\\", 0, match.start()):  # After an escaped line break.
            name = name[1:]
        if (kind := kind_of(name)) is None:
            continue
        start = end_of(_LEAD, text, match.end())
        if quote := _QUOTED.match(text, start):
            start, end = quote.end(), _closing_quote(text, quote.end(), quote[1])
            value = text[start:end].decode(errors="replace")
            # A parser's declaration goes on with another flag, or with the name of the variable.
            declares = "," in sign and name[0] == "-" and (value[:1] == "-" or kind_of(value))
            found = is_secret(kind, name, value) and not declares
        else:
            before = text[max(match.start() - 200, 0) : match.start()].rpartition(b"\n")[2]
            is_variable = sign == "=" and name.isupper() and _LINE_START.search(before)
            end = end_of(_BARE, text, start) if is_variable else _bare_end(text, start)
            value = text[start:end].decode()
            setting = _Setting(before, name, sign, value, text[end : end + 50])
            found = is_secret(kind, name, value) and _is_literal(kind, setting)
        if found:
            done = end
            yield Hit(start, end, kind)


def find_elements(text: bytes) -> Iterator[Hit]:
    """Yields the secrets in XML elements. Without its closing tag, `<password>` is a stand-in."""
    for match in compiled(_ELEMENT).finditer(text):
        start, end = max(match.span(2), match.span(3))
        if span := find_in_field(match[1].decode(errors="replace"), text[start:end]):
            yield Hit(start + span.start, end, span.kind)


def end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _closing_quote(text: bytes, start: int, quote: bytes) -> int:
    """Where a quoted value ends. One that was cut before its closing quote ends with its first word."""
    # Each level of JSON around the text doubles its backslashes and adds one to a quote.
    for found in _ESCAPED_QUOTE.finditer(text, start, start + _MAX_VALUE):
        if found[0] == b"\n":
            break
        if found[0].endswith(quote) and len(found[0]) % (2 * len(quote)) == len(quote):
            return found.end() - len(quote)
    return _bare_end(text, start)


def _bare_end(text: bytes, start: int) -> int:
    end = end_of(_BARE, text, start)
    if following := _NEXT_SETTING.search(text, start, end):
        end = following.start()
    return start + len(text[start:end].rstrip(b".,;:)]}>"))


def _is_literal(kind: str, setting: _Setting) -> bool:
    """Tell a value without quotes from an expression, a variable or the next word of a sentence."""
    before, name, sign, value, after = setting
    if values.is_random(value) and not _ATTRIBUTE.match(value[:200]):
        return True
    if len(value) < 3 or _EXPRESSION.match(value[:200]) or sign.endswith(("\n", ",", ", ")):
        return False
    if value.isdigit():
        return len(value) >= (4 if kind == "password" else 8)
    is_indented = before.endswith((b"  ", b"\t"))
    if _FILE.fullmatch(value):
        return False
    if sign == "=" and (name.isupper() or name.startswith("-")):
        return True
    if _ATTRIBUTE.fullmatch(value[:200]):
        return False
    if not _VARIABLE.fullmatch(value[:200]) and not (_WORDS.fullmatch(value) and value.count("-") == 1):
        return True
    # It could be a word or a variable: what remains is where it stands.
    in_brackets = is_indented or b"(" in before or b"{ " in before
    if " is" in sign or (in_brackets and after.lstrip(b" ").startswith((b",", b")", b"}", b";"))):
        return False
    if sign == "=":
        return not is_indented
    if sign == " ":
        return len(value) >= 8 and not value.isupper()
    is_assignment = "=" in sign and (before.endswith((b" ", b"\t")) or "." in name or "_" in value)
    if kind != "password" and (len(value) < 12 or not value.islower() or before[-2:-1].isalpha()):
        return False  # A type, or the end of a message.
    return not is_assignment and len(value) >= 6 and bool(_LINE_END.match(after))
