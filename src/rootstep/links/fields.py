"""Values with the words that name them, such as `port: 5432`, in calls and in any text."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rootstep.language import COMMON, longest_term, words_of
from rootstep.language.memo import memoised
from rootstep.links.actions import Action, leaves
from rootstep.regexes import regex

_FIELD = regex(
    r"""(?<![\w.-])([^\W\d][\w.-]{0,40}+)[\\"'`*]{0,3}(?: ?([:=：]) ?| is | of | to | )"""
    r"""[\\"'`*$¥€£#\[ ]{0,4}+/?(?=([A-Za-z0-9][\w.,/@-]{0,100}+))"""
)
_PORT = regex(r"://[^\s/]{1,200}:(\d{4,5})(?![\w.@])")
_SCANNED_CHARS = 20_000
_WHOLE_ARGUMENT_CHARS = 80


class Field(NamedTuple):
    name: str
    value: str
    """A term."""
    start: int = 0
    """Where the value stands in the text that it was found in."""

    @property
    def words(self) -> tuple[str, ...]:
        return words_of(self.name)

    @property
    def key(self) -> frozenset[str]:
        """The telling words of its name, each without a plural `s`."""
        return _key_of(self.name)

    def is_named_like(self, other: "Field") -> bool:
        """Whether both name one thing, as `port` and `DB_PORT` do, and `order_id` and `user_id` do not."""
        ours, theirs = self.key, other.key
        return ours <= theirs or theirs <= ours if ours and theirs else self.name == other.name


@memoised
def _key_of(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words_of(name) if word not in COMMON)


def fields_in(text: str) -> tuple[Field, ...]:
    """The named values in a text. In prose only numbers count, as any two words in a row would."""
    return _fields_in(text[:_SCANNED_CHARS])


@lru_cache(maxsize=128)  # Several detectors look at each call, and at the source of each of its values.
def _fields_in(text: str) -> tuple[Field, ...]:
    fields = []
    for match in _FIELD.finditer(text):
        name, assigned, written = match.groups()
        if (assigned or written[0].isdigit()) and _key_of(name) and (term := longest_term(written)):
            fields.append(Field(name, term, match.end()))
    if "://" in text:
        fields += (Field("port", match[1], match.start(1)) for match in _PORT.finditer(text))
    return tuple(fields)


def arguments_of(action: Action) -> Iterator[Field]:
    """The arguments that are one value each."""
    for name, value in leaves(action.call.arguments):
        text = str(value)
        is_one = len(text) <= _WHOLE_ARGUMENT_CHARS and " " not in text and "=" not in text
        if is_one and not isinstance(value, bool) and (term := longest_term(text)):
            yield Field(name, term)


@lru_cache(maxsize=1)  # The detectors ask about a call one after another.
def fields_of(action: Action) -> tuple[Field, ...]:
    """A call's arguments, and the named values inside those that are text."""
    texts = (value for _, value in leaves(action.call.arguments) if isinstance(value, str))
    inner = (field for text in texts for field in fields_in(text))
    return (*(() if action.command else arguments_of(action)), *inner)
