"""JSON members of a ZIP archive, whether deflate or zstd, within the size limit."""

import io
import sys
import zlib

from rootstep.errors import InputError
from rootstep.model import Json
from rootstep.readers.decoding import parse_records
from rootstep.readers.limits import MAX_BYTES, TOO_LARGE

# RuntimeError is for a member that is encrypted, or packed in an unknown way.
_DAMAGE = (zlib.error, EOFError, OSError, ValueError, RuntimeError)


class Archive:
    def __init__(self, source: str, data: bytes) -> None:
        if sys.version_info >= (3, 14):
            import zipfile

            from compression.zstd import ZstdError
        else:
            from backports.zstd import ZstdError, zipfile

        self._source = source
        self._damage = (*_DAMAGE, zipfile.BadZipFile, ZstdError)
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except self._damage as error:
            raise InputError(source, "the ZIP archive is cut short or corrupt") from error
        self.names = set(self._zip.namelist())
        """A member that was written twice counts once, in its last form."""

    def read_json(self, name: str) -> Json:
        size = self._zip.getinfo(name).file_size
        if size > MAX_BYTES:
            raise InputError(self._source, f"{name} is {TOO_LARGE} after decompression")
        try:
            with self._zip.open(name) as member:
                # Asking for a size keeps a member that understates its own from being unpacked whole.
                records = parse_records(member.read(size))
        except self._damage as error:
            raise InputError(self._source, f"{name} is corrupt") from error
        if not records.values:
            raise InputError(self._source, f"{name}: {records.fault}")
        return records.values[0]
