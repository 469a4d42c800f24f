"""Which earlier change a failure is laid to, and when it is laid to none."""

import pytest

from tests.diagnosis.cases import shell
from tests.diagnosis.diagnosing import diagnosed, found
from tests.runs import act, result, say, user

LINE = "handle = open(archive_path).read()"
NOTES = " ".join(f"remark{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(45))


def written(path, content):
    return act("write_file", path=path, content=content), result("ok")


def findings(diagnosis, kind):
    return [finding for error in diagnosis.errors for finding in error.findings if finding.kind == kind]


@pytest.mark.parametrize(
    ("output", "culprit"),
    [
        (f"src/load.py:9\n9 | {LINE}\nFound 1 error.", 5),
        (f'File "src/save.py", line 2\nFile "src/load.py", line 9\n    {LINE}\nOSError: bad', 5),
        ("src/load.py:9 is too long\nFound 1 error.", 7),
        ("docs/plan.md:1 is too long\nFound 1 error.", 3),
        ("Found 1 error.", 9),
    ],
)
def test_a_regression_is_laid_to_the_change_that_the_check_shows(output, culprit):
    diagnosis = diagnosed(
        user("Add archives."),
        *shell("pytest", "3 passed"),
        *written("docs/plan.md", "Report each error that is found."),
        *written("src/load.py", LINE),
        *written("src/load.py", "import tarfile"),
        *written("src/save.py", "import zipfile"),
        *shell("pytest", output, 1),
    )
    assert [finding.step for finding in findings(diagnosis, "regression")] == [culprit]


@pytest.mark.parametrize(
    ("write", "complaint", "is_blamed"),
    [
        (act("enable_alerts", site="ST-40", to="ops"), "Error: unknown format: wind_speed", False),
        (act("enable_alerts", site="ST-40", to="ops"), "Error: alerts block wind_speed", True),
        (act("delete_feeds", site="ST-40"), "Error: wind_speed not found", True),
        (act("enable_alerts", site="ST-40", to="ops"), "Error: it is paused", True),
        (act("ponder", about="the calm weather today"), "Error: it is paused", False),
        (act("ponder", about="pause the calm weather feed"), "Error: it is paused", True),
    ],
)
def test_order_alone_does_not_tie_every_call_to_a_later_failure(write, complaint, is_blamed):
    failure = act("get_reading", feed="FD-7781", name="wind_speed"), result(complaint)
    steps = user("Get wind_speed at ST-40."), write, result('{"feed": "FD-7781"}'), *failure
    assert ("faulty-write" in found(diagnosed(*steps, say("That failed."), outcome="failed"))) == is_blamed


@pytest.mark.parametrize(
    ("content", "is_proven"), [(f"Opens on May 14. {NOTES}", False), ("frames 14", True)]
)
def test_a_short_number_in_a_document_is_not_what_a_later_call_failed_on(content, is_proven):
    failure = act("get_frames", count=14), result("Error: the decoder crashed")
    steps = user("Look into it."), act("save_note", content=content), result("ok"), *failure
    diagnosis = diagnosed(*steps, say("That failed."), outcome="failed")
    assert any(finding.proof for finding in findings(diagnosis, "faulty-write")) == is_proven


@pytest.mark.parametrize(
    ("command", "output", "name"),
    [
        ("cp a.rst b.rst && docgen b.rst", "Error: bad heading", "docgen"),
        ("cp a.rst b.rst && docgen b.rst", "cp: cannot stat 'a.rst': No such file or directory", "cp"),
        ("cat <<'EOF' > b.rst\nTitle\nEOF\ndocgen b.rst | tail -3", "Error: bad heading", "docgen"),
        ("docgen b.rst && cp b.html site/", "Error: bad heading", "docgen"),
    ],
)
def test_a_line_of_several_programs_names_the_one_that_failed(command, output, name):
    diagnosis = diagnosed(user("Build it."), *shell(command, output, 1) * 3, outcome="failed")
    assert "retry-loop" in found(diagnosis)
    said = [finding.headline for error in diagnosis.errors for finding in error.findings]
    assert all(f"`{name}`" in headline for headline in said), said
    assert (
        name in findings(diagnosis, "failed-call" if name == "docgen" else "not-found")[0].evidence[0].quote
    )
