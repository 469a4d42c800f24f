import pytest
from msgspec.structs import replace

from rootstep import diagnose
from rootstep.errors import RootstepError
from rootstep.settings import DetectorSettings, Settings
from rootstep.store import NoSuchRun, Query, Store
from rootstep.workspace import label_file
from rootstep.workspace.cases import work_out
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Workspace
from tests.runs import run, say, user
from tests.store.samples import SECRET, everything_in, exchange


def label_rows(store, *warn):
    return [row for _, row in label_file.label_rows(Workspace(store), *warn)]


def ids(store, **query):
    return [summary.id for summary in store.summaries.page(Query(**query))]


def test_a_run_and_its_diagnosis_come_back_whole(store):
    [key] = store.add([exchange("a")])
    Workspace(store).refresh()
    assert (store.run(key), Workspace(store).diagnosed(key)[1]) == (exchange("a"), diagnose(exchange("a")))
    assert store.summaries.get(key).verdict == "suspected"
    assert (store.add([exchange("a")]), Workspace(store).planner.stale()) == ([key], [])


def test_secrets_are_not_stored(store, path):
    [key] = store.add([run(user(f"Log in with password={SECRET}"), say(f"Using {SECRET}."))])
    Workspace(store).refresh()
    store.label(key, None, labeller="ann", note=f"password={SECRET}")
    assert b"Using [password#1]" in everything_in(path) and SECRET.encode() not in everything_in(path)


def test_another_engine_makes_diagnoses_stale(store, path):
    store.add([exchange("a")])
    Workspace(store).refresh()
    with Store(path, Settings(detectors=DetectorSettings(off=("drift",)))) as other:
        assert Workspace(other).planner.stale() == [1]
        assert (
            Workspace(other).diagnosed(1)[1].engine
            == Workspace(other).job.engine
            != Workspace(store).job.engine
        )


def test_a_twin_that_comes_or_goes_changes_the_diagnosis(store):
    failure, _ = store.add([exchange("a"), exchange("other", task_id="9")])
    Workspace(store).refresh()
    [twin] = store.add([exchange("b", "B-9", "succeeded")])
    assert (Workspace(store).planner.stale(), Workspace(store).diagnosed(failure)[1].twin) == (
        [twin, failure],
        "b",
    )
    Workspace(store).refresh()
    assert store.summaries.get(failure).kind == "wrong-write"
    store.delete([twin])
    assert (Workspace(store).planner.stale(), Workspace(store).diagnosed(failure)[1].twin) == (
        [failure],
        None,
    )


def test_a_diagnosis_that_was_overtaken_is_not_saved(store):
    keys = store.add([exchange("a")])
    planner = Workspace(store).planner
    made = work_out(Workspace(store).job, planner.cases(planner.plans(keys)))
    store.add([exchange("b", "B-9", "succeeded")])
    planner.save(made)
    assert keys[0] in Workspace(store).planner.stale()


def test_a_run_that_trips_the_engine_is_not_tried_for_ever(store, monkeypatch):
    store.add([exchange("a")])
    monkeypatch.setattr("rootstep.diagnosis.engine.analyse", lambda *_: 1 / 0)
    Workspace(store).refresh()
    assert (Workspace(store).planner.stale(), store.summaries.get(1).headline) == (
        [],
        "could not be diagnosed (ZeroDivisionError)",
    )


def test_a_replay_is_linked_and_is_no_twin(store):
    store.add([exchange("a"), exchange("a-1", "B-9", "succeeded", replay_of="a")])
    assert (ids(store, replay_of="a"), Workspace(store).twins(1)) == (["a-1"], [])


def test_a_label_follows_its_step_when_numbers_shift(store):
    original = exchange("a")
    [key] = store.add([original])
    store.label(key, "s3", labeller="ann", note="said too much")
    store.add(
        [replace(original, steps=tuple(replace(step, number=step.number + 5) for step in original.steps))]
    )
    [row] = label_rows(store)
    assert (row["step"], row["step_id"], row["labeller"], row["why"]) == (8, "s3", "ann", "said too much")
    store.add([replace(original, steps=original.steps[:2])])
    warnings = []
    assert (label_rows(store, warnings.append), len(warnings), len(store.labels())) == ([], 1, 1)


def test_each_labeller_has_one_answer(store):
    [key] = store.add([exchange("a")])
    top = Workspace(store).diagnosed(key)[1].candidates[0].id
    answers, steps = [], {step.id: step for step in store.run(key).steps}
    for step in (None, "s2", top):
        Review(Workspace(store), "ann").label(key, steps.get(step))
        answers += (label.verdict for label in store.labels())
    assert answers == ["no_fault", "other_step", "confirm"]
    store.label(key, None, labeller="bo")
    assert (len(store.labels(key)), store.summaries.get(key).label) == (2, "no_fault")
    store.unlabel(key, "bo")
    assert store.summaries.get(key).label_step_id == top
    with pytest.raises(RootstepError, match="no step"):
        store.label(key, "s99", labeller="ann")


def test_a_deleted_key_is_never_used_again(store):
    store.delete(store.add([exchange("a")]))
    assert store.add([exchange("b")]) == [2]
    with pytest.raises(NoSuchRun):
        store.run(1)


def test_lists_filter_search_sort_and_page(store):
    store.add(
        [exchange("a", agent="v1"), exchange("50%_off", agent="v2"), exchange("ok", "B-9", "succeeded")]
    )
    store.add([exchange("lone", task_id="9")])
    Workspace(store).refresh()
    store.label(1, None, labeller="ann")
    assert ids(store, outcome="failed", agent="v2") == ids(store, search="%_ LAMP") == ["50%_off"]
    assert ids(store, search="' OR 1 --") == []
    assert ids(store, labelled=False, blamed=True, sort="confidence") == ["lone", "50%_off"]
    assert ids(store, sort="confidence", descending=True)[-1] == ids(store, sort="confidence")[-1] == "ok"
    assert [row.id for row in store.summaries.page(Query(sort="id"), limit=2, offset=1)] == ["a", "lone"]
    assert store.summaries.counts("outcome") == {"failed": 3, "succeeded": 1}
    with pytest.raises(RootstepError, match="sorted by"):
        ids(store, sort="id; DROP TABLE runs")
