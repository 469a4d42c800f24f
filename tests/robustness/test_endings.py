"""Ctrl-C, a closed pipe and a full disk, for every command, in real processes.

Workers and trials inherit standard error. So once it has been read to its end, none of them is left.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from threading import Event

import psutil
import pytest

from rootstep.cli.main import COMMANDS
from rootstep.store import Store
from tests.batch.shop import rootstep, save, save_many, wrong_item
from tests.platforms.agents import ago, payment
from tests.platforms.servers import Langfuse
from tests.readers.logs.builders import claude
from tests.readers.logs.builders import save as save_log
from tests.web.serving import wait_until

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="needs /dev/full, and workers that are forked"
)

AGENT = """
import pathlib, signal, subprocess

def fail(fork):
    return False

def hang(fork):
    subprocess.Popen(["sleep", "600"])
    pathlib.Path("started").touch()
    signal.pause()
"""
CALLS = {
    "--help": "",
    "--version": "",
    "demo": "",
    "explain": "",
    "diagnose": "runs -j2",
    "last": "",
    "show": "few.jsonl",
    "coverage": "few.jsonl",
    "diff": "one.json one.json",
    "patterns": "few.jsonl",
    "compare": "few.jsonl few.jsonl",
    "view": "few.jsonl --port 0",
    "serve": "--store kept.db --port 0",
    "ingest": "few.jsonl --store new.db",
    "export": "runs --as step-log -j2",
    "delete": "--store kept.db --older-than 1s --dry-run",
    "pull": "langfuse --store new.db",
    "push": "langfuse --store kept.db",
    "label": "few.jsonl",
    "eval": "labels.jsonl few.jsonl",
    "train": "labels.jsonl few.jsonl",
    "slice": "one.json",
    "verify": "one.json --agent agent:fail --trials 1 --candidates 1",
    "guard": "few.jsonl",
    "fix": "few.jsonl",
    "backtest": "few.jsonl --config checks.toml",
    "mcp": "--skill",
}
WAITING_FOR_INPUT = [
    *(
        f"{name} few.jsonl pipe"
        for name in ("show", "coverage", "guard", "slice -o out", "eval labels.jsonl")
    ),
    "diff one.json pipe",
    "compare few.jsonl pipe",
    "train labels.jsonl few.jsonl pipe -o out",
    "export few.jsonl pipe -o out",
    "label few.jsonl pipe",
    "view few.jsonl pipe --port 0",
]
WAITING_WITH_WORKERS = [
    "diagnose runs pipe --html out",
    "patterns runs pipe --no-twins --out sheets",
    "export runs pipe --as step-log --no-twins -o out",
    "ingest runs pipe --store new.db",
]


@pytest.fixture(scope="module")
def platform():
    server = Langfuse()
    server.add(ago(payment(server.name), 2), {"outcome": 0})
    yield server
    server.stop()


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endings")
    save_many(folder / "runs", files=200)
    save(folder / "one.json", wrong_item("one", "W1"))
    labels = (json.dumps({"run": f"bad-{number}", "step": 3}) for number in range(10))
    save(folder / "few.jsonl", *(wrong_item(f"bad-{number}", f"W{number}") for number in range(10)))
    (folder / "labels.jsonl").write_text("\n".join(labels))
    (folder / "checks.toml").write_text('[[checks]]\nname = "a"\nrequire = "true"')
    (folder / "agent.py").write_text(AGENT)
    rootstep("ingest", folder / "one.json", "--store", folder / "kept.db")
    return folder


@pytest.fixture(autouse=True)
def working_folder(prepared, platform, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, ignore=shutil.ignore_patterns("runs"), dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("runs").symlink_to(prepared / "runs")
    Path("temporary").mkdir()
    for name in [name for name in os.environ if name.startswith(("LANGFUSE_", "ROOTSTEP_", "PYTHONUNB"))]:
        monkeypatch.delenv(name)
    own = {"TMPDIR": str(tmp_path / "temporary"), "NO_PROXY": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": "1"}
    own |= dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), str(tmp_path))
    said = [claude("user", "Hello", cwd=str(tmp_path)), claude("assistant", "Hello")]
    save_log(tmp_path / "projects/here/session.jsonl", said)
    for name, value in (platform.environment | own).items():
        monkeypatch.setenv(name, value)


@contextmanager
def running(call, stdout=subprocess.DEVNULL, file_bytes=None):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if file_bytes is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    with subprocess.Popen(
        [sys.executable, "-m", "rootstep", *call.split()],
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=prepare,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ending(process):
    """The exit status and the last line of standard error, once nothing of the command is left."""
    lines = process.communicate(timeout=120)[1].splitlines()
    assert all(line.startswith("rootstep: ") for line in lines), "\n".join(lines)
    assert not [*Path().glob(".rootstep-*"), *Path().glob("sheets/.*"), *Path("temporary").iterdir()]
    return process.returncode, lines[-1].removeprefix("rootstep: ") if lines else ""


def interrupted(process):
    os.killpg(process.pid, signal.SIGINT)
    return ending(process)


def opened_by(process, pipe):
    """The writing end of a named pipe, once the command has come to it."""
    ends = []

    def has_reader():
        assert process.poll() is None, process.stderr.read()
        with suppress(OSError):
            ends.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        return ends

    wait_until(has_reader)
    # Python would not notice a signal that came in the instant before a read until that read had ended.
    wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
    return os.fdopen(ends[0], "wb")


def whole_call(name):
    if name == "push":
        rootstep("pull", "langfuse", "--store", "kept.db")
    return f"{name} {CALLS[name]}"


def test_every_command_is_tried():
    assert set(COMMANDS) <= set(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_a_closed_pipe(name):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    with os.fdopen(writing_end, "wb") as pipe, running(whole_call(name), pipe) as process:
        status, said = ending(process)
    assert status == 141 and "pipe" not in said


@pytest.mark.parametrize("name", CALLS)
def test_a_full_standard_output(name):
    with Path("/dev/full").open("wb") as full, running(whole_call(name), full) as process:
        assert ending(process) == (2, "no space left on device")


def test_a_reader_that_leaves_after_one_line_while_workers_are_busy():
    with running("diagnose runs --json -j2 --html out", subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["run"] == "bad-0"
        process.stdout.close()
        assert ending(process) == (141, "")
    assert not Path("out").exists()


@pytest.mark.parametrize("call", [*WAITING_FOR_INPUT, *(f"{call} -j2" for call in WAITING_WITH_WORKERS)])
def test_ctrl_c_halfway_through_the_input(call):
    os.mkfifo("pipe")
    with running(call) as process, opened_by(process, "pipe"):
        if call.endswith("-j2"):
            assert len(psutil.Process(process.pid).children()) == 2
        assert interrupted(process) == (130, "interrupted")
    assert not Path("out").exists() and not list(Path().glob("sheets/*"))


@pytest.mark.parametrize(
    ("name", "expected"), [("label", (130, "interrupted")), ("view", (0, "")), ("serve", (0, ""))]
)
def test_ctrl_c_at_a_prompt_or_a_server(name, expected):
    with running(whole_call(name), subprocess.PIPE) as process:
        first = process.stdout.readline()
        if address := re.search(r"http://([\d.]+:\d+)", first):
            with closing(HTTPConnection(address[1], timeout=60)) as connection:
                connection.request("GET", "/runs")
                assert connection.getresponse().read()
        assert interrupted(process) == expected


def test_ctrl_c_at_a_viewer_of_one_named_run():
    with running("view runs/000.jsonl --run good-0 --port 0", subprocess.PIPE) as process:
        host, path = re.search(
            r"View good-0 at http://([^/]+)(/runs/\S+)", process.stdout.readline()
        ).groups()
        with closing(HTTPConnection(host, timeout=60)) as connection:
            connection.request("GET", path)
            assert connection.getresponse().status == 200
        assert interrupted(process) == (0, "")


def test_ctrl_c_again_while_the_workers_are_ending():
    os.mkfifo("pipe")
    with running("diagnose runs pipe -j2") as process, opened_by(process, "pipe"):
        worker = psutil.Process(process.pid).children()[0]
        worker.suspend()
        for _ in range(2):
            os.killpg(process.pid, signal.SIGINT)
            time.sleep(0.2)  # Two signals in one instant would count as one.
        worker.resume()
        assert ending(process) == (130, "interrupted")


def test_ctrl_c_stops_a_trial_with_what_it_started():
    with running("verify one.json --agent agent:hang") as process:
        wait_until(Path("started").exists)
        assert interrupted(process) == (130, "interrupted")


@pytest.mark.parametrize("name", ["pull", "push"])
def test_ctrl_c_while_a_platform_is_slow(name, platform, monkeypatch):
    call, asked, released = whole_call(name), Event(), Event()
    monkeypatch.setattr(platform, "intercept", lambda _: (asked.set(), released.wait(120), "drop")[-1])
    with running(call) as process:
        try:
            assert asked.wait(120)
            assert interrupted(process) == (130, "interrupted")
        finally:
            released.set()


def test_ctrl_c_while_a_model_is_slow():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        model = f"--model compatible:silent --no-cache --base-url http://127.0.0.1:{server.getsockname()[1]}"
        with running(f"diagnose runs --run bad-1 {model}") as process, server.accept()[0]:
            assert interrupted(process) == (130, "interrupted")


@pytest.mark.parametrize(
    "call",
    [
        "diagnose one.json --html out",
        "export few.jsonl -o out",
        "export few.jsonl -o out.gz",
        "export one.json --as otlp -o out",
        "slice one.json -o out",
        "train labels.jsonl few.jsonl -o out",
    ],
)
def test_a_file_that_does_not_fit_leaves_the_earlier_one(call):
    out = Path(call.split()[-1])
    assert rootstep(*call.split()).exit_code == 0
    earlier = out.read_bytes()
    with running(call, file_bytes=50_000 if "--html" in call else 500) as process:
        assert ending(process) == (2, f"cannot write {out}: file too large")
    assert out.read_bytes() == earlier


def test_runs_that_do_not_fit_in_the_temporary_folder():
    with running("diagnose runs -j2 --html out", file_bytes=50_000) as process:
        status, said = ending(process)
    assert status == 2 and "TMPDIR" in said and not Path("out").exists()


def test_sheets_that_do_not_fit():
    with running("patterns few.jsonl --out sheets", file_bytes=500) as process:
        status, said = ending(process)
    assert status == 2 and said.startswith("cannot write sheets") and not list(Path("sheets").iterdir())


@pytest.mark.parametrize(
    ("call", "file_bytes"),
    [
        ("ingest runs --store kept.db -j2", 200_000),
        ("ingest runs --store new.db", 500),
        ("pull langfuse --store kept.db", 500),
        ("serve --store kept.db --port 0", 500),
        ("delete one --store kept.db", 500),
        ("label --store kept.db --confirm", 500),
        ("label runs", 50_000),
        ("view runs --port 0", 50_000),
        ("verify one.json --agent agent:fail --store kept.db", 50_000),
    ],
)
def test_a_store_that_does_not_fit_stays_whole_and_can_be_finished(call, file_bytes):
    with running(call, file_bytes=file_bytes) as process:
        status, said = ending(process)
    assert status == 2 and "full" in said
    name = "new.db" if "new.db" in call else "kept.db"
    assert rootstep("ingest", "runs/000.jsonl", "--store", name).exit_code == 0
    with Store(name) as store:
        assert store.database.column("PRAGMA integrity_check") == ["ok"]
        assert name == "new.db" or store.summaries.find("one")
