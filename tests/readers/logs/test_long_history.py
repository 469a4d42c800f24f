import rootstep
from tests.readers.logs.builders import claude, claude_call, claude_result, read, save

SECRET = "wX7pq2Lm9zRt4vBn"


def request(number, command="ls", output="ok"):
    yield claude("user", f"Request {'x' * number}")
    yield from (
        claude_call(f"c{number}", arguments={"command": command}),
        claude_result(f"c{number}", output),
    )
    yield claude("assistant", "That is all.")


def session(tmp_path, first, last, between=60):
    lines = [
        *request(0, *first),
        *(line for n in range(1, between) for line in request(n)),
        *request(99, *last),
    ]
    return read(save(tmp_path / "log.jsonl", lines))


def test_a_short_history_is_whole(tmp_path):
    last = session(tmp_path, (), (), between=20)[-1]
    assert (len(last.steps), last.gaps) == (84, ())


def test_a_long_history_keeps_the_latest_and_the_source_of_each_value(tmp_path):
    last = session(tmp_path, ("deploys", "id dep-48213"), ("rollback dep-48213",))[-1]
    assert [step.number for step in last.steps] == [1, 2, 220, 224, 228, 232, *range(236, 244)]
    assert [(gap.kind, gap.size, gap.hides) for gap in last.gaps] == [("left_out", 230, False)]
    diagnosis = rootstep.diagnose(last)
    assert (diagnosis.verdict, diagnosis.errors) == ("no_fault_found", ())


def test_an_early_instruction_about_a_file_stays_with_its_gaps(tmp_path):
    image = {"type": "image", "source": {"data": "AAAA"}}
    lines = [claude("user", [{"type": "text", "text": "Never touch prod.yaml"}, image])]
    lines += [line for n in range(40) for line in request(n)] + [*request(99, "rm prod.yaml")]
    last = read(save(tmp_path / "log.jsonl", lines))[-1]
    assert (last.steps[0].message, last.gaps[0].kind) == ("Never touch prod.yaml", "unreadable_content")


def test_a_secret_is_hidden_also_where_the_step_that_named_it_is_left_out(tmp_path):
    runs = session(tmp_path, ("env", f"DB_PASSWORD={SECRET}"), ("ps", f"psql {SECRET}"))
    assert runs[-1].steps[0].number > 2 and SECRET not in repr(runs)


def test_an_old_failure_is_kept_with_the_try_that_mended_it(tmp_path):
    lines = [*request(0, "pytest", "1 failed in test_cart.py"), *request(1, "pytest", "1 passed")]
    lines += [line for n in range(2, 40) for line in request(n)] + [*request(99, "cat test_cart.py")]
    last = read(save(tmp_path / "log.jsonl", lines))[-1]
    assert [step.text for step in last.steps[1:4:2]] == ["1 failed in test_cart.py", "1 passed"]
