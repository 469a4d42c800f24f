"""Replaces the secrets of one run, each by the same placeholder wherever it stands."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

from rootstep.redaction import commands, named, nearby
from rootstep.redaction.matching import Hit, Literals, compiled_set, to_bytes, to_text
from rootstep.redaction.rules import PERSONAL_DATA, SECRETS, own_rule
from rootstep.settings import RedactionSettings

T = TypeVar("T")
Label: TypeAlias = str | tuple[str, ...] | None
"""The name of the JSON field that holds a string, or the words before it in a list."""
_Key: TypeAlias = tuple[str, Label]

_PLACEHOLDER = (
    r"\[(api-key|token|private-key|password|secret|email|card|iban|national-id|phone)#([0-9]{1,9})\]"
)
PLACEHOLDERS = re.compile(_PLACEHOLDER.encode())
_VOCABULARY_FIELDS = frozenset(
    ("content", "effect", "format", "kind", "outcome", "phase", "role", "stage", "stages", "status")
)
_VOCABULARY = re.compile(r"[a-z_-]{1,20}")
_COMMON_WORDS = re.compile(
    "password|postgres|database|username|rabbitmq|wordpress|localhost|administrator"
    # Replacing these everywhere would take a trace's structure apart.
    "|assistant|messages|function|arguments|response|operation|completion|tool_calls?",
    re.IGNORECASE,
)
_WHOLE_WORD_BELOW = 12
_WORD_BEFORE = re.compile(rb"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{2})")


class Redactor:
    """Use one for each run: it remembers the secrets that it has seen. Not safe to share between threads."""

    def __init__(self, settings: RedactionSettings | None = None) -> None:
        settings = settings or RedactionSettings()
        self._enabled = settings.enabled
        self._own_rules = [own_rule(pattern) for pattern in settings.patterns]
        self._rules = SECRETS + PERSONAL_DATA if settings.personal_data else SECRETS
        self._triggers = (*(rule.trigger for rule in self._rules), _PLACEHOLDER)
        self._secrets: dict[bytes, tuple[str, bytes]] = {}
        """Each spelling of a secret, with the kind and the spelling under which it was first seen."""
        self._spellings = Literals()
        self._placeholders: dict[bytes, bytes] = {}
        self._last_number: dict[str, int] = {}
        self._skipped = 0

    def may_change(self, encoded: bytes) -> bool:
        """Returns False if JSON (or JSON Lines) as msgspec writes it surely holds no secret."""
        if not self._enabled:
            return False
        if self._own_rules or (self._secrets and self.knows_any(encoded)):
            return True
        hits = compiled_set(self._triggers).Match(encoded) or ()
        if not hits or max(hits) == len(self._rules):
            return bool(hits)
        rules = sorted((self._rules[index] for index in hits), key=lambda rule: rule.reads_json)
        return any(not rule.reads_json or any(rule.find(encoded)) for rule in rules)

    def knows_any(self, encoded: bytes) -> bool:
        """Returns whether the text holds a secret that was recognised before."""
        return any(self._spellings.find(encoded))

    def text(self, text: str) -> str:
        return self.value(text)

    def value(self, value: T) -> T:
        """Redact every string and key of a JSON value or a struct. What holds no secret is not copied."""
        if not self._enabled:
            return value
        found: dict[_Key, list[Hit]] = {}

        def learn(text: str, name: Label) -> str:
            if (text, name) not in found:
                found[text, name] = self._learn(to_bytes(text), name)
            return text

        # First learn them all, so that one is also replaced where it stands before its name does.
        _map_strings(value, learn)
        if not self._secrets:
            return value
        # One search of all the strings spares most of them a search of their own.
        texts = [to_bytes(text) for text, _ in found]
        ends = list(accumulate(len(text) + 1 for text in texts))
        hit = {bisect_right(ends, start) for start, _ in self._spellings.find(b"\0".join(texts))}
        replaced = {
            key: self._replace(key[0], spans)
            for at, (key, spans) in enumerate(found.items())
            if spans or at in hit
        }
        changed = {key: text for key, text in replaced.items() if text != key[0]}
        return _map_strings(value, lambda text, name: changed.get((text, name), text)) if changed else value

    def text_with_parts(self, text: str, parts: Sequence[str]) -> tuple[str, list[str]]:
        """Redact a text and substrings of it, so that they are still substrings afterwards."""
        data = to_bytes(text)
        places = [(start := data.index(part), start + len(part)) for part in map(to_bytes, parts)]
        spans = [*self._recognise(data), *self._remembered(data)]
        for start, end in places:
            inner = data[start:end]
            found = (*self._recognise(inner), *self._remembered(inner))
            spans += (Hit(start + span.start, start + span.end, span.kind) for span in found)
        spans = _merged(spans, data)
        return self._cut(data, spans, 0, len(data)), [self._cut(data, spans, *place) for place in places]

    @property
    def known(self) -> int:
        """Grows whenever it learns a secret."""
        return len(self._secrets)

    @property
    def last_number(self) -> int:
        """The highest that a placeholder has, for `skip_numbers` of a redactor that goes on from this one."""
        return max([self._skipped, *self._last_number.values()])

    def skip_numbers(self, count: int) -> None:
        """Number new secrets further on, clear of a copy of this redactor in another process."""
        self._skipped = count

    def learnt_since(self, known: int) -> list[tuple[bytes, bytes]]:
        """Returns each spelling that was learnt since `known` had that value, with its placeholder."""
        latest = list(islice(reversed(self._secrets.items()), self.known - known))
        return [
            (spelling, self._placeholder(spelling, kind))
            for spelling, (kind, secret) in reversed(latest)
            if _is_distinctive(secret.decode(errors="replace"))
        ]

    def remember(self, secret: bytes, placeholder: bytes) -> None:
        """Takes over a secret that another redactor recognised, with the placeholder that it gave."""
        self._remember(secret, placeholder[1:].partition(b"#")[0].decode())
        self._placeholders.setdefault(self._secrets[secret][1], placeholder)

    def _learn(self, data: bytes, name: Label) -> list[Hit]:
        spans = (found := self._recognise(data, name)) and _merged(found, data)
        for span in spans:
            self._remember(data[span.start : span.end], span.kind)
        return spans

    def _replace(self, text: str, recognised: list[Hit]) -> str:
        data = to_bytes(text)
        spans = _merged([*recognised, *self._remembered(data)], data)
        return self._cut(data, spans, 0, len(data)) if spans else text

    def _recognise(self, data: bytes, name: Label = None) -> list[Hit]:
        """The secrets that a text gives away by itself, or by the name of its field."""
        spans: list[Hit] = []
        for index in sorted(compiled_set(self._triggers).Match(data) or ()):
            if index < len(self._rules):
                spans += self._rules[index].find(data)
            else:
                self._reserve_numbers(data)
        for rule in self._own_rules:
            spans += rule.find(data)
        if isinstance(name, tuple):
            before = json.dumps(name)[:-1] + ', "'
            spans += _found_after(before, data, commands.find, nearby.find)
        elif name and (span := named.find_in_field(name, data)):
            spans.append(span)
        elif name and nearby.kind_of(name):
            spans += _found_after(f'{name[-80:]}":"', data, nearby.find)
        return spans

    def _remembered(self, data: bytes) -> Iterator[Hit]:
        for start, end in self._spellings.find(data):
            in_word = data[end : end + 1].isalnum() or _WORD_BEFORE.match(data, start)
            if end - start >= _WHOLE_WORD_BELOW or not in_word:
                yield Hit(start, end, self._secrets[data[start:end]][0])

    def _remember(self, secret: bytes, kind: str) -> None:
        if secret in self._secrets:
            return
        text = secret.decode(errors="replace")
        spellings = {secret, *map(to_bytes, _spellings(text))} if _is_distinctive(text) else set()
        self._spellings.add(spelling for spelling in spellings if spelling not in self._secrets)
        for spelling in (secret, *spellings):
            self._secrets.setdefault(spelling, (kind, secret))

    def _reserve_numbers(self, data: bytes) -> None:
        """Text that was redacted before keeps its placeholders, and new secrets get other numbers."""
        for match in PLACEHOLDERS.finditer(data):
            kind = match[1].decode()
            self._last_number[kind] = max(self._last_number.get(kind, 0), int(match[2]))

    def _placeholder(self, spelling: bytes, kind: str) -> bytes:
        kind, secret = self._secrets.get(spelling, (kind, spelling))
        if secret not in self._placeholders:
            number = self._last_number[kind] = max(self._last_number.get(kind, 0), self._skipped) + 1
            self._placeholders[secret] = f"[{kind}#{number}]".encode()
        return self._placeholders[secret]

    def _cut(self, data: bytes, spans: list[Hit], start: int, end: int) -> str:
        """A stretch of the text, with a whole placeholder for each secret that reaches into it."""
        pieces = []
        for span in spans:
            if span.start < end and span.end > start:
                pieces += [
                    data[start : span.start],
                    self._placeholder(data[span.start : span.end], span.kind),
                ]
                start = span.end
        return to_text(b"".join([*pieces, data[start:end]]))


def _found_after(before: str, data: bytes, *finders: Callable[[bytes], Iterator[Hit]]) -> Iterator[Hit]:
    """Yields the secrets at the start of a string that its place in a list or an object gives away."""
    size = len(lead := to_bytes(before))
    for start, end, kind in (span for find in finders for span in find(lead + data[:5000] + b'"')):
        if start >= size:
            yield Hit(start - size, end - size, kind)


def _label(items: Sequence[object], at: int) -> Label:
    """Returns what stands before an item of a command, or of a pair such as a header."""
    before, item = items[at - 1] if at else None, items[at]
    if not isinstance(before, str) or not isinstance(item, str) or len(before) > 80:
        return None
    if before.startswith("--") and named.kind_of(before) and item[:1] != "-" and not named.kind_of(item):
        return before
    if before.startswith("-") or item.startswith("-") or nearby.kind_of(before):
        return tuple(word[-80:] for word in items[max(at - 16, 0) : at] if isinstance(word, str))
    return None


def _is_distinctive(secret: str) -> bool:
    """Whether to replace it where nothing marks it. Blanking every `admin` would only give it away."""
    shortest = 8 if secret.isalpha() and secret.islower() else 6
    return shortest <= len(secret) <= 4096 and not _COMMON_WORDS.fullmatch(secret)


def _spellings(secret: str) -> Iterator[str]:
    """The secret as it reads in a URL or in JSON, or once taken out of one."""
    plain = re.sub(r"""\\(["\\/n])""", lambda match: "\n" if match[1] == "n" else match[1], secret)
    for form in filter(_is_distinctive, {secret, plain, unquote(secret)}):
        yield from (form, quote(form, safe=""))
        for escaped in (json.dumps(form)[1:-1], json.dumps(form, ensure_ascii=False)[1:-1]):
            yield from (escaped, json.dumps(escaped, ensure_ascii=False)[1:-1])


def _merged(spans: Iterable[Hit], data: bytes) -> list[Hit]:
    """The spans in order, joined where they overlap, without those that an earlier redaction left."""
    spans = sorted(spans, key=lambda span: (span.start, -span.end))
    taken = [match.span() for match in PLACEHOLDERS.finditer(data)] if spans else []
    merged: list[Hit] = []
    for span in spans:
        before = bisect_right(taken, (span.start, len(data)))
        if before and span.end <= taken[before - 1][1]:
            continue
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def _map_strings(value: Any, change: Callable[[str, Label], str], name: Label = None) -> Any:
    """Apply `change` to each string, with the name of the JSON field that holds it."""
    if isinstance(value, str):
        return change(value, name) if value else value
    if isinstance(value, Struct):
        changes = {}
        for field in value.__struct_fields__:
            old = getattr(value, field)
            if not old or (field in _VOCABULARY_FIELDS and _is_vocabulary(old)):
                continue
            if (new := _map_strings(old, change)) is not old:
                changes[field] = new
        return replace(value, **changes) if changes else value
    if isinstance(value, list | tuple):
        is_named = isinstance(name, str) and named.kind_of(name)
        items = [
            _map_strings(item, change, name if is_named else _label(value, at))
            for at, item in enumerate(value)
        ]
        return value if _same(items, value) else type(value)(items)
    if isinstance(value, dict):
        keys = [_map_strings(key, change) for key in value]
        items = [_map_strings(item, change, _field_name(key, value)) for key, item in value.items()]
        return (
            value
            if _same(keys, value) and _same(items, value.values())
            else dict(zip(keys, items, strict=True))
        )
    if type(value) is int and value >= 100 and isinstance(name, str) and named.holds_number(name):
        digits = str(value)
        return value if (changed := change(digits, name)) is digits else changed
    return value


def _field_name(key: object, fields: dict[Any, Any]) -> str | None:
    """The key, or the name beside it in a pair such as `{"name": "DB_PASSWORD", "value": "..."}`."""
    if isinstance(key, str) and (key == "value" or key.endswith("Value")):
        names = ("name", "key", "Name", "Key", f"{key[:-5]}Name", f"{key[:-5]}Key")
        key = next(filter(None, map(fields.get, names)), key) if not named.kind_of(key) else key
    return key if isinstance(key, str) else None


def _is_vocabulary(value: Any) -> bool:
    """Returns whether it is a word of Rootstep's own, which stays even if it is a password."""
    words = value if isinstance(value, tuple) else (value,)
    return all(isinstance(word, str) and _VOCABULARY.fullmatch(word) for word in words)


def _same(new: Iterable[object], old: Iterable[object]) -> bool:
    return all(a is b for a, b in zip(new, old, strict=True))
