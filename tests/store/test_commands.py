import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import msgspec
import pytest
from msgspec.structs import replace

from rootstep import read
from rootstep.errors import RootstepError
from rootstep.model import Capture
from rootstep.readers.formats import exported
from rootstep.store import Store, files
from rootstep.workspace.workspace import Workspace
from tests.runs import act, result, run, say, user
from tests.spans.traces import booking, otlp_request
from tests.store.samples import SECRET, chat, everything_in, exchange, printed, rootstep, write
from tests.web.serving import wait_until


@pytest.fixture
def ingest(path):
    def counts(*arguments, **options):
        [answer] = printed("ingest", *arguments, "--store", path, "--json", "-j", 1, **options)
        return answer["new"], answer["changed"], answer["unchanged"], answer["stored"]

    return counts


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that ingestion reads, however recently they were written."""
    names, read_input = [], files.read_input
    monkeypatch.setattr(files, "_CLOCK_TICK_NS", 0)
    monkeypatch.setattr(
        files, "read_input", lambda file, *rest: names.append(file.source) or read_input(file, *rest)
    )
    return names


def test_however_a_path_is_spelt_it_is_ingested_once(ingest, tmp_path):
    write(tmp_path / "runs/a.json", chat())
    (tmp_path / "link").symlink_to("runs")
    assert ingest("runs") == (1, 0, 0, 1)
    for spelling in ("./runs/", tmp_path / "runs/a.json", "link/../link/a.json", "."):
        assert ingest(spelling) == (0, 0, 1, 1)


def test_files_that_are_spelt_alike_stay_apart(ingest, tmp_path, monkeypatch, path):
    for version in ("v1", "v2"):
        write(tmp_path / version / "a.json", chat(version))
        monkeypatch.chdir(tmp_path / version)
        ingest("a.json")
    assert len({run["source"] for run in printed("show", "--store", path, "--json")}) == 2
    assert [ingest("-", input=json.dumps(chat(text)))[-1] for text in "xyx"] == [3, 4, 4]


def test_only_new_and_changed_files_are_read(ingest, parsed, tmp_path):
    write(tmp_path / "runs/a.json", chat())
    write(tmp_path / "runs/b.json", chat())
    ingest("runs")
    parsed.clear()
    before = (tmp_path / "runs/b.json").stat()
    time.sleep(0.02)
    write(tmp_path / "runs/b.json", chat("Hullo."))
    os.utime(tmp_path / "runs/b.json", ns=(before.st_atime_ns, before.st_mtime_ns))
    write(tmp_path / "runs/c.json", chat())
    assert (ingest("runs"), parsed) == ((2, 0, 1, 4), ["runs/b.json", "runs/c.json"])
    assert ingest("runs", "--outcome", "failed") == (0, 3, 0, 4)


def test_a_companion_that_appears_has_its_run_read_again(ingest, parsed, tmp_path):
    write(tmp_path / "runs/traces.jsonl", otlp_request(booking().spans))
    ingest("runs/traces.jsonl")
    ingest("runs/traces.jsonl")
    write(tmp_path / "runs/logs.jsonl", {"resourceLogs": []})
    ingest("runs/traces.jsonl")
    assert len(parsed) == 2


def test_outcome_rows_still_count_as_matched_for_unchanged_files(ingest, parsed, tmp_path, path):
    write(tmp_path / "a.json", chat())
    (tmp_path / "outcomes.csv").write_text("run,outcome\na,failed\n")
    for _ in range(2):
        assert rootstep("ingest", "a.json", "--outcomes", "outcomes.csv", "--store", path).stderr == ""
    assert parsed == ["a.json"]


def test_a_growing_file_doubles_nothing_and_keeps_its_labels(ingest, tmp_path, store):
    write(tmp_path / "log.jsonl", chat("One."))
    ingest("log.jsonl")
    store.label(1, "s1", labeller="ann")
    write(tmp_path / "log.jsonl", chat("One."), chat("Two."))
    ingest("log.jsonl")
    assert [(row.id, row.label_step_id) for row in store.summaries.page()] == [
        ("log-1", "s1"),
        ("log-2", None),
    ]


def test_a_bad_file_is_named_each_time(parsed, tmp_path, path):
    write(tmp_path / "runs/a.json", chat())
    (tmp_path / "runs/b.json").write_text("{")
    for _ in range(2):
        done = rootstep("ingest", "runs", "--store", path)
        assert (done.exit_code, "b.json" in done.stderr, "1 run:" in done.stdout) == (3, True, True)


def test_no_secret_is_ingested_even_from_a_path(ingest, parsed, tmp_path, path):
    write(tmp_path / f"runs/password={SECRET}/a.json", chat(f"Use password={SECRET}"))
    ingest("runs")
    assert ingest("runs") == (0, 0, 1, 1)
    assert SECRET.encode() not in everything_in(path)


def test_a_killed_ingestion_goes_on_with_nothing_lost_or_doubled(tmp_path, path):
    for file in range(200):
        write(tmp_path / f"runs/{file}.jsonl", *(chat(id=f"{file}-{line}") for line in range(4)))
    command = [sys.executable, "-m", "rootstep", "ingest", "runs", "--store", path, "-j", "2"]

    def has_begun():
        with suppress(RootstepError), Store(path) as store:
            return store.summaries.count()

    with subprocess.Popen(command) as process:
        wait_until(has_begun)
        process.kill()
    assert process.returncode < 0
    subprocess.run(command, check=True)
    with Store(path) as store:
        assert (
            len(store.summaries.counts("id")),
            store.summaries.count(),
            Workspace(store).planner.stale(),
        ) == (800, 800, [])


def test_a_store_gives_what_its_files_give(ingest, tmp_path, path):
    successes = [exchange(f"ok-{n}", f"B-{n}", "succeeded", agent=f"v{n % 4}") for n in range(20, 8, -1)]
    runs = [exchange("a", agent="v1"), *successes]
    (tmp_path / "all.jsonl").write_bytes(b"\n".join(msgspec.json.encode(exported.write(run)) for run in runs))
    ingest("all.jsonl")
    for command in ("show", "coverage", "diagnose"):
        assert printed(command, "--store", path, "--json") == printed(command, "all.jsonl", "--json")
    with Store(path) as store:
        stored = json.loads(msgspec.json.encode(Workspace(store).diagnosed(1)[1]))
    assert stored["twin"] and stored == printed("diagnose", path, "--json")[0]


def test_paths_and_a_store_do_not_mix(store, path):
    store.add([exchange("a")])
    for wrong in (
        ["show"],
        ["show", ".", "--store", path],
        ["ingest", "."],
        ["show", path, "--format", "chat"],
    ):
        assert rootstep(*wrong).exit_code == 2


def test_an_export_reads_back_as_the_same_runs(store, path, ingest):
    runs = [exchange("a", source="one"), exchange("a", source="two", capture=Capture(scope="é\u2028"))]
    store.add(runs)
    assert rootstep("export", "--store", path, "--out", "all.jsonl.gz").exit_code == 0
    assert list(read("all.jsonl.gz")) == runs
    assert ingest("all.jsonl.gz") == (0, 0, 2, 2)
    assert rootstep("export", "--store", path, "--out", path).exit_code == 2


def test_a_newer_export_is_refused(path):
    write(path.with_name("new.jsonl"), {"format": "rootstep-export", "version": 2})
    assert "newer Rootstep" in rootstep("show", "new.jsonl").stderr


def test_step_logs_carry_links_and_phases(store, path):
    steps = (
        user("Close my order."),
        act("find_order"),
        result("ORD-7731"),
        act("close_order", id="ORD-7731"),
    )
    store.add([run(*steps, result("Error: locked", status="error"), say("It is closed."))])
    [log] = printed("export", "--store", path, "--as", "step-log")
    assert 2 in log["steps"][3]["dependency_step_ids"]
    assert any("error_phase" in step for step in log["steps"])


def test_labels_are_exported(ingest, store, path, tmp_path):
    write(tmp_path / "a.json", chat(task_id="7"))
    ingest("a.json")
    assert "no labels" in rootstep("export", "--store", path, "--as", "labels").stderr
    store.label(1, None, labeller="ann", note="fine")
    [row] = printed("export", "--store", path, "--as", "labels")
    assert list(row) == [
        "file",
        "run",
        "task",
        "set",
        "step",
        "step_id",
        "labeller",
        "why",
        "step_digest",
        "run_digest",
        "twins",
    ]
    assert (row["file"], row["run"], row["step"]) == (str(tmp_path / "a.json"), "a", None)


def test_delete_by_id_leaves_no_trace_and_the_file_can_come_back(ingest, parsed, tmp_path, path):
    write(tmp_path / "runs/a.json", chat("A private remark.", task="A private task."))
    write(tmp_path / "runs/b.json", chat())
    ingest("runs")
    assert rootstep("delete", "a", "--store", path).stdout.startswith("Deleted 1 run.")
    assert b"private" not in everything_in(path)
    assert ingest("runs") == (1, 0, 1, 2)


def test_delete_by_age(store, path):
    old = exchange("old")
    store.add([replace(old, steps=(replace(old.steps[0], time=time.time() - 40 * 86_400),)), exchange("new")])
    assert rootstep("delete", "--older-than", "30d", "--dry-run", "--store", path).stdout.startswith("old\t")
    assert store.summaries.count() == 2
    rootstep("delete", "--older-than", "30d", "--store", path)
    assert [row.id for row in store.summaries.page()] == ["new"]


@pytest.mark.parametrize("wrong", [[], ["--older-than", "30"], ["b", "absent"], ["a"]])
def test_an_unclear_delete_removes_nothing(store, path, wrong):
    store.add([exchange("a", source="one"), exchange("a", source="two"), exchange("b")])
    assert (rootstep("delete", *wrong, "--store", path).exit_code, store.summaries.count()) == (2, 3)
    rootstep("delete", "a", "--source", "two", "--store", path)
    assert [row.source for row in store.summaries.find("a")] == ["one"]
