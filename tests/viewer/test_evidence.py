"""In a browser: counts, quotes and hits lead to what they stand for."""

import re
import threading

import httpx
import msgspec
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from rootstep.cli.demo import EXAMPLES
from rootstep.model import Gap
from tests.batch.shop import idle, right, save, trial, wrong_item
from tests.judge.scripted import Raw, ScriptedModel, cite, claim, direct
from tests.store.samples import rootstep
from tests.viewer.browsing import RUN_LINKS, STEPS, open_run, step, viewing
from tests.viewer.samples import ATTACK, example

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


def dated(day):
    said = {"role": "assistant", "content": "I would rather not.", "timestamp": f"2025-03-0{day}T12:00:00Z"}
    asked = {"role": "user", "content": "Count the stock." if day < 4 else "Close the shop."}
    return {"id": f"day-{day}", "outcome": "failed", "messages": [asked, said]}


def cut_off():
    whole, gap = example("payout"), Gap("unfinished", 37, reason="it was killed")
    cut = replace(whole, id="killed", steps=whole.steps[:38], gaps=(gap,))
    return {"format": "rootstep-export", "version": 1, "content": msgspec.to_builtins(cut)}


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
    save(folder / "before" / "lucky.jsonl", right("lucky", "W30"))  # A left-out failure shares a cause.
    save(folder / "after" / "runs.jsonl", *(right(f"new-{n}", f"W{n}", agent="v2") for n in range(25)))
    huge = trial(
        "huge", "H1", ("list_all", {}), answer=f"{FILLER}a Needle\n{FILLER[:9000]}a needle\n{FILLER}"
    )
    chatty = trial(
        "chatty", "C1", *(("read_page", {"page": n}) for n in range(60)), answer=f"{FILLER[:3000]}a pin"
    )
    save(folder / "after" / "more.jsonl", huge, chatty, *map(refund, ("refund-a", "refund-b")))
    save(folder / "before" / "days.jsonl", *map(dated, (1, 2, 3, 4)))
    rambling = dated(9) | {"id": "rambling"}
    rambling["messages"][1] = {"role": "assistant", "content": "I charge" + " refundable" * 60}
    save(folder / "after" / "odd.jsonl", rambling, wrong_item("lone", "L1"))
    save(folder / "before" / "killed.jsonl", cut_off())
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
    expect(page.locator(".figures")).to_contain_text("better by more than noise explains")
    last = page.locator(".cause").last
    expect(last).to_be_hidden()
    page.get_by_text("and 5 more tasks").click()
    last.get_by_role("link", name="1 of 1").click()
    expect(page.locator(RUN_LINKS)).to_have_text(["old-9"])


def test_the_list_agrees_with_its_filters_after_back_and_after_a_run(page, viewer):
    page.goto(f"{viewer}/runs")
    outcome, total = page.get_by_label("Outcome"), page.locator(".found").inner_text()
    outcome.select_option("succeeded")
    expect(page.locator(".found")).to_have_text("26 runs")
    page.go_back()
    expect(page.locator(".found")).to_have_text(total)
    expect(outcome).to_have_value("")
    page.get_by_label("Task", exact=True).select_option("W7")
    expect(page.locator(RUN_LINKS)).to_have_text(["old-7", "new-7"])
    page.locator(RUN_LINKS).first.click()
    page.wait_for_url(re.compile("/runs/"))
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator(RUN_LINKS)).to_have_text(["old-7", "new-7"])


def test_the_list_shows_and_filters_by_day_and_by_task(page, viewer):
    page.goto(f"{viewer}/runs?q=day-&sort=time&order=up")
    expect(page.locator(".runs tbody tr").last).to_contain_text(
        re.compile(r"Close the shop.*2025-03-04", re.S)
    )
    for name, day, left in (("From", "2025-03-02", "234"), ("To", "2025-03-03", "23")):
        page.wait_for_load_state()
        page.get_by_label(name, exact=True).fill(day)
        expect(page.locator(RUN_LINKS)).to_have_text([f"day-{day}" for day in left])
    page.get_by_title("All runs of this task").first.click()
    expect(page.locator(".found")).to_have_text("3 runs")


def test_the_list_finds_what_patterns_name_and_each_row_tells_of_its_run(page, viewer):
    page.goto(f"{viewer}/runs?q=day-1")
    expect(page.locator("td.why-column")).to_contain_text("I would rather not.")
    page.get_by_label("Search the runs").fill("near-miss add_payout_line")
    page.keyboard.press("Enter")
    expect(page.locator(RUN_LINKS)).to_have_text([re.compile("killed|payout-november")] * 2)


def test_a_trace_that_was_cut_off_says_so_and_has_no_terminal_step(page, viewer):
    open_run(page, viewer, "killed")
    expect(page.get_by_label("Verdict")).to_contain_text(re.compile("trace cut off.*it was killed", re.S))
    expect(page.locator(".cards .stage").first).to_have_text("latent")
    assert page.locator("main .terminal").count() == 0
    page.get_by_role("link", name="Coverage").click()
    expect(page.locator(".layer").first).to_contain_text("it was killed")


def test_a_quote_ends_at_a_word_with_an_ellipsis(page, viewer):
    open_run(page, viewer, "rambling")
    expect(page.get_by_label("Verdict").locator(".said")).to_have_text(
        re.compile(r"^I charge .* refundable…$")
    )


def test_where_nothing_is_proved_the_page_tells_what_was_done_and_draws_no_path(page, viewer, tmp_path):
    runs = save(tmp_path / "run.json", wrong_item("lone", "L1"))
    rootstep("diagnose", runs, "--html", tmp_path / "lone.html")
    open_run(page, viewer, "lone")
    for address in (page.url, (tmp_path / "lone.html").as_uri()):
        page.goto(address)
        ending = page.locator(".ending")
        expect(ending).to_contain_text(
            re.compile(r"Did last.*That is all.*Changed\s+step 3 update_order", re.S)
        )
        expect(page.locator("main")).to_contain_text("To have a model say why")
        assert page.locator("main :is(.latent:not(.bar), .arc, .cards)").count() == 0
        ending.get_by_role("link", name="step 5").click()
        expect(step(page, 5).locator(".body")).to_be_in_viewport()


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
    step(page, 68).locator("summary").focus()
    page.keyboard.type("jj")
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


def test_a_fix_brief_is_copied_from_a_run_and_from_a_pattern(page, viewer):
    def copied(place):
        place.get_by_role("link", name="Copy fix brief").click()
        expect(place.get_by_role("link", name="Copied")).to_be_visible()
        page.goto(f"{viewer}/runs?q=nothing")
        field = page.get_by_label("Search the runs")
        field.press("ControlOrMeta+v")
        expect(field).not_to_have_value("nothing")
        return field.input_value()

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
