import _thread
import json
import signal
import socket
import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from msgspec.structs import replace

from rootstep import read
from rootstep.store import Store
from rootstep.workspace.workspace import Workspace
from tests.platforms.agents import PAYMENT, SECRET, ago, is_cut, next_turn, payment, rootstep, stored
from tests.spans.traces import Trace, said

current = pytest.mark.parametrize("server", ["langfuse", "langsmith"], indirect=True)
langfuse = pytest.mark.parametrize("server", ["langfuse"], indirect=True)
DOWN = 503, {"message": "down"}


def pull(server, *options, status=0):
    return rootstep("pull", server.name, "--store", "runs.db", *options, status=status)


def add_payments(server, *hours):
    return [server.add(ago(payment(server.name), age), {"outcome": 0}) for age in hours]


def add_conversation(server):
    first = Trace("Where is my order?", server.name).say("Which order?")
    second = next_turn(first, "Order 12.", "It ships today.")
    third = next_turn(second, "By post?", "By courier.")
    return [server.add(ago(turn, age), session="s1") for turn, age in ((first, 9), (second, 5), (third, 1))]


def test_runs_that_straddle_pages_are_whole_and_take_the_named_score(server):
    ids = [
        server.add(ago(payment(server.name), 50 + n / 100), {"correct": n % 2, "tone": 1}) for n in range(4)
    ]
    result = pull(server, "--score", "correct")
    runs = stored()
    assert [runs[id].outcome for id in ids] == ["failed", "succeeded"] * 2
    assert all(said(run) == PAYMENT and not run.gaps and run.capture.query for run in runs.values())
    assert result.output.endswith(f"at {server.url} to runs.db: 4 new, 0 changed, 0 unchanged.\n")
    assert not server.writes()
    with Store("runs.db") as store:
        assert Workspace(store).planner.stale() == []


def test_pulling_again_doubles_nothing(server):
    add_payments(server, 3)
    pull(server)
    add_payments(server, 2)
    counts = json.loads(pull(server, "--json").stdout)
    changes = {"new": 1, "changed": 0, "unchanged": 1}
    assert counts == {"schema": 1, **changes, "traces": 2, "incomplete": 0, "complete": True}
    assert len(stored()) == 2


@langfuse
def test_half_a_character_in_a_prompt_does_not_stop_the_pull(server):
    spans = ago(Trace("Hello?", server.name, "Cut \ud83d").say("Hello."), 2)
    cut = server.add([replace(span, parent_id=None) for span in spans if span.name == "chat"])
    others = add_payments(server, 3)
    pull(server)
    assert stored().keys() == {cut, *others}


@langfuse
def test_scores_may_be_words_or_booleans_or_need_a_threshold(server):
    ids = [server.add(ago(payment(server.name), 2), {"grade": value}) for value in ("Pass", False, 0.8, 0.4)]
    pull(server, "--score", "grade", "--pass-at", "0.7")
    assert [stored()[id].outcome for id in ids] == ["succeeded", "failed", "succeeded", "failed"]
    assert "no run has a score called `grde`" in pull(server, "--score", "grde").stderr


@current
def test_files_and_stores_are_redacted_and_hold_the_same_runs(server):
    server.add(ago(payment(server.name, f"account DE-4471902, token {SECRET}"), 2))
    pull(server)
    rootstep("pull", server.name, "--out", "runs")
    assert list(read("runs")) == list(stored().values())
    (file,) = Path("runs").iterdir()
    assert "DE-4471902" in file.read_text() and SECRET not in file.read_text()
    assert "1 unchanged" in rootstep("pull", server.name, "--out", "runs").output


@current
@pytest.mark.parametrize("fault", [DOWN, "drop"])
def test_an_interrupted_pull_marks_only_what_it_may_have_cut_and_the_next_completes_it(server, fault):
    oldest, middle, newest = add_payments(server, 9, 5, 1)
    server.fail_after(3, fault)
    result = pull(server, status=3)
    assert "1 run marked as incomplete_pagination" in result.stderr
    assert {id: is_cut(run) for id, run in stored().items()} == {newest: False, middle: True}
    assert stored()[newest].outcome == "failed"

    server.recover()
    assert "1 new, 1 changed, 1 unchanged" in pull(server).output
    assert stored().keys() == {oldest, middle, newest}
    assert all(said(run) == PAYMENT and not run.gaps for run in stored().values())


@current
def test_in_any_other_order_every_run_may_be_cut(server):
    add_payments(server, 9, 5, 1)
    server.newest_first = False
    server.fail_after(3, DOWN)
    pull(server, status=3)
    assert [is_cut(run) for run in stored().values()] == [True, True]


@current
def test_an_interrupted_pull_never_replaces_a_whole_run(server):
    add_payments(server, 5, 1)
    pull(server)
    whole = stored()
    server.fail_after(3, DOWN)
    pull(server, status=3)
    assert stored() == whole


@current
def test_ctrl_c_saves_what_came(server):
    add_payments(server, 5, 1)

    def interrupt():
        server.recover()
        _thread.interrupt_main()
        return DOWN

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    server.fail_after(3, interrupt)
    assert "Pull again" in pull(server, status=130).stderr
    assert sorted(map(is_cut, stored().values())) == [False, True]


def test_a_conversation_that_was_cut_becomes_one_run_and_keeps_its_label(server):
    first, _, third = add_conversation(server)
    server.page_size = 2
    server.fail_after(1, DOWN)
    pull(server, status=3)
    assert {id: is_cut(run) for id, run in stored().items()} == {third: True}
    with Store("runs.db", write=True) as store:
        key = store.summaries.find(third)[0].key
        store.label(key, store.run(key).steps[-1].id, labeller="ann")

    server.recover()
    pull(server)
    assert {id: (is_cut(run), len(run.steps)) for id, run in stored().items()} == {first: (False, 7)}
    with Store("runs.db") as store:
        (label,) = store.labels()
        assert label.step_in(store.run(label.key)).message == "By courier."


@langfuse
def test_parts_that_a_wider_pull_joins_keep_all_their_labels(server):
    first, _, third = add_conversation(server)
    for trace in (first, third):
        pull(server, "--trace", trace)
        with Store("runs.db", write=True) as store:
            key = store.summaries.find(trace)[0].key
            store.label(key, store.run(key).steps[-1].id, labeller=trace)
    pull(server)
    with Store("runs.db") as store:
        assert (len(stored()), len(store.labels())) == (1, 2)


@langfuse
def test_a_cut_conversation_leaves_one_file(server):
    first, *_ = add_conversation(server)
    server.fail_after(1, DOWN)
    rootstep("pull", "langfuse", "--out", "runs", status=3)
    server.recover()
    rootstep("pull", "langfuse", "--out", "runs")
    assert [path.stem for path in Path("runs").iterdir()] == [first]


@current
def test_a_window_chooses_traces_and_never_cuts_one(server):
    _, straddling, inside = add_payments(server, 30, 2.04, 1)
    pull(server, "--since", "2h")
    assert {id: said(run) for id, run in stored().items()} == {straddling: PAYMENT, inside: PAYMENT}


def test_a_window_extends_a_stored_conversation(server):
    first, second, _ = add_conversation(server)
    pull(server, "--trace", first, "--trace", second)
    assert "0 new, 1 changed" in pull(server, "--since", "6h").output
    assert {id: len(run.steps) for id, run in stored().items()} == {first: 7}


def test_a_limit_takes_the_newest_traces_whole(server):
    *_, second, first = add_payments(server, 9, 7, 1.01, 1)
    pull(server, "--limit", "2")
    assert {id: said(run) for id, run in stored().items()} == {first: PAYMENT, second: PAYMENT}


def test_an_unknown_trace_is_named_and_costs_only_itself(server):
    wanted, _ = add_payments(server, 2, 1)
    result = pull(server, "--trace", wanted, "--trace", "no/such", status=3)
    assert "it has no trace `no/such`" in result.stderr and stored().keys() == {wanted}


@langfuse
def test_an_empty_window_and_traces_without_an_agent_are_no_fault(server):
    server.add(ago(Trace(dialect="langfuse"), 5))
    assert pull(server, "--since", "1h").output.startswith("0 runs from Langfuse")
    assert "passed over 1 trace with no model request" in pull(server).stderr


@langfuse
def test_an_empty_page_is_not_the_last_and_a_circle_of_pages_ends(server):
    add_payments(server, 1)
    empty = 200, {"data": [], "meta": {"cursor": "0"}}
    server.intercept = lambda request: (
        empty if server.is_page(request) and not request.get("cursor") else None
    )
    assert "1 new" in pull(server).output
    server.fail_after(0, empty)
    assert "the same pages again" in pull(server, status=2).stderr


@pytest.mark.parametrize("server", ["langfuse", "langsmith", "old-langsmith"], indirect=True)
def test_a_rate_limit_is_waited_out(server):
    add_payments(server, 1)
    refusals = [(429, {"code": "rate_limited"}, {"Retry-After": "0.2"})] * 2
    server.intercept = lambda request: refusals.pop() if server.is_page(request) and refusals else None
    pull(server)
    times = [request.time for request in server.requests if server.is_page(request)]
    assert all(times[n + 1] - times[n] >= 0.2 for n in range(2))
    assert [said(run) for run in stored().values()] == [PAYMENT]


@pytest.mark.parametrize("server", ["langsmith"], indirect=True)
def test_langsmith_is_asked_for_full_pages_at_the_rate_that_it_allows(server, monkeypatch):
    monkeypatch.setattr("rootstep.platforms.langsmith._WITHIN_S", 1)
    server.page_size = 1
    add_payments(server, 1, 2, 3)
    pull(server)
    pages = [request for request in server.requests if server.is_page(request)]
    assert {request.body["page_size"] for request in pages} == {1000} and len(pages) > 15
    assert all(later.time - first.time >= 1 for first, later in zip(pages, pages[15:], strict=False))


@langfuse
def test_a_wait_of_hours_stops_the_pull(server):
    add_payments(server, 1)
    server.fail_after(1, (429, "slow down", {"Retry-After": formatdate(time.time() + 7200, usegmt=True)}))
    assert "limits the rate of requests (429" in pull(server, status=3).stderr
    assert sum(map(server.is_page, server.requests)) == 2


@pytest.mark.parametrize("key", ["wrong-zebra", "wrong-zebra\nline", "wrong-zébra-中"])
@current
def test_a_wrong_key_is_one_line_without_the_key(server, monkeypatch, caplog, key):
    monkeypatch.setenv(server.key_variable, key)
    (line,) = pull(server, status=2).output.splitlines()
    assert server.key_variable in line and "wrong" not in line + caplog.text
    assert not Path("runs.db").exists()


@current
def test_an_unreachable_server_is_one_line_without_its_password(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        (line,) = pull(server, "--url", f"http://ann:hunter2@{address}/", status=2).output.splitlines()
    assert line.endswith(f" at http://{address} cannot be reached") and not server.requests


@current
@pytest.mark.parametrize("reply", [(200, "<html>Sign in</html>"), (404, "<html>Nothing here</html>")])
def test_another_kind_of_server_is_one_line(server, reply):
    server.intercept = lambda _: reply
    (line,) = pull(server, status=2).output.splitlines()
    assert "Check the address" in line


@pytest.mark.parametrize("server", ["langsmith"], indirect=True)
def test_langsmith_names_an_unknown_project(server):
    assert "has no project `nope`" in pull(server, "--project", "nope", status=2).stderr


@current
def test_the_client_starts_no_thread(server, monkeypatch):
    add_payments(server, 1)
    monkeypatch.setenv("LANGSMITH_TRACING_MODE", "hybrid")
    before, during = set(threading.enumerate()), set()
    server.intercept = lambda _: during.update(threading.enumerate())
    pull(server)
    assert {thread.name for thread in during - before if "process_request" not in thread.name} == set()


@pytest.mark.parametrize("server", ["langsmith"], indirect=True)
def test_our_query_is_the_one_that_langsmiths_typed_client_sends(server):
    from langsmith import Langsmith

    add_payments(server, 1)
    pull(server)
    ours = next(filter(server.is_page, server.requests))
    server.requests.clear()
    with Langsmith(base_url=server.url, api_key="right-horse") as client:
        assert len(list(client.runs.query(**ours.body))) == len(server.runs)
    assert (server.requests[0].path, server.requests[0].body) == (ours.path, ours.body)


@langfuse
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--out", "runs"], "not both"),
        (["--since", "yesterday"], "12h or 7d"),
        (["--trace", "a", "--limit", "1"], "--trace cannot"),
        (["--project", "p"], "its keys belong to one"),
        (["--url", "127.0.0.1:3000"], "must be a URL"),
    ],
)
def test_a_wrong_call_sends_nothing(server, options, complaint):
    assert complaint in pull(server, *options, status=2).stderr
    assert not server.requests


@pytest.mark.parametrize("server", ["langfuse", "old-langfuse"], indirect=True)
def test_real_langfuse_traces_pull_as_their_downloads_read(server, shared):
    files = [file for file in (shared / "traces/public/langfuse").glob("*.json") if "-no-" not in file.name]
    for file in files:
        download = json.loads(file.read_text())
        for observation in download["observations"]:
            metadata = observation.get("metadata")
            fields = {"metadata": json.loads(metadata) if isinstance(metadata, str) else metadata}
            server.observations.append({"projectId": "p", "sessionId": None} | observation | fields)
    server.page_size = 7
    pull(server)
    assert {id: said(run) for id, run in stored().items()} == {
        run.id: said(run) for file in files for run in read(file)
    }


@pytest.mark.parametrize("server", ["old-langsmith"], indirect=True)
def test_a_real_langsmith_trace_pulls_as_its_export_reads(server, shared):
    file = shared / "traces/captured/langsmith/db_fail.runs.jsonl"
    server.runs += map(json.loads, file.read_text().splitlines())
    pull(server)
    assert [run.steps for run in stored().values()] == [run.steps for run in read(file)]


@langfuse
def test_a_later_pull_hides_what_an_earlier_one_did(server):
    add_payments(server, 2)
    pull(server, "--redact", r"DE-\d+")
    add_payments(server, 1)
    pull(server)
    assert [("[secret#1]" in repr(run), "DE-44" in repr(run)) for run in stored().values()] == [
        (True, False)
    ] * 2
