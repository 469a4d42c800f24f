"""What has to hold for whatever is read, however it was damaged."""

from contextlib import suppress

import msgspec

from rootstep import RootstepError, diagnose
from rootstep.cli.output import json_line
from rootstep.coverage import assess
from rootstep.diagnosis.alignment import align
from rootstep.guard import rehearse
from rootstep.insights.facts import facts_of
from rootstep.insights.patterns import find_patterns
from rootstep.links import link
from rootstep.model import Diagnosis
from rootstep.platforms.otlp import as_json, export_request
from rootstep.readers import step_log_writer
from rootstep.replay import slice_run
from rootstep.reports import blocks, coverage, guard, markdown, patterns, terminal
from rootstep.reports.diff import side_by_side
from rootstep.reports.html import html_report
from rootstep.reports.transcript import run_json, transcript
from rootstep.settings import Settings
from rootstep.store import Store
from rootstep.workspace.workspace import Workspace
from tests.diagnosis.quotes import assert_verbatim

SETTINGS = Settings()


def check_errors(errors):
    """An error that names a Python exception is one that the reader did not foresee."""
    for error in errors:
        assert "Error)" not in error.cause and "has the wrong type" not in error.cause, error.cause


def check_run(run, twins=()):
    """The run is diagnosed soundly, and every light rendering of it can be made."""
    assert len({step.id for step in run.steps}) == len(run.steps), "step ids repeat"
    calls = [call.id for step in run.steps for call in step.calls]
    assert len(set(calls)) == len(calls), "call ids repeat"
    diagnosis = diagnose(run, twins=twins)
    assert diagnosis.warnings == (), diagnosis.warnings
    assert_verbatim(run, diagnosis)
    named = {*diagnosis.path, *(c.step for c in diagnosis.candidates), *(e.origin for e in diagnosis.errors)}
    assert named <= run.by_number.keys(), "a step that does not exist is named"
    assert msgspec.json.decode(json_line(diagnosis), type=Diagnosis) == diagnosis, "JSON changes it"
    for text in screens(run, diagnosis, twins):
        assert "\x1b[2J" not in text and "\u202e" not in text, "a control character reaches the terminal"
        text.encode()
    return diagnosis


def screens(run, diagnosis, twins):
    report = assess(run)
    json_line([report, run_json(run), step_log_writer.write(run, diagnosis, link(run).dependencies())])
    yield from (coverage.render(report, full=True), coverage.render_line(report), transcript(run))
    yield from (terminal.screen(run, diagnosis), terminal.table_row(diagnosis))
    yield from (markdown.section(run, diagnosis), markdown.table_row(diagnosis))
    yield guard.screen(run, list(rehearse(run)))
    for twin in twins:
        yield side_by_side(run, twin, align(run, twin, SETTINGS), [], 110, full=True)


def check_outputs(diagnosed):
    """The heavier outputs can be made too: a page, patterns, spans, a slice and a store."""
    html_report(diagnosed, SETTINGS).encode()
    blocks.as_terminal(patterns.report(find_patterns(facts_of(*pair) for pair in diagnosed), 10, 3))
    for run, diagnosis in diagnosed:
        json_line(as_json(export_request(run, diagnosis, SETTINGS, 1e9)))
        with suppress(RootstepError):  # There may be no critical step.
            json_line(slice_run(run).run)
    with Store(None) as store:
        keys = store.add(run for run, _ in diagnosed)
        Workspace(store).refresh()
        for key in keys:
            assert store.summaries.get(key).verdict
            store.run(key), Workspace(store).diagnosed(key)[1]
