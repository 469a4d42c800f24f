import pytest
from msgspec.structs import replace

from rootstep import read
from rootstep.store import Store
from tests.batch.shop import as_json, idle, right, rootstep, save, wrong_item


def version(path, **tasks):
    """Each task is a string of trials: . succeeds, w takes the wrong item, i does nothing."""
    kinds = {".": right, "w": wrong_item, "i": idle}
    trials = (
        kinds[mark](f"{path.stem}-{task}-{number}", task, agent=path.stem)
        for task, marks in tasks.items()
        for number, mark in enumerate(marks)
    )
    return save(path, *trials)


@pytest.fixture
def versions(tmp_path):
    before = version(tmp_path / "old.jsonl", W1="......", W2="......", W3="ii..", W4="..", W5="w")
    after = version(tmp_path / "new.jsonl", W1="wwwwww", W2="wwww..", W3="....", W4="..", W6="w")
    return before, after


def test_tasks_and_patterns_that_are_new_or_gone(versions):
    found = as_json("compare", *versions)
    failures = found["failures"]
    assert (failures["before"], failures["after"]) == ({"runs": 2, "of": 18}, {"runs": 10, "of": 18})
    assert (failures["direction"], failures["beyond_noise"]) == ("worse", True)
    tasks = [
        (task["task"], task["change"]["direction"], task["change"]["beyond_noise"]) for task in found["tasks"]
    ]
    assert tasks == [("W1", "new", True), ("W2", "new", False), ("W3", "gone", False)]
    patterns = [(p["kind"], p["change"]["direction"], p["change"]["beyond_noise"]) for p in found["patterns"]]
    assert patterns == [("wrong-write", "new", True), ("missing-write", "gone", False)]
    assert (found["before"]["only_here"], found["after"]["only_here"]) == (["W5"], ["W6"])


def test_a_failure_is_set_against_the_old_success_even_where_there_is_a_new_one(versions):
    departure = as_json("compare", *versions)["tasks"][1]["departure"]
    assert (departure["run"], departure["twin"], departure["step"]) == ("new-W2-0", "old-W2-0", 3)
    text = rootstep("compare", *versions, "--markdown").stdout
    assert text.startswith("### Worse: 11% of runs failed before, and 56% after")
    assert "new-W2-0 first differs at step 3 from old-W2-0, which succeeded before" in text


@pytest.mark.parametrize(
    ("trials", "headline"), [("w.", "Too few runs to tell"), ("w......", "No change beyond noise")]
)
def test_no_change_is_claimed_only_where_one_could_have_shown(tmp_path, trials, headline):
    before, after = (version(tmp_path / name, W1=trials) for name in ("old.jsonl", "new.jsonl"))
    assert rootstep("compare", before, after).stdout.startswith(headline)


def test_replays_count_neither_in_patterns_nor_in_a_comparison(versions, tmp_path):
    before, after = versions
    store = tmp_path / "new.db"
    rootstep("ingest", after, "--store", store)
    with Store(store, write=True) as opened:
        opened.add(replace(one, id=f"{one.id}~1", replay_of=one.id) for one in read(after))
    expected = as_json("patterns", after)
    expected["totals"]["replays"] = 19
    assert as_json("patterns", store) == expected
    assert "Left out 19 replays" in rootstep("patterns", store).stdout
    expected = as_json("compare", before, after)
    expected["after"]["replays"] = 19
    assert as_json("compare", before, store) == expected
