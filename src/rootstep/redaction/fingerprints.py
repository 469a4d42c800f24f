"""Recognises secrets that an earlier process knew, from a file that holds only their salted hashes."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from rootstep.regexes import regex

MOST = 100_000
"""How many of the latest spellings are looked for."""

_ESCAPE = regex(rb"\\(?:[nrt]|u[0-9a-f]{4})|%[0-9A-F]{2}|\[[0-9;]{1,12}m")
_ONLY_WORDS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_LINE = regex(rb"(\w{6}) (\d+) (\d+) (\w{16}) (\[[a-z-]+#(\d+)\])\n")


class Fingerprints:
    """A hash of a secret's longest word says where to look, and a hash of the whole confirms it."""

    def __init__(self, path: Path) -> None:
        self.last_number = 0
        self._path = path
        self.salt = os.urandom(16).hex().encode()
        self._places: defaultdict[bytes, set[tuple[int, int]]] = defaultdict(set)
        self._placeholders: dict[bytes, bytes] = {}
        with suppress(FileNotFoundError), path.open("rb") as file:
            self.salt = file.readline().strip() or self.salt
            for match in filter(None, map(_LINE.fullmatch, deque(file, MOST))):
                word, offset, length, whole, placeholder, number = match.groups()
                self._places[word].add((int(offset), int(length)))
                self._placeholders[whole] = placeholder
                self.last_number = max(self.last_number, int(number))

    def __bool__(self) -> bool:
        return bool(self._placeholders)

    def find(self, text: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yields each secret in the text that the file knew when it was opened, with its placeholder."""
        spaced = _spaced(text) if self else b""
        places = {word: self._places.get(self._hash(word, 3)) for word in set(spaced.split())}
        if any(places.values()):
            for word in re.finditer(rb"[^ ]+", spaced):
                for offset, length in places[word[0]] or ():
                    secret = text[word.start() - offset : word.start() - offset + length]
                    if placeholder := self._placeholders.get(self._hash(secret, 8)):
                        yield secret, placeholder

    def save(self, secrets: Iterable[tuple[bytes, bytes]]) -> None:
        """Adds secrets with their placeholders to the file, and returns once they are on disk."""
        self._path.touch(0o600)
        with self._path.open("a+b") as file:
            file.seek(0)
            self.salt = file.readline().strip() or self.salt  # Another process may have begun the file.
            # The line break also ends a line that a crash cut short.
            file.write(b"\n" if file.tell() else self.salt + b"\n")
            for secret, placeholder in secrets:
                spaced, whole = _spaced(secret), self._hash(secret, 8)
                word = max(spaced.split(), key=len, default=b"")
                if whole not in self._placeholders:
                    fields = (self._hash(word, 3), spaced.index(word), len(secret), whole, placeholder)
                    file.write(b"%s %d %d %s %s\n" % fields)
            file.flush()
            os.fsync(file.fileno())

    def _hash(self, data: bytes, size: int) -> bytes:
        return blake2b(self.salt + data, digest_size=size).hexdigest().encode()


def _spaced(text: bytes) -> bytes:
    """Returns the text with a space for each byte that is not part of an ASCII word."""
    return _ESCAPE.sub(lambda escape: b" " * len(escape[0]), text).translate(_ONLY_WORDS)
