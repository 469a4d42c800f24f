"""Judges a value by its looks. The less its place says, the more it must look like a secret."""

import re

from rootstep.regexes import regex

_STAND_IN = regex(
    r"""\$[{(]|\$[A-Z_]+$|\$[a-z_]+$|\{.*\}|[\w.]+\(\)$|<.*>|\[.*\]|%[s(]|%\w+%$|[~.]{0,2}/[\w./-]*$|\w+://
    |[v^~]?\d+(?:\.\d+)+\w{0,2}%?$|[A-Z]\w+(?:Error|Exception)$|.*\#\d+\]|\d+(?:ms|s|px)$
    |(?:\\u2022|\\u25cf)+$
    |(?i:(?:your|insert|enter|replace)[_ -]|.*(?:\.\.\.|…|\*\*\*|xxxx|redacted|[_-]here$)|[\W_]*$)""",
    re.VERBOSE,
)
_NO_VALUE = regex(
    r"none|null|nil|true|false|undefined|yes|no|on|off|str|string|bytes|text|int|integer|bool|boolean|any"
    r"|object|optional|required|missing|(?:in)?valid|(?:in)?correct|wrong|expired|unknown|hidden|empty|unset"
    r"|default|enabled|disabled|changed|updated|value|include|omit|same-origin|n/a|secretstr|ok|error|success"
    r"|passed|failed|skipped|accepted|rejected|denied|revoked|mismatch|unchanged|not[_-]\w+|!vault"
    r"|(?:sha|md|utf|base|argon|bcrypt|pbkdf|oauth|aes|rsa|ed|[hre]s|u?int|float|x)-?\d+(?:id|mb4)?",
    re.IGNORECASE,
)
_MESSAGE = regex(
    r"\b(?:must|should|cannot|can't|is|are|was|be|not|too|the|your|please|least|required|invalid|\w*password)\b",
    re.IGNORECASE,
)
_PIECE = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SYLLABLES = regex(r"(?i)(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^ul]|[jvxz][^aeiouytpcm]))...")
_HEX = regex(r"(?=.*\d)(?=.*[a-f])[0-9a-f-]+", re.IGNORECASE)
_ID_OR_FILE = regex(
    r"(?:call|toolu|msg|req|resp|run|chatcmpl|user|org|cus|acct|ch|pi|pm|txn|evt)[_-]|sha\d+[:-]"
    r"|.*\.[a-z]{1,4}(?::\d+)*$|[\w.-]*/?[a-z_-]{4,}/|\d{4}-\d\d-\d\d"
)
_CHOSEN = regex(r"(?=.*[A-Za-z]{2})(?=.*\d)(?:[A-Za-z\d]+|(?=.*[!@#$%^&*?])[^()\[\]{}/=]+)")
_WORD_AND_NUMBER = regex(r"[a-z]+\d{1,2}|[A-Z\d]+|\d+[A-Za-z]+|[A-Za-z]+\d[A-Z][A-Za-z]+")
_NAMES_A_SECRET = regex(r"(?i).*(?:pass(?:word|wd)?|pwd?|token|key|secret|hash)\d?")


def is_stand_in(value: str) -> bool:
    """Returns whether it stands where a secret would, and is none: a variable, a mask or a status."""
    return bool(_STAND_IN.match(value[:200]) or _NO_VALUE.fullmatch(value))


def is_message(value: str) -> bool:
    """Returns whether it is a sentence about a secret, and no passphrase."""
    is_sentence = value.count(" ") >= 2 and (value[-1] == "." or value == value.capitalize() != value.lower())
    return is_sentence or (" " in value and bool(_MESSAGE.search(value)))


def is_hex(value: str) -> bool:
    """Returns whether it could as well be a hash or a UUID."""
    return bool(_HEX.fullmatch(value[:200]))


def is_random(value: str, shortest: int = 10) -> bool:
    """Returns whether it is made of random characters, and not of words and numbers."""
    if len(value := value[:200]) < shortest or is_stand_in(value) or _ID_OR_FILE.match(value):
        return False
    value = value[:64]
    if is_hex(value):
        return True
    if len(pieces := _PIECE.findall(value)) < 4:
        return False
    letters = [piece for piece in pieces if piece.isalpha()]
    in_words = sum(len(piece) for piece in letters if _SYLLABLES.match(piece))
    joints = len(pieces) - len(re.findall(r"[A-Za-z\d]+", value))
    if re.search(r"\d[A-Za-z]+\d+[A-Za-z]|[a-z]\d+[a-z]+\d", value) and joints >= len(value) / 6:
        return True
    share = 0.85 if re.search(r"\d[A-Za-z]+\d|\d[a-z]", value) else 0.65
    return joints >= max(3, len(value) / 6) and in_words < share * sum(map(len, letters))


def is_password(value: str, *, plain: bool = False) -> bool:
    """Returns whether it is random, or as people choose passwords. With `plain`, also `hunter2`."""
    if is_random(value, 8):
        return True
    if not 6 <= len(value) <= 64 or is_stand_in(value) or _ID_OR_FILE.match(value):
        return False
    is_name = _NAMES_A_SECRET.fullmatch(value) or (not plain and _WORD_AND_NUMBER.fullmatch(value))
    return bool(_CHOSEN.fullmatch(value)) and not is_name
