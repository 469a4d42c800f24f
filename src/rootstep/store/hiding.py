"""Keeps the redaction that a source's runs were stored with, so that it holds when more of them come.

A pattern may be the secret itself. So it is stored encrypted, with the key in the file beside the store:
neither file alone gives it away, and it goes with the last of its runs.
"""

from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from rootstep.errors import InputError
from rootstep.redaction.fingerprints import Fingerprints
from rootstep.settings import RedactionSettings
from rootstep.store.packing import StoreError, digest
from rootstep.store.store import Store

if TYPE_CHECKING:
    from nacl.secret import SecretBox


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
            patterns = msgspec.json.encode(redaction.patterns)
            sealed = bytes(self._box.encrypt(patterns)) if redaction.patterns else None
            row = (_name(source), redaction.personal_data, sealed)
            for key in keys:
                self._database.change("REPLACE INTO redactions VALUES (?, ?, ?, ?)", key, *row)

    @cached_property
    def _box(self) -> "SecretBox":
        from nacl.secret import SecretBox

        try:
            secrets = Fingerprints(Path(f"{self._database.path}-secrets"))
            secrets.save([])
        except OSError as error:
            cause = f"cannot be read or written ({error.strerror})"
            raise StoreError(f"{self._database.name}-secrets", cause) from error
        return SecretBox(blake2b(secrets.salt, digest_size=SecretBox.KEY_SIZE, person=b"patterns").digest())

    def _opened(self, sealed: bytes) -> tuple[str, ...] | None:
        """Returns the patterns, or None if another key sealed them."""
        from nacl.exceptions import CryptoError

        try:
            return tuple(msgspec.json.decode(self._box.decrypt(sealed)))
        except CryptoError:
            return None


def _name(source: str) -> bytes:
    """Even a path can hold what is to be hidden."""
    return digest(source.encode(errors="backslashreplace"))
