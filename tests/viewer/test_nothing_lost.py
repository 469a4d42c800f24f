"""In a browser: no label is given unseen, no note is lost, and no page goes stale in silence."""

import json
import re

import httpx
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from tests.batch.shop import right, save, wrong_item
from tests.spans.traces import Trace
from tests.viewer.browsing import answer, open_run, viewing
from tests.web.serving import JSON, as_json, serving, settle, wait_until


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    save(folder / "runs.jsonl", *(wrong_item(f"bad-{n}", "W1") for n in range(6)), right("good", "W1"))
    return folder


@pytest.fixture(scope="module")
def viewer(browser, project):
    with viewing("runs.jsonl", folder=project) as address:
        yield address


@pytest.fixture(scope="module")
def live(browser, tmp_path_factory):
    store = tmp_path_factory.mktemp("live") / "live.db"
    with serving(store) as server:
        yield server.url, store


def labels(project):
    rows = map(json.loads, (project / "rootstep-labels.jsonl").read_text().splitlines())
    return {row["run"]: (row["step"], row["why"]) for row in rows}


def send(live, version, outcomes):
    spans = []
    for number, outcome in enumerate(outcomes):
        root, *rest = Trace(f"Greet guest {number % 6}.").say("Hello.").spans
        spans += [replace(root, attributes={"service.version": version, "rootstep.outcome": outcome}), *rest]
    httpx.post(f"{live[0]}/v1/traces", content=as_json(spans), headers=JSON).raise_for_status()
    settle(live[1])


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
def test_an_answer_given_twice_labels_one_run_and_can_be_undone(lone_page, viewer, project, by):
    page = lone_page
    page.goto(f"{viewer}/review/next")
    first = page.locator("h1").inner_text()
    answer(page, "nmy doubt\n")
    button = page.get_by_role("button", name="Confirm step")
    button.hover()
    press = (
        (lambda: page.keyboard.press("x"))
        if by == "keyboard"
        else (lambda: (page.mouse.down(), page.mouse.up()))
    )
    # The second press comes the moment that the next page is there, however slow the machine.
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    with page.expect_navigation():
        press()
    press()
    page.clock.resume()
    page.get_by_role("button", name="No fault").hover()
    assert labels(project) == {first: (3 if by == "mouse" else None, "my doubt")}
    page.keyboard.press("u")
    expect(page.locator("h1")).to_have_text(first)
    expect(page.get_by_label("Note, saved")).to_have_value("my doubt")
    assert labels(project) == {}


def test_a_note_outlasts_its_page_and_an_edit_is_saved(page, viewer, project):
    open_run(page, viewer, "bad-2")
    note, bar = page.get_by_label("Note, saved"), page.get_by_label("Label this run")
    note.fill("half a thought")
    page.get_by_role("link", name="Coverage").click()
    page.wait_for_url(re.compile("coverage"))
    expect(note).to_have_value("half a thought")
    note.fill("a whole thought")
    page.reload()
    expect(note).to_have_value("a whole thought")
    page.get_by_role("button", name="Confirm step").click()
    expect(bar).to_contain_text("Your label: step 3")
    page.wait_for_load_state()
    note.fill("a better thought")
    page.get_by_role("link", name="Next").click()
    page.wait_for_url(re.compile("review=1"))
    wait_until(lambda: labels(project)["bad-2"] == (3, "a better thought"), 20)
    page.go_back()
    expect(bar).to_contain_text("Your label: step 3")
    page.wait_for_load_state()
    note.fill("a last thought")
    open_run(page, viewer, "bad-2")
    wait_until(lambda: labels(project)["bad-2"] == (3, "a last thought"), 20)

    answer(page, "x")
    page.get_by_role("button", name="Undo").click()
    expect(bar).to_contain_text("Your label: step 3")
    page.get_by_role("button", name="Remove").click()
    expect(bar).to_contain_text("Not labelled")


def test_labels_outlive_a_renamed_project_and_a_stopped_viewer_says_so(page, tmp_path):
    save(tmp_path / "old" / "runs.jsonl", wrong_item("bad", "W1"), right("good", "W1"))
    with viewing("runs.jsonl", folder=tmp_path / "old") as viewer:
        page.goto(f"{viewer}/review/next")
        page.get_by_role("button", name="Confirm step").click()
        expect(page.locator("h1")).to_have_text("good")
        page.goto("about:blank")
    by_the_first_release = {"file": str(tmp_path / "old" / "runs.jsonl"), "run": "good", "step": None}
    with (tmp_path / "old" / "rootstep-labels.jsonl").open("a") as file:
        print(json.dumps(by_the_first_release), file=file)
    with viewing("runs.jsonl", folder=(tmp_path / "old").rename(tmp_path / "new")) as viewer:
        page.goto(f"{viewer}/review")
        expect(page.locator(".figures dd").first).to_have_text("2 of 2 runs")
        page.evaluate("document.fonts.ready")
    expect(page.get_by_text("The server does not answer")).to_be_in_viewport()


def test_the_earlier_version_comes_before_and_the_two_can_be_swapped(page, live):
    send(live, "1.0", ["failed"] * 24 + ["succeeded"] * 6)
    send(live, "2.0", ["failed"] * 8 + ["succeeded"] * 64)
    page.goto(f"{live[0]}/compare")
    expect(page.get_by_label("Before")).to_have_value(re.compile(r"1\.0$"))
    expect(page.locator(".result")).to_contain_text(
        re.compile(r"From .*1\.0 to .*2\.0\s+Better: 80% of runs")
    )
    page.get_by_role("link", name="Swap").click()
    expect(page.locator(".result h2")).to_contain_text("Worse: 11% of runs failed before, and 80% after")


def test_pages_that_are_left_open_say_that_runs_have_arrived(page, live):
    tabs = [page, *(page.context.new_page() for _ in range(3))]
    for tab, path in zip(tabs, ("patterns", "compare", "review", "runs?sort=time&order=up"), strict=True):
        tab.goto(f"{live[0]}/{path}")
        tab.keyboard.press("End")
    send(live, "2.0", ["failed"])
    for tab in tabs:
        tab.bring_to_front()
        expect(tab.get_by_role("button", name="Show it")).to_be_in_viewport()
    tab.get_by_role("button", name="Show it").click()
    expect(tab.get_by_role("button", name="Show it")).to_be_hidden()
