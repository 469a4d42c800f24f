"""What a user stored, said or labelled outlasts whatever they do next by default."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from rootstep.cli.demo import EXAMPLES
from rootstep.store import Store
from rootstep.store.replays import add_replay
from tests.store.samples import chat, everything_in, printed, rootstep, write

LABELS = "rootstep-labels.jsonl"
pytestmark = pytest.mark.usefixtures("path")


def ingest(*arguments):
    done = rootstep("ingest", *arguments, "--store", "runs.db", "-j", 1)
    assert done.exit_code == 0, done.stderr


def stored():
    return {run["run"]: run for run in printed("show", "runs.db", "--json")}


def last_words():
    return {id: run["steps"][-1]["text"] for id, run in stored().items()}


def test_a_rotated_file_replaces_no_run_and_moves_no_label():
    write(Path("runs.jsonl"), chat("One."), chat("Two."))
    ingest("runs.jsonl")
    rootstep("label", "runs.db", "--run", "runs-1", "--no-fault")
    write(Path("runs.jsonl"), chat("Three."), chat("Four."))
    for _ in range(2):
        ingest("runs.jsonl")
        assert last_words() == {"runs-1": "One.", "runs-2": "Two.", "runs-1~2": "Three.", "runs-2~2": "Four."}
    assert [row["run"] for row in printed("export", "runs.db", "--as", "labels")] == ["runs-1"]


def test_a_run_that_grew_is_the_same_run():
    run = chat("One.")
    write(Path("last.json"), run)
    ingest("last.json")
    run["messages"] += chat("Two.")["messages"]
    write(Path("last.json"), run)
    ingest("last.json")
    assert last_words() == {"last": "Two."}


def test_a_label_in_a_file_does_not_move_to_the_run_that_took_its_name():
    write(Path("last.json"), chat("One."))
    rootstep("label", "last.json", "--no-fault")
    write(Path("last.json"), chat("Another run."))
    assert "another run than the one that was labelled" in rootstep("eval", LABELS).stderr
    rootstep("label", "last.json", "--step", 1)
    assert [json.loads(line)["step"] for line in Path(LABELS).read_text().splitlines()] == [None, 1]


@pytest.mark.parametrize(
    ("options", "private"),
    [(["--redact-personal"], "ann.lee@corp.io"), (["--redact", "Project [A-Z][a-z]+"], "Project Osprey")],
)
@pytest.mark.parametrize("grows", [False, True])
def test_an_ingestion_that_says_nothing_undoes_nothing(options, private, grows):
    run = chat(f"I wrote to {private} about it.")
    write(Path("a.json"), run)
    ingest("a.json", "--outcome", "failed", *options)
    rootstep("label", "runs.db", "--step", 1)
    run["messages"] += chat(f"Again, {private}.")["messages"] * grows
    write(Path("a.json"), run)
    ingest("a.json")
    assert [(run["outcome"], len(run["steps"])) for run in stored().values()] == [("failed", 2 + 2 * grows)]
    assert private.encode() not in everything_in(Path("runs.db"))
    assert [row["step"] for row in printed("export", "runs.db", "--as", "labels")] == [1]


def test_further_redaction_keeps_the_run_and_its_label():
    write(Path("a.json"), chat("I wrote to ann.lee@corp.io."))
    ingest("a.json")
    rootstep("label", "runs.db", "--step", 1)
    ingest("a.json", "--redact-personal")
    assert last_words() == {"a": "I wrote to [email#1]."}
    assert [row["step"] for row in printed("export", "runs.db", "--as", "labels")] == [1]


def test_a_given_outcome_outlasts_the_sources_until_another_is_given():
    write(Path("a.json"), chat(outcome="succeeded"))
    for table, expected in (("failed", "failed"), (None, "failed"), ("succeeded", "succeeded")):
        Path("outcomes.csv").write_text(f"run,outcome\na,{table}\n")
        ingest("a.json", *(["--outcomes", "outcomes.csv"] if table else []))
        assert stored()["a"]["outcome"] == expected


def test_a_time_that_counts_from_the_runs_start_is_not_its_age():
    steps = [{"step_id": 1, "action_type": "tool_call", "tool_name": "ls", "timestamp": 0.5}]
    write(Path("log.json"), {"run_id": "a", "steps": steps})
    ingest("log.json")
    assert "Deleted 0 runs" in rootstep("delete", "--older-than", "90d", "--store", "runs.db").stdout


@pytest.mark.parametrize("form", ["step-log", "runs", "otlp-json"])
def test_an_export_replaces_only_what_it_holds_itself(form):
    for name in "ab":
        write(Path(f"{name}.chat.json"), chat(name, id=name))
        assert rootstep("export", f"{name}.chat.json", "--as", form, "--out", f"{name}.json").exit_code == 0
    before = Path("a.json").read_bytes()
    done = rootstep("export", "--as", form, "--out", "a.json", "b.json")
    assert (done.exit_code, Path("a.json").read_bytes()) == (2, before)
    assert rootstep("export", "a.chat.json", "b.chat.json", "--as", form, "--out", "a.json").exit_code == 0


@pytest.mark.parametrize("command", [["export", "--out"], ["slice", "--out"], ["diagnose", "--html"]])
def test_no_output_replaces_labels_or_notes(command):
    payout = EXAMPLES / "payout.json"
    rootstep("label", payout, "--confirm")
    Path("notes.html").write_text("<!doctype html><title>Mine</title>")
    for name in (LABELS, "notes.html"):
        before = Path(name).read_bytes()
        assert (rootstep(*command, name, payout).exit_code, Path(name).read_bytes()) == (2, before)


def test_two_commands_may_label_into_one_file():
    write(Path("runs.jsonl"), *(chat(f"Run {n}.") for n in range(30)))
    command = [
        sys.executable,
        "-m",
        "rootstep",
        "label",
        "runs.jsonl",
        *(f"--run=runs-{n + 1}" for n in range(30)),
    ]
    both = [
        subprocess.Popen([*command, "--labeller", name], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for name in ("ann", "bo")
    ]
    for process in both:  # Both are ready before either gets its answers.
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"x\n" * 30)
        process.stdin.flush()
    assert [process.communicate()[0].count(b"saved in") for process in both] == [30, 30]
    assert len(Path(LABELS).read_text().splitlines()) == 60


@pytest.mark.parametrize("absolute", [False, True])
def test_labels_move_with_their_project(tmp_path, monkeypatch, absolute):
    for version in ("v1", "v2"):
        write(tmp_path / "old" / version / "a.json", chat(version))
    monkeypatch.chdir("old")
    for version in ("v1", "v2"):
        rootstep("label", version, "--step", 1)
    if absolute:  # As an earlier release wrote them.
        Path(LABELS).write_text(Path(LABELS).read_text().replace('"file":"', f'"file":"{tmp_path}/old/'))
    monkeypatch.chdir(shutil.move(tmp_path / "old", tmp_path / "new"))
    assert "Every run has a label." in rootstep("label", "v1", "v2").stdout


def test_a_blank_step_is_no_label():
    write(Path("runs.jsonl"), chat(id="a"), chat(id="b"), chat(id="c"))
    Path("labels.csv").write_text("run,step,labeller\na,1,ann\nb,,ann\nc,none,ann\n")
    [scores] = printed("eval", "labels.csv", "runs.jsonl", "--json")
    assert (scores["sets"][-1]["runs"], scores["false_alarms"]["no fault"]["located"]["runs"]) == (1, 1)


@pytest.mark.parametrize("given", ["project/runs", "project", ".", "project/runs/a.json"])
def test_a_projects_redaction_holds_from_any_folder(given):
    write(Path("project/runs/a.json"), chat("Ask ann.lee@corp.io about Osprey."))
    Path("project/rootstep.toml").write_text('[redaction]\npersonal_data = true\npatterns = ["Osprey"]\n')
    for command in ("show", "export"):
        assert "Ask [email#1] about [secret#1]." in rootstep(command, given).stdout
    assert "Osprey" in rootstep("show", given, "--no-redact").stdout


@pytest.mark.parametrize("given", ["folder", "file.json", "links", "folder/../runs", "folder/moved.json"])
def test_a_projects_redaction_holds_through_links(given):
    for file in ("project/runs/a.json", "archive/b.json"):
        write(Path(file), chat("Ask about Osprey."))
    Path("project/rootstep.toml").write_text('[redaction]\npatterns = ["Osprey"]\n')
    Path("links").mkdir()
    for link, target in {
        "folder": "project/runs",
        "file.json": "folder/a.json",
        "links/file.json": "../project/runs/a.json",
        "links/folder": "../project/runs",
        "project/runs/moved.json": "../../archive/b.json",
    }.items():
        Path(link).symlink_to(target)
    for command in ("show", "export"):
        shown = rootstep(command, given).stdout
        assert "Ask about [secret#1]." in shown
        assert "Osprey" not in shown


def talk(*texts, **fields):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)], **fields}


@pytest.mark.parametrize("later", [[], ["--redact", "Falcon"], ["--no-redact"]])
def test_redaction_holds_for_new_values_steps_and_runs(later):
    write(Path("a.jsonl"), talk("Badge 123456.", id="a"))
    ingest("a.jsonl", "--redact-personal", "--redact", r"Badge (\d+)", "--redact", "Osprey")
    grown = talk("Badge 123456.", "Badge 654321 of bo@corp.io, in Osprey.", id="a")
    write(Path("a.jsonl"), grown, talk("Badge 777777.", id="b"))
    ingest("a.jsonl", *later)
    assert last_words() == {"a": "Badge [secret#2] of [email#1], in [secret#3].", "b": "Badge [secret#1]."}
    assert b"Osprey" not in everything_in(Path("runs.db"))


def test_redaction_ends_with_a_files_runs_and_binds_no_other_file():
    for name in "ab":
        write(Path(f"{name}.json"), chat("Osprey"))
    ingest("a.json", "--redact", "Osprey")
    ingest("a.json", "b.json")
    assert last_words() == {"a": "[secret#1]", "b": "Osprey"}
    rootstep("delete", "a", "--store", "runs.db")
    ingest("a.json")
    assert last_words() == {"a": "Osprey", "b": "Osprey"}


def test_a_file_is_refused_while_its_patterns_cannot_be_read():
    write(Path("a.json"), talk("Badge 123456."))
    ingest("a.json", "--redact", r"\d{6}")
    Path("runs.db-secrets").unlink()
    write(Path("a.json"), talk("Badge 123456.", "Badge 654321."))
    assert "runs.db-secrets" in rootstep("ingest", "a.json", "--store", "runs.db").stderr
    assert last_words() == {"a": "Badge [secret#1]."}
    ingest("a.json", "--redact", r"\d{6}")
    ingest("a.json")
    assert last_words() == {"a": "Badge [secret#2]."}


@pytest.mark.parametrize("fields", [{}, {"id": "a"}])
@pytest.mark.parametrize("step", [0, 2])
@pytest.mark.parametrize("exported", [False, True])
def test_a_secret_that_a_later_step_gives_away_leaves_the_store(fields, step, exported):
    texts = ["Log in.", "With what?", "You know.", "Is that a name?"]
    texts[step] = "Use Otter-Desk77"
    for more in ([], ["No, password: Otter-Desk77"]):
        write(Path("a.json"), talk(*texts, *more, **fields))
        Path("export.jsonl").write_text(rootstep("export", "a.json").stdout)
        ingest("export.jsonl" if exported else "a.json")
        if not more:
            rootstep("label", "runs.db", "--step", step, "--note", "Otter-Desk77 is no name")
    assert last_words() == {"a": "No, password: [password#1]"}
    [label] = printed("export", "runs.db", "--as", "labels")
    assert (label["step"], label["why"]) == (step, "[secret#1] is no name")
    assert b"Otter" not in everything_in(Path("runs.db"))


def test_a_secret_that_a_later_step_gives_away_leaves_the_replays():
    write(Path("a.json"), talk("Use Otter-Desk77"))
    ingest("a.json")
    with Store("runs.db", write=True) as store:
        run = store.run(store.summaries.keys()[0])
        add_replay(store, replace(run, id="again", replay_of="a"), run)
    write(Path("a.json"), talk("Use Otter-Desk77", "So, password: Otter-Desk77"))
    ingest("a.json")
    assert last_words() == {"a": "So, password: [password#1]", "again": "Use [secret#1]"}


@pytest.mark.parametrize("before", ["Use Heron-Lamp88", "Use the usual one"])
def test_a_placeholder_makes_no_other_run_the_same(before):
    write(Path("a.json"), talk("Log in.", "With what?", before))
    ingest("a.json")
    write(Path("a.json"), talk("Log in.", "With what?", "Use Otter-Desk77", "So, password: Otter-Desk77"))
    ingest("a.json")
    assert last_words() == {"a": before, "a~2": "So, password: [password#1]"}
