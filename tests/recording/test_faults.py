"""Whatever goes wrong, the agent gets the same values and exceptions, and sees one warning."""

import errno
import os
import threading
import time

import pytest

import rootstep
from rootstep.recording import Limits, exporting


def work(run, value="text", rounds=3):
    """An agent that checks that it was left alone."""
    error = LookupError("the agent's own")

    @run.tool
    def use(value, fail):
        if fail:
            raise error
        return value

    for _ in range(rounds):
        assert use(value, False) is value
        with pytest.raises(LookupError) as raised:
            use(value, True)
        assert raised.value is error
        run.step("message", output=value)
        run.event("result", call_id="c1")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk(tmp_path, monkeypatch, warnings, code):
    def refuse(*args):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "open", refuse)
    with rootstep.record("t", tmp_path) as run:
        work(run)
    assert len(warnings()) == 1 and os.strerror(code) in warnings()[0]


@pytest.mark.parametrize("folder", ["a-file/runs", "nul\0"])
def test_a_folder_that_cannot_be_made(tmp_path, warnings, folder):
    (tmp_path / "a-file").touch()
    with rootstep.record("t", tmp_path / folder) as run:
        work(run)
    assert len(warnings()) == 1


@pytest.mark.parametrize(("room", "queue_bytes"), [(0, 500), (30, 500), (400, 500), (30, 1 << 20)])
@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_a_disk_that_fills_in_mid_line_and_recovers(agent, read, room, queue_bytes):
    process = agent(f"""
        import resource
        sys.dont_write_bytecode = True  # It would be cut short too.
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, most))
        with rootstep.record("t hunter2", FOLDER, limits=dict(queue_bytes={queue_bytes})) as run:
            run.step("message", output="password=hunter2")
            for number in range(1, 20):
                run.step("message", output=number)
                if number == 14:
                    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        assert b"hunter2" not in run.path.read_bytes()
    """)
    assert (process.communicate()[1].count("rootstep:"), process.returncode) == (1, 0)
    lost = [("write_failed", 14)] if queue_bytes == 500 else []
    assert [(gap.kind, gap.until) for gap in read().gaps] == lost
    assert len(read().steps) + sum(gap.size for gap in read().gaps) == 20


def test_a_slow_disk_is_waited_for_only_where_it_matters(tmp_path, monkeypatch, warnings, read):
    now, writes, write = [0.0], [], os.write

    def slowly(descriptor, data):
        now[0] += 5
        writes.append(bytes(data))
        return write(descriptor, data)

    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: now[0])
        patch.setattr(os, "write", slowly)
        with rootstep.record("t", tmp_path) as run:
            for number in range(100):
                run.step("message", output=number)
            assert run.tool(lambda: b'"pay"' in writes[-1], name="pay", irreversible=True)()
    assert (len(writes), len(warnings()), len(read().steps), read().gaps) == (3, 1, 101, ())


class Unprintable:
    def __repr__(self):
        raise RuntimeError("no repr")


def test_a_value_whose_repr_raises_is_a_capture_error(tmp_path, read, warnings):
    with rootstep.record("t", tmp_path) as run:
        work(run, {"good": 1, "bad": Unprintable()}, rounds=1)
    assert len(warnings()) == 1
    assert read().steps[2].text == '{"good": 1, "bad": "<unreadable Unprintable>"}'
    assert [(gap.kind, gap.size, gap.omitted_events) for gap in read().gaps] == [("capture_error", 4, None)]


def test_a_value_that_is_no_json_stands_as_its_repr_and_is_not_consumed(tmp_path, read, warnings):
    numbers = iter([1, 2])
    with rootstep.record("t", tmp_path) as run:
        work(run, numbers)
    assert list(numbers) == [1, 2]
    assert len(warnings()) == 1 and "list_iterator" in read().steps[2].text


def test_awkward_values(tmp_path, read):
    cycle, deep, wide = [], [], [0]
    cycle.append(cycle)
    for _ in range(5000):
        deep = [deep]
    for _ in range(6):
        wide = [wide, b"x"] * 10
    with rootstep.record("\ud83d", tmp_path) as run:
        for value in (cycle, "half \ud83d", {(1, 2): {3}}, deep, wide, 10**5000):
            run.step("message", tool=None, output=value)
    assert [step.text for step in read().steps[:3]] == ['["<cycle>"]', "half \\ud83d", '{"[1, 2]": [3]}']
    assert len(read().steps) == 6


def test_a_slip_in_a_field_costs_that_field(tmp_path, read, warnings):
    with rootstep.record("t", tmp_path, colour="red") as run:
        run.step(None, tool=5, output="kept", retry_count="many", cost="0.5", depends_on=[None], effect="?")
        run.event("result", call_id=7, extra=1)
        run.finish("meh")
    assert (read().steps[0].text, read().steps[0].cost, read().outcome) == ("5()\nkept", 0.5, "unknown")
    assert len(warnings()) == 1


def test_the_step_logs_names_are_answered_with_ours(tmp_path, warnings):
    with rootstep.record("t", tmp_path) as run:
        run.step("tool_call", tool_name="ping", output_summary="up", dependency_step_ids=[0], cost="dear")
    (warning,) = warnings()
    for advice in ("`tool=`", "`output=`", "`depends_on=`", "`cost` is left out: it has the wrong type"):
        assert advice in str(warning)


def raises(run, lines):
    raise ConnectionError("password=hunter2")


async def raises_later(run, lines):
    raise ConnectionError


@pytest.mark.parametrize("exporter", [raises, raises_later, lambda run, lines: False])
def test_an_exporter_that_raises_or_rejects(tmp_path, read, warnings, exporter):
    with rootstep.record("t", tmp_path, exporter=exporter) as run:
        work(run)
    exporting.wait(5)
    assert len(warnings()) == 1 and "hunter2" not in warnings()[0]
    assert (len(read().steps), read().gaps) == (9, ())


def test_an_exporter_that_hangs_holds_up_neither_the_file_nor_the_exit(agent, read):
    process = agent("""
        with rootstep.record("t", FOLDER, exporter=lambda run, lines: time.sleep(600)) as run:
            run.step("plan", output="p")
    """)
    assert process.communicate(timeout=30)[1].count("rootstep:") == 1
    assert (process.returncode, len(read().steps), read().gaps) == (0, 1, ())


def test_a_hung_exporters_queue_is_bounded(tmp_path, warnings):
    answers, taken = threading.Event(), []

    def exporter(run, lines):
        answers.wait(30)
        taken.append(len(lines))

    for _ in range(10):
        with rootstep.record("t", tmp_path, exporter=exporter, limits=Limits(queue_bytes=50_000)) as run:
            run.step("message", output="x" * 10_000)
    answers.set()
    exporting.wait(5)
    assert len(warnings()) == len(taken) == 5
