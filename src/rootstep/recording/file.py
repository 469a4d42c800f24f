"""Appends to a run's file in the caller's thread, and holds what a full or slow disk has not taken."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rootstep.recording.faults import Faults

_FLAGS = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
_CHUNK_BYTES = 1 << 20
_PAUSE_PER_SLOW_S = 10

_descriptors: dict["RunFile", int] = {}
"""Only the latest file stays open: opening costs more than writing, but descriptors are the agent's."""


class RunFile:
    """One run's file. Call its methods with the recorder's lock held."""

    def __init__(self, path: Path, faults: Faults, slow_s: float) -> None:
        self.path = path
        self.waiting = bytearray()
        """What the disk has yet to take. It may start in the middle of a line."""
        self.is_shared = False
        """Whether a forked process may be writing too."""
        self._faults = faults
        self._slow_s = slow_s
        self._paused_until = 0.0
        self._is_rewriting = False

    def append(self, lines: bytes, urgent: bool = False) -> None:
        """Write the lines now, unless the disk was slow just before and they are not `urgent`."""
        self.waiting += lines
        started = time.monotonic()
        if self._is_rewriting or not self.waiting or (started < self._paused_until and not urgent):
            return
        # Taken out first, since a signal handler or a finaliser may record in the middle of this.
        data, self.waiting = self.waiting, bytearray()
        try:
            if self.is_shared:
                with self._exclusively():
                    self._write(data)
            else:
                self._write(data)
        except (OSError, ValueError) as error:
            self._warn("write", error)
            data += self.waiting
            self.waiting = data
        if (took_s := time.monotonic() - started) > self._slow_s:
            self._paused_until = started + took_s * _PAUSE_PER_SLOW_S
            self._faults.warn("disk", f"the disk is slow, so {self.path} lags behind the run")

    def chunks(self) -> Iterator[bytes]:
        """Yield all that was appended, some whole lines at a time."""
        chunk = b""
        with suppress(FileNotFoundError, NotADirectoryError, ValueError), self.path.open("rb") as file:
            while (chunk := b"".join(file.readlines(_CHUNK_BYTES))).endswith(b"\n"):
                yield chunk
        if rest := chunk + self.waiting:
            yield rest

    def rewrite(self, is_stale: Callable[[bytes], bool], renew: Callable[[bytes], bytes]) -> bool:
        """Replace the file in one step, if any chunk is stale. Return whether it is now up to date."""
        draft = self.path.with_name(f".{self.path.name}.tmp")
        self._is_rewriting = True
        try:
            with self._exclusively():
                if any(map(is_stale, self.chunks())):
                    taken = len(self.waiting)
                    with open(_open(draft, os.O_TRUNC), "wb") as file:
                        file.writelines(map(renew, self.chunks()))
                    close_descriptor()
                    draft.replace(self.path)
                    del self.waiting[:taken]
        except (OSError, ValueError) as error:
            self._warn("take a secret out of", error)
            with suppress(OSError, ValueError):
                draft.unlink()
            return False
        finally:
            self._is_rewriting = False
        self.append(b"")
        return True

    def _write(self, data: bytearray) -> None:
        if self not in _descriptors:
            close_descriptor()
            _descriptors[self] = _open(self.path, os.O_APPEND)
        while data:
            del data[: os.write(_descriptors[self], data)]

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """Keep the run's other processes out. The lock is on the folder, as a rewrite replaces the file."""
        with ExitStack() as stack:
            if sys.platform != "win32" and self.is_shared:
                import fcntl

                with suppress(OSError):
                    stack.callback(os.close, folder := os.open(self.path.parent, os.O_RDONLY))
                    fcntl.flock(folder, fcntl.LOCK_EX)
                close_descriptor()
            yield

    def _warn(self, action: str, error: Exception) -> None:
        self._faults.warn("disk", f"cannot {action} {self.path}: {getattr(error, 'strerror', error)}")


def close_descriptor() -> None:
    with suppress(KeyError, OSError):
        os.close(_descriptors.popitem()[1])


def _open(path: Path, flag: int) -> int:
    try:
        return os.open(path, _FLAGS | flag, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return os.open(path, _FLAGS | flag, 0o600)
