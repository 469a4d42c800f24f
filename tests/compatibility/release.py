"""Writes what this version leaves on a user's disk. Run it at each release:

    python -m tests.compatibility.release

It adds a folder under `written/`, which never changes once it is released.
"""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

import rootstep
from rootstep.cli.demo import EXAMPLES
from rootstep.judge.keeping import KeptOpinions, content_key
from rootstep.model import Claim, Evidence, Opinion
from rootstep.readers.spans import Telemetry
from rootstep.settings import RedactionSettings
from rootstep.store import Store
from rootstep.store.assembly import assemble, save_assembly, waiting_traces
from rootstep.store.hiding import KeptRedaction
from rootstep.store.inbox import Inbox
from rootstep.workspace.workspace import Workspace
from tests.compatibility.calling import (
    HEADLINE,
    PATTERN,
    PROJECT,
    READINGS,
    SOURCE,
    WRITTEN,
    call,
    labelled_copies,
)
from tests.spans.traces import booking

RUNS = ("exchange-trial-1.json", "exchange-trial-2.json", "restock.json")
STORE = ("runs.db", "runs.db-secrets")
KEPT = ("runs", *STORE, "recording.jsonl", "export.jsonl", "slice.json", "labels.jsonl", "weights.json")


def write_files():
    Path("runs").mkdir()
    for name in RUNS:
        shutil.copy(EXAMPLES / name, "runs")
    call("ingest runs --store runs.db")
    for where in ("--store runs.db", "runs --labels labels.jsonl"):
        call(f"label {where} --labeller ann --run exchange-trial-1 --step 8 --note 'the wrong size'")
        call(f"label {where} --labeller ann --run exchange-trial-2 --no-fault")
    receive_spans()
    keep_an_opinion_and_a_pattern()
    call("export runs --out export.jsonl")
    call("slice runs --run exchange-trial-1 --out slice.json")
    call(f"train {labelled_copies()} --out weights.json")
    subprocess.run([sys.executable, PROJECT / "examples" / "recorded_agent.py", "recorded"], check=True)
    max(Path("recorded").iterdir(), key=lambda file: file.stat().st_size).rename("recording.jsonl")
    forget_the_folder()


def receive_spans():
    """One trace that has become a run, and one that still waits to."""
    with Store("runs.db", write=True) as store:
        spans = booking().spans
        Inbox(store).receive(Telemetry(spans))
        save_assembly(store, assemble(store, waiting_traces(store)))
        Workspace(store).refresh()
        Inbox(store).receive(Telemetry([msgspec.structs.replace(s, trace_id="f" * 32) for s in spans]))


def keep_an_opinion_and_a_pattern():
    with Store("runs.db", write=True) as store, store.database.writing():
        [row] = store.summaries.find("exchange-trial-1")
        run = store.run(row.key)
        KeptRedaction(store).keep(SOURCE, RedactionSettings(patterns=(PATTERN,)), [row.key])
    claim = Claim("act", 8, HEADLINE, (Evidence(8, run.by_number[8].calls[0].name),))
    with contextlib.closing(sqlite3.connect("runs.db")) as database:
        opinion = Opinion("scripted", step=8, sureness=0.8, claims=(claim,))
        KeptOpinions(database).put(content_key(run), "a prompt", opinion)


def forget_the_folder():
    """A store and a labels file hold the real paths of runs, and these are to work in any folder."""
    here = f"{Path.cwd()}/"
    labels = Path("labels.jsonl")
    labels.write_text(labels.read_text(encoding="utf-8").replace(here, ""), encoding="utf-8")
    with contextlib.closing(sqlite3.connect("runs.db", isolation_level=None)) as database:
        database.execute("UPDATE runs SET origin = replace(origin, ?, '')", [here])
        database.execute("DELETE FROM files")
        database.execute("VACUUM")


def main():
    folder = WRITTEN / rootstep.__version__
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_files()
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "printed").mkdir(parents=True)
        for name in KEPT:
            (shutil.copytree if name == "runs" else shutil.copyfile)(name, folder / name)
        for name, command in READINGS.items():
            (folder / "printed" / f"{name}.jsonl").write_text(call(command), encoding="utf-8")


if __name__ == "__main__":
    main()
