"""Values as the store holds them: JSON in a zstd frame with a checksum."""

import sys
from hashlib import blake2b
from typing import TypeVar

import msgspec

from rootstep.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

T = TypeVar("T")

DAMAGED = "the store is damaged. Restore it from a copy, or ingest the runs into a new one"

_COMPRESSOR = zstd.ZstdCompressor(
    options={zstd.CompressionParameter.checksum_flag: 1, zstd.CompressionParameter.compression_level: 1}
)
"""It has a lock of its own. On runs, this level is a third quicker than the default, for 4% more room."""


class StoreError(InputError):
    """The store, or a value in it, cannot be read or written."""


def pack(value: object) -> bytes:
    return compress(msgspec.json.encode(value))


def compress(encoded: bytes) -> bytes:
    return _COMPRESSOR.compress(encoded, zstd.ZstdCompressor.FLUSH_FRAME)


def decompress(packed: bytes, store: str) -> bytes:
    try:
        return zstd.decompress(packed)
    except zstd.ZstdError as error:
        raise StoreError(store, DAMAGED) from error


def unpack(packed: bytes, shape: type[T], store: str) -> T:
    try:
        return msgspec.json.decode(decompress(packed, store), type=shape)
    except msgspec.DecodeError as error:
        raise StoreError(store, DAMAGED) from error


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()
