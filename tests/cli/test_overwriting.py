"""No output takes the place of an input, a trace or a store, and each is announced."""

from pathlib import Path

import pytest

from tests.batch.shop import rootstep

pytestmark = pytest.mark.usefixtures("runs")

WRITERS = {
    "diagnose": ("diagnose", "runs/b.jsonl", "--html"),
    "export": ("export", "runs/b.jsonl", "--out"),
    "export-otlp": ("export", "runs/b.jsonl", "--as", "otlp", "-o"),
    "export-step-log": ("export", "runs/b.jsonl", "--as", "step-log", "-o"),
    "slice": ("slice", "runs/b.jsonl", "-o"),
    "train": ("train", "labels.csv", "runs/b.jsonl", "-o"),
}
writers = pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)


def assert_spared(path, cause, *command):
    before = Path(path).read_bytes()
    refused = rootstep(*command)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert f"which {cause}" in refused.stderr
    assert Path(path).read_bytes() == before


@writers
def test_a_trace_that_a_glob_gave_in_place_of_the_forgotten_name(command):
    assert_spared("runs/a.jsonl", "holds runs (chat)", *command, "runs/a.jsonl")


@writers
def test_an_input_by_any_spelling(command):
    Path("link").symlink_to("runs/b.jsonl")
    Path("outcomes.csv").write_text("run,outcome\nsecond-failure,failed\n")
    for spelling in ("runs/../runs/b.jsonl", "link", "outcomes.csv"):
        assert_spared(spelling, "is an input", *command, spelling, "--outcomes", "outcomes.csv")


@writers
def test_a_store_of_any_name(command):
    rootstep("ingest", "runs", "--store", "kept")
    assert_spared("kept", "is a store", *command, "kept")


def test_an_earlier_export_that_is_read_from_its_folder():
    assert (
        rootstep("export", "runs", "-o", "runs/all.jsonl").stderr
        == "rootstep: wrote 4 runs to runs/all.jsonl\n"
    )
    assert_spared("runs/all.jsonl", "is an input", "export", "runs", "-o", "runs/all.jsonl")


def test_a_page_replaces_nothing_but_a_page():
    Path("notes.txt").write_text("To do")
    assert_spared("notes.txt", "is not a page of Rootstep's", "diagnose", "runs", "--html", "notes.txt")


def test_labels_and_weights_are_inputs():
    Path("labels.csv").write_text("run,step\nfirst-failure,3\n")
    Path("w.json").write_text("{}")
    for name in ("labels.csv", "w.json"):
        assert_spared(name, "is an input", "train", "labels.csv", "runs", "--weights", "w.json", "-o", name)


def test_the_sheets_of_patterns_and_a_labels_file_spare_traces():
    Path("runs/a.jsonl").rename("patterns.json")
    assert_spared("patterns.json", "holds runs", "patterns", "runs", "--out", ".")
    assert not Path("candidates.csv").exists()
    assert_spared(
        "patterns.json", "holds runs", "label", "runs/b.jsonl", "--confirm", "--labels", "patterns.json"
    )


@pytest.mark.parametrize(
    "command",
    [
        *((*command, "out") for name, command in WRITERS.items() if name != "train"),
        ("export", "runs", "-o", "out.gz"),
        ("diagnose", "runs", "--html", "runs/out.html"),
        ("patterns", "runs", "-o", "out"),
    ],
)
def test_an_output_is_announced_and_replaces_the_last_one(command):
    for _ in range(2):
        done = rootstep(*command)
        assert done.exit_code == 0, done.stderr
        assert any("wrote" in line and line.endswith(command[-1]) for line in done.stderr.splitlines())
