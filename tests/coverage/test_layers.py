from click import unstyle
from msgspec.structs import replace

from rootstep.coverage import CoverageTotals, assess, summarise
from rootstep.links import link
from rootstep.model import STAGES, Call, Capture, Event, Gap, Receipt, Turn
from rootstep.reports.coverage import render, render_totals
from tests.runs import act, result, run, say, user

STEPS = (user("Which port?"), act("read_file"), result("port: 5432"), say("It is 5432."))


def states(of):
    return {layer.name: layer.state for layer in assess(of).layers}


def test_no_layer_is_inferred_from_another():
    assert states(run(*STEPS, capture=Capture(query="all 3 pages"))) == {
        "query": "complete",
        "model_content": "unknown",
        "tool_protocol": "complete",
        "delivery": "unknown",
        "conclusion": "sourced",
    }


def test_the_short_form_says_what_the_report_does():
    plain = run(*STEPS, gaps=(Gap("content_off"),))
    short, report = summarise(plain, link(plain)), assess(plain)
    assert (short.gaps, short.layers) == (report.gaps, report.layers)


def test_the_query_is_unknown_without_evidence_and_partial_with_an_unread_page():
    assert states(run(*STEPS))["query"] == "unknown"
    paged = run(*STEPS, gaps=(Gap("incomplete_pagination"),), capture=Capture(query="page 1"))
    assert states(paged)["query"] == "partial"


def test_model_content_is_judged_turn_by_turn():
    def content(*turns):
        return states(run(*STEPS, capture=Capture(turns=turns)))["model_content"]

    assert content(Turn(1, True, True), Turn(3, True, True)) == "complete"
    assert content(Turn(1, True, True), Turn(3, True, True, input_cut=True)) == "partial"
    assert content(Turn(1, False, True), Turn(3, True, True)) == "partial"
    assert content(Turn(1, False, False), Turn(3, False, False)) == "missing"


def test_a_stage_that_is_never_recorded_differs_from_one_that_is_missing():
    events = (Event("dispatched", "c1"), Event("dispatched", "c9"))
    report = assess(run(*STEPS, capture=Capture(("aggregated", "dispatched", "result"), events)))
    known, from_events = report.calls
    assert list(known.stages) == list(STAGES)
    assert (known.stages["fragment"], known.stages["dispatched"]) == ("unrecorded", "seen")
    assert (from_events.tool, from_events.stages["result"]) == (None, "missing")
    assert report.layers[2].state == "partial"


def test_events_under_other_ids_say_nothing_of_a_steps_call():
    capture = Capture(("aggregated", "dispatched", "result"), (Event("dispatched", "other"),))
    assert assess(run(*STEPS, capture=capture)).calls[0].stages["dispatched"] == "unrecorded"


def test_a_failed_call_is_fully_covered():
    assert states(run(act("charge"), result("declined", status="error")))["tool_protocol"] == "complete"


def test_a_closing_call_is_due_no_result():
    assert assess(run(act("finish"))).calls[0].stages["result"] == "not_due"


def test_a_tools_ok_confirms_no_delivery_but_a_receipt_does():
    sent = run(act("send_mail"), result("ok"))
    assert states(sent)["delivery"] == "unknown"
    receipted = replace(sent, capture=Capture(receipts=(Receipt("mail-1", call="c0"),)))
    assert states(receipted)["delivery"] == "complete"
    bounced = replace(sent, capture=Capture(receipts=(Receipt("mail-1", status="Rejected", call="c0"),)))
    assert [delivery.saved for delivery in assess(bounced).deliveries] == [False]


def support(of):
    return {statement.value: statement.support for statement in assess(of).conclusion.statements}


def test_the_answers_values_are_seen_echoed_or_not_seen():
    steps = (
        act("read_file", path="config/db.yml"),
        result("replica: 15432, timeout: 300"),
        act("write_file", port=5433),
        result("wrote 5433"),
        say("Set 5433 for 5432, with 300ms and/or more."),
    )
    assert support(run(*steps)) == {"300ms": "seen", "5432": "not_seen", "5433": "echoed"}
    cut = run(*steps, gaps=(Gap("truncated", 1),))
    assert support(cut) == {"300ms": "seen", "5432": "cannot_confirm", "5433": "cannot_confirm"}
    assert states(cut)["conclusion"] == "unknown"


def test_a_run_that_stops_early_has_no_final_answer():
    assert assess(run(*STEPS, gaps=(Gap("unfinished", 3),))).conclusion.step is None
    assert assess(run(*STEPS[:3])).conclusion.step is None


def test_only_a_check_after_the_last_change_counts():
    test, edit = (act("run_tests"), result("1 failed", status="error")), (act("edit_file"), result("ok"))

    def checking(*steps, **fields):
        return assess(run(*steps, say("Fixed"), **fields)).layers[4].summary.partition("; ")[2]

    assert checking(*edit) == "no check is in the trace"
    assert checking(*test, *edit) == "1 check, none after the last change (step 2)"
    assert checking(*edit, *test) == "1 check of the finished work (the last failed)"
    assert checking(*edit, gaps=(Gap("missing_span"),)).startswith("a gap may hide a check")


def test_totals_name_their_unit_and_keep_omissions_apart():
    new = Gap("event_limit", omitted_events=259, omitted_fragment_events=2, omitted_other_events=257)
    gaps = [(new,), (Gap("event_limit", omitted_events=1840),), (Gap("capture_error", omitted_events=3),)]
    totals = CoverageTotals()
    for of_run in gaps:
        totals.add(assess(run(*STEPS, gaps=of_run)))
    totals.add(assess(run(*STEPS, capture=Capture(turns=(Turn(1, False, True), Turn(3, False, True))))))
    lines = {" ".join(line.split()) for line in unstyle(render_totals(totals)).splitlines()}
    assert lines >= {
        "Totals",
        "lacking input or output 2 model turns in 1 of 4 runs",
        "event_limit 2 gaps in 2 of 4 runs",
        "reported omitted: fragment 2 events in 1 of 4 runs",
        "reported omitted: other 257 events in 1 of 4 runs",
        "reported omitted: split unknown 1,840 events in 1 of 4 runs",
        "reported lost to capture errors 3 events in 1 of 4 runs",
    }


def test_an_old_receipts_split_reads_as_unknown():
    text = render(assess(run(*STEPS, gaps=(Gap("event_limit", omitted_events=1840),))))
    assert "1,840 events omitted (fragment: unknown, other: unknown)" in text


def test_a_long_table_keeps_the_calls_that_lack_a_stage():
    report = assess(run(*[act("read"), result("x")] * 50, act("last_call")))
    assert "last_call  " in render(report)
    assert "31 more calls" in render(report)
    assert "more calls" not in render(report, full=True)


def test_a_turn_that_is_known_only_from_history_lacks_its_input():
    rebuilt = say("", calls=(Call("a", "read", rebuilt=True),))
    report = assess(run(rebuilt, result("x"), say("Done"), capture=Capture(turns=(Turn(2, True, True),))))
    assert [(turn.step, turn.input) for turn in report.turns] == [(0, "missing"), (2, "seen")]
