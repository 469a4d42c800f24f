import json
import os
import runpy
import stat
from pathlib import Path

import jsonschema
import msgspec
import pytest
from click.testing import CliRunner

import rootstep
from rootstep.cli.main import main
from rootstep.model import Declared, Failure, Receipt
from rootstep.recording import Limits, exporting
from rootstep.recording.format import VERSION, Record
from rootstep.settings import RedactionSettings

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs" / "recording.schema.json").read_text())
KEY = "sk-proj-" + "x9Kd2Lm4Np" * 4


def kinds(run):
    return [gap.kind for gap in run.gaps]


def test_the_contract(tmp_path, read, warnings):
    with rootstep.record("Fix the timeout", directory=tmp_path) as run:
        config = run.step("tool_call", tool="read_file", input={"path": "db.yaml"}, output="port: 5432")
        run.step("tool_call", tool="connect", input={"port": 5433}, error_code="REFUSED", depends_on=[config])
        run.event("fragment", call_id="c7")
        run.finish("failed")
    recorded = read()
    assert (recorded.task, recorded.outcome, recorded.gaps) == ("Fix the timeout", "failed", ())
    assert [step.text for step in recorded.steps] == [
        'read_file(path="db.yaml")\nport: 5432',
        "connect(port=5433)\nREFUSED",
    ]
    assert recorded.steps[1].declared.depends_on == (recorded.steps[0].number,)
    assert [(event.stage, event.call) for event in recorded.capture.events] == [("fragment", "c7")]
    assert warnings() == []


def test_every_step_log_field_is_kept(tmp_path, read):
    with rootstep.record(
        "t", tmp_path, id="r1", task_id=7, suite="s", scope="acme", instructions="Be brief"
    ) as run:
        plan = run.step("plan", input="sum it", output="first this")
        details = {"error_phase": "latent", "state_changed": True, "retry_count": 2, "timestamp": 5}
        write = run.step(
            "retry", tool="w", error_code=503, depends_on=plan, context_window_used=0.5, **details
        )
        run.receipt("a-1", step=write, status="saved", version=3)
        run.finish("Failed", message="no", error_code="E", surface_step=write, suspects=[plan], score=0)
    recorded = read()
    step = recorded.steps[1]
    assert (recorded.id, recorded.task_id, recorded.suite, recorded.instructions) == (
        "r1",
        "7",
        "s",
        "Be brief",
    )
    assert (step.kind, step.time, step.context_used, step.results[0].error_code) == ("retry", 5, 0.5, "503")
    assert step.declared == Declared((0,), "latent", True, 2)
    assert (recorded.failure, recorded.score) == (Failure("no", "E", 1, (0,)), 0)
    (receipt,) = recorded.capture.receipts
    assert receipt == Receipt("a-1", "action", "saved", "acme", None, "3", None, "step-1", 1, receipt.time)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (ValueError("bad"), "failed"),
        (SystemExit(2), "failed"),
        (SystemExit(0), "unknown"),
        (KeyboardInterrupt(), "unknown"),
    ],
)
def test_an_exception_ends_the_run_and_goes_on(tmp_path, read, error, outcome):
    with pytest.raises(type(error)) as raised, rootstep.record("t", tmp_path) as run:
        run.step("plan", output="p")
        raise error
    assert raised.value is error
    assert (read().outcome, read().gaps) == (outcome, ())


def test_a_value_is_recorded_as_it_was_at_the_time(tmp_path, read):
    cart = {"items": [1]}
    with rootstep.record("t", tmp_path) as run:
        run.step("tool_call", tool="buy", input=cart, output=float("nan"))
        cart["items"].append(2)
        run.finish("succeeded")
    assert (read().outcome, read().steps[0].text) == ("succeeded", "buy(items=[1])\nnan")


def test_the_budget_of_protocol_events(tmp_path, lines):
    with rootstep.record("t", tmp_path) as run:
        run.step("plan", output="p")
        for stage in ["fragment"] * 258 + ["dispatched", "result"] * 256:
            run.event(stage, call_id="c1")
        run.finish("failed")
    assert len(lines("event")) == 511
    counts = {"omittedEvents": 259, "omittedFragmentEvents": 2, "omittedOtherEvents": 257}
    assert lines("gap")[-1] == {"type": "gap", "stage": "gap", "reason": "event_limit", **counts}
    gaps = json.loads(CliRunner().invoke(main, ["diagnose", str(tmp_path), "--json"]).stdout)["coverage"][
        "gaps"
    ]
    (gap,) = (gap for gap in gaps if gap["kind"] == "event_limit")
    assert (gap["omitted_events"], gap["omitted_fragment_events"], gap["omitted_other_events"]) == (
        259,
        2,
        257,
    )


def test_past_the_step_limit_the_start_and_the_end_are_kept(tmp_path, read):
    with rootstep.record("t", tmp_path, limits=Limits(steps=3, last_steps=2)) as run:
        double = run.tool(lambda x: 2 * x, name="double")
        for number in range(10):
            double(number)
    assert [(step.number, step.results[0].text) for step in read().steps] == [
        (n, str(2 * n)) for n in (0, 1, 2, 8, 9)
    ]
    assert [(gap.kind, gap.step, gap.until, gap.size) for gap in read().gaps] == [("step_limit", 3, 7, 5)]


@pytest.mark.parametrize("size", [2_000, 500_000])
def test_long_content_is_cut_in_the_middle_and_counted(tmp_path, read, size):
    with rootstep.record("t", tmp_path, limits=Limits(content_chars=1000)) as run:
        run.step("tool_call", tool="cat", input={"path": "a"}, output="start" + "." * (size - 8) + "end")
    text = read().steps[0].results[0].text
    assert text.startswith("start") and text.endswith("end") and len(text) < 1020
    assert [(gap.kind, gap.step) for gap in read().gaps] == [("truncated", 0)]
    assert read().gaps[0].size == pytest.approx(size - 1000, abs=11)


def test_secrets_reach_neither_disk_nor_exporter(tmp_path, read):
    exported = []
    with rootstep.record(f"use {KEY}", tmp_path, exporter=lambda _, data: exported.append(data)) as run:
        run.step("input", input="it is hunter2")
        run.step("tool_call", tool="login", input={"password": "hunter2"}, output=KEY.encode())
        run.turn(KEY, input=[{"role": "user", "content": KEY}], model=KEY)
        run.event("result", call_id=KEY)
        run.finish("failed", message=KEY)
        run.step("answer", output="later, hunter2 again")
    exporting.wait(5)
    stored = run.path.read_bytes()
    assert b"".join(exported) == stored
    assert b"hunter2" not in stored and KEY[8:20].encode() not in stored
    assert read().steps[1].text == 'login(password="[password#1]")\n[api-key#1]'


def test_a_password_is_taken_out_of_what_was_written_before_it_was_known(tmp_path, read):
    exported, word = [], "Tr0ub4dor&3"
    with rootstep.record(f"Log in with {word}", tmp_path, exporter=lambda _, x: exported.append(x)) as run:
        run.turn(f"I will use {word}", input=[{"role": "user", "content": f"It is {word}."}])
        assert word.encode() in run.path.read_bytes()
        run.step("tool_call", tool="login", input={"password": word})
        assert b"Tr0ub" not in run.path.read_bytes()
        run.step("answer", output="done")
    exporting.wait(5)
    assert (b"".join(exported), list(tmp_path.iterdir())) == (run.path.read_bytes(), [run.path])
    assert (read().task, read().steps[-1].text, read().gaps) == ("Log in with [password#1]", "done", ())
    assert os.name != "posix" or stat.S_IMODE(run.path.stat().st_mode) == 0o600


def test_a_cut_never_splits_a_secret(tmp_path):
    with rootstep.record("t", tmp_path, content="summary", limits=Limits(summary_chars=40)) as run:
        for offset in range(60):
            run.step("message", output=f"{'.' * offset} {KEY} {'.' * (60 - offset)}")
    assert b"x9K" not in run.path.read_bytes()


def test_summaries_keep_the_names_and_the_short_arguments(tmp_path, read):
    with rootstep.record("t", tmp_path, content="summary") as run:
        run.step("tool_call", tool="write", input={"text": "word " * 500, "path": "a.txt"}, output="ok")
    (step,) = read().steps
    assert step.calls[0].arguments["path"] == "a.txt" and len(step.text) < 260
    assert [(gap.kind, gap.remedy) for gap in read().gaps] == [("truncated", 'record with content="whole"')]


def test_hashes_hold_no_content_and_still_show_repeats(tmp_path, read):
    with rootstep.record("private", tmp_path, content="hash", instructions="private") as run:
        for path in ("private", "private", "private too"):
            run.step("tool_call", tool="cat", input={"path": path}, output="private", error_code="E")
        reply = {"role": "assistant", "content": "private", "tool_calls": [{"name": "f", "args": "private"}]}
        run.turn(reply, input="private")
        run.finish("failed", message="private")
    assert b"private" not in run.path.read_bytes()
    first, again, other, _ = (step.text for step in read().steps)
    assert first == again != other
    assert kinds(read()) == ["content_off"]
    assert not read().capture.turns[0].has_output


@pytest.mark.parametrize(
    "setting", [{"content": "hashes"}, {"redaction": RedactionSettings(patterns=("(",))}]
)
def test_a_bad_privacy_setting_fails_closed(tmp_path, warnings, setting):
    with rootstep.record("private", tmp_path, **setting) as run:
        run.step("plan", output="private")
    assert b"private" not in run.path.read_bytes()
    assert len(warnings()) == 1


def test_the_teams_patterns_apply(tmp_path, monkeypatch):
    (tmp_path / "rootstep.toml").write_text("[redaction]\npatterns = ['ACME-[0-9]+']")
    monkeypatch.chdir(tmp_path)
    with rootstep.record("badge ACME-17") as run:
        monkeypatch.chdir("/")
    assert run.path.parent == tmp_path / "runs"
    assert b"badge [secret#1]" in run.path.read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_files_are_the_owners_alone(tmp_path):
    with rootstep.record("t", tmp_path / "new") as run:
        pass
    assert [stat.S_IMODE(path.stat().st_mode) for path in (run.path, run.path.parent)] == [0o600, 0o700]


def test_a_history_is_stored_once_and_brings_the_results_that_were_not_recorded(tmp_path, read, lines):
    call = {"id": "c1", "function": {"name": "add", "arguments": '{"a": 1}'}}
    history = [{"role": "system", "content": "Be exact"}, {"role": "user", "content": "Add"}]
    with rootstep.record(directory=tmp_path) as run:
        run.turn(reply := {"role": "assistant", "tool_calls": [call]}, input=history, input_tokens=9)
        history += [
            reply,
            {"role": "tool", "tool_call_id": "c1", "content": "2"},
            {"role": "user", "content": "So?"},
        ]
        run.turn("It is 2", input=history)
    recorded = read()
    assert len(lines("message")) == 5
    assert (recorded.task, recorded.instructions, recorded.steps[0].context_used) == ("Add", "Be exact", 9)
    assert [step.text for step in recorded.steps] == ["add(a=1)\n2", "So?", "It is 2"]
    assert [turn.input for turn in recorded.capture.turns] == [(0, 1), (0, 1, 2, 3, 4)]
    assert ([turn.step for turn in recorded.capture.turns], recorded.gaps) == ([0, 2], ())


def test_what_only_an_input_holds_is_a_step_and_handles_still_lead_to_theirs(tmp_path, read):
    history = [{"role": "system", "content": "Use ACC-1"}, {"role": "user", "content": "Please do it: Pay"}]
    with rootstep.record("Pay", tmp_path, instructions="Be exact") as run:
        run.turn("How much?", input=history)
        history += [{"role": "tool", "tool_call_id": "x", "content": "940 due"}]
        asked = run.turn("Paying", input=history)
        paid = run.step("tool_call", tool="pay", output="paid", depends_on=[asked])
        run.turn("Done", input=[*history, {"role": "user", "content": "Observation: paid"}])
        run.finish("failed", surface_step=paid)
    recorded = read()
    assert [(step.number, step.role) for step in recorded.steps] == list(
        enumerate(["system", "agent", "tool", "agent", "agent", "agent"])
    )
    assert (recorded.steps[4].id, recorded.steps[4].declared.depends_on) == (f"s{paid}", (3,))
    assert (recorded.failure.step, recorded.gaps) == (4, ())


def test_the_example_is_diagnosed_and_fits_the_published_schema(tmp_path, read, lines):
    runpy.run_path(ROOT / "examples" / "recorded_agent.py")["main"](tmp_path)
    diagnosis = rootstep.diagnose(read())
    assert diagnosis.verdict == "located"
    assert read().by_number[diagnosis.critical_step].calls[0].name == "create_payment"
    assert diagnosis.coverage.gaps == ()
    validator = jsonschema.Draft202012Validator(SCHEMA)
    assert all(map(validator.is_valid, lines()))
    assert not validator.is_valid({"type": "step", "step": "first"})


def test_the_published_schema_is_the_codes():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A line of a Rootstep recording, version {VERSION}",
        **msgspec.json.schema(Record),
    }
    assert json.loads(json.dumps(schema)) == SCHEMA


def test_a_recording_of_version_1_still_opens_whole():
    (run,) = rootstep.read(Path(__file__).with_name("version-1.jsonl"))
    assert (run.outcome, len(run.steps), len(run.capture.turns), run.gaps) == ("failed", 16, 8, ())
    assert run.steps[12].text == "check_batch()\nBankError: account SE-5839-8257646 does not exist"


@pytest.mark.parametrize(
    "given",
    [
        ["mysql", "--password", "q9w8e7r6t5y4u3i2"],
        {"headers": [(b"X-Api-Key", b"q9w8e7r6t5y4u3i2")]},
        {"env": {"MAPS_KEY": "q9w8e7r6t5y4u3i2"}},
        {"pass": "q9w8e7r6t5y4u3i2"},
    ],
)
def test_a_secret_in_a_list_or_under_a_vague_name_never_reaches_the_disk(tmp_path, given):
    with rootstep.record("t", tmp_path) as run:
        run.step("tool_call", tool="start", input=given)
    assert b"q9w8" not in run.path.read_bytes()
