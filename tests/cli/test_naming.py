"""--run, --step and --store: the ways to say which runs and steps are meant."""

import json
import shutil
import socket
from pathlib import Path

import pytest

from tests.batch.shop import as_json, right, rootstep, save, save_many, wrong_item

pytestmark = pytest.mark.usefixtures("runs")


@pytest.fixture(params=["files", "store"])
def source(request, runs):
    if request.param == "files":
        return ["runs"]
    rootstep("ingest", "runs", "--store", "kept")
    shutil.rmtree(runs)
    return ["--store", "kept"]


@pytest.mark.parametrize(
    "command",
    [
        "diagnose",
        "show",
        "coverage",
        "guard --json",
        "patterns",
        "export",
        "export --as step-log",
        "slice",
        "label",
    ],
)
def test_one_run_is_chosen(command, source):
    done = rootstep(*command.split(), *source, "--run", "second-failure")
    assert done.exit_code == 0, done.stderr
    assert "second-failure" in done.stdout and "first-failure" not in done.stdout


@pytest.mark.parametrize("jobs", [1, 2])
def test_twins_come_from_the_whole_input(tmp_path, jobs):
    many = save_many(tmp_path / "many", files=70)
    everything = [json.loads(line) for line in rootstep("diagnose", many, "--json").stdout.splitlines()]
    chosen = as_json("diagnose", many, "--run", "bad-1", "-j", jobs)
    assert chosen["twin"] == "good-2" and chosen in everything


def test_only_the_chosen_run_goes_to_a_model():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        model = ("--model", "compatible:unused", "--base-url", url, "--no-cache", "--dry-run")
        assert as_json("diagnose", "runs", *model)["runs"] == 2
        assert as_json("diagnose", "runs", "--run", "first-failure", *model)["runs"] == 1


def test_outcomes_of_other_runs_still_count_as_matched():
    Path("outcomes.csv").write_text("run,outcome\nfirst-failure,failed\n")
    assert not rootstep("diagnose", "runs", "--outcomes", "outcomes.csv", "--run", "good-1").stderr


@pytest.mark.parametrize("command", ["diagnose", "show", "slice", "label"])
def test_an_id_that_files_share_is_refused_with_names_that_work(command, runs):
    save(runs / "d#1.jsonl", wrong_item("first-failure", "W3"))
    refused = rootstep(command, "runs", "--run", "first-failure")
    assert (refused.exit_code, refused.stdout) == (2, "")
    names = refused.stderr.split()[-2:]
    assert names == ["runs/a.jsonl#first-failure", "runs/d#1.jsonl#first-failure"]
    assert rootstep(command, "runs", "--run", names[1]).exit_code == 0
    assert as_json("show", "runs", "--run", f"./{names[1]}")["task_id"] == "W3"


def test_the_start_of_an_id(source):
    taken = rootstep("show", *source, "--run", "sec")
    assert taken.stdout.startswith("second-failure") and "taking `sec` for" in taken.stderr
    assert "Choose one:\n  good-1\n  good-2" in rootstep("show", *source, "--run", "good").stderr
    unknown = rootstep("diagnose", *source, "--run", "good-1", "--run", "third")
    assert (unknown.exit_code, unknown.stderr) == (2, "rootstep: no run has the id `third`\n")


def test_steps_are_shown_whole_and_alone(runs):
    lines = [f"line {number}" for number in range(40)]
    save(runs / "d.jsonl", wrong_item("long", "W3", answer="\n".join(lines)))
    shown = rootstep("show", "runs/d.jsonl", "--step", 4).stdout
    assert all(line in shown for line in lines) and "step 3" not in shown and "Please" not in shown
    steps = as_json("show", "runs/d.jsonl", "--step", "0", "--step", "4-99")["steps"]
    assert [step["step"] for step in steps] == [0, 4, 5]


@pytest.mark.parametrize(("step", "said"), [("9", "from 0 to 5"), ("4-2", "10-14"), ("last", "10-14")])
def test_a_wrong_step(step, said):
    refused = rootstep("show", "runs/a.jsonl", "--step", step)
    assert refused.exit_code == 2 and said in refused.stderr


def test_diff_and_compare_read_a_store_as_they_read_its_files(runs):
    save(runs / "a.jsonl", wrong_item("first-failure", "W1"), wrong_item("second-failure", "W2"))
    (runs / "b.jsonl").unlink()
    rootstep("ingest", "runs", "--store", "kept")
    diffed = as_json("diff", "runs/a.jsonl#first", "runs/c.jsonl#good-1")
    assert diffed["divergences"] and as_json("diff", "first-failure", "good-1", "--store", "kept") == diffed
    compared = as_json("compare", "runs/c.jsonl", "runs/a.jsonl")
    assert as_json("compare", "--store", "kept", "v0", "v1") == compared
    assert as_json("compare", "--store", "kept", "runs/c.jsonl", "./runs/a.jsonl") == compared
    assert "It has v1, v0, runs" in rootstep("compare", "--store", "kept", "v0", "v2").stderr
    assert "in both" in rootstep("compare", "--store", "kept", "v0", "runs").stderr


def test_diff_lists_the_runs_of_a_file_with_several():
    refused = rootstep("diff", "runs/a.jsonl", "runs/c.jsonl")
    assert refused.exit_code == 2 and refused.stderr.endswith("\n  good-1\n  good-2\n")


def test_diff_blames_neither_of_two_successes(runs):
    save(runs / "d.jsonl", wrong_item("also-good", "W1", outcome="succeeded"))
    save(runs / "e.jsonl", right("also-bad", "W1") | {"outcome": "failed"})
    shown = rootstep("diff", "runs/d.jsonl", "runs/c.jsonl#good-1").stdout
    assert "both succeeded" in shown and "successful run" not in shown
    assert "Neither is a success" in rootstep("diff", "runs/a.jsonl", "runs/e.jsonl").stdout
