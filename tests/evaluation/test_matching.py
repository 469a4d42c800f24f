"""Labels stay with the run, the step and the twins that the labeller saw."""

import json
import shutil
from pathlib import Path

import pytest

from rootstep.cli.demo import EXAMPLES
from tests.store.samples import printed, rootstep, write

LABELS = "rootstep-labels.jsonl"
RUN = "exchange-trial-1"
FILE = Path("v1", f"{RUN}.json")


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("v1").mkdir()
    for trial in (1, 2):
        shutil.copy(EXAMPLES / f"exchange-trial-{trial}.json", "v1")


def exact(*arguments):
    [scores] = printed("eval", *arguments, "--json")
    return scores["sets"][-1]["methods"]["rootstep"]["exact"]["share"]


def edit(change):
    document = json.loads(FILE.read_text(encoding="utf-8"))
    change(document["messages"])
    FILE.write_text(json.dumps(document), encoding="utf-8")
    rootstep("ingest", "v1", "--store", "runs.db", "-j", 1)


@pytest.fixture
def labelled():
    """Step 8 is confirmed, in a labels file and in a store."""
    rootstep("ingest", "v1", "--store", "runs.db", "-j", 1)
    for runs in ("v1", "runs.db"):
        assert "step 8" in rootstep("label", runs, "--run", RUN, "--confirm").stdout


def test_everything_follows_a_step_that_moves(labelled):
    def greet(messages):
        messages[2:2] = [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Hi."}]

    edit(greet)
    [row] = printed("export", "runs.db", "--as", "labels")
    assert (row["step"], row["step_id"]) == (10, "s10")
    assert exact(LABELS, "v1") == exact("runs.db") == 1
    for runs in ("v1", "runs.db"):
        assert "hit rate: 100%" in rootstep("label", runs).stdout


def test_nothing_uses_a_label_whose_step_says_something_else(labelled):
    edit(lambda messages: messages[8].update(content="Something else."))
    done = rootstep("eval", LABELS, "v1")
    assert done.exit_code == 2 and "no longer has the step" in done.stderr
    assert "file or step is gone" in rootstep("label", "v1").stderr
    assert exact("runs.db") == 1  # The store still holds the run that was labelled.


@pytest.mark.parametrize("command", ["eval", "train"])
def test_missing_twins_are_warned_of_only_where_there_were_some(labelled, command):
    assert "1 run had twins" in rootstep(command, LABELS).stderr
    assert "twins" not in rootstep(command, LABELS, "v1").stderr
    rootstep("label", FILE, "--step", 8)
    assert "twins" not in rootstep(command, LABELS).stderr


def test_a_label_is_not_applied_to_a_namesake_in_another_file(labelled):
    shutil.copytree("v1", "v2")
    done = rootstep("eval", LABELS, "v2")
    assert done.exit_code == 2 and f"not the one in {Path('v2', FILE.name)}" in done.stderr
    shutil.rmtree("v1")
    assert exact(LABELS, "v2") == 1
    write(Path(LABELS), *({"file": f"{old}/a.json", "run": RUN, "step": 8} for old in ("old", "older")))
    assert rootstep("eval", LABELS, "v2").stderr.count("no run matches it") == 2


def test_a_run_is_known_in_a_store_from_any_folder_and_in_an_export(labelled, monkeypatch):
    rootstep("export", "v1", "--out", "all.jsonl")
    write(Path("own.jsonl"), {"file": "all.jsonl", "run": RUN, "step": 8})
    assert exact(LABELS, "all.jsonl") == exact("own.jsonl") == exact("own.jsonl", "all.jsonl") == 1
    monkeypatch.chdir("v1")
    assert exact(f"../{LABELS}", "--store", "../runs.db") == exact("../runs.db") == 1


@pytest.mark.parametrize("file", ["otlp", "moved.json"])
def test_a_label_whose_run_has_no_file_points_to_the_store(labelled, file):
    write(Path(LABELS), {"file": file, "run": RUN, "step": 8})
    assert "--store FILE" in rootstep("eval", LABELS).stderr
    assert exact(LABELS, "--store", "runs.db") == 1
