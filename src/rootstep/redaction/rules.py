"""What a secret looks like."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import re2

from rootstep.errors import RootstepError
from rootstep.redaction import commands, named, nearby, placed, values
from rootstep.redaction.matching import Hit, compiled


class Rule(NamedTuple):
    trigger: str
    """Occurs in every text where `find` finds something, and in that text's JSON encoding too."""
    find: Callable[[bytes], Iterator[Hit]]
    reads_json: bool = False
    """`find` itself finds as much in the JSON encoding, so it can rule out a false trigger there."""


def _rule(
    kind: str,
    pattern: str,
    trigger: str = "",
    accept: Callable[[bytes], object] = bool,
    *,
    reads_json: bool = False,
) -> Rule:
    """Makes a rule whose secret is the first group that took part in the match, or else the whole match."""

    def find(text: bytes) -> Iterator[Hit]:
        expression = compiled(pattern)
        for match in expression.finditer(text):
            spans = (match.span(group) for group in range(1, expression.groups + 1))
            start, end = next((span for span in spans if span[0] >= 0), match.span())
            if accept(text[start:end]):
                yield Hit(start, end, kind)

    return Rule(trigger or pattern, find, reads_json=reads_json or not trigger)


def own_rule(pattern: str) -> Rule:
    try:
        compiled(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise RootstepError(
            f"the redaction pattern `{pattern}` is not valid: {cause}. "
            "Patterns use RE2 syntax, which has no look-around or back-references"
        ) from error
    return _rule("secret", pattern)


# The start of a word, also after an escape of JSON, of a URL or of a terminal.
_START = r"(?:^|[^A-Za-z0-9]|\\[nrtbf]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*m)"
_API_KEYS = (
    r"sk-[\w-]{16,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse
    r"[sr]k_(?:live|test)_\w{10,}|whsec_\w{20,}",  # Stripe
    r"A[KS]IA[A-Z0-9]{16,}",  # AWS
    r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}",  # Google
    r"(?:gsk|hf)_[A-Za-z0-9]{20,}|r8_[A-Za-z0-9]{37,}",  # Groq, Hugging Face, Replicate
    r"(?:xai|pplx|tvly|nvapi)-[\w-]{28,}",  # xAI, Perplexity, Tavily, NVIDIA
    r"(?:lsv2_(?:pt|sk)|pcsk|lin_api|sb_secret)_\w{20,}",  # LangSmith, Pinecone, Linear, Supabase
    r"SG\.[\w-]{16,}\.[\w-]{16,}",  # SendGrid
)
_TOKENS = (
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt)-[\w-]{20,}",  # GitHub, GitLab
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}",  # Slack
    r"ya29\.[\w.-]{20,}[\w-]",  # Google OAuth
    r"npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|dckr_pat_[\w-]{20,}",  # npm, PyPI, Docker
    r"(?:dapi|shpat_|do[opr]_v1_)[a-f0-9]{32,}|hvs\.[\w-]{24,}",  # Databricks, Shopify, DigitalOcean, Vault
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # JWT
)
_KEY_LABEL = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_BREAK = r"(?:\s|\\+[nr])"
# Without its last line, as where a log was cut, a key ends with its last line of base64.
_PRIVATE_KEY = (
    rf"-----BEGIN {_KEY_LABEL}"
    rf"(?:(?:[^-]|-[^-])*-----END {_KEY_LABEL}|(?:{_BREAK}*[A-Za-z0-9+/=]{{16,}})+)"
)
# SNMP's password, in a command, a device's or a daemon's configuration, or a variable.
_COMMUNITY = (
    rf"(?:snmp(?:bulk)?(?:walk|get|getnext|set|trap|inform|table|status){commands.OPTIONS}"
    rf"""-c(?: *|{named.COMMA})|(?:^|["\n]|\\n) *(?:snmp-server community|r[ow]community6?) +"""
    r"""|(?i:snmp_?community|community[_ ]string)[\\"']* ?[:=] ?)"""
    r"""[\\"']*([^\s\\"'`,-][^\s\\"'`]*)"""
)
_COOKIES = (
    r"""(?i:cookie)[\\"']*: ?[\\"']*([\w.-]+=[^\r\n"'\\]+)"""
    rf"""|curl{commands.OPTIONS}(?:-b|--cookie) [\\"']*([\w.-]+=(?:; |[^\s"'\\])+)"""
)
# A number, its expiry and its code, as people write a card down.
_CARD_CODE = (
    r"\d{4}[ -]?\d{4}[ -]?\d{3,4}[ ,;|]+(?i:exp\w*:? )?[01]\d[/|](?:20)?\d\d[ ,;|]+(\d{3,4})(?:$|[^\w.]|\.\D)"
)
_CREDENTIAL = r"[\w.~+/-]"
_RANDOM = re.compile(rb"\d|[a-z][A-Z]|[A-Za-z]{20}")


def _is_random(value: bytes) -> bool:
    """Returns whether it is more than words joined by hyphens, such as `sk-learn-compatible-estimator`."""
    return bool(_RANDOM.search(value)) and not values.is_stand_in(value.decode())


def _is_password(value: bytes) -> bool:
    return named.is_secret("password", "", value.decode(errors="replace"))


def _is_community(value: bytes) -> bool:
    """Returns whether it is no default, and no word of a manual or of code."""
    return _is_password(value) and not re.fullmatch(rb"(?i)public|.*community.*|\w+[.(\[]\D*", value)


def _is_opaque(value: bytes) -> bool:
    return values.is_random(value.decode(), 16)


def _looks_like_password(value: bytes) -> bool:
    text = value.decode(errors="replace")
    return values.is_password(text, plain=True) and not values.is_hex(text)


def _is_session(value: bytes) -> bool:
    return named.is_secret("token", "cookie", value.decode(errors="replace").strip())


def _is_card(value: bytes) -> bool:
    digits = [int(digit) for digit in reversed(value.decode()) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(value: bytes) -> bool:
    compact = value.decode().replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in compact[4:] + compact[:4])) % 97 == 1


SECRETS = (
    _rule("private-key", _PRIVATE_KEY, f"-----BEGIN {_KEY_LABEL}"),
    _rule("api-key", f"{_START}({'|'.join(_API_KEYS)})", accept=_is_random),
    _rule("token", f"{_START}({'|'.join(_TOKENS)})"),
    _rule("token", rf"(?i:bearer) +({_CREDENTIAL}{{7,}}[\w~+/-]=*)", accept=_is_random),
    _rule(
        "token",
        rf"""(?i:authorization[\\"'\]]* ?[:=,] ?[\\"']*(?:basic|token|bearer)) ({_CREDENTIAL}{{6,}}=*)""",
        accept=lambda value: not values.is_stand_in(value.decode()),
    ),
    _rule("token", _COOKIES, accept=_is_session),
    _rule(
        "token",
        r"hooks\.slack\.com/services/([\w/]{20,})|/bot\d+:([\w-]{30,})|discord\.com/api/webhooks/([\w/-]{20,})",
    ),
    _rule("token", r"[?&](?i:sig|[\w-]*signature)=([\w%+/=-]{20,})"),
    _rule("password", r"""://[^\s/:@"'\[]*:([^\s/"'\\]+|[A-Za-z][\w+=/-]*)@[\w\[]""", accept=_is_password),
    _rule("token", r"://([\w-]{16,})(?::(?:x-oauth-basic)?)?@\w", accept=_is_opaque),
    _rule(
        "api-key", r"(?:[?&]|&amp;|\\u0026)(?:key|appid|code)=([\w%+/=-]{16,}(?:\.\w+)*)", accept=_is_opaque
    ),
    # Addresses without a scheme, as Go, Oracle and rsync write them, and the lines of `.pgpass`.
    _rule("password", r"""\w:([^\s/:"'\\]+)@(?:tcp|unix)\(""", accept=_is_password),
    _rule("password", r"""(?:^|[\s"'=]|thin:)\w+[:/]([^\s/:"'\\]{6,})@[\w/]""", accept=_looks_like_password),
    _rule(
        "password",
        r"""[\w*]:(?:\d{4,5}|\*):[A-Za-z_*][\w*-]*:[A-Za-z_*][\w.*-]*:([^\s"\\]+)""",
        accept=_is_password,
    ),
    _rule(
        "password",
        r"""(?:(?i:identified (?:with \w+ )?by|(?:with|login|encrypted) password)|PASSWORD)"""
        r""" \\*['"]([^'"\\\n]+)""",
        accept=_is_password,
    ),
    _rule("password", named.CODE),
    _rule("password", _CARD_CODE),
    _rule("password", placed.AFTER_A_USER, placed.USER_TRIGGER, placed.is_unmistakable, reads_json=True),
    _rule("password", placed.BEFORE_ITS_NAME, placed.NAME_TRIGGER, placed.is_unmistakable, reads_json=True),
    Rule(placed.HEADING_TRIGGER, placed.find_in_columns, reads_json=True),
    _rule("password", _COMMUNITY, accept=_is_community),
    _rule("token", r""", ?(?:response|(?:oauth_)?[Ss]ignature)=[\\"]*([\w%+/=-]{20,})""", accept=_is_opaque),
    Rule(commands.TRIGGER, commands.find, reads_json=True),
    Rule(named.TRIGGER, named.find),
    Rule(named.ELEMENT_TRIGGER, named.find_elements),
    Rule(nearby.TRIGGER, nearby.find, reads_json=True),
)

PERSONAL_DATA = (
    _rule("email", r"(?:\\[nrt])?([\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,})"),
    _rule("card", _START + r"([2-6]\d{3}(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})\b", accept=_is_card),
    _rule("iban", _START + r"([A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?)\b", accept=_is_iban),
    _rule("national-id", _START + r"(\d{3}-\d\d-\d{4}|\d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX])\b"),
    _rule(
        "phone",
        _START + r"(\+\d(?:[ .-]?\(?\d\)?){8,14}|(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}|1[3-9]\d{9})\b",
    ),
)
