"""One run in several files of a folder."""

import json

import pytest
from msgspec.structs import replace

import rootstep
from tests.spans.traces import BOOKING, Trace, booking, lone_requests, otlp_request, said
from tests.store.samples import printed, write
from tests.store.samples import rootstep as command


def rotate(folder, *parts):
    for number, spans in enumerate(parts):
        write(folder / f"traces-{number}.jsonl", otlp_request(spans))
    return sorted(folder.iterdir())


@pytest.mark.parametrize("make", [lambda: booking().spans, lone_requests])
def test_a_run_in_three_files_is_one_run(tmp_path, make):
    spans, other = make(), Trace("Hello?").say("Hi.").spans
    files = rotate(tmp_path, spans[1:2], spans[2:] + other, spans[:1])
    whole, greeting = rootstep.read(tmp_path)
    assert (said(whole), whole.source, greeting.source) == (BOOKING, str(files[0]), str(files[1]))
    assert [len(run["steps"]) for run in printed("show", *files, "--json")] == [len(BOOKING), 3]


def test_files_that_were_not_named_take_nothing_away(tmp_path):
    spans = booking().spans
    files = rotate(tmp_path, spans[:2], spans[2:], Trace("Hello?").say("Hi.").spans)
    assert len(printed("show", *files[1:], "--json")) == 2


def test_copies_and_attempts_under_one_conversation_id_stay_apart(tmp_path):
    first, second = (
        [
            replace(span, attributes=span.attributes | {"session.id": "1"})
            for span in Trace(task).say("No.").spans
        ]
        for task in ("Book a seat.", "Cancel it.")
    )
    rotate(tmp_path, first, first, second)
    assert len(list(rootstep.read(tmp_path))) == 3


def test_a_stored_run_grows_when_the_next_file_comes(tmp_path):
    spans, store = booking().spans, tmp_path / "runs.db"
    for parts in ([spans[:3]], [spans[:3], spans[3:]]):
        rotate(tmp_path / "traces", *parts)
        command("ingest", tmp_path / "traces", "--store", store)
    assert [len(run["steps"]) for run in printed("show", "--store", store, "--json")] == [len(BOOKING)]


def test_every_captured_trace_reads_the_same_from_two_files(shared, tmp_path):
    for file in shared.glob("traces/captured/*/db_fail.otlp.jsonl"):
        folder = tmp_path / file.parent.name
        lines = [json.loads(line) for line in file.read_text().splitlines()]
        write(folder / "traces.jsonl", *lines[len(lines) // 2 :])
        write(
            folder / "traces-2026-01-01T00-00-00.000.jsonl",
            *lines[: len(lines) // 2] or [{"resourceSpans": []}],
        )
        for logs in file.parent.glob("db_fail.logs.*"):
            (folder / "logs.jsonl").write_bytes(logs.read_bytes())
        assert [(r.steps, r.gaps) for r in rootstep.read(folder)] == [
            (r.steps, r.gaps) for r in rootstep.read(file)
        ]
