"""The pytest plugin: a fixture that records the agent under test, and a diagnosis in its failure report.

pytest loads this in every suite, so it imports the rest of Rootstep only for a test that uses the fixture.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from rootstep.testing import RecordedTest

_TITLE = "rootstep diagnosis"
_running: dict[pytest.Item, RecordedTest] = {}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("rootstep").addoption(
        "--rootstep-dir", metavar="DIR", help="Keep the runs that the rootstep_run fixture records in DIR."
    )


@pytest.fixture
def rootstep_run(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[RecordedTest]:
    """Record the agent under test. If the test fails, its report says which step doomed the run."""
    from rootstep.testing import recorded_test

    scratch, kept = tmp_path_factory.mktemp("rootstep"), request.config.getoption("rootstep_dir")
    folder = request.config.invocation_params.dir / Path(kept).expanduser() if kept else scratch / "runs"
    with recorded_test(request.node.nodeid, request.node.path.parent, scratch, folder) as run:
        _running[request.node] = run
        yield run
        del _running[request.node]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    # A fixture that runs the agent may fail before the test starts.
    if item not in _running or not (call.when == "call" or (call.when == "setup" and report.failed)):
        return
    run = _running[item]
    try:
        if report.passed:
            run.save("succeeded")
        elif report.failed or (hasattr(report, "wasxfail") and call.excinfo):
            paths = run.save("failed", call.excinfo.exconly() if call.excinfo else report.longreprtext)
            if report.failed:
                _attach(report, run.report(paths))
    except Exception as error:  # The test's own result must stand.
        _attach(report, f"The run could not be saved and diagnosed: {type(error).__name__}: {error}")


def _attach(report: pytest.TestReport, text: str) -> None:
    """Add the text to the failure itself, where neither `--show-capture` nor a JUnit file drops it."""
    if add_section := getattr(report.longrepr, "addsection", None):
        add_section(_TITLE, text)
    else:
        report.sections.append((_TITLE, text))
