"""What the viewer answers, with no browser."""

import html
import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace
from starlette.testclient import TestClient

import rootstep
from rootstep.cli.demo import EXAMPLES
from rootstep.language.quotes import first_line, quote_span
from rootstep.model import Run
from rootstep.reports.html.addresses import Served
from rootstep.reports.html.passages import clipped, excerpt
from rootstep.store import Store
from rootstep.web.catalogue import Catalogue
from rootstep.web.pages import Pages
from rootstep.web.viewer import viewer_app
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Workspace
from tests.runs import run, say, user
from tests.store.samples import exchange
from tests.viewer.samples import example


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "runs.db", write=True) as store:
        yield store


@pytest.fixture
def client(store):
    return TestClient(viewer_app(Pages(Review(Workspace(store)))))


def add(store, *runs):
    keys = store.add(runs)
    Workspace(store).refresh()
    return [Served().of(store.summaries.get(key)) for key in keys]


def links(response):
    return [html.unescape(address) for address in re.findall(r'href="(/[^"#]*)', response.text)]


def listed(response):
    return int(re.search(r'role="status">([\d,]+) run', response.text)[1].replace(",", ""))


def test_every_link_leads_somewhere_and_no_page_needs_inline_code(store, client):
    add(store, *rootstep.read(EXAMPLES / "exchange-trial-1.json"), example("exchange-trial-2"))
    seen, waiting = set(), ["/runs"]
    while waiting:
        response = client.get(address := waiting.pop())
        assert response.status_code == 200, address
        if "html" in response.headers["content-type"]:
            assert not re.search(r"<style|<script>|<[^<>]* (style|on[a-z]+)=", response.text), address
            new = {link for link in links(response) if "sort=" not in link} - seen
            seen |= new
            waiting += new
    assert any(address.endswith("/twin") for address in seen)


def test_each_bar_leads_to_as_many_runs_as_it_counts(store, client):
    old = [exchange(f"old-{n}", "B-9", "succeeded", agent="v1") for n in range(3)]
    vague = [run(user("Hi."), say("No."), id=f"vague-{agent}", agent=agent) for agent in ("v2", "v2b")]
    add(store, *rootstep.read(EXAMPLES), *old, *vague, exchange("new", agent="v2"))
    add(store, run(user("Hi."), say("Hi."), outcome="succeeded", agent="v1"))
    for address, least in (("/patterns", 8), ("/compare?before=agent:v1&after=agent:v2", 2)):
        bars = re.findall(
            r'href="(/runs\?[^"]+)".*?>(\d+)(?: runs?</a>|</span></a>)', client.get(address).text
        )
        assert len(bars) >= least
        for link, number in bars:
            assert listed(client.get(html.unescape(link))) == int(number), link


def test_a_lone_run_is_the_first_page(store, client):
    [address] = add(store, exchange("one"))
    assert client.get("/").url.path == address


def test_patterns_follow_the_store_as_it_grows(store, client):
    add(store, example("exchange-trial-1"))
    assert "wrong-write" not in client.get("/patterns").text
    add(store, example("exchange-trial-2"))
    assert "wrong-write" in client.get("/patterns").text


def test_a_step_keeps_its_address_when_late_steps_shift_its_number(store, client):
    early = run(user("Count."), say("Three."))
    [address] = add(store, early)
    late = (early.steps[0], replace(say("Two."), number=1, id="late"), replace(early.steps[1], number=2))
    assert add(store, replace(early, steps=late)) == [address]
    page = client.get(address, params={"step": early.steps[1].id}).text
    assert re.search(r'data-number="2"[^>]* open', page)


def test_namesakes_in_two_files_have_their_own_pages(store, client):
    addresses = add(store, *(run(user(f"Task {source}."), source=source) for source in "ab"))
    assert ["Task a." in client.get(address).text for address in addresses] == [True, False]


def test_a_huge_step_is_cut_around_what_is_sought_and_can_be_had_whole(store, client):
    huge = run(user("Go."), say("x " * 300_000 + "the needle" + " y" * 300_000))
    [address] = add(store, huge)
    page = client.get(address, params={"q": "NEEDLE"}).text
    assert "<mark>needle</mark>" in page and "characters not shown here" in page and len(page) < 100_000
    assert client.get(f"{address}/text", params={"step": huge.steps[1].id}).text == huge.steps[1].text


def test_the_list_is_paged(store, client):
    add(store, *(run(user("Go."), id=f"run-{n:03}") for n in range(101)))
    second = client.get("/runs?sort=id&page=2")
    assert listed(second) == 101 and ">run-100<" in second.text and ">run-099<" not in second.text


@pytest.mark.parametrize(
    "address",
    [
        "/runs?page=-1&sort=;drop&order=x&verdict=%00&labelled=2",
        f"/runs?page={'9' * 50}&cause=none&phase=none&gap=odd",
        "/runs?from=soon&to=9999-12-31",
        "/compare?before=x&after=y",
        "/review?saved=gone",
        "/review/next",
        "/patterns",
    ],
)
def test_odd_queries_and_empty_runs_give_a_page(store, client, address):
    assert client.get(address).status_code == 200
    [empty] = add(store, Run("empty", "test", ()))
    for each in (address, empty, f"{empty}/coverage"):
        assert client.get(each).status_code == 200


def test_what_does_not_exist_says_so(store, client):
    [address] = add(store, exchange("one"))
    for missing in ("/runs/two.0", f"{address}/twin", f"{address}/odd", f"{address}?step=gone", "/odd"):
        response = client.get(missing)
        assert response.status_code == 404 and "Not found" in response.text


def test_a_label_that_cannot_be_saved_says_so_and_gives_the_note_back(store, client):
    [address] = add(store, exchange("one"))
    refused = client.post(f"{address}/label", data={"answer": "step:gone", "note": "a long thought"})
    assert refused.status_code == 409 and "not saved" in refused.text and "a long thought" in refused.text
    assert (
        client.post(f"{address}/label", data={"answer": "no_fault", "note": "x" * 200_000}).status_code == 413
    )
    with Store(store.database.path) as read_only:
        refused = TestClient(viewer_app(Pages(Review(Workspace(read_only))))).post(
            f"{address}/label", data={"answer": "no_fault"}
        )
    assert refused.status_code == 500 and "not saved" in refused.text
    assert store.labels() == []


def test_false_alarms_are_counted_and_labels_are_downloaded(store, client):
    [address] = add(store, example("payout"))
    client.post(f"{address}/label", data={"answer": "no_fault", "note": "人工复核"})
    assert "100% <small>1 of 1 run with no fault" in client.get("/review").text
    row = json.loads(client.get("/review/labels.jsonl").text)
    assert (row["run"], row["step"], row["why"]) == ("payout-november", None, "人工复核")


def test_a_run_that_is_still_arriving_says_so(store, client):
    [address] = add(store, exchange("one"))
    assert "still arriving" not in client.get(address).text
    store.database.change("UPDATE runs SET arriving_until = 1e12")
    assert "still arriving" in client.get(address).text and "still arriving" in client.get("/runs").text


def test_namesakes_are_told_apart_by_their_folders(store, client):
    sources = [str(Path("work", folder, "order.json")) for folder in ("v1", "v2")]
    pages = add(store, *(run(user("Order it."), say("No."), source=source) for source in sources))
    for folder, page in zip(("v1", "v2"), pages, strict=True):
        shown = f">{Path(folder, 'order.json')}<"
        assert shown in client.get("/runs").text and shown in client.get(page).text


@pytest.mark.parametrize(
    ("quote", "shown"),
    [
        ("I will charge your credit car", "I will charge your credit card…"),
        ("your credit card now.", "…your credit card now."),
        ("Hello.", "Hello."),
        ("Next line", "Next line"),
        ("Total: 2", "Total: 2,736.00…"),
    ],
)
def test_a_quote_shows_where_it_was_cut(quote, shown):
    assert (
        excerpt("Hello. I will charge your credit card now.\nNext line\nTotal: 2,736.00 EUR", quote) == shown
    )


def test_no_quote_is_cut_inside_a_word():
    for shift in range(12):
        text = "x" * shift + " refundable" * 40
        for quote in (first_line(text), quote_span(text, 200, 210), clipped(text, 50).removesuffix("…")):
            assert quote.endswith(" refundable")
    told = {clipped("Batch PB-50917 is 2,736.00 over.", width) for width in range(7, 32)}
    assert told == {"Batch…", "Batch PB-50917…", "Batch PB-50917 is…", "Batch PB-50917 is 2,736.00…"}


def test_the_catalogue_works_again_only_for_a_change_and_forgets_what_is_outdated(store):
    catalogue = Catalogue(Workspace(store))
    for item in ("B-1", "B-2", "B-3"):
        add(store, exchange("good", "B-9", "succeeded"), exchange("bad", item))
        assert item in (overview := catalogue.overview()).found.patterns[0].examples[0].headline
        assert catalogue.overview() is overview
    assert len(catalogue._memos["all"]) == 2
