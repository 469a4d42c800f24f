import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from rootstep import RootstepError, diagnose, read
from rootstep.diagnosis import MAX_TWINS, analyse
from rootstep.errors import InputError
from tests.batch import keeps
from tests.batch.keeps import values
from tests.batch.shop import right, rootstep, save, save_many, wrong_item

posix = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return save_many(tmp_path_factory.mktemp("many"))


@contextmanager
def another_thread():
    stop = threading.Event()
    thread = threading.Thread(target=stop.wait)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_results_are_those_of_the_plain_library_in_input_order(many):
    runs = list(read(many))
    twins = {run.task_id: [run] for run in runs if run.outcome == "succeeded"}
    expected = [diagnose(run, twins=twins.get(run.task_id, ())) for run in runs]
    assert expected[0].twin == "good-1"
    assert values(many, jobs=1) == expected
    assert values(many, jobs=2) == expected
    with another_thread():  # Workers are spawned, not forked.
        assert values(many, jobs=2) == expected


def test_one_big_file_is_shared_out_and_a_tiny_one_is_not(tmp_path):
    big = save(tmp_path / "big.jsonl", *(wrong_item(f"r{n}", "W1") for n in range(200)))
    assert os.getpid() not in values(big, keeps.process, jobs=2)
    tiny = save(tmp_path / "tiny.jsonl", wrong_item("bad", "W1"), right("good", "W1"))
    assert values(tiny, keeps.process, jobs=2) == [os.getpid()] * 2


def test_the_same_agents_twins_come_first_and_are_bounded(tmp_path):
    others = [right(f"a{n}", "W1", agent="other") for n in range(2 * MAX_TWINS)]
    path = save(tmp_path / "runs.jsonl", wrong_item("bad", "W1"), *others, right("z", "W1"))
    assert values(path)[0].twin == "z"
    assert values(path, twins=False)[0].twin is None


def test_an_unreadable_file_or_a_run_that_trips_the_engine_costs_only_itself(tmp_path, monkeypatch):
    save(tmp_path / "a.jsonl", wrong_item("cursed", "W1"), wrong_item("fine", "W1"))
    (tmp_path / "b.json").write_text("{")
    monkeypatch.setattr(
        "rootstep.diagnosis.engine.analyse",
        lambda run, *rest: analyse(run, *rest) if run.id == "fine" else 1 / 0,
    )
    monkeypatch.delenv("ROOTSTEP_DEBUG", raising=False)
    fine, broken, cursed = values(tmp_path)
    assert cursed.cause == "run cursed could not be diagnosed (ZeroDivisionError)"
    assert fine.run == "fine"
    assert isinstance(broken, InputError)


def test_outcomes_rows_are_matched_in_workers(many, tmp_path):
    (tmp_path / "outcomes.csv").write_text("run,outcome\nbad-100,succeeded\nnobody,failed\n")
    result = rootstep("patterns", many, "--outcomes", tmp_path / "outcomes.csv", "--jobs", 2)
    assert "129 failures in 260 runs" in result.stdout
    assert "no run matches line 3." in result.stderr


@posix
def test_a_dead_worker_is_a_named_error(many):
    with pytest.raises(RootstepError, match=r"a worker process died.*fewer --jobs"):
        values(many, keeps.die, jobs=2)


_LINGERING = """
import functools, sys
from tests.batch.keeps import linger, values
try:
    values(sys.argv[1], functools.partial(linger, sys.argv[2]), jobs=2)
except KeyboardInterrupt:
    sys.exit(130)
"""


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix
@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_busy_workers_end_quietly_with_their_parent(many, tmp_path, how):
    with subprocess.Popen(
        [sys.executable, "-c", _LINGERING, many, tmp_path],
        cwd=Path(__file__).parents[2],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        until(lambda: len(list(tmp_path.iterdir())) == 2)
        if how == "Ctrl-C":
            os.killpg(parent.pid, signal.SIGINT)
        else:
            parent.kill()
        assert parent.communicate(timeout=30)[1] == b""
    assert parent.returncode == (130 if how == "Ctrl-C" else -signal.SIGKILL)
    until(lambda: all(has_ended(int(file.name)) for file in tmp_path.iterdir()))
