import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rootstep.errors import RootstepError
from rootstep.store import Store, migrations
from rootstep.workspace.workspace import Workspace
from tests.compatibility.calling import WRITTEN
from tests.store.samples import exchange, rootstep


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def copy_released(path):
    shutil.copyfile(WRITTEN / "0.1.0" / "runs.db", path)


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_new_store_is_private_and_in_wal_mode(store, path):
    store.add([exchange("a")])
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    assert sql(path, "PRAGMA journal_mode") == [("wal",)]


def test_a_reader_makes_nothing(path):
    done = rootstep("show", "--store", path)
    assert (done.exit_code, "no such store" in done.stderr) == (2, True)
    assert rootstep("delete", "a", "--store", path).exit_code == 2
    assert files(path.parent) == {}


def test_a_reader_changes_nothing_even_where_diagnoses_are_stale(path):
    with Store(path, write=True) as store:
        store.add([exchange("a")])
    before = files(path.parent)
    for command in ("show", "diagnose", "coverage", "export"):
        assert rootstep(command, "--store", path).exit_code == 0
    with Store(path) as store:
        assert Workspace(store).diagnosed(1)[1].run == "a"
        with pytest.raises(RootstepError, match="only for reading"):
            store.add([exchange("b")])
    assert files(path.parent) == before


def newer(path):
    Store(path, write=True).close()
    sql(path, "PRAGMA user_version = 999")


def cut_short(path):
    Store(path, write=True).close()
    path.write_bytes(path.read_bytes()[:9000])


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (newer, "newer Rootstep .schema version 999"),
        (cut_short, "damaged"),
        (lambda path: sql(path, "CREATE TABLE runs (id)"), "SQLite database, but not a Rootstep store"),
        (lambda path: path.write_text("notes\n" * 100), "not a Rootstep store"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_and_left_alone(path, make, cause, write):
    make(path)
    before = files(path.parent)
    with pytest.raises(RootstepError, match=cause):
        Store(path, write=write)
    assert files(path.parent) == before


def test_a_damaged_run_costs_only_itself(store, path):
    store.add([exchange("a"), exchange("b")])
    sql(path, "UPDATE contents SET run = substr(run, 1, 40) WHERE key = 1")
    done = rootstep("show", "--store", path, "--json")
    assert (done.exit_code, len(done.stdout.splitlines()), "damaged" in done.stderr) == (3, 1, True)


def test_an_older_schema_is_read_as_it_is_and_migrated_by_a_writer(path):
    copy_released(path)
    for write, expected in ((False, migrations.OLDEST), (True, migrations.NEWEST)):
        with Store(path, write=write) as store:
            assert (store.run(1).id, len(store.labels())) == ("exchange-trial-1", 2)
        assert sql(path, "PRAGMA user_version") == [(expected,)]
    Store(fresh := path.with_name("fresh.db"), write=True).close()
    schema = (
        "SELECT m.name, c.name FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, c.cid"
    )
    assert sql(path, schema) == sql(fresh, schema)


def test_a_migration_that_fails_leaves_the_store_as_it_was(path, monkeypatch):
    copy_released(path)
    before = files(path.parent)
    monkeypatch.setattr(migrations, "_TO_5", "DROP TABLE labels;\nNONSENSE")
    with pytest.raises(RootstepError):
        Store(path, write=True)
    assert files(path.parent) == before


def test_a_reader_is_not_held_up_by_a_writer_and_sees_only_what_is_committed(store, path):
    store.add([exchange("a")])
    with store.database.writing(), Store(path, wait_s=0) as reader:
        store.add([exchange("b")])
        assert reader.summaries.count() == 1


def test_writers_may_start_at_once(path):
    def add(number):
        with Store(path, write=True) as store:
            store.add([exchange(str(number))])

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(add, range(6)))
    assert sql(path, "SELECT count(*) FROM runs") == [(6,)]
