"""Redacts, then cuts: all that stands between a recorded line and the disk or an exporter."""

import os
import re
from typing import Any

import msgspec

from rootstep.model import Json, as_text
from rootstep.model.run import AGENT_ATTRIBUTES
from rootstep.recording.format import Content, Cuttable, SpanRecord, StepRecord, decode, encode
from rootstep.recording.limits import Limits
from rootstep.recording.values import shorten
from rootstep.redaction import Redactor
from rootstep.settings import RedactionSettings

_CONTENT_FIELDS = ("task", "instructions", "input", "output", "reasoning", "message")
_SPAN_STRUCTURE = re.compile(
    r"(?:gen_ai|llm|openinference|tool|traceloop|langfuse|mlflow|rootstep|error|exception|agent)\."
    r"(?:.*[._])?(?:name|type|kind|model|id|role|system|provider|spanType|outcome)|"
    + "|".join(map(re.escape, AGENT_ATTRIBUTES))
)
"""The attributes that say what a span is, rather than what was said in it."""


class Censor:
    """Makes one run's lines fit to be stored."""

    def __init__(self, redaction: RedactionSettings, content: Content, limits: Limits) -> None:
        self.redactor = Redactor(redaction)
        self.has_new_secrets = False
        """Set when a line gives a secret away, which earlier lines may hold unmarked."""
        self.content = content
        self._keep_chars = limits.summary_chars if content == "summary" else limits.content_chars
        # Keyed, and the key is never stored: a short value cannot be found by hashing guesses.
        self._hash_key = os.urandom(16)

    def cleared(self, line: bytes) -> bytes:
        """Return the line as it may be stored, with its newline. Most need no change, and are not decoded."""
        if self.redactor.may_change(line):
            known = self.redactor.known
            line = encode(self.redactor.value(decode(line)))
            self.has_new_secrets |= self.redactor.known > known
        if self.content == "hash" or len(line) > self._keep_chars:
            line = self._reduced(line)
        return line + b"\n"

    def renewed(self, lines: bytes) -> bytes:
        """Return stored lines without the secrets that were learnt after they were written."""
        return b"\n".join(map(self._renewed, lines.split(b"\n")))

    def _renewed(self, line: bytes) -> bytes:
        if not self.redactor.knows_any(line):
            return line
        try:
            return encode(self.redactor.value(decode(line)))
        except msgspec.DecodeError:  # Torn, by a forked process that was killed.
            return self.redactor.text(line.decode(errors="replace")).encode()

    def _reduced(self, line: bytes) -> bytes:
        record: Any = decode(line)
        for field in _CONTENT_FIELDS:
            if value := getattr(record, field, None):
                setattr(record, field, self._reduce(value, record))
        if isinstance(record, StepRecord):
            for call in record.calls:
                call.arguments = call.arguments and self._reduce(call.arguments, record)
                call.output = call.output and self._reduce(call.output, record)
        if isinstance(record, SpanRecord):
            for attributes in (record.attributes, *(event.attributes for event in record.events)):
                for key, value in attributes.items():
                    if isinstance(value, str | list | dict) and not _SPAN_STRUCTURE.fullmatch(key):
                        attributes[key] = self._reduce(value, record)
        return encode(record)

    def _reduce(self, value: Json, record: Cuttable) -> Json:
        if self.content == "hash":
            from hashlib import blake2b

            digest = blake2b(as_text(value).encode(), key=self._hash_key, digest_size=8)
            return f"[hash:{digest.hexdigest()}]"
        value, omitted = _cut(value, self._keep_chars)
        record.cut += omitted
        return value


def _cut(value: Json, keep_chars: int) -> tuple[Json, int]:
    text = as_text(value)
    if len(text) <= keep_chars:
        return value, 0
    if not isinstance(value, dict) or sum(len(key) + 8 for key in value) > keep_chars // 2:
        return shorten(text, keep_chars)
    # Arguments keep their names, and the short ones, such as a path, their values.
    kept, omitted = dict(value), 0
    by_length = sorted(value, key=lambda key: len(as_text(value[key])))
    for done, key in enumerate(by_length):
        kept[key], lost = _cut(value[key], keep_chars // (len(value) - done))
        keep_chars = max(keep_chars - len(as_text(kept[key])), 0)
        omitted += lost
    return kept, omitted
