"""The files that each release wrote open whole. `release.py` writes them."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

import rootstep
from rootstep.cli.demo import EXAMPLES
from rootstep.diagnosis import load_weights
from rootstep.diagnosis.features import REASONS
from rootstep.readers.spans import Telemetry
from rootstep.settings import RedactionSettings
from rootstep.store import Store
from rootstep.store.assembly import assemble, backlog, save_assembly, waiting_traces
from rootstep.store.hiding import KeptRedaction
from rootstep.store.packing import unpack, zstd
from rootstep.workspace.workspace import Workspace
from tests.compatibility.calling import HEADLINE, PATTERN, READINGS, SOURCE, WRITTEN, call, records


@pytest.fixture(autouse=True, params=sorted(WRITTEN.iterdir()), ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "written"))


def assert_holds(new, old, place=""):
    """All that was there is there still. Objects may have gained fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place}.{key}"
            assert_holds(new[key], value, f"{place}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for position, value in enumerate(old):
            assert_holds(new[position], value, f"{place}[{position}]")
    else:
        assert new == old, place


def as_json(value):
    return json.loads(msgspec.json.encode(value))


def saved(name):
    return records(Path(name).read_text(encoding="utf-8"))


def rows(sql):
    with closing(sqlite3.connect("runs.db")) as database:
        return database.execute(sql).fetchall()


@pytest.mark.parametrize("name", READINGS)
def test_each_file_reads_as_it_did(name):
    then = saved(f"printed/{name}.jsonl")
    assert then
    assert_holds(records(call(READINGS[name])), then)


def test_no_field_of_a_stored_run_or_span_is_lost():
    contents = rows("SELECT key, id, source, run FROM contents JOIN runs USING (key)")
    parts = rows("SELECT telemetry FROM parts")
    assert contents and parts
    with Store("runs.db") as store:
        for key, id, source, packed in contents:
            stored = json.loads(zstd.decompress(packed)) | {"id": id, "source": source}
            assert_holds(as_json(store.run(key)), stored)
    for (packed,) in parts:
        fields = msgspec.structs.asdict(unpack(packed, Telemetry, "runs.db"))  # Also the empty ones.
        assert_holds(as_json(fields), json.loads(zstd.decompress(packed)))


def test_the_store_can_be_diagnosed_and_written_again():
    with Store("runs.db", write=True) as store:
        assert backlog(store) > 0
        save_assembly(store, assemble(store, waiting_traces(store)))
        Workspace(store).refresh()
        assert (backlog(store), store.summaries.count()) == (0, len(saved("printed/store.jsonl")))
    call(f"ingest '{EXAMPLES / 'payout.json'}' --store runs.db")
    steps = {d["run"]: d["critical_step"] for d in records(call("diagnose --store runs.db --json"))}
    assert (steps["exchange-trial-1"], steps["payout-november"]) == (8, 12)
    assert_holds(records(call(READINGS["store-labels"])), saved("printed/store-labels.jsonl"))


def test_a_kept_opinion_and_a_kept_pattern_still_hold():
    if not Path("runs.db-secrets").exists():
        pytest.skip("this release kept neither")
    [diagnosis] = records(call("diagnose --store runs.db --run exchange-trial-1 --json"))
    assert HEADLINE in [finding["headline"] for error in diagnosis["errors"] for finding in error["findings"]]
    with Store("runs.db") as store:
        assert KeptRedaction(store).of(SOURCE, RedactionSettings()).patterns == (PATTERN,)


def test_no_field_of_an_export_or_a_slice_is_lost():
    assert_holds(as_json(list(rootstep.read("export.jsonl"))), [r["content"] for r in saved("export.jsonl")])
    sliced = json.loads(Path("slice.json").read_bytes())
    own = {"source": "slice.json", "format": "rootstep-slice"}
    runs = [run | own for run in (sliced["run"], *sliced["twins"])]
    assert_holds(as_json(list(rootstep.read("slice.json"))), runs)


@pytest.mark.parametrize("labels", ["labels.jsonl", "--store runs.db"])
def test_every_label_is_scored(labels):
    (scores,) = records(call(f"eval {labels} --json"))
    assert scores["sets"][-1]["runs"] == 1
    assert scores["false_alarms"]["no fault"]["located"]["runs"] == 1


def test_every_weight_is_still_used():
    weights = load_weights("weights.json")
    assert_holds(as_json(weights), json.loads(Path("weights.json").read_bytes()))
    assert weights.features.keys() <= REASONS.keys()
    diagnosis, *_ = records(call("diagnose runs --weights weights.json --json"))
    assert diagnosis["critical_step"] == 8


def test_no_file_holds_a_path_of_the_machine_that_wrote_it():
    contents = [file.read_bytes() for file in Path().rglob("*") if file.is_file()]
    for (table,) in rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
        blobs = (cell for row in rows(f"SELECT * FROM {table}") for cell in row if isinstance(cell, bytes))
        contents += (zstd.decompress(blob) for blob in blobs if blob.startswith(b"\x28\xb5\x2f\xfd"))
    absolute = re.compile(rb"/(tmp|home|root|work|Users|var|private|usr|opt)/|\b[A-Z]:\\\\Users")
    assert [found for content in contents for found in absolute.findall(content)] == []
