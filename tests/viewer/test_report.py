"""The timeline's geometry, the marking of quotes, and what a report file holds."""

import html
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import rootstep
from rootstep.errors import RootstepError
from rootstep.model import Call, Coverage, Gap, PhaseMark, Result, Step
from rootstep.reports.html import html_report, report
from rootstep.reports.html.passages import find_marks, passages
from rootstep.reports.html.timeline import Timeline
from tests.runs import act, result, run, say, user
from tests.store.samples import SECRET, exchange
from tests.viewer.samples import example

TEXT = st.text("ab`\n ", max_size=12)
BARE = rootstep.diagnose(run(user("Go."), outcome="succeeded"))


def report_of(*runs):
    return html_report((one, rootstep.diagnose(one)) for one in runs)


def timeline_of(numbers, path=(), gaps=()):
    steps = tuple(Step(number, f"s{number}", "agent") for number in numbers)
    phases = tuple(PhaseMark(number, "propagation") for number in path)
    diagnosis = replace(BARE, phases=phases, path_links=tuple(pairwise(path)), coverage=Coverage(gaps))
    return Timeline(replace(run(), steps=steps), diagnosis)


@pytest.mark.parametrize("size", [1, 8, 41, 170, 10_000])
@pytest.mark.parametrize("every", [1, 2, 7, 3000])
def test_the_timeline_holds_every_step_and_stays_legible(size, every):
    path = range(0, size, every)
    timeline = timeline_of(range(size), path)
    cells = timeline.cells
    assert [number for cell in cells for number in cell.numbers] == list(range(size))
    assert cells[-1].x + cells[-1].width == pytest.approx(100, abs=0.01)
    assert len(cells) < 200 and min(cell.width for cell in cells) >= 0.59
    featured = [cell for cell in cells if cell.featured]
    assert (featured[0].numbers, featured[-1].numbers) == ([path[0]], [path[-1]])
    assert min(cell.width for cell in featured) >= 2.4
    assert len(timeline.arcs) == len(featured) - 1


def test_only_gaps_that_hide_something_are_hatched_and_a_lost_step_gets_a_place():
    gaps = (Gap("missing_step", 3), Gap("content_off", 5, 6), Gap("truncated", 1, hides=False))
    timeline = timeline_of([1, 2, 4, 5, 6, 7], gaps=gaps)
    assert [(cell.numbers, bool(cell.step)) for cell in timeline.cells if cell.gap] == [
        ([3], False),
        ([5], True),
        ([6], True),
    ]
    assert not timeline.gap_anywhere and timeline_of([1], gaps=(Gap("event_limit"),)).gap_anywhere


@settings(derandomize=True, deadline=None)
@given(TEXT, TEXT, TEXT, TEXT, st.integers(0, 40), st.integers(1, 40))
def test_all_of_a_step_is_shown_and_any_quote_is_marked(reasoning, message, argument, answer, start, length):
    step = Step(0, "s", "agent", message, reasoning, (Call("c", "f", argument),), (Result(answer),))
    quote = step.text[start : start + length]
    pieces = [
        piece for passage in passages(step, find_marks(step.text, [quote]), None) for piece in passage.pieces
    ]
    assert "".join("".join(piece.text for piece in pieces).split()) == "".join(step.text.split())
    assert "".join("".join(piece.text for piece in pieces if piece.marked).split()) == "".join(quote.split())


def test_a_report_holds_no_secret_and_no_folder():
    leaky = run(
        user(f"Log in with password={SECRET}"),
        act("login", password=SECRET),
        result(f"Error: password={SECRET} was refused"),
        say("Done."),
        source="/home/ana/run.json",
    )
    for runs in ([leaky], [leaky, exchange("other")]):
        text = report_of(*runs)
        assert "was refused" in text and SECRET not in text and "/home/ana" not in text


def test_a_batch_that_is_too_large_says_what_it_leaves_out_and_has_no_dead_link(monkeypatch):
    monkeypatch.setattr(report, "_PAGE_BYTES", 200_000)
    text = report_of(*(exchange(f"run-{n}") for n in range(30)), example("payout"))
    assert re.search(r"holds \d of the 31 runs whole", text) and 'id="payout-november.' in text
    links = map(html.unescape, re.findall(r'href="#([^"]+)', text))
    targets = {re.sub(r"/(at/|\w+=).*", "", link) for link in links}
    assert targets <= set(re.findall(r' id="([^"]+)', text))


def test_a_report_needs_a_run():
    with pytest.raises(RootstepError, match="no run"):
        report_of()


def test_real_runs_of_every_kind_are_rendered(shared):
    folders = [shared / "traces" / "step-log", shared / "traces" / "captured" / "pydantic_ai"]
    files = [min(folder.iterdir()) for folder in (shared / "runs" / "labelled").iterdir()]
    runs = [one for path in (*folders, *files) for one in rootstep.read(path)]
    assert report_of(*runs).count('<article class="run"') == len(runs)
