"""The conversation that is rebuilt from intact spans."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from rootstep.model import Declared
from rootstep.readers.spans import LogRecord, Span, Telemetry
from rootstep.readers.spans.build import read_traces
from rootstep.readers.spans.grouping import run_keys
from tests.spans.traces import BOOKING, REQUESTS, Trace, booking, exception, only_run, runs, said, scored_run


@pytest.mark.parametrize("dialect", REQUESTS)
def test_every_dialect_gives_the_same_conversation(dialect):
    run = only_run(booking(dialect).spans)
    assert said(run) == BOOKING
    assert [step.number for step in run.steps] == list(range(9))
    assert [result.status for step in run.steps for result in step.results] == [None, "error", None]
    assert [step.results[0].call for step in run.steps[3::2]] == [
        step.calls[0].id for step in run.steps[2:8:2]
    ]
    assert (run.task, run.outcome, run.gaps) == ("Book the cheapest seat.", "unknown", ())


def test_steps_keep_their_spans_and_requests_their_inputs():
    trace = booking()
    usage = {"gen_ai.usage.input_tokens": 9, "gen_ai.request.model": "m", "operation.cost": 0.5}
    trace.spans[1] = replace(trace.spans[1], attributes=trace.spans[1].attributes | usage)
    run = only_run(trace.spans)
    assert [step.span_id for step in run.steps[2:]] == [span.span_id for span in trace.spans[1:]]
    assert {step.trace_id for step in run.steps} == {run.id}
    assert (run.steps[2].input_tokens, run.steps[2].model, run.steps[2].cost) == (9, "m", 0.5)
    assert run.steps[2].calls[0].stages == ("dispatched",)
    second = run.capture.turns[1]
    assert second.step == 4
    assert [run.capture.inputs[position] for position in second.input] == [text for _, text in BOOKING[:4]]


def test_spans_survive_storage_and_any_order():
    spans = booking().spans
    stored = msgspec.json.decode(msgspec.json.encode(spans), type=list[Span])
    assert only_run(stored[::-1] + stored) == only_run(spans)


def test_step_ids_hold_when_late_spans_arrive():
    spans = booking().spans
    whole = {step.id: step.text for step in only_run(spans).steps}
    for arrived in (spans[-1:], spans[1:4], spans[3:]):
        assert all(whole[step.id] == step.text for step in only_run(arrived).steps)


def test_parallel_calls_without_ids_are_paired_by_their_arguments():
    trace = Trace(dialect="openinference").say("", ("price", {"seat": "1A"}), ("price", {"seat": "2B"}))
    run = only_run(trace.answer("sold", 1, failed=True).answer("30", 0).spans)
    first, second = run.steps[2].calls
    assert [(r.call, r.text, r.status) for step in run.steps for r in step.results] == [
        (second.id, "sold", "error"),
        (first.id, "30", None),
    ]


def test_a_user_may_say_the_same_thing_twice():
    run = only_run(Trace().say("Sure?").ask("yes").say("Sure?").ask("yes").say("Done.").spans)
    assert [text for _, text in said(run)[2:]] == ["Sure?", "yes", "Sure?", "yes", "Done."]


def test_a_sliding_window_and_a_changing_prompt_repeat_nothing():
    trace = Trace().act("", "look", {"row": 1}, "one").act("", "look", {"row": 2}, "two")
    trace.history = [{"role": "system", "content": "Hurry."}, *trace.history[4:]]
    run = only_run(trace.say("Done.").spans)
    assert [text for _, text in said(run)[4:]] == ["look(row=2)", "two", "Hurry.", "Done."]
    assert run.gaps == ()


def test_a_subagent_stands_between_the_call_and_its_result():
    trace = Trace().say("", ("research", {"topic": "seats"})).answer("4B", end_ns=2 * 10**18)
    inner = Trace("Find seats.", system="You research.", under=trace.spans[-1]).say("4B")
    run = only_run(trace.say("Booked.").spans + inner.spans)
    assert [text for _, text in said(run)[3:]] == ["You research.", "Find seats.", "4B", "4B", "Booked."]
    assert (run.steps[4].kind, run.steps[6].role, run.gaps) == ("handoff", "tool", ())


@pytest.mark.parametrize("nested", [True, False])
def test_double_instrumentation_counts_once(nested):
    spans = booking().spans
    copies = [
        replace(
            span,
            span_id=f"copy{number}",
            library="second",
            start_ns=span.start_ns + 1,
            end_ns=span.end_ns - 1,
            **({"parent_id": span.span_id} if nested else {"parent_id": None, "trace_id": f"extra{number}"}),
        )
        for number, span in enumerate(spans)
        if span.name == "chat"
    ]
    run = only_run(spans + copies)
    assert (said(run), len(run.capture.turns), run.gaps) == (BOOKING, 4, ())


def keys_of(span):
    return run_keys(*read_traces([span], []))


def as_own_traces(trace):
    chats = (span for span in trace.spans if span.name == "chat")
    return [replace(span, trace_id=span.span_id, parent_id=None) for span in chats]


def test_traces_that_share_a_history_are_one_run_and_attempts_stay_apart():
    first, second = as_own_traces(booking()), as_own_traces(booking())
    found = runs(first + second)
    assert [said(run) for run in found] == [BOOKING, BOOKING]
    assert [(gap.kind, gap.hides) for gap in found[0].gaps] == [("missing_root", False)]
    assert keys_of(first[1]) & keys_of(first[2])


def test_traces_that_share_a_conversation_id_are_one_run_until_it_starts_afresh():
    traces = [Trace("Book.").say("Done."), Trace("Cancel.").say("Cancelled."), Trace("Book.").say("No.")]
    shared = {"gen_ai.conversation.id": "7"}
    spans = [replace(span, attributes=span.attributes | shared) for trace in traces for span in trace.spans]
    assert [[text for _, text in said(run)[1:]] for run in runs(spans)] == [
        ["Book.", "Done.", "Cancel.", "Cancelled."],
        ["Book.", "No."],
    ]
    assert b"conversation:7" in keys_of(spans[0])


def test_content_in_log_events_joins_its_span():
    trace = Trace()
    chat = trace.span("chat", {"gen_ai.operation.name": "chat"})
    bodies = {"gen_ai.user.message": {"content": "Hello"}, "gen_ai.choice": {"message": {"content": "Hi"}}}
    logs = [LogRecord(chat.trace_id, chat.span_id, name, 1, body) for name, body in bodies.items()]
    run = only_run(trace.spans, logs + logs)
    assert (said(run), run.gaps) == ([("user", "Hello"), ("agent", "Hi")], ())


def test_tools_that_code_calls_become_calls():
    trace = Trace(dialect="openinference").say("<code>print(price(seat='1A'))</code>")
    arguments = json.dumps({"args": [], "kwargs": {"seat": "1A"}})
    tool = {
        "openinference.span.kind": "TOOL",
        "tool.name": "price",
        "input.value": arguments,
        "output.value": "30",
    }
    trace.span("PriceTool", tool)
    runner = [
        {"id": "call_1", "function": {"name": "python_interpreter", "arguments": "print(price(seat='1A'))"}}
    ]
    trace.history += [
        {"role": "tool-call", "content": f"Calling tools:\n{runner}"},
        {"role": "tool-response", "content": "Observation:\nExecution logs:\n30"},
    ]
    run = only_run(trace.act("", "final_answer", {"answer": "30"}, "30").spans)
    assert [call.text for call in run.steps[2].calls] == ['price(seat="1A")']
    assert [(step.role, step.kind) for step in run.steps[3:]] == [("tool", None), ("agent", "answer")]
    assert run.gaps == ()


def test_a_failed_tool_is_found_without_a_status_and_its_stack_is_left_out():
    trace = Trace().say("", ("book", {"seat": "4A"}))
    trace.answer(None, events=exception("KeyError", "no seat 4A"))
    run = only_run(trace.spans)
    (result,) = run.steps[-1].results
    assert (result.text, result.status, result.error_code) == ("no seat 4A", "error", "KeyError")
    assert run.outcome == "unknown"


def test_an_exception_under_an_ok_root_is_a_step_and_no_verdict():
    trace = booking()
    message = "ValueError('bad plan')Traceback (most recent call last):\n  secret_line()"
    trace.span("parse", {}, failed=True, status_message=message)
    run = only_run(trace.spans)
    assert (run.steps[-1].text, run.steps[-1].results[0].status) == ("ValueError('bad plan')", "error")
    assert run.outcome == "unknown"


def test_a_failed_request_stays_beside_its_retry():
    trace = Trace()
    failed = REQUESTS["genai"](trace.history, {"role": "assistant", "content": ""})
    trace.span("chat", failed | {"gen_ai.output.messages": None}, failed=True, status_message="rate limited")
    run = only_run(trace.say("Done.").spans)
    assert [(step.kind, step.text) for step in run.steps[2:]] == [
        ("model_error", "rate limited"),
        (None, "Done."),
    ]
    assert run.gaps == ()


def test_a_pause_for_approval_is_no_error():
    trace = Trace().say("", ("book", {"seat": "4A"}))
    trace.answer(
        None, failed=True, events=exception("langgraph.errors.GraphInterrupt", "approve?")
    ).history.pop()
    run = only_run(trace.answer("booked").say("Done.").spans)
    assert [result.status for step in run.steps for result in step.results] == ["refused", None]


def test_a_call_that_the_user_denied_is_no_error():
    trace = Trace().act("", "book", {"seat": "4A"}, "The tool call was denied.").say("I did not book.")
    run = only_run([span for span in trace.spans if span.name != "book"])
    assert (run.steps[3].results[0].status, run.gaps) == ("refused", ())


@pytest.mark.parametrize(
    ("root", "options", "outcome"),
    [
        ({"attributes": {"rootstep.outcome": "Failed"}}, {}, "failed"),
        ({"attributes": {"reward": 1.0}}, {"score_name": "reward"}, "succeeded"),
        ({"attributes": {"reward": 1.0}}, {}, "unknown"),
        ({"failed": True, "status_message": "too many turns"}, {}, "failed"),
    ],
)
def test_the_outcome_is_only_what_was_recorded(root, options, outcome):
    first, *rest = booking().spans
    assert scored_run(Telemetry([replace(first, **root), *rest]), **options).outcome == outcome


@pytest.mark.parametrize("prefix", ["", "rootstep."])
def test_step_log_fields_on_tool_spans_are_honoured(prefix):
    def fields(**values):
        return {prefix + name: value for name, value in values.items()}

    trace = Trace().act("", "look", {}, "4A", extra=fields(step_id=10))
    declared = fields(dependency_step_ids=[10], error_phase="Latent", state_changed=True, retry_count=2)
    trace.act(
        "",
        "book",
        {},
        "no",
        extra=declared | fields(error_code="FULL", step_type="retry", context_window_used=7),
    )
    step, answer = only_run(trace.say("Done.").spans).steps[4:6]
    assert (step.declared, step.kind, step.context_used) == (Declared((3,), "latent", True, 2), "retry", 7)
    assert (answer.results[0].status, answer.results[0].error_code) == ("error", "FULL")


def test_spans_that_are_a_step_log_keep_its_numbers():
    trace = Trace()
    trace.span("plan", {"step_id": 1, "step_type": "plan", "output_summary": "fetch, then post"})
    tool = {"step_id": 6, "tool_name": "post", "output_summary": "refused", "error_code": "E1"}
    last = trace.span("post", tool | {"dependency_step_ids": "[1]"})
    plan, post = only_run(trace.spans).steps
    assert (plan.number, plan.kind, post.number, post.declared.depends_on) == (1, "plan", 6, (1,))
    assert (post.calls[0].name, post.results[0].error_code, post.span_id) == ("post", "E1", last.span_id)


@pytest.mark.parametrize(("output", "last"), [('"Booked."', "Booked."), ("null", "4A is free")])
def test_the_root_supplies_an_answer_that_no_request_recorded(output, last):
    root, *rest = Trace(dialect="mlflow").act("", "look", {}, "4A is free").spans
    root = replace(root, attributes={"mlflow.spanType": '"AGENT"', "mlflow.spanOutputs": output})
    assert only_run([root, *rest]).steps[-1].text == last


def test_traces_without_an_agent_are_left_out():
    health_check = Trace().spans
    assert len(runs(health_check + booking().spans)) == 1
    assert [gap.kind for gap in only_run(health_check).gaps] == ["content_off"]
