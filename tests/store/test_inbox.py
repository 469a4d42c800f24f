import json
import random
import time

import pytest
from msgspec.structs import replace

from rootstep import read
from rootstep.readers.spans import Span, Telemetry, decode_json
from rootstep.store.assembly import assemble, backlog, save_assembly, waiting_traces
from rootstep.store.inbox import Inbox
from rootstep.workspace.workspace import Workspace
from tests.spans.traces import BOOKING, Trace, booking, lone_requests, said
from tests.store.samples import SECRET, everything_in, printed, rootstep


def send(store, *spans, inbox=None):
    (inbox or Inbox(store)).receive(Telemetry(list(spans)))
    save_assembly(store, assemble(store, waiting_traces(store)))


def runs(store):
    return [store.run(row.key) for row in store.summaries.page()]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("make", [lambda: booking().spans, lone_requests])
def test_spans_in_any_order_and_repeated_make_one_run(store, make, seed):
    spans = make()
    first = spans[0].trace_id
    spans *= 2
    random.Random(seed).shuffle(spans)
    for span in spans:
        send(store, span)
    assert [(run.id, said(run)) for run in runs(store)] == [(first, BOOKING)]
    assert backlog(store) == 0


def test_every_captured_trace_is_received_as_its_file_is_read(store, shared):
    files = sorted(shared.glob("traces/captured/*/*.otlp.jsonl"))
    for file in (file for file in files if ".logs." not in file.name):
        sent = [file, *file.parent.glob(file.name.replace(".otlp", ".logs.otlp"))]
        inbox = Inbox(store)
        for line in (line for each in sent for line in each.read_text().splitlines()):
            inbox.receive(decode_json(json.loads(line)))
            save_assembly(store, assemble(store, waiting_traces(store)))
        assert [(r.id, r.steps, r.gaps) for r in runs(store)] == [
            (r.id, r.steps, r.gaps) for r in read(file)
        ], file
        store.delete(store.summaries.keys())


def test_a_run_is_arriving_until_its_root_comes_or_it_falls_silent(store, monkeypatch):
    root, *children = booking().spans
    send(store, *children)
    assert store.summaries.get(1).arriving
    Workspace(store).refresh()
    send(store, root)
    assert (store.summaries.get(1).arriving, Workspace(store).planner.stale()) == (False, [1])
    an_hour_ago = time.time() - 3600
    monkeypatch.setattr(time, "time", lambda: an_hour_ago)
    send(store, *booking().spans[1:])
    assert not store.summaries.get(2).arriving


def test_a_label_survives_when_runs_turn_out_to_be_one(store):
    first, *_, last = requests = lone_requests()
    shared = {"gen_ai.conversation.id": "7"}
    other = [replace(span, attributes=span.attributes | shared) for span in Trace("Hello?").say("Hi.").spans]
    send(store, *other, last)
    [labelled] = store.summaries.find(last.trace_id)
    store.label(labelled.key, store.run(labelled.key).steps[-1].id, labeller="ann")
    send(store, *requests[1:], replace(first, attributes=first.attributes | shared))
    [run], [label] = runs(store), store.labels()
    assert label.step_in(run).message == "I booked 4A."


def test_a_reader_sees_what_is_acknowledged_before_it_is_assembled(store, path):
    early, whole = booking().spans, booking().spans
    send(store, *early[:3])
    Inbox(store).receive(Telemetry(early[3:] + whole))
    assert [len(run["steps"]) for run in printed("show", "--store", path, "--json")] == [len(BOOKING)] * 2
    assert backlog(store) > 0


def test_other_traffic_is_shown_only_while_there_is_nothing_else(store, path):
    send(store, Span("a" * 32, "1" * 16, name="GET /health"))
    assert [gap.kind for gap in runs(store)[0].gaps] == ["content_off"]
    send(store, *booking().spans)
    send(store, Span("b" * 32, "2" * 16, name="GET /health"))
    assert [said(run) for run in runs(store)] == [BOOKING]
    rootstep("delete", "--older-than", "0s", "--store", path)
    assert store.database.rows("SELECT * FROM parts") == []


def test_a_run_that_is_deleted_during_assembly_stays_deleted(store):
    spans = booking().spans
    send(store, *spans[:3])
    Inbox(store).receive(Telemetry(spans[3:]))
    assembly = assemble(store, waiting_traces(store))
    store.delete([1])
    save_assembly(store, assembly)
    assert runs(store) == []


def test_assemblies_of_one_run_are_seen_to_overlap(store):
    first, second, *_ = lone_requests()
    unrelated = Trace("Something else.", system="Other.").say("Done.")
    Inbox(store).receive(Telemetry([first, second, *unrelated.spans]))
    one, two, three = (assemble(store, [id]) for id in (first.trace_id, second.trace_id, unrelated.trace_id))
    assert one.overlaps(two) and not one.overlaps(three)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "answer",
    [
        f"password={SECRET}",
        json.dumps({"password": SECRET}),
        json.dumps([{"name": "DB_PASSWORD", "value": SECRET}]),
    ],
)
def test_a_secret_has_one_placeholder_across_requests_and_is_not_kept(store, path, answer, order):
    trace = Trace().act("", "read", {}, answer)
    trace.act("", "connect", {"with": SECRET}, "refused")
    inbox = Inbox(store)
    for span in [span for span in trace.spans if span.name != "chat"][::order]:
        send(store, span, inbox=inbox)
    store.database.shrink()
    assert SECRET.encode() not in everything_in(path)
    text = "\n".join(step.text for step in runs(store)[0].steps)
    assert text.count("[password#1]") == text.count("[password#") == 2


def test_after_a_restart_no_number_goes_to_another_secret(store):
    trace = Trace().act("", "read", {}, f"password={SECRET}").act("", "read", {}, "password=Zq83nWp50RtY")
    for span in (span for span in trace.spans if span.name == "read"):
        send(store, span)
    results = [result.text for step in runs(store)[0].steps for result in step.results]
    assert results == ["password=[password#1]", "password=[password#2]"]
