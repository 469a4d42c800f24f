"""The schema: version 4, which was the first release's, and the steps from there. Those never change."""

import sqlite3
import time

from rootstep.errors import InputError
from rootstep.store.records import EARLIEST_TIME, PackedRun, run_record

APPLICATION_ID = int.from_bytes(b"Root")
OLDEST, NEWEST = 4, 5

_VERSION_4 = """
CREATE TABLE runs (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    origin TEXT NOT NULL,
    id TEXT NOT NULL,
    source TEXT NOT NULL,
    digest BLOB NOT NULL,
    twin_key BLOB,
    outcome TEXT NOT NULL,
    task TEXT,
    task_id TEXT,
    suite TEXT,
    agent TEXT,
    format TEXT NOT NULL,
    steps INTEGER NOT NULL,
    time REAL NOT NULL,
    replay_of TEXT,
    arriving_until REAL NOT NULL DEFAULT 0,
    engine TEXT,
    verdict TEXT,
    critical_step INTEGER,
    critical_step_id TEXT,
    confidence REAL,
    headline TEXT,
    kind TEXT,
    fault TEXT,
    phases TEXT,
    gaps INTEGER,
    pattern TEXT,
    UNIQUE (origin, id),
    UNIQUE (id, source)
);
CREATE INDEX runs_by_time ON runs (time);
CREATE INDEX runs_by_pattern ON runs (pattern);
CREATE INDEX runs_by_engine ON runs (engine, outcome);
CREATE INDEX replays ON runs (replay_of) WHERE replay_of IS NOT NULL;
CREATE INDEX twins ON runs (twin_key, id) WHERE outcome = 'succeeded';
CREATE INDEX own_twins ON runs (twin_key, agent, id) WHERE outcome = 'succeeded';
CREATE INDEX contrasted ON runs (twin_key) WHERE outcome != 'succeeded' AND engine IS NOT NULL;
CREATE TABLE contents (key INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, run BLOB NOT NULL);
CREATE TABLE diagnoses (key INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, twin BLOB, diagnosis BLOB);
CREATE TABLE files (origin TEXT PRIMARY KEY, stamp BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE labels (
    key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    labeller TEXT NOT NULL,
    verdict TEXT NOT NULL,
    step_id TEXT,
    note TEXT NOT NULL,
    time REAL NOT NULL,
    step_digest TEXT,
    UNIQUE (key, labeller)
);
CREATE TABLE traces (
    id TEXT PRIMARY KEY,
    time REAL NOT NULL,
    received INTEGER NOT NULL,
    assembled INTEGER NOT NULL DEFAULT 0,
    agent_work INTEGER NOT NULL DEFAULT 0,
    run INTEGER REFERENCES runs ON DELETE SET NULL
);
CREATE INDEX waiting_traces ON traces (time) WHERE received != assembled;
CREATE INDEX traces_by_run ON traces (run);
CREATE INDEX traces_by_work ON traces (agent_work, run);
CREATE TABLE parts (
    trace TEXT NOT NULL REFERENCES traces ON DELETE CASCADE,
    digest BLOB NOT NULL,
    telemetry BLOB NOT NULL,
    UNIQUE (trace, digest)
);
CREATE TABLE ties (
    tie BLOB NOT NULL,
    trace TEXT NOT NULL REFERENCES traces ON DELETE CASCADE,
    UNIQUE (trace, tie)
);
CREATE INDEX ties_by_tie ON ties (tie);
CREATE TABLE placeholders (last_number INTEGER NOT NULL);
INSERT INTO placeholders VALUES (0)
"""

_TO_5 = """
ALTER TABLE runs ADD COLUMN content BLOB;
ALTER TABLE runs ADD COLUMN given TEXT;
ALTER TABLE runs ADD COLUMN terms TEXT;
UPDATE runs SET given = 'fills', engine = NULL;
CREATE INDEX runs_by_content ON runs (content);
DROP TABLE diagnoses;
CREATE TABLE diagnoses (
    key INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    basis BLOB NOT NULL,
    diagnosis BLOB NOT NULL
);
CREATE TABLE writes (
    key INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    engine TEXT NOT NULL,
    twin BLOB
);
CREATE TABLE redactions (
    key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    source BLOB NOT NULL,
    personal_data INTEGER NOT NULL,
    patterns BLOB,
    UNIQUE (key, source)
);
CREATE INDEX redactions_by_source ON redactions (source);
CREATE TABLE IF NOT EXISTS opinions (
    content BLOB NOT NULL,
    model TEXT NOT NULL,
    prompt TEXT NOT NULL,
    opinion TEXT NOT NULL,
    UNIQUE (content, model, prompt)
);
CREATE TRIGGER new_opinion AFTER INSERT ON opinions
BEGIN UPDATE runs SET engine = NULL WHERE content = new.content; END;
CREATE TRIGGER changed_opinion AFTER UPDATE ON opinions
BEGIN UPDATE runs SET engine = NULL WHERE content = new.content; END;
CREATE TRIGGER run_deleted AFTER DELETE ON runs
WHEN NOT EXISTS (SELECT 1 FROM runs WHERE content = old.content)
BEGIN DELETE FROM opinions WHERE content = old.content; END;
CREATE TRIGGER run_changed AFTER UPDATE OF content ON runs
WHEN NOT EXISTS (SELECT 1 FROM runs WHERE content = old.content)
BEGIN DELETE FROM opinions WHERE content = old.content; END
"""


def migrate(connection: sqlite3.Connection) -> None:
    """Bring a store up to date within the caller's transaction, so that it has every step or none."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version == 0:
        _run(connection, _VERSION_4)
    if version < 5:
        _run(connection, _TO_5)
        _describe_runs_again(connection)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {max(version, NEWEST)}")


def _run(connection: sqlite3.Connection, script: str) -> None:
    # `executescript` would end the transaction.
    for statement in script.split(";\n"):
        connection.execute(statement)


def _describe_runs_again(connection: sqlite3.Connection) -> None:
    for key, packed in connection.execute("SELECT key, run FROM contents"):
        try:
            columns = run_record(PackedRun("", "", "", packed).open()).columns
        except InputError:  # A damaged run is reported when it is read.
            continue
        values = (columns["twin_key"], columns["content"], key)
        connection.execute("UPDATE runs SET twin_key = ?, content = ? WHERE key = ?", values)
    connection.execute("UPDATE runs SET time = ? WHERE time < ?", (time.time(), EARLIEST_TIME))
