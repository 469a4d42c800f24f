import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from rootstep.cli.demo import EXAMPLES
from rootstep.cli.main import main
from rootstep.errors import RootstepError
from rootstep.files import write_file, writing


@pytest.fixture
def command(tmp_path):
    path = tmp_path / "run.json"
    path.write_text(json.dumps([{"role": "user", "content": "你好"}]))
    return [sys.executable, "-m", "rootstep", "show", str(path)]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_file_is_written_whole_or_not_at_all(tmp_path, failure):
    path = tmp_path / "new" / "out.txt"
    write_file(path, "before")
    with pytest.raises((KeyboardInterrupt, RootstepError)), writing(path) as file:
        file.write(b"half")
        raise failure
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("out.txt", "before")]


@pytest.mark.parametrize(
    ("failure", "status", "said"),
    [(KeyboardInterrupt(), 130, "interrupted"), (KeyError("private"), 70, "KeyError")],
)
def test_an_interrupt_or_a_bug_ends_in_one_line(command, monkeypatch, failure, status, said):
    def fail(*_, **__):
        raise failure

    monkeypatch.delenv("ROOTSTEP_DEBUG", raising=False)
    monkeypatch.setattr("rootstep.cli.show.transcript", fail)
    result = CliRunner().invoke(main, command[3:])
    (line,) = result.stderr.splitlines()
    assert result.exit_code == status
    assert said in line and "private" not in line


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe differently")
def test_a_closed_pipe_ends_in_silence(command):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    result = subprocess.run(command, stdout=writing_end, stderr=subprocess.PIPE)
    os.close(writing_end)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named(command):
    with Path("/dev/full").open("wb") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (2, b"rootstep: no space left on device\n")


def test_a_terminal_that_is_not_utf_8(command):
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert rb"\u4f60" in subprocess.check_output(command, env=environment)
    assert json.loads(subprocess.check_output([*command, "--json"], env=environment))["task"] == "你好"


def test_markdown_is_utf_8_whatever_the_terminal_is():
    result = CliRunner("latin-1").invoke(main, ["diagnose", str(EXAMPLES / "payout.json"), "--markdown"])
    assert "12 latent → ".encode() in result.stdout_bytes


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_markdown_spells_out_a_file_name_that_is_not_utf_8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.json")
    path.write_bytes((EXAMPLES / "payout.json").read_bytes())
    result = CliRunner().invoke(main, ["fix", str(path), "--markdown"])
    assert result.exit_code == 0
    assert r"caf\udce9.json" in result.stdout
