"""Keeps the redaction that a source's runs were stored with, so that it holds when more of them come.

A pattern may be the secret itself. So it is stored encrypted, by the salt in the file beside the store.
"""

import hmac
from collections.abc import Iterable
from functools import cached_property
from hashlib import shake_256
from pathlib import Path

import msgspec

from rootstep.errors import InputError
from rootstep.redaction.fingerprints import Fingerprints
from rootstep.settings import RedactionSettings
from rootstep.store.packing import StoreError, digest
from rootstep.store.store import Store

_TAG_BYTES = 32


class KeptRedaction:
    """What each source of a store hides beyond the default, for as long as one of those runs is stored."""

    def __init__(self, store: Store) -> None:
        self._database = store.database

    def of(self, source: str, given: RedactionSettings) -> RedactionSettings:
        """Returns the given settings, hiding also all that the source's stored runs were to hide."""
        sql = "SELECT personal_data, patterns FROM redactions WHERE source = ? ORDER BY rowid DESC LIMIT 1"
        if not (rows := self._database.rows(sql, _name(source))):
            return given
        [(personal_data, sealed)] = rows
        patterns = self._opened(sealed) if sealed else ()
        if patterns is None and not given.patterns:
            cause = f"it was stored with redaction patterns, whose key was in {self._database.name}-secrets"
            raise InputError(source, f"{cause}. Put that file back, or give them again with --redact")
        return given.tightened(RedactionSettings(True, bool(personal_data), patterns or ()))

    def keep(self, source: str, redaction: RedactionSettings, keys: Iterable[int]) -> None:
        """Notes that these runs were stored with settings that `of` gave."""
        if redaction.enabled and (redaction.patterns or redaction.personal_data):
            row = (_name(source), redaction.personal_data, self._sealed(redaction.patterns))
            for key in keys:
                self._database.change("REPLACE INTO redactions VALUES (?, ?, ?, ?)", key, *row)

    @cached_property
    def _secrets(self) -> Fingerprints:
        try:
            secrets = Fingerprints(Path(f"{self._database.path}-secrets"))
            secrets.save([])
        except OSError as error:
            cause = f"cannot be read or written ({error.strerror})"
            raise StoreError(f"{self._database.name}-secrets", cause) from error
        return secrets

    def _sealed(self, patterns: tuple[str, ...]) -> bytes | None:
        if not patterns:
            return None
        tag = hmac.digest(self._secrets.salt, plain := msgspec.json.encode(patterns), "sha256")
        return tag + self._masked(tag, plain)

    def _opened(self, sealed: bytes) -> tuple[str, ...] | None:
        """Returns the patterns, or None if another key sealed them."""
        plain = self._masked(tag := sealed[:_TAG_BYTES], sealed[_TAG_BYTES:])
        is_whole = hmac.digest(self._secrets.salt, plain, "sha256") == tag
        return tuple(msgspec.json.decode(plain)) if is_whole else None

    def _masked(self, tag: bytes, data: bytes) -> bytes:
        stream = shake_256(self._secrets.salt + tag).digest(len(data))
        return bytes(a ^ b for a, b in zip(data, stream, strict=True))


def _name(source: str) -> bytes:
    """Even a path can hold what is to be hidden."""
    return digest(source.encode(errors="backslashreplace"))
