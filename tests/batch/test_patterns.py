import csv
import json
from collections import Counter

import pytest

from rootstep import read
from rootstep.insights.totals import Spread, spread_of
from rootstep.reports.blocks import Point, Table, as_markdown, as_terminal
from rootstep.reports.sheets import csv_line
from tests.batch.shop import as_json, idle, right, rootstep, save, trial, wrong_item

WRONG_ITEM = "`update_order` is called with the wrong `item`"


@pytest.fixture
def runs(tmp_path):
    failures = [wrong_item("a", "W1"), wrong_item("b", "W1"), wrong_item("c", "W2"), idle("d", "W2")]
    save(tmp_path / "runs/failures.jsonl", *failures, idle("lonely", "W3"))
    save(tmp_path / "runs/successes.jsonl", right("e", "W1"), right("f", "W1"), right("g", "W2"))
    return tmp_path / "runs"


def test_failures_are_ranked_by_root_cause(runs):
    found = as_json("patterns", runs)
    first, second = found["patterns"]
    assert (first["name"], first["runs"], first["share"], first["tasks"]) == (WRONG_ITEM, 3, 0.6, 2)
    assert first["tool"] == "update_order"
    assert [example["run"] for example in first["examples"]] in (["a", "c"], ["c", "a"])
    assert "B-7" in first["examples"][0]["evidence"][0]["quote"]
    assert second["kind"] == "missing-write"
    assert [group["examples"][0]["run"] for group in found["unexplained"]] == ["lonely"]
    assert found["totals"]["kinds"] == {"wrong-write": 3, "missing-write": 1, "unexplained": 1}
    assert found["totals"]["faults"] == {"agent": 4, "unknown": 1}


def test_successes_are_contrasted_too_so_that_a_harmless_habit_shows(tmp_path):
    order, note = ("update_order", {"item": "B-9"}), ("add_note", {"tag": "seen"})
    trials = []
    for task in ("W1", "W2", "W3"):
        trials += [trial(f"plain-{task}", task, order, outcome="succeeded")]
        trials += [trial(f"noting-{task}", task, order, note, outcome="succeeded")]
    trials += [trial("good", "W4", order, outcome="succeeded"), trial("bad", "W4", order, note)]
    trials += [wrong_item("other", "W1"), wrong_item("another", "W2")]
    path = save(tmp_path / "runs.jsonl", *trials)
    [habit] = [pattern for pattern in as_json("patterns", path)["patterns"] if pattern["tool"] == "add_note"]
    assert (habit["in_failures"], habit["in_successes"]) == ({"runs": 1, "of": 3}, {"runs": 3, "of": 6})
    assert "(common) 3" in rootstep("patterns", path).stdout


def test_what_was_not_recorded_is_unknown_and_not_zero(tmp_path):
    found = as_json("patterns", save(tmp_path / "runs.jsonl", wrong_item("a", "W1"), right("b", "W1")))
    assert found["patterns"][0]["in_successes"] is None
    assert found["totals"]["spent"] == {
        "steps": {"runs": 1, "after": 2, "total": 6},
        "tokens": None,
        "cost": None,
    }


def test_tokens_after_the_critical_step_are_counted(tmp_path):
    failed = wrong_item("a", "W1")
    for message in failed["messages"][1::2]:
        message["usage"] = {"prompt_tokens": 100, "completion_tokens": 10}
    found = as_json("patterns", save(tmp_path / "runs.jsonl", failed, right("b", "W1")))
    assert found["totals"]["spent"]["tokens"] == {"runs": 1, "after": 110, "total": 330}


def test_spread():
    assert spread_of(Counter({1: 5, 4: 4, 30: 1})) == Spread(10, 1, 4, 30)


def test_the_report_in_a_terminal_and_in_markdown(runs):
    text, markdown = rootstep("patterns", runs).stdout, rootstep("patterns", runs, "--markdown").stdout
    assert text.startswith("5 failures in 8 runs. 2 patterns explain 4 of them\n")
    assert f"1. {WRONG_ITEM}" in text
    assert f"| 1 | 3 | 60% | 2 | 0 | {WRONG_ITEM} |" in markdown
    assert rootstep("patterns", runs / "successes.jsonl").stdout.startswith("No failure found in 3 runs")


def test_out_writes_each_table_as_json_and_csv(runs, tmp_path):
    (runs / "torn.json").write_text('{"messages": [')
    save(runs / "sly.jsonl", wrong_item("=cmd()", "W1"))
    assert rootstep("patterns", runs, "--out", tmp_path / "out").exit_code == 3
    tables = {}
    for name in ("patterns", "phases", "candidates", "unreadable"):
        with (tmp_path / f"out/{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            tables[name] = list(csv.DictReader(file))
        rows = json.loads((tmp_path / f"out/{name}.json").read_bytes())
        assert [list(row) for row in rows] == [list(row) for row in tables[name]] != []
    assert tables["unreadable"][0]["source"].endswith("torn.json")
    assert {row["run"] for row in tables["candidates"]} == {"a", "b", "c", "d", "lonely", "'=cmd()"}
    assert {row["cause_key"] for row in tables["candidates"]} == {row["key"] for row in tables["patterns"]}


def test_nothing_readable_prints_no_report_and_still_lists_the_files(tmp_path):
    (tmp_path / "torn.json").write_text("{")
    result = rootstep("patterns", tmp_path / "torn.json", "--out", tmp_path / "out")
    assert (result.exit_code, result.stdout) == (2, "")
    assert len(json.loads((tmp_path / "out/unreadable.json").read_bytes())) == 1


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("=1+1", "'=1+1"),
        ("\t@SUM(A1)", "'@SUM(A1)"),
        ("a;+1", "a;'+1"),
        ("＝1", "'＝1"),
        (-3, "-3"),
        ("a-b", "a-b"),
    ],
)
def test_text_never_becomes_a_formula(cell, written):
    assert csv_line([cell]) == f"{written}\r\n".encode()


def test_a_runs_text_stays_text():
    sly = "\x1b[2J | <img src=x> [a](b) `x`` <b> `ok_name`"
    blocks = [Table(("a", "b"), [(sly, sly)]), [Point("p", sly, [sly])], sly]
    assert "\x1b[2J" not in as_terminal(blocks)
    assert as_markdown([sly]) == r"\\x1b\[2J \| \<img src=x\> \[a\](b) \`x\`\` \<b\> `ok_name`"


def test_real_runs_give_patterns_whose_quotes_are_verbatim(shared):
    path = shared / "runs/tau2/airline_o4mini.json.gz"
    runs = {run.id: run for run in read(path)}
    found = as_json("patterns", path)
    failed = sum(run.outcome == "failed" for run in runs.values())
    assert sum(pattern["runs"] for pattern in found["patterns"] + found["unexplained"]) == failed
    examples = [example for pattern in found["patterns"] for example in pattern["examples"]]
    quotes = [(runs[e["run"]], q) for e in examples for q in e["evidence"] if q["step"] is not None]
    assert len(quotes) > 10
    assert all(quote["quote"] in run.by_number[quote["step"]].text for run, quote in quotes)
