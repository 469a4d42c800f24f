"""What `verify` puts into a store, and what other commands make of it."""

import sys
from pathlib import Path

import pytest

from rootstep.store import Query, Store
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Workspace
from tests.store.samples import chat, everything_in, rootstep, write


def gives_up(fork):
    return False


@pytest.fixture
def run(path, monkeypatch):
    """Runs a command on the store. Two folders hold runs with the same ids."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder in ("v1", "v2"):
        write(Path(folder, "order.json"), chat("The code is ACME-77aa.", task_id="7"))
        write(Path(folder, "twin.json"), chat("Hello.", task_id="7", outcome="succeeded"))

    def command(name, *arguments):
        agent = ["--agent", f"{__name__}:gives_up", "--trials", 1, "--step", 1] if name == "verify" else []
        jobs = ["-j", 1] if name == "ingest" else []
        return rootstep(name, *arguments, *agent, *jobs, "--store", path)

    return command


def held(path, replay):
    with Store(path) as store:
        return [(row.source, row.outcome) for row in store.summaries.page(Query(replay=replay))]


@pytest.mark.parametrize("spelling", ["v1", "v2/../v1"])
def test_verify_leaves_a_stored_run_as_it_is_and_its_secrets_out(run, path, spelling):
    run("ingest", "v1", "--redact", r"ACME-\w+", "--outcome", "failed")
    before = held(path, replay=False)
    done = run("verify", spelling)
    assert done.exit_code == 0 and "redacted further" in done.stderr
    assert (held(path, replay=False), len(held(path, replay=True))) == (before, 2)
    assert b"ACME-77" not in everything_in(path)


def test_what_verify_adds_is_what_ingest_would(run, path, monkeypatch):
    run("verify", "v1")
    assert "0 new, 0 changed, 2 unchanged" in run("ingest", Path("v1").absolute()).stdout
    write(Path("elsewhere/v1/order.json"), chat("Another file, spelt alike."))
    monkeypatch.chdir("elsewhere")
    run("verify", "v1")
    assert len(held(path, replay=False)) == 3
    assert run("delete", "--source", "v1").stdout.startswith("Deleted 1 run and 2 replays.")


@pytest.mark.parametrize("runs", [["v1"], ["--run", "v1/order.json#order"]])
def test_delete_takes_a_runs_own_replays_with_it(run, path, runs):
    run("ingest", "v1", "v2")
    run("verify", *runs)
    run("verify", "v2")
    assert run("delete", "v1/order.json#order").stdout.startswith("Deleted 1 run and 2 replays.")
    assert held(path, replay=True) == [(str(Path("v2/order.json")), "failed")] * 2


def test_a_renamed_run_keeps_its_replays(run, path):
    run("verify", "v1/order.json")
    write(Path("v1/order.json"), chat(), chat("Again."))
    run("ingest", "v1/order.json")
    assert run("delete", "order-1").stdout.startswith("Deleted 1 run and 2 replays.")


def test_delete_takes_a_folder_and_refuses_what_matches_nothing(run, path):
    run("ingest", "v1", "v2")
    for wrong in (["--source", "v"], ["--source", ""], ["v1/order.json#ord"], ["order"]):
        assert run("delete", *wrong).exit_code == 2
    assert "holds no run from `v3`" in run("delete", "--source", "v3").stderr
    assert run("delete", "twin", "--source", "v2").stdout.startswith("Deleted 1 run.")
    assert run("delete", "--source", "./v1/").stdout.startswith("Deleted 2 runs.")
    assert held(path, replay=False) == [(str(Path("v2/order.json")), "unknown")]


def test_replays_are_neither_queued_for_labels_nor_counted_by_the_guard(run, path):
    run("verify", "v1")
    assert "2 runs left to label" in run("label").stdout
    guarded = run("guard").stdout
    assert "of 2 runs" in guarded and "Left out 2 replays" in guarded
    with Store(path, write=True) as store:
        review = Review(Workspace(store))
        for key in store.summaries.keys(Query(replay=False)):
            review.label(key, None)
        assert review.next() is None
