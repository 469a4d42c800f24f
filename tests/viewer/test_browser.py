"""The viewer and the report, as a person uses them."""

import json
import re
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

import rootstep
from rootstep.cli.demo import EXAMPLES
from rootstep.reports.html import html_report
from rootstep.store import Store
from rootstep.workspace.workspace import Workspace
from tests.spans.traces import Trace
from tests.store.samples import exchange
from tests.viewer.browsing import RUN_LINKS, STEPS, answer, open_run, step, viewing
from tests.viewer.samples import example, hostile, long_payout
from tests.web.serving import JSON, as_json, serving

RECONCILE = Path(__file__).parents[2] / "examples" / "reconcile"


@pytest.fixture(scope="module")
def viewer(browser, tmp_path_factory):
    """On the examples, two versions of an agent, a long run, and a hostile run with its twin."""
    path = tmp_path_factory.mktemp("viewer") / "runs.db"
    old = [exchange(f"old-{n}", "B-9", "succeeded", agent="v1") for n in range(6)]
    new = [exchange(f"new-{n}", agent="v2") for n in range(6)]
    others = [long_payout(1000), hostile(), hostile("succeeded", "B-9")]
    with Store(path, write=True) as store:
        store.add([*rootstep.read(EXAMPLES), *rootstep.read(RECONCILE / "trace.json"), *old, *new, *others])
        Workspace(store).refresh()
    with viewing("--store", path, "--records", RECONCILE / "records.jsonl") as address:
        yield address


def open_report(page, folder, runs):
    with Store(None) as store:
        diagnosed = list(map(Workspace(store).diagnosed, store.add(runs)))
    (folder / "report.html").write_text(html_report(diagnosed), encoding="utf-8")
    requests, own = [], (folder / "report.html").as_uri()
    page.on("request", lambda request: request.url.startswith(("data:", own)) or requests.append(request.url))
    page.context.set_offline(True)
    page.goto(own)
    return requests


def test_the_verdict_leads_by_the_timeline_to_a_step_with_its_own_address(page, viewer):
    open_run(page, viewer, "payout-november")
    expect(page.get_by_label("Verdict")).to_contain_text("located at step 12")
    expect(page.locator(".quotes mark").first).to_have_text("86.5")
    expect(page.locator(".cards .stage").first).to_have_text("latent")
    assert page.locator(".cells .arc.repaired").count() and page.locator(".cells .diamond").count()

    page.locator('.cell[data-step="9"] .block').click()
    expect(step(page, 9).locator("mark")).to_contain_text("68.5")
    expect(step(page, 9)).to_be_in_viewport()
    page.locator('.cell[data-step="23"] .block').click()
    page.reload()
    expect(step(page, 23).locator(".body")).to_be_in_viewport()
    page.go_back()
    expect(step(page, 9)).to_contain_class("selected")


def test_the_transcript_folds_and_is_searched_by_keyboard(page, viewer):
    open_run(page, viewer, "payout-november")
    total = page.locator(STEPS).count()
    page.keyboard.press("f")
    expect(step(page, 12)).to_be_visible()
    expect(step(page, 0)).to_be_hidden()
    page.locator("button.between").first.click()
    expect(step(page, 0)).to_be_visible()
    page.keyboard.press("f")
    expect(page.locator(STEPS)).to_have_count(total)

    page.keyboard.press("/")
    page.keyboard.type("EXCEEDS the approved")
    holding = [s.number for s in example("payout").steps if "exceeds the approved" in s.text]
    expect(page.locator(".found")).to_have_text(f"{len(holding)} steps found")
    for key in ("Enter", "Escape", "j"):
        page.keyboard.press(key)
    expect(step(page, holding[1]).locator("summary")).to_be_focused()
    page.keyboard.press("1")
    expect(step(page, 12)).to_be_in_viewport()


def test_a_long_run_is_read_in_stretches_and_searched_whole(page, viewer):
    open_run(page, viewer, "payout-1000")
    assert page.locator(STEPS).count() < 400
    page.get_by_role("link", name=re.compile("back from step")).last.click()
    expect(page.locator(".step.selected")).to_be_in_viewport()
    page.get_by_label("Search the transcript").fill("entry hb00444:")
    page.keyboard.press("Enter")
    expect(page.locator(STEPS)).to_have_count(1)
    expect(page.locator(".passage mark")).to_have_text(["Entry HB00444:"] * 10)


def test_coverage_shows_the_layers_the_stages_and_the_owners_records(page, viewer):
    open_run(page, viewer, "brief-0219")
    expect(page.locator(".names")).to_contain_text("not recorded")
    page.get_by_role("link", name="Coverage").click()
    layers = ["Gaps", "Query", "Model content", "Tool protocol", "Delivery", "Conclusion"]
    expect(page.locator(".layer h3")).to_have_text(layers)
    expect(page.get_by_label("Calls by stage")).to_contain_text("Dispatched")
    expect(page.get_by_role("row", name="publish-31")).to_contain_text("only the owner has it")
    expect(page.get_by_role("row", name="lease-summary.pdf")).to_contain_text("trace and owner differ")


def test_the_twin_stands_beside_the_run_with_the_difference_marked(page, viewer):
    open_run(page, viewer, "new-0")
    page.get_by_role("link", name="Twin").click()
    expect(page.locator(".matters mark")).to_have_text(["B-7", "B-9"])
    page.locator(".pair.heads a").click()
    expect(page.get_by_label("Verdict")).to_contain_text("no fault found")


def test_the_list_is_filtered_and_sorted(page, viewer):
    page.goto(viewer)
    page.get_by_label("Agent", exact=True).select_option("v2")
    expect(page.locator(".found")).to_have_text("6 runs")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.locator(RUN_LINKS).first).to_have_text("new-0")
    page.get_by_role("link", name="Run", exact=True).click()
    page.wait_for_url(re.compile("order=down"))
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("new-4")


def test_patterns_and_the_comparison_lead_to_their_runs(page, viewer):
    page.goto(f"{viewer}/patterns")
    page.locator(".cause", has_text="new_item").get_by_role("link", name="6 runs").click()
    expect(page.locator(RUN_LINKS)).to_have_text([re.compile("new-")] * 6)
    page.get_by_role("link", name="Compare").click()
    page.get_by_label("Before").select_option("agent:v1")
    page.get_by_label("After").select_option("agent:v2")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".figures")).to_contain_text("worse")
    page.get_by_role("link", name="Exchange my lamp.").click()
    expect(page.locator(".matters")).to_be_visible()


def test_runs_are_reviewed_by_keyboard(page, tmp_path):
    files = [EXAMPLES / f"{name}.json" for name in ("payout", "exchange-trial-1", "restock")]
    with viewing(*files, "--labeller", "ana", folder=tmp_path) as viewer:
        page.goto(f"{viewer}/review")
        expect(page.locator(".lede")).to_contain_text(str(tmp_path / "rootstep-labels.jsonl"))
        page.get_by_role("link", name="Start with the least certain").press("Enter")
        for name, keys in (("exchange-trial-1", "s"), ("payout-november", "c"), ("restock", "x")):
            expect(page.locator("h1")).to_contain_text(name)
            answer(page, keys)
        expect(page.locator("h1")).to_contain_text("exchange-trial-1")
        answer(page, "jjnexpects a jacket\np")
        expect(page.locator(".figures dd")).to_contain_text(["3", "50%", "100%", "0%"])
        page.goto("about:blank")  # Or it may still be fetching a font when the server stops.
    rows = map(json.loads, (tmp_path / "rootstep-labels.jsonl").read_text().splitlines())
    assert [(row["step"], row["why"]) for row in rows] == [(12, ""), (None, ""), (1, "expects a jacket")]


def test_a_run_that_is_sent_appears_diagnosed(page, tmp_path):
    with serving(tmp_path / "live.db") as server:
        page.goto(server.url)
        expect(page.locator(".empty")).to_contain_text("No run has arrived yet")
        spans = Trace("Say hello to Ada.").say("Hello.").spans
        httpx.post(f"{server.url}/v1/traces", content=as_json(spans), headers=JSON).raise_for_status()
        expect(page.locator(".runs tbody")).to_contain_text("Say hello to Ada.")
        expect(page.locator(".runs .verdict")).to_have_text("no fault found")
        page.goto("about:blank")


def assert_inert(page):
    expect(page.locator("main")).to_contain_text("<img src=x")
    assert page.evaluate("window.hit") is None
    assert page.locator("img, #injected, main script, [style]").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.content())


def test_hostile_text_stays_text_in_the_viewer(page, viewer):
    for path in ("runs", "patterns", "compare", "review"):
        page.goto(f"{viewer}/{path}")
        assert_inert(page)
    open_run(page, viewer, "injected ~failed")
    for tab in ("Twin", "Coverage", "Transcript"):
        page.locator(".tabs").get_by_role("link", name=tab).click()
        expect(page.locator(".tabs [aria-current]")).to_contain_text(tab)
        assert_inert(page)
    page.locator('.cell[data-step="3"] .block').click()
    page.reload()
    page.get_by_role("button", name="Pick step 3").click()
    expect(page.get_by_label("Label this run")).to_contain_text("Your label: step 3")
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_label("Label this run")).to_contain_text("Not labelled")


def test_hostile_text_stays_text_in_a_report(page, tmp_path):
    requests = open_report(page, tmp_path, [hostile(), hostile("succeeded", "B-9")])
    assert_inert(page)
    assert requests == []


def test_a_run_s_report_opens_offline_with_no_request(page, tmp_path):
    requests = open_report(page, tmp_path, [example("payout")])
    expect(page.get_by_label("Verdict")).to_contain_text("located at step 12")
    page.locator(".tabs").get_by_role("link", name="Coverage").click()
    expect(page.get_by_label("Calls by stage")).to_be_visible()
    expect(page.locator(STEPS)).to_have_count(0)
    page.locator('.cell[data-step="23"] .block').click()
    expect(step(page, 23).locator(".body")).to_be_in_viewport()
    assert requests == []
    page.reload()
    expect(step(page, 23).locator(".body")).to_be_in_viewport()


def test_a_batch_s_report_leads_from_a_pattern_to_a_run_and_its_twin(page, tmp_path):
    requests = open_report(page, tmp_path, rootstep.read(EXAMPLES))
    page.locator(".cause", has_text="wrong-write").get_by_role("link", name="1 run").click()
    expect(page.locator(".runs tbody a:visible")).to_have_text(["exchange-trial-1"])
    page.get_by_role("link", name="clear").click()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".runs tbody a:visible").first).to_have_text("exchange-trial-1")
    page.locator(RUN_LINKS).first.click()
    page.get_by_role("link", name="Twin").click()
    expect(page.locator(".matters:visible")).to_have_count(1)
    assert requests == []


def test_no_page_is_wider_than_a_phone(page, viewer):
    page.set_viewport_size({"width": 375, "height": 700})
    open_run(page, viewer, "exchange-trial-1")
    run = page.url
    others = (f"{viewer}/{path}" for path in ("runs", "patterns", "compare", "review"))
    for address in (run, f"{run}/coverage", f"{run}/twin", *others):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, address
