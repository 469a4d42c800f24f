import json
from itertools import islice

import pytest
from click.testing import CliRunner

import rootstep
from rootstep.cli.main import main
from rootstep.cli.output import json_line
from rootstep.readers.formats.slice import write
from rootstep.replay import slice_run
from rootstep.replay.fork import Unreplayable, prefix_of

SECRET = "sk-ant-api03-" + "aB3dE6gH9k" * 5


def exchange(name, answer, **arguments):
    call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": answer},
    ]


def save(path, account, outcome="failed", known="ACC-48213"):
    messages = [
        {"role": "user", "content": f"Pay the rent. The key is {SECRET}"},
        *exchange("get_weather", "cloudy"),
        *exchange("get_landlord", json.dumps({"account": known})),
        *exchange("get_news", "nothing new"),
        *exchange("pay", "paid", account=account),
    ]
    path.write_text(json.dumps({"task_id": "rent", "outcome": outcome, "messages": messages}))
    return str(path)


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def diagnosed(path):
    return json.loads(cli("diagnose", path, "--json", "-j1").stdout.splitlines()[0])


def test_a_slice_keeps_its_numbers_marks_the_rest_and_gives_the_same_diagnosis(tmp_path):
    source, cut = save(tmp_path / "run.json", "ACC-48231"), tmp_path / "slice.json"
    assert cli("slice", source, "-o", cut).exit_code == 0
    [run] = rootstep.read(cut)
    assert [step.number for step in run.steps] == [0, 3, 4, 7, 8]
    assert [(gap.kind, gap.step, gap.until) for gap in run.gaps] == [("left_out", 1, 2), ("left_out", 5, 6)]
    assert [(d["verdict"], d["critical_step"]) for d in map(diagnosed, (source, cut))] == [("located", 7)] * 2
    assert "cloudy" not in cut.read_text()
    assert SECRET not in cut.read_text()
    with pytest.raises(Unreplayable, match="left_out"):
        prefix_of(run, 7)


def test_a_slice_brings_the_twin_that_its_diagnosis_needs(tmp_path):
    (folder := tmp_path / "runs").mkdir()
    save(folder / "bad.json", "ACC-70555", known="ACC-48213 or ACC-70555")
    save(folder / "good.json", "ACC-48213", "succeeded")
    cli("slice", folder, "-o", cut := tmp_path / "slice.json")
    assert [(run.id, len(run.steps)) for run in rootstep.read(cut)][1] == ("good", 2)
    assert diagnosed(cut)["errors"][0]["kind"] == "wrong-write"


def test_in_python_a_slice_is_redacted_by_the_projects_settings(tmp_path, monkeypatch):
    [run] = rootstep.read(save(tmp_path / "run.json", "ACC-48231"))
    (tmp_path / "rootstep.toml").write_text("[redaction]\npatterns = ['rent']")
    monkeypatch.chdir(tmp_path)
    assert "the rent" in run.task and "the rent" not in repr(slice_run(run).run)


def test_it_asks_which_run_is_meant(tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.json", "ACC-48231")
    assert "--run one of:\n  a\n  b" in cli("slice", tmp_path).stderr
    assert "no run has the id `c`" in cli("slice", tmp_path, "--run", "c").stderr
    assert json.loads(cli("slice", tmp_path, "--run", "b").stdout)["run"]["id"] == "b"


def test_real_located_runs_read_back_with_the_same_diagnosis(shared, tmp_path):
    pairs = ((run, rootstep.diagnose(run)) for run in rootstep.read(shared / "runs/labelled/retail"))
    located = list(islice(((run, found) for run, found in pairs if found.verdict == "located"), 3))
    assert located
    for run, found in located:
        (path := tmp_path / "slice.json").write_bytes(json_line(write(slice_run(run).run, (), {})))
        again = rootstep.diagnose(next(rootstep.read(path)))
        assert (again.verdict, again.critical_step) == (found.verdict, found.critical_step)
