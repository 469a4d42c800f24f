"""Text as a set of terms, and which terms are distinctive enough to follow through a run.

A term is a lower-case word, number, id, path or address, or two adjacent Chinese characters. Numbers are
spelt one way, so that `8,544,000.00` meets `8544000`.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, filterfalse

import Stemmer

from rootstep.language.memo import LONGEST_WORD, memoised
from rootstep.regexes import regex

_JOINERS = b"_.,/-@"
# Splitting translated bytes is several times faster than any pattern, and every step passes through here.
_SPLIT = bytes(c if c < 128 and (chr(c).isalnum() or c in _JOINERS) else 32 for c in range(256)).lower()
_CJK_PAIRS = regex(r"(?=([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}))")
_OPENS_NO_CJK = bytes(c for c in range(256) if not 0xE3 <= c <= 0xED)
_NUMBER = regex(r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_UNDERSCORED = regex(r"\d{1,3}(?:_\d{3})+(?:\.\d+)?")
_DECIMAL_COMMA = regex(r"\d+,\d{1,2}")
_WITH_UNIT = regex(r"(\d+(?:\.\d+)?)[a-z]{1,3}")
_MOMENT = regex(r"(\d{4}-\d\d-\d\d)t\d\d")
_PORT_AND_PATH = regex(r"(\d{4,5})/(?:[a-z]|\d$)")
_DISTINCTIVE = regex(r"\d|[_/@]|[\w-]\w\.\w\w")
_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STEMMER = Stemmer.Stemmer("english", 0)
_SHORT_CHARS, _LONG_CHARS = 2000, 100_000
_RECENT_SETS = 32
"""Many detectors ask about the terms of the last few steps."""

DATE = regex(r"\d{4}-\d\d-\d\d")
COMMON = frozenset(
    """a about above after again all also am an and any are as at be because been before being below between
    both but by can could did do does done each either else few for from further had has have having he her
    here him his how however i if in into is it its just let like ll may me might more most must my need no
    none nor not now null of off ok okay on once one only or other our out over own please re s same shall she
    should since so some such t than thank thanks that the their them then there therefore these they this
    those through to too true false under until up upon us use used using ve very was we were what when where
    whether which while who whom why will with within without would yes yet you your""".split()  # noqa: SIM905
)


def terms_of(text: str) -> frozenset[str]:
    """Every term in the text."""
    size = len(text)
    return (_short_terms if size < _SHORT_CHARS else _long_terms if size < _LONG_CHARS else _terms)(text)


def _terms(text: str) -> frozenset[str]:
    terms = chain.from_iterable(map(_spellings, _tokens(data := text.encode())))
    if not text.isascii() and data.translate(None, _OPENS_NO_CJK):
        return frozenset(chain(terms, _CJK_PAIRS.findall(text)))
    return frozenset(terms)


# Runs repeat their prompts, calls and records, and a session's requests the files that were read in it.
_short_terms, _long_terms = lru_cache(2048)(_terms), lru_cache(256)(_terms)


def new_values(text: str, met: set[bytes]) -> Iterator[str]:
    """Return terms among which are all values and numbers that no earlier text with the same `met` held."""
    tokens = set(filterfalse(met.__contains__, filterfalse(bytes.isalpha, _tokens(text.encode()))))
    met |= tokens
    return chain.from_iterable(map(_spellings, tokens))


def _tokens(data: bytes) -> list[bytes]:
    # Output that was serialised twice has its line breaks as two characters.
    return (data.replace(b"\\n", b" ") if ord("\\") in data else data).translate(_SPLIT).split()


@memoised
def _spellings(raw: bytes) -> tuple[str, ...]:
    token = raw.strip(b".,/-@").decode()
    if not token or len(token) > LONGEST_WORD:
        return ()
    if token.isalpha() or token.isdigit():
        return (token,)
    if (numeric := token[0].isdigit()) and (_NUMBER.fullmatch(token) or _UNDERSCORED.fullmatch(token)):
        return (spell_number(token),)
    if "," in token:
        parts = tuple(chain.from_iterable(_spellings(part.encode()) for part in token.split(",")))
        return (token, *parts) if _DECIMAL_COMMA.fullmatch(token) else parts
    if numeric and (match := _WITH_UNIT.fullmatch(token) or _MOMENT.fullmatch(token)):
        return (token, spell_number(match[1]))
    if numeric and (match := _PORT_AND_PATH.match(token)):
        return (token, token.rpartition("/")[2], match[1])
    if "/" in token:
        return (token, token.rpartition("/")[2])
    return (token,)


def spell_number(written: str) -> str:
    """A number without its grouping marks and trailing zeros."""
    digits = written.replace(",", "").replace("_", "")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


@memoised
def is_value(term: str) -> bool:
    """Whether two steps are unlikely to share the term by chance: an id, path, address or long number."""
    return len(term) > 2 and not term.isalpha() and _DISTINCTIVE.search(term) is not None


@memoised
def is_number(term: str) -> bool:
    return term.replace(".", "", 1).isdecimal()


@lru_cache(maxsize=_RECENT_SETS)
def values_in(terms: frozenset[str]) -> tuple[str, ...]:
    """The values among some terms, in order."""
    return tuple(sorted(filter(is_value, terms)))


@lru_cache(maxsize=_RECENT_SETS)
def numbers_in(terms: frozenset[str]) -> tuple[str, ...]:
    """The numbers among some terms, in order."""
    return tuple(sorted(filter(is_number, terms)))


@memoised
def words_of(name: str) -> tuple[str, ...]:
    """The words of an identifier: `getUserID` and `get_user_id` both give get, user, id."""
    words = tuple(map(str.lower, _WORD.findall(name, 0, LONGEST_WORD)))
    return words if name.isascii() else (*words, *_CJK_PAIRS.findall(name, 0, LONGEST_WORD))


def vocabulary(words: str) -> frozenset[str]:
    """A set of terms, written as one string."""
    return frozenset(words.split())


@memoised
def stem(word: str) -> str:
    """A word's English stem: `cancelled` meets `cancellation`, and `transfer` does not meet `translate`."""
    return str(_STEMMER.stemWord(word))


def clean_path(path: str) -> str:
    """A path as a term."""
    return path.removeprefix("./").strip("/").lower()


@lru_cache(maxsize=256)
def stems_of(text: str) -> frozenset[str]:
    """The stems of the telling words in a short text or a name."""
    return frozenset(stem(word) for part in text.split() for word in words_of(part) if word not in COMMON)


@memoised
def longest_term(written: str) -> str | None:
    """The term that stands for a short text as a whole."""
    return max(sorted(terms_of(written)), key=len, default=None)
