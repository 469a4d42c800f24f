"""Against a real Dask scheduler and two worker processes, on loopback."""

import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from rootstep.workspace import cluster as cluster_module
from tests.batch import keeps
from tests.batch.shop import rootstep, save_many

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """Its workers have another working folder than the client, and nothing restarts them."""
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **local) as scheduler:
        address = scheduler.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--local-directory", str(tmp_path / "dask")]
        root = Path(__file__).parents[2]
        workers = [subprocess.Popen(command, cwd=root, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with distributed.Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=60)
            yield address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_results_equal_the_local_ones_though_a_worker_is_killed_midway(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    save_many(Path("runs"))
    Path("runs/broken.json").write_text("{")
    Path("runs/README.md").write_text("notes")

    def results(keep, **where):
        return [
            str(value) if isinstance(value, Exception) else value
            for value in keeps.values("runs", keep, **where)
        ]

    marker = tmp_path / "killed"
    assert results(partial(keeps.die_once, marker), cluster=address) == results(keeps.whole, jobs=1)
    [killed] = [worker for worker in workers if worker.pid == int(marker.read_text())]
    assert killed.wait(10) == -9
    assert os.getpid() not in results(keeps.process, cluster=address)

    assert rootstep("ingest", "runs", "--store", "runs.db", "--jobs", 1).exit_code == 3
    for source in (["runs"], ["--store", "runs.db"]):
        remote, here = (rootstep("patterns", *source, "--json", *how) for how in (["--cluster", address], []))
        assert (remote.stdout, remote.stderr, remote.exit_code) == (here.stdout, here.stderr, here.exit_code)


def test_a_scheduler_that_is_not_there_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = rootstep("patterns", save_many(tmp_path, 1), "--cluster", address)
    assert result.exit_code == 2
    assert f"the Dask scheduler at {address} cannot be reached" in result.stderr
