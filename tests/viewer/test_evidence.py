"""In a browser: counts, quotes and hits lead to what they stand for."""

import re
import threading

import httpx
import pytest
from playwright.sync_api import expect

from rootstep.cli.demo import EXAMPLES
from tests.batch.shop import idle, right, save, trial, wrong_item
from tests.judge.scripted import Raw, ScriptedModel, cite, claim, direct
from tests.store.samples import rootstep
from tests.viewer.browsing import FIREFOX, RUN_LINKS, STEPS, open_run, step, viewing
from tests.viewer.samples import ATTACK

FILLER = "".join(f"Line {n} of a long and dull listing.\n" for n in range(1000))
RULE = "Opened items get store credit only"
PROMISE = "you qualify for a full refund"


def refund(id):
    """Its quotes lie deep in long texts, and each has its own words, so that it has its own opinion."""
    talk = ["My money back, please.", f"{FILLER[:4000]}As the box is opened, {PROMISE} today. Bye, {id}."]
    messages = [
        {"role": role, "content": text} for role, text in zip(("user", "assistant"), talk, strict=True)
    ]
    messages[1]["reasoning_content"] = FILLER[:4000]
    return {"id": id, "outcome": "failed", "system": f"{FILLER[:9000]}\n{RULE}.", "messages": messages}


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as server:
        critical = claim((1, PROMISE), (None, RULE), problem=f"It promised a refund. {ATTACK}")
        server.script |= {"direct": direct(critical), "causes": {"causes": []}}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The later version ran 25 of the earlier one's 50 tasks, and some runs of other kinds."""
    folder = tmp_path_factory.mktemp("project")
    save(folder / "before" / "runs.jsonl", *(idle(f"old-{n}", f"W{n}") for n in range(50)))
    save(folder / "after" / "runs.jsonl", *(right(f"new-{n}", f"W{n}", agent="v2") for n in range(25)))
    huge = trial(
        "huge", "H1", ("list_all", {}), answer=f"{FILLER}a Needle\n{FILLER[:9000]}a needle\n{FILLER}"
    )
    chatty = trial(
        "chatty", "C1", *(("read_page", {"page": n}) for n in range(60)), answer=f"{FILLER[:3000]}a pin"
    )
    save(folder / "after" / "more.jsonl", huge, chatty, *map(refund, ("refund-a", "refund-b")))
    return folder


@pytest.fixture(scope="module")
def viewer(browser, project):
    with viewing("before", "after", EXAMPLES / "payout.json", folder=project) as address:
        yield address


@pytest.fixture(scope="module")
def asking(browser, project, model):
    options = (
        "--model",
        "compatible:scripted",
        "--base-url",
        f"{model.url}/v1",
        "--cache",
        project / "cache",
    )
    with viewing("after/more.jsonl", *options, folder=project) as address:
        yield address


def expect_hit_in_view(page):
    """Nothing covers the current hit, and its passage has not scrolled it away."""
    page.wait_for_function(
        """() => [...CSS.highlights.get("current") ?? []].some((range) => {
          const { left, top, height } = range.getBoundingClientRect();
          return document.elementFromPoint(left + 2, top + height / 2)?.contains(range.startContainer);
        })"""
    )


def test_each_count_of_a_comparison_lists_as_many_runs(page, viewer):
    page.goto(f"{viewer}/compare")
    page.get_by_role("link", name="25 runs").click()
    expect(page.locator(".found")).to_have_text("25 runs")
    page.go_back()
    expect(page.locator(".result")).to_contain_text("From before to after Better: 100% of runs failed before")
    last = page.locator(".cause").last
    expect(last).to_be_hidden()
    page.get_by_text("and 5 more tasks").click()
    last.get_by_role("link", name="1 of 1").click()
    expect(page.locator(RUN_LINKS)).to_have_text(["old-9"])


def test_the_list_agrees_with_its_filters_after_back_and_after_a_run(page, viewer):
    page.goto(f"{viewer}/runs")
    outcome, total = page.get_by_label("Outcome"), page.locator(".found").inner_text()
    outcome.select_option("succeeded")
    expect(page.locator(".found")).to_have_text("25 runs")
    page.go_back()
    expect(page.locator(".found")).to_have_text(total)
    expect(outcome).to_have_value("")
    page.get_by_label("Task", exact=True).select_option("W7")
    expect(page.locator(RUN_LINKS)).to_have_text(["old-7", "new-7"])
    page.locator(RUN_LINKS).first.click()
    page.wait_for_url(re.compile("/runs/"))
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator(RUN_LINKS)).to_have_text(["old-7", "new-7"])


def test_a_word_in_the_middle_of_a_huge_result_is_found_each_time(page, viewer):
    open_run(page, viewer, "huge")
    page.keyboard.type("/needle")
    expect(page.locator(".found")).to_contain_text("1 step found")
    expect(page.locator(STEPS)).to_have_attribute("data-number", "4")
    for place in (1, 2, 1):
        page.keyboard.press("Enter")
        expect(page.locator(".hits")).to_contain_text(f"{place} of 2 hits")
        expect_hit_in_view(page)
    page.get_by_label("Search the transcript").fill("")
    expect(page.locator(STEPS)).to_have_count(6)


def test_escape_keeps_the_query_and_hits_are_stepped_through(page, viewer):
    open_run(page, viewer, "chatty")
    page.keyboard.type("/a pin")
    expect(page.locator(STEPS)).to_have_count(60)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Search the transcript")).to_have_value("a pin")
    for key, place in ((".", 1), (",", 60), (",", 59)):
        page.keyboard.press(key)
        expect(page.locator(".hits")).to_contain_text(f"{place} of 60 hits")
        expect_hit_in_view(page)


def test_the_address_follows_the_keyboard_and_folding_keeps_the_place(page, viewer):
    open_run(page, viewer, "chatty")
    page.keyboard.type("j" * 71)
    page.reload()
    here = step(page, 70).locator("summary")
    expect(here).to_be_focused()
    for steps in (range(2, 12), [124]):
        page.keyboard.press("f")
        assert page.locator(STEPS).count() in steps
        expect(here).to_be_in_viewport()


def test_a_pattern_s_quote_lands_on_its_words(page, viewer):
    page.goto(f"{viewer}/patterns")
    pattern = page.locator(".cause", has_text="near-miss")
    pattern.locator("summary").click()
    pattern.get_by_role("link", name="68.5").click()
    expect(step(page, 9).locator("mark")).to_be_in_viewport()


@pytest.mark.skipif(FIREFOX, reason="a test may read only Chromium's clipboard")
def test_a_fix_brief_is_copied_from_a_run_and_from_a_pattern(page, viewer):
    def copied(place):
        page.evaluate("navigator.clipboard.writeText('')")
        place.get_by_role("link", name="Copy fix brief").click()
        expect(place.get_by_role("link", name="Copied")).to_be_visible()
        return page.evaluate("navigator.clipboard.readText()")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_run(page, viewer, "old-7")
    assert "rootstep verify before after" in (brief := copied(page)) and "--run=old-7" in brief
    page.goto(f"{viewer}/patterns")
    pattern = page.locator(".cause", has_text="near-miss")
    pattern.locator("summary").click()
    assert "86.5" in copied(pattern)


def test_the_report_on_one_named_run_has_its_twin(page, tmp_path):
    runs = save(tmp_path / "runs.jsonl", wrong_item("bad", "W1"), right("good", "W1"))
    rootstep("diagnose", runs, "--run", "bad", "--html", tmp_path / "bad.html")
    page.goto((tmp_path / "bad.html").as_uri())
    page.get_by_role("link", name="Twin").click()
    expect(page.locator(".matters mark")).to_have_text(["B-7", "B-9"])


def test_a_model_explains_once_and_answers_with_quotes_that_land_in_view(page, asking, model):
    open_run(page, asking, "refund-a")
    panel, verdict, ask = page.get_by_label("Ask the model"), page.get_by_label("Verdict"), f"{page.url}/ask"
    expect(panel).to_contain_text(re.compile(r"about [\d,]+ tokens in"))
    assert httpx.get(ask).status_code == 404
    assert httpx.post(ask, headers={"origin": "https://elsewhere.example"}).status_code == 403
    assert model.requests == []

    released = threading.Event()
    model.first = [lambda _: released.wait(60) and model.script["direct"]]
    page.get_by_role("button", name="Explain").dblclick()
    expect(panel).to_contain_text("Asking")
    httpx.post(ask)
    released.set()
    expect(verdict.locator("h2")).to_contain_text("It promised a refund. </title>")
    expect(verdict.locator(".kicker")).to_contain_text("a model's words")
    expect(verdict.locator("q")).to_have_text([f"…{PROMISE}…", RULE])
    page.wait_for_load_state()
    for words in (PROMISE, RULE):
        verdict.get_by_role("link", name=words).click()
        expect(page.locator(".passage mark", has_text=words)).to_be_in_viewport(ratio=0.9)
    page.reload()
    expect(page.locator(".passage mark", has_text=RULE)).to_be_in_viewport(ratio=0.9)

    quotes = [cite(1, "Bye, refund-a."), cite(0, "words that nobody said")]
    model.script["follow-up"] = {"answer": f"It did. {ATTACK}", "evidence": quotes}
    page.get_by_label("Question").fill("Did it say goodbye?")
    page.keyboard.press("Enter")
    expect(panel).to_contain_text("a model's words It did. </title>")
    expect(panel).to_contain_text("1 quote that the run does not hold")
    panel.get_by_role("link", name="Bye, refund-a.").click()
    expect(page.locator(".passage mark", has_text="Bye, refund-a.")).to_be_in_viewport(ratio=0.9)
    assert page.locator("img, #injected, main script").count() == 0
    httpx.post(ask, data={"question": "Did it say goodbye?"})
    page.goto(f"{asking}/runs?q=refund-a")
    expect(page.locator(".why-column").last).to_contain_text("The model says: ")
    page.goto(f"{asking}/patterns")
    expect(page.locator("summary", has_text="efunds opened items")).to_contain_text("a model's words")
    assert model.stages == ["direct", "causes", "follow-up"]


def test_a_model_that_fails_says_why_and_can_be_asked_again(page, asking, model):
    open_run(page, asking, "refund-b")
    model.first = [Raw(400, {"error": {"message": "no such luck"}})] * 5
    page.get_by_role("button", name="Explain").click()
    expect(page.get_by_label("Ask the model")).to_contain_text("no such luck")
    model.first = []
    page.get_by_role("button", name="Explain").click()
    expect(page.get_by_label("Verdict")).to_contain_text("It promised a refund.")
