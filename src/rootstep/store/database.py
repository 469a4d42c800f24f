"""The SQLite file: opening it safely, transactions, and its failures in plain words."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rootstep.store import migrations
from rootstep.store.packing import DAMAGED, StoreError

_OWNER_ONLY = 0o600
_FOREIGN = "not a Rootstep store"
_CAUSES = {
    sqlite3.SQLITE_NOTADB: _FOREIGN,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_BUSY: "another process has kept the store locked for too long",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk refused a read or a write; it may be full, or over a quota",
    sqlite3.SQLITE_READONLY: "the store, or its folder, cannot be written",
    sqlite3.SQLITE_CANTOPEN: "the store cannot be opened; check its permissions and its folder's",
}


class Database:
    """A file, or with no path a scratch database. A transaction that starts inside another is part of it.

    SQLite keeps a scratch database in memory while it is small, then in a file that no process outlives.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None, *, write: bool, create: bool, wait_s: float
    ) -> None:
        self.is_scratch = path is None
        self.name = "the temporary folder (see TMPDIR)" if path is None else os.fspath(path)
        self.path = Path(self.name).resolve()
        self.writable = write
        self._wait_s = wait_s
        self._idle: list[sqlite3.Connection] = []
        self._current = threading.local()
        self._write_lock = threading.RLock()
        self._copy: TemporaryDirectory[str] | None = None
        try:
            with self._plain_errors():
                self._open(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        if self._copy:
            self._copy.cleanup()

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        """A view of the store at one moment, whatever is written meanwhile."""
        return self.writing() if self.is_scratch else self._transaction("BEGIN")

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Changes that are kept all together or not at all."""
        if not self.writable:
            raise StoreError(self.name, "the store was opened only for reading")
        # Threads queue here, which is fairer and faster than SQLite's sleeping and trying again.
        with self._write_lock, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        if connection := getattr(self._current, "connection", None):
            return list(connection.execute(sql, parameters))
        with self.reading() as connection:
            return list(connection.execute(sql, parameters))

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def change(self, sql: str, *parameters: object) -> None:
        with self.writing() as connection:
            connection.execute(sql, parameters)

    def shrink(self) -> None:
        """Give back the space of what was deleted, and empty the write-ahead log, which still holds it."""
        with self._connection() as connection:
            connection.executescript("PRAGMA incremental_vacuum")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _open(self, create: bool) -> None:
        if self.is_scratch:
            self._idle.append(sqlite3.connect("", isolation_level=None, check_same_thread=False))
            self._idle[0].executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF")
            with self.writing() as connection:
                migrations.migrate(connection)
            return
        if self.path.is_dir():
            raise StoreError(self.name, "this is a folder, and a store is one file")
        if create and not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(_OWNER_ONLY)
        if not self.path.exists():
            raise StoreError(self.name, "there is no such store. `rootstep ingest` makes one")
        if not self.path.is_file():
            raise StoreError(self.name, _FOREIGN)
        version = self._version()
        if version == migrations.NEWEST:
            return
        if not self.writable:
            self._turn_to_copy()
        if version == 0:
            self.path.chmod(_OWNER_ONLY)
            self._use_log()
        with self._transaction("BEGIN IMMEDIATE") as connection:
            migrations.migrate(connection)

    def _version(self) -> int:
        [(application, version, tables)] = self.rows(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if application != migrations.APPLICATION_ID and (application or version or tables):
            raise StoreError(self.name, f"an SQLite database, but {_FOREIGN}")
        if 0 < version < migrations.OLDEST:
            raise StoreError(self.name, f"schema version {version} was never released. Ingest the runs again")
        if version > (known := migrations.NEWEST):
            cause = f"written by a newer Rootstep (schema version {version}; this one knows {known})"
            raise StoreError(self.name, f"{cause}. Upgrade Rootstep to open it")
        return int(version)

    def _turn_to_copy(self) -> None:
        """A reader may not migrate an older store, so it migrates a copy."""
        self._copy = TemporaryDirectory(prefix="rootstep-")
        self.path = Path(self._copy.name, "store.db")
        self.path.touch(_OWNER_ONLY)
        original, copy = self._idle.pop(), self._connect()
        self._idle.append(copy)
        original.backup(copy)
        original.close()

    def _use_log(self) -> None:
        # SQLite does not wait for the lock that this needs, and two writers may create a store at once.
        deadline = time.monotonic() + self._wait_s
        with self._connection() as connection:
            while True:
                try:
                    connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
                    connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?{self._access()}",
            uri=True,
            timeout=self._wait_s,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _access(self) -> str:
        if self.writable or self._copy:
            return "mode=rw"
        with suppress(FileNotFoundError):
            if Path(f"{self.path}-wal").stat().st_size:
                return "mode=ro"
        # Even reading makes two side files, and only a connection that could write removes them again.
        return "mode=rw" if os.access(self.path.parent, os.W_OK) else "immutable=1"

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._plain_errors():
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                self._idle.append(connection)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        if outer := getattr(self._current, "connection", None):
            yield outer
            return
        with self._connection() as connection, connection:
            connection.execute(begin)
            self._current.connection = connection
            try:
                yield connection
            finally:
                self._current.connection = None

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StoreError(self.name, _CAUSES.get(_code(error), f"the store failed ({error})")) from error


def _code(error: sqlite3.Error) -> int:
    """The low byte is the kind of failure, and the rest is detail."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
