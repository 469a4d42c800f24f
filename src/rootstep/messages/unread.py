"""Decides whether what was not understood could hold a step, and so is a gap."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache

from rootstep.messages.spelling import snake
from rootstep.model import Gap, Json, Step
from rootstep.regexes import regex

_ABOUT = regex(
    r"(?:\w*_)?(?:meta|metadata|usage|options|settings|config|signature|logprobs|annotations|citations)"
    r"|provider_\w+|sdk_\w+|cache_control|encrypted_content|tools(?:_\w+)?|internal|artifact|extras?|raw(?:_data|_response)?"
)
"""Fields that describe a message or configure a model, whatever they hold."""
_LABEL = regex(
    r"(?:\w*_)?(?:ids?|type|kind|status|state|role|label|model|index|time|timestamp|at|ttl|effort)"
)
_SAID = regex(r"(?:\w*_)?(?:text|message|content|output|result|arguments|args|input)")
_PROSE = regex(r"\S\s+\S+\s+\S|[^\x00-\u2e7f]{4}")
_WORD = regex(r"\\[nrt]|(\w+)")
_PLAIN_NAME = regex(r"[A-Za-z_./: -]{1,40}")


def holds_content(value: Json) -> bool:
    """Whether a record holds any text or number beyond ids, types, times, usage and settings."""
    return any(_leaves(value, ""))


def _leaves(value: Json, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, field in value.items():
            if field and not _ABOUT.fullmatch(name := snake(name)):
                yield from _leaves(field, key if _SAID.fullmatch(key) else name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    elif value and value is not True and not _LABEL.fullmatch(key):
        yield key, str(value)


class Unread:
    """What one message holds that its steps do not show."""

    def __init__(self) -> None:
        self._lost: list[tuple[str, str]] = []
        self._left: list[tuple[str, str]] = []

    def media(self, kind: str) -> None:
        self._lost.append(("unreadable_content", kind))

    def unknown(self, kind: str, part: Json) -> None:
        if holds_content(part):
            self._lost.append(("unknown_record", kind or next(iter(part))))

    def left_over(self, fields: dict[str, Json]) -> None:
        """Note the prose, the arguments and the outputs in fields that nothing has read."""
        for name, value in fields.items():
            if not value or isinstance(value, (int, float)) or _is_beside(name, isinstance(value, str)):
                continue
            for key, text in [(name, value)] if isinstance(value, str) else _leaves(value, name):
                if _SAID.fullmatch(key) or _PROSE.search(text):
                    self._left.append((name, text))

    def gaps(self, steps: Sequence[Step] = ()) -> list[Gap]:
        """Return a gap for each kind of loss. A field that only repeats what the steps show is none."""
        if not self._lost and not self._left:
            return []
        shown = "\n".join(step.text for step in steps)
        left = [(name, text) for name, text in self._left if text not in shown]
        words = {"", *_WORD.findall(shown if left else "")}
        names = dict.fromkeys(name for name, text in left if not words.issuperset(_WORD.findall(text)))
        return [
            Gap(kind, reason=f"{_quoted(name)} content cannot be read", size=count, unit="blocks")
            for (kind, name), count in Counter([*self._lost, *(("unknown_record", n) for n in names)]).items()
        ]


def unread_fields(record: dict[str, Json], known: Container[str], step: Step) -> list[Gap]:
    """Return a gap for each other field of a record that says something which its step does not show."""
    unread = Unread()
    unread.left_over({snake(name): value for name, value in record.items() if name not in known})
    return unread.gaps([step])


@lru_cache(1024)
def _is_beside(name: str, is_text: bool) -> bool:
    return bool(_ABOUT.fullmatch(name) or (is_text and _LABEL.fullmatch(name)))


def _quoted(name: str) -> str:
    """A name, only if it is plain words: respelt, cut or escaped, a secret would get past redaction."""
    return f"`{name}`" if _PLAIN_NAME.fullmatch(name) else "some"
