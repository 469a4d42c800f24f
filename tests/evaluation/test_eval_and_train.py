import json

import pytest
from click.testing import CliRunner

from rootstep.cli.main import main
from rootstep.evaluation.fitting import folds
from rootstep.evaluation.metrics import wilson


def rootstep(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)])


def printed(*arguments):
    outcome = rootstep(*arguments, "--json")
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


@pytest.fixture
def labels(tmp_path):
    """A team whose runs always go wrong at a question, which the shipped weights do not expect."""
    rows = []
    for n in range(30):
        step = 1 + n % 4
        lines = [
            "Shall we?" if at == step else "Working through the long list of things." for at in range(1, 6)
        ]
        messages = [
            {"role": "user", "content": f"Job {n}"},
            *({"role": "assistant", "content": c} for c in lines),
        ]
        (tmp_path / f"run{n}.json").write_text(json.dumps(messages))
        rows.append({"file": f"run{n}.json", "step": step, "set": "ab"[n % 2]})
    path = tmp_path / "labels.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_scores_each_set_beside_the_simple_rules(labels):
    sets = printed("eval", labels)["sets"]
    assert [(scores["name"], scores["runs"]) for scores in sets] == [("a", 15), ("b", 15), ("all", 30)]
    methods = sets[-1]["methods"]
    assert list(methods) == ["rootstep", "position and length", "first step", "last step", "longest step"]
    first = methods["first step"]
    assert (first["exact"]["share"], first["top3"]["share"], first["within3"]["share"]) == (0.2667, 0.7667, 1)


def test_training_learns_a_teams_labels(labels, tmp_path):
    weights = tmp_path / "weights.json"
    report = printed("train", labels, "--out", weights)
    assert report["better"]
    assert report["before"]["exact"]["share"] < 0.2 < 0.8 < report["after"]["exact"]["share"]
    assert (
        printed("diagnose", tmp_path / "run2.json", "--outcome", "failed", "--weights", weights)[
            "critical_step"
        ]
        == 3
    )
    again = rootstep("train", labels, "--weights", weights, "--out", tmp_path / "again.json")
    assert "are no better" in again.stdout


def test_cross_validation_reports_sets_left_out_and_groups(labels):
    report = printed("eval", labels, "--cross-validate")
    assert list(report["left_out_set"]) == ["a", "b", "all"]
    assert report["left_out_verdicts"]["located"]["runs"] == report["left_out_set"]["all"]["exact"]["runs"]
    assert "wording" in report["without_group"]
    assert "without a group" in rootstep("eval", labels, "--cross-validate").stdout


def test_no_task_is_on_both_sides():
    tasks = [f"t{n % 7}" for n in range(40)]
    splits = folds(tasks)
    assert len(splits) == 5 and all(splits)
    assert sorted(task for tested in splits for task in tested) == sorted(set(tasks))


def test_a_spreadsheet_of_labels_with_a_bad_row_and_a_sound_run(labels, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        "File;Step;Also\nrun0.json;1;2, 3\nrun1.json;none;\nrun2.json;99;\n", encoding="utf-8-sig"
    )
    outcome = rootstep("eval", sheet, "--json")
    report = json.loads(outcome.stdout)
    assert outcome.exit_code == 3
    assert "sheet.csv, line 4: the run has no step 99" in outcome.stderr
    assert report["sets"][0]["runs"] == 1
    assert report["false_alarms"]["no fault"]["located"] == {"share": 0, "low": 0, "high": 0.7935, "runs": 1}


def test_too_few_labels_to_train(labels):
    labels.write_text('{"file": "run0.json", "step": 1}')
    assert "at least 5 tasks" in rootstep("train", labels).stderr


def test_bad_weights_are_named(labels):
    outcome = rootstep("eval", labels, "--weights", labels)
    assert outcome.exit_code == 2
    assert "labels.jsonl: not a file of weights" in outcome.stderr


def test_the_interval_is_wilsons():
    interval = wilson(0.5, 100)
    assert (interval.low, interval.high) == (0.4038, 0.5962)


def test_the_shipped_weights_are_reproducible(shared, tmp_path):
    from rootstep.diagnosis.ranking import load_weights, shipped_weights

    report = printed(
        "train",
        shared / "runs/labelled-steps.jsonl",
        "--from-scratch",
        "--extra",
        shared / "runs/tau2-oracle.jsonl",
        "--out",
        tmp_path / "w.json",
    )
    assert load_weights(tmp_path / "w.json").features == pytest.approx(shipped_weights().features, abs=0.05)
    assert report["after"]["exact"]["share"] >= 0.28
    assert report["after"]["top3"]["share"] >= 0.60


def test_weak_labels_are_fitted_on_but_not_scored(labels, tmp_path):
    rows = labels.read_text().splitlines()
    weak = tmp_path / "weak.jsonl"
    weak.write_text("\n".join(rows[10:]))
    labels.write_text("\n".join(rows[:10]))
    printed("train", labels, "--out", tmp_path / "alone.json")
    report = printed("train", labels, "--extra", weak, "--out", tmp_path / "both.json")
    alone, both = (
        json.loads((tmp_path / name).read_text())["features"] for name in ("alone.json", "both.json")
    )
    assert report["after"]["exact"]["runs"] == 10
    assert both["asks"] > alone["asks"]


def test_a_store_s_labels_need_no_export(labels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "again").mkdir()
    (tmp_path / "again/run0.json").write_text(json.dumps([{"role": "user", "content": "A namesake"}]))
    rootstep("ingest", ".", "--store", "kept.db")
    assert "holds no labels" in rootstep("eval", "--store", "kept.db").stderr
    for row in map(json.loads, labels.read_text().splitlines()):
        assert (
            rootstep("label", "kept.db", "--run", f"{row['file']}#run", "--step", row["step"]).exit_code == 0
        )
    expected = printed("eval", labels)["sets"][-1]["methods"]
    monkeypatch.chdir("again")
    assert printed("eval", "--store", "../kept.db")["sets"][-1]["methods"] == expected
    assert printed("eval", "../kept.db", "--run", "run7")["sets"][-1]["runs"] == 1
    trained = rootstep("train", "--store", "../kept.db")
    assert "30 labelled runs" in trained.stdout and "wrote rootstep-weights.json" in trained.stderr
    assert "Give LABELS" in rootstep("eval").stderr
