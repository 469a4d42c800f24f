"""`rootstep label`, and where labels are kept."""

import json
import shutil
from pathlib import Path

import pytest

from rootstep.cli.demo import EXAMPLES
from tests.store.samples import SECRET, chat, printed, rootstep, write

LABELS = Path("rootstep-labels.jsonl")
PAYOUT = ("runs", "--run", "payout-november")


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    for name in ("payout", "exchange-trial-1", "restock"):
        shutil.copy(EXAMPLES / f"{name}.json", "runs")


def saved(*fields):
    rows = map(json.loads, LABELS.read_text(encoding="utf-8").splitlines())
    return [tuple(row[field] for field in fields) for row in rows]


def test_it_asks_about_the_least_certain_first_and_goes_on_where_it_stopped():
    first = rootstep("label", "runs", input="?\nv 3\n99\n2 wrong order\nq\n")
    assert first.exit_code == 0 and "OR-73315" in first.stdout and "has no step 99" in first.stderr
    assert saved("run", "step", "why") == [("exchange-trial-1", 2, "wrong order")]
    second = rootstep("label", "runs", input="c\nc\nx\n")
    assert "exchange-trial-1" not in second.stdout and "no step to confirm" in second.stderr
    assert saved("step") == [(2,), (12,), (None,)]
    assert "hit rate: 50% (1 of 2" in second.stdout and "false alarms: 100% (1 of 1" in second.stdout


def test_skipping_and_the_end_of_input_label_nothing():
    done = rootstep("label", "runs", input="s\n")
    assert done.exit_code == 0 and "3 runs left" in done.stdout and not LABELS.exists()


def test_an_answer_replaces_only_the_same_person_s():
    rootstep("label", *PAYOUT, "--step", "20", "--labeller", "ana")
    rootstep("label", *PAYOUT, "--no-fault", "--labeller", "bo")
    done = rootstep("label", *PAYOUT, "--confirm", "--labeller", "ana", "--note", f"password={SECRET}")
    assert str(LABELS.absolute()) in done.stdout and SECRET not in LABELS.read_text()
    assert saved("labeller", "step") == [("bo", None), ("ana", 12)]
    rootstep("label", *PAYOUT, "--remove", "--labeller", "bo")
    assert saved("labeller") == [("ana",)]


def test_eval_reads_the_labels_of_files_and_of_a_store_that_was_ingested_again():
    rootstep("label", "runs/payout.json", "--confirm")
    rootstep("ingest", "runs", "--store", "runs.db")
    rootstep("label", "--store", "runs.db", *PAYOUT[1:], "--confirm")
    payout = Path("runs/payout.json")
    payout.write_text(payout.read_text().replace("design team", "art team"))
    assert "1 changed" in rootstep("ingest", "runs", "--store", "runs.db").stdout
    rootstep("export", "--store", "runs.db", "--as", "labels", "--out", "exported.jsonl")
    for labels in (LABELS, "exported.jsonl"):
        [scores] = printed("eval", labels, "--json")
        assert scores["sets"][-1]["methods"]["rootstep"]["exact"]["share"] == 1


def test_a_labels_file_from_elsewhere_is_used_and_its_lines_are_kept():
    lines = '{"file": "runs/payout.json",  "step": "12", "also": [20]}\r\n{"file": "gone.json", "step": 1}'
    LABELS.write_bytes(lines.encode("utf-8-sig"))
    done = rootstep("label", "runs", input="x\nq\n")
    assert "1 of 2" in done.stdout and "1 label whose file or step is gone" in done.stderr
    assert LABELS.read_text().splitlines()[:2] == lines.splitlines()


@pytest.mark.parametrize("content", [b"run,step\na,1\n", b'{"messages": []}', "{}".encode("utf-16")])
def test_a_file_that_is_not_labels_is_refused_and_left_alone(content):
    LABELS.write_bytes(content)
    done = rootstep("label", *PAYOUT, "--confirm")
    assert done.exit_code == 2 and str(LABELS) in done.stderr and LABELS.read_bytes() == content


def test_a_label_that_cannot_be_written_does_not_count():
    done = rootstep("label", "runs/payout.json", "--labels", "runs/payout.json/labels.jsonl", input="c\nq\n")
    assert "not saved: cannot write" in done.stderr and "1 run left" in done.stdout


def test_a_run_s_text_sends_no_escape_code():
    write(Path("evil.json"), chat("\x1b[2J\x9b1m", id="\x1b]0;x\x07", outcome="failed"))
    done = rootstep("label", "evil.json", input="v\nv 1\nc\n")
    assert "saved in" in done.stdout and not {"\x1b", "\x9b", "\x07"} & set(done.stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("label", "runs", "--confirm"), "name one with --run"),
        (("label", *PAYOUT, "--confirm", "--no-fault"), "only one of"),
        (("label", *PAYOUT, "--note", "why"), "--note needs"),
        (("label", *PAYOUT, "--remove"), "has no label by"),
        (("label", "runs", "--run", "other", "--confirm"), "no run has the id `other`"),
        (("label", "--store", "none.db"), "no such store"),
        (("label", "--store", "none.db", "--outcome", "failed"), "--outcome is for files"),
        (("view", "absent.json", "--port", "0"), "nothing could be read"),
        (("view", "runs", "--port", "0", "--records", "absent.csv"), "absent.csv"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(arguments, message):
    done = rootstep(*arguments)
    assert done.exit_code == 2 and message in done.stderr and not LABELS.exists()


def test_the_prompt_says_what_is_wrong_with_an_answer():
    said = rootstep("label", *PAYOUT, input="yes\n\n99\nv last\n").stderr.splitlines()
    assert said == [
        "rootstep: not saved: `yes` is neither a step's number nor one of these keys",
        "rootstep: not saved: no answer",
        "rootstep: not saved: the run has no step 99. Its steps go from 0 to 40",
        "rootstep: `last` is not a step's number",
    ]
