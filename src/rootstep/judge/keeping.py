"""Keeps opinions in one SQLite table: in a store, or in a file in the user's cache folder."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

import msgspec

from rootstep.model import NamedCause, Opinion, Run

TABLE = """CREATE TABLE IF NOT EXISTS opinions (
    content BLOB NOT NULL, model TEXT NOT NULL, prompt TEXT NOT NULL, opinion TEXT NOT NULL,
    UNIQUE (content, model, prompt))"""
"""`content` is the run's `content_key`. `prompt` is the prompt's version, with all else that was asked."""

_FILE_NAME = "opinions.db"
_BUSY_S = 30
_spelt_out = lru_cache(8)(ascii)


def content_key(run: Run) -> bytes:
    """A digest of what was said in a run: the same whatever its name, times or outcome."""
    digest = blake2b(f"({run.task!a}, {_spelt_out(run.instructions)})".encode(), digest_size=16)
    for step in run.steps:
        text = step.text.encode(errors="replace")
        digest.update(ascii((step.number, step.role, step.agent, step.history, len(text))).encode() + text)
    return digest.digest()


class KeptOpinions:
    """The opinions on a connection. The table is made by the first write, so reading changes nothing."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def __bool__(self) -> bool:
        """Whether there is any, so that a caller can spare itself the keys."""
        return bool(self._rows("SELECT 1 FROM opinions LIMIT 1"))

    def newest(self, content: bytes) -> Opinion | None:
        """The latest opinion on a run, whatever the model."""
        return next(self._opinions("content = ? ORDER BY rowid DESC", content), None)

    def get(self, content: bytes, prompt: str, model: str) -> Opinion | None:
        """The answer of this model to this prompt."""
        return next(self._opinions("content = ? AND model = ? AND prompt = ?", content, model, prompt), None)

    def put(self, content: bytes, prompt: str, opinion: Opinion) -> None:
        """Keep an opinion, as the newest on its run."""
        row = content, opinion.model, prompt, msgspec.json.encode(opinion).decode()
        self._write("INSERT OR REPLACE INTO opinions VALUES (?, ?, ?, ?)", row)

    def assign(self, content: bytes, opinion: Opinion, cause: NamedCause) -> None:
        """Note the cause under which a kept opinion falls."""
        self._write(
            "UPDATE opinions SET opinion = json_set(opinion, '$.cause', json(?)) WHERE content = ? "
            "AND model = ? AND json_valid(opinion) AND json_extract(opinion, '$.claims[0].headline') = ?",
            (msgspec.json.encode(cause).decode(), content, opinion.model, opinion.claims[0].headline),
        )

    def causes(self, model: str, most: int) -> list[NamedCause]:
        """The causes under which a model's opinions fall, the last used first."""
        query = (
            "SELECT json_extract(opinion, '$.cause') AS cause FROM opinions WHERE model = ? "
            "AND json_valid(opinion) AND cause IS NOT NULL GROUP BY cause ORDER BY max(rowid) DESC LIMIT ?"
        )
        return [msgspec.json.decode(cause, type=NamedCause) for cause in self._rows(query, model, most)]

    def forget(self, content: bytes) -> None:
        """Delete every opinion on a run."""
        self._write("DELETE FROM opinions WHERE content = ?", (content,))

    def _opinions(self, where: str, *values: object) -> Iterator[Opinion]:
        for text in self._rows(f"SELECT opinion FROM opinions WHERE {where}", *values):
            with suppress(msgspec.DecodeError):  # A damaged row is no opinion.
                yield msgspec.json.decode(text, type=Opinion)

    def _rows(self, query: str, *values: object) -> list[str]:
        if not self.connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'opinions'").fetchall():
            return []
        return [row[0] for row in self.connection.execute(query, values)]

    def _write(self, statement: str, values: tuple[object, ...]) -> None:
        """Commit at once, unless the connection's owner has a transaction open."""
        is_ours = not self.connection.in_transaction
        self.connection.execute(TABLE)
        self.connection.execute(statement, values)
        if is_ours:
            self.connection.commit()


def cache_folder() -> Path:
    """Rootstep's folder in the user's cache."""
    home = Path.home()
    system = {"darwin": home / "Library" / "Caches", "win32": home / "AppData" / "Local"}
    return Path(os.environ.get("XDG_CACHE_HOME") or system.get(sys.platform, home / ".cache"), "rootstep")


def open_cache(folder: str | Path | None = None, *, create: bool = False) -> KeptOpinions | None:
    """The opinions on runs that are read from paths. None if the file is not there, or cannot be used."""
    try:
        path = (Path(folder).expanduser() if folder else cache_folder()) / _FILE_NAME
        if create:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        elif not path.is_file():
            return None
        connection = sqlite3.connect(path, timeout=_BUSY_S, check_same_thread=False, isolation_level=None)
        connection.execute("SELECT 1 FROM sqlite_master").fetchall()
    except (OSError, RuntimeError, sqlite3.Error):
        return None
    return KeptOpinions(connection)
