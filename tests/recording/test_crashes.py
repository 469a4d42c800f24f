import os

import pytest

import rootstep
from rootstep.errors import InputError

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def test_after_a_kill_all_is_there(agent, read):
    process = agent("""
        run = rootstep.record("t", FOLDER)
        for number in range(300):
            run.step("message", output=number)
            run.event("fragment", call_id="c1")

        @run.tool
        def hang(why):
            print("in the tool", flush=True)
            time.sleep(600)

        hang("forever")
    """)
    process.stdout.readline()
    process.kill()
    process.wait()
    run = read()
    assert (run.outcome, len(run.steps), run.steps[-1].text) == ("unknown", 301, 'hang(why="forever")')
    assert [(gap.kind, gap.size) for gap in run.gaps] == [("event_limit", 44), ("unfinished", None)]


@pytest.mark.parametrize("death", ["os._exit(0)", "os.kill(os.getpid(), 15)"])
def test_a_sudden_death_loses_no_step(agent, read, death):
    agent(f"""
        run = rootstep.record("t", FOLDER)
        run.step("plan", output="p")
        run.tool(lambda amount: "paid", name="pay", irreversible=True)(5)
        {death}
    """).wait()
    assert [step.text for step in read().steps] == ["p", "pay(amount=5)\npaid"]


def test_a_large_last_step_keeps_the_end(agent, read):
    process = agent("""
        rows = "".join(f"GET /orders/pending/by-date?token=a{n}b{n}c " for n in range(32_000))
        with rootstep.record("t", FOLDER) as run:
            run.step("tool_call", tool="dump", output=rows)
            run.finish("succeeded")
    """)
    assert (process.wait(60), read().outcome, len(read().steps)) == (0, "succeeded", 1)


def test_daemon_threads_may_record_while_the_program_ends(agent, read):
    process = agent("""
        import threading
        run, begun = rootstep.record("t", FOLDER), threading.Event()

        def work():
            while True:
                run.step("tool_call", tool="dump", output="a row of 41 orders " * 40_000)
                begun.set()

        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        begun.wait()
    """)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    assert read().steps and "middle of a line" not in read().gaps[-1].reason


def test_a_run_that_never_finishes_is_exported_at_exit(agent):
    process = agent('rootstep.record("t", FOLDER, exporter=print).step("plan", output="the plan")')
    assert "the plan" in process.communicate()[0]


def test_a_process_that_exits_without_finishing_loses_nothing(agent, read):
    agent('rootstep.record("t", FOLDER).step("plan", output="p")').wait()
    assert ([step.text for step in read().steps], read().gaps[0].kind) == (["p"], "unfinished")


@pytest.fixture
def recorded(tmp_path):
    with rootstep.record("任务", tmp_path) as run:
        for number in range(3):
            run.step("message", output=f"步骤 {number}")
    return run.path


def test_a_file_that_is_torn_anywhere_reads_as_unfinished(recorded, read):
    data = recorded.read_bytes()
    for end in range(data.index(b"\n"), len(data) - 1):
        recorded.write_bytes(data[:end])
        run = read()
        assert [gap.kind for gap in run.gaps] == ["unfinished"]
        assert len(run.steps) >= data[:end].count(b"\n") - 1


def test_lines_that_are_gone_or_new_are_gaps(recorded, read):
    header, first, _, _, end = recorded.read_bytes().splitlines(keepends=True)
    recorded.write_bytes(header + first + first + b'{"type": "mood"}\n' + end)
    assert [(gap.kind, gap.step, gap.size) for gap in read().gaps] == [
        ("missing_step", 1, 2),
        ("unknown_record", None, 1),
    ]


def test_other_line_endings(recorded, read):
    recorded.write_bytes(recorded.read_bytes().replace(b"\n", b"\r"))
    assert (len(read().steps), read().gaps) == (3, ())


def test_a_later_version_is_refused_by_name(recorded):
    recorded.write_bytes(recorded.read_bytes().replace(b'"version":1', b'"version":2'))
    with pytest.raises(InputError, match="version 2"):
        list(rootstep.read(recorded))


@forks
def test_forked_children_add_to_the_run_without_repeating_or_ending_it(agent, read):
    process = agent("""
        with rootstep.record("t", FOLDER) as run:
            first = run.step("message", output="before password=hunter2")
            for name, leave in (("a", os._exit), ("b", sys.exit)):
                if not os.fork():
                    said = f"{name} hunter2 password=own{name}123"
                    own = run.step("message", output=said, depends_on=[first])
                    run.step("message", output=f"{name} again", depends_on=[own])
                    leave(0)
                os.wait()
            run.step("message", output="after password=last123")
            run.finish("succeeded")
    """)
    assert process.wait(30) == 0
    run = read()
    assert [step.text.partition(" password=")[0] for step in run.steps] == [
        "before", "a [password#1]", "a again", "b [password#1]", "b again", "after",
    ]  # fmt: skip
    assert len({step.text.partition("=")[2] for step in run.steps} - {""}) == 4
    assert [step.declared and step.declared.depends_on for step in run.steps] == [
        None,
        (0,),
        (1,),
        (0,),
        (3,),
        None,
    ]
    assert (run.outcome, run.gaps) == ("succeeded", ())


@forks
def test_processes_that_redact_earlier_lines_lose_none_of_each_others(agent, read):
    process = agent("""
        with rootstep.record("t", FOLDER) as run:
            for child in range(4):
                if not os.fork():
                    for number in range(15):
                        run.step("message", output=f"hunter{child}x{number}x")
                        run.step("message", output=f"password=hunter{child}x{number}x")
                    os._exit(0)
            for number in range(300):
                run.step("message", output=number)
            for child in range(4):
                os.wait()
    """)
    assert process.wait(60) == 0
    assert (len(read().steps), read().gaps) == (420, ())
    assert not any("hunter" in step.text for step in read().steps)
