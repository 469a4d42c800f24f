"""Paths, a store, the viewer and Python all ask one workspace, and so agree."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from starlette.testclient import TestClient

import rootstep as package
from rootstep.insights.comparison import compare
from rootstep.insights.patterns import find_patterns
from rootstep.insights.versions import VersionFilter
from rootstep.reports.html.addresses import Served
from rootstep.store import Store
from rootstep.web.catalogue import Catalogue
from rootstep.web.pages import Pages
from rootstep.web.viewer import viewer_app
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.label_file import LabelFile
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Workspace
from tests.batch.shop import as_json, idle, right, rootstep, save, trial, wrong_item
from tests.store.samples import printed

PATHS, STORE = ("old.jsonl", "new.jsonl"), ("--store", "runs.db")


def plain(value):
    return json.loads(msgspec.json.encode(value))


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = trial("other-way", "W1", ("update_order", {"order": "W1", "item": "B-7"}), outcome="succeeded")
    save(Path(PATHS[0]), right("a", "W1"), right("b", "W2"), right("c", "W3"), idle("d", "W3"))
    unknown = trial("unknown", "W3", ("get_item", {"item": "B-7"}), outcome=None, agent="v2")
    save(Path(PATHS[1]), wrong_item("e", "W1", agent="v2"), other | {"agent": "v2"}, idle("f", "W2"), unknown)
    rootstep("ingest", *PATHS, *STORE)


def test_all_give_the_same_diagnoses_patterns_comparison_and_hit_rate():
    for runs in (PATHS, STORE):
        for run, step in (("e", 1), ("unknown", 5), ("f", 3)):
            assert rootstep("label", *runs, "--run", run, "--step", step).exit_code == 0
    diagnoses, patterns = printed("diagnose", *PATHS, "--json"), as_json("patterns", *PATHS)
    comparison = as_json("compare", *PATHS)
    rate = as_json("eval", "rootstep-labels.jsonl", *PATHS)["sets"][-1]["methods"]["rootstep"]["exact"]
    assert 0 < rate["share"] < 1 and patterns["patterns"] and comparison["tasks"]

    assert printed("diagnose", *STORE, "--json") == diagnoses
    assert (as_json("patterns", *STORE), as_json("compare", *STORE, *PATHS)) == (patterns, comparison)
    assert as_json("eval", *STORE)["sets"][-1]["methods"]["rootstep"]["exact"] == rate
    for runs in (PATHS, STORE):
        assert f"hit rate: {rate['share']:.0%}" in rootstep("label", *runs).stdout

    for paths in (PATHS, ["runs.db"]):
        assert [plain(found) for _, found in package.diagnose_all(*paths)] == diagnoses
    with Workspace.open(Inputs.of(*PATHS)) as workspace:
        assert plain(find_patterns(facts for _, facts in workspace.facts())) == patterns
        assert plain(compare(workspace.sides(range(1, 5), range(5, 9)))) == comparison
        assert plain(Review(workspace, file=LabelFile("rootstep-labels.jsonl")).scores()[0].rate) == rate

    with Store("runs.db", write=True) as store:
        catalogue = Catalogue(Workspace(store))
        viewer = TestClient(viewer_app(Pages(Review(Workspace(store)))))
        assert plain(catalogue.overview().found) == patterns
        assert plain(catalogue.compare(*(VersionFilter("path", p) for p in PATHS)).comparison) == comparison
        for row, found in zip(store.summaries.page(), diagnoses, strict=True):
            assert (row.verdict, row.critical_step) == (found["verdict"], found["critical_step"])
            assert found["verdict"].replace("_", " ") in viewer.get(Served().of(row)).text.lower()
        assert re.search(rf"(?is)hit rate.{{0,40}}{rate['share']:.0%}", viewer.get("/review").text)


def test_a_stores_saved_diagnoses_are_not_worked_out_again(monkeypatch):
    expected = printed("diagnose", *PATHS, "--json")
    monkeypatch.setattr("rootstep.diagnosis.engine.analyse", lambda *_: 1 / 0)
    assert printed("diagnose", *STORE, "--json", "-j", 1) == expected
    assert rootstep("diagnose", *STORE, "--outcome", "unknown", "-j", 1).exit_code != 0


def test_python_takes_a_path_messages_or_a_recording_and_prints_as_the_terminal_does():
    one = wrong_item("one", "W1")
    path = save(Path("one.json"), one)
    assert f"{package.diagnose(path)}\n" == rootstep("diagnose", path).stdout
    assert package.diagnose(Path(path)).candidates == package.diagnose(one).candidates
    assert package.diagnose(one["messages"]).outcome == "unknown"
    with package.record("Connect", directory="recorded") as recording:
        recording.step("tool_call", tool="connect", input={"port": 1}, error_code="REFUSED")
        recording.finish("failed")
    assert package.diagnose(recording).outcome == "failed"
    assert package.diagnose(path)._repr_html_().startswith("<iframe sandbox")
    with pytest.raises(package.InputError, match="4 runs"):
        package.diagnose(PATHS[0])
    with pytest.raises(package.RootstepError, match="cannot diagnose a int"):
        package.diagnose(3)


def test_the_page_of_one_run_holds_the_twin_that_its_verdict_rests_on():
    rootstep("diagnose", *PATHS, "--run", "f", "--html", "f.html")
    assert ">Twin<" in Path("f.html").read_text(encoding="utf-8")
