"""`rootstep diagnose`: finds the step that doomed each run."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import click

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.gate import enforce, gate_of, gate_option
from rootstep.cli.inputs import reads_runs
from rootstep.cli.judging import judging_options
from rootstep.cli.options import json_lines_option
from rootstep.cli.output import Form, form_of, json_line, print_text, say_wrote
from rootstep.cli.overwriting import check_page
from rootstep.diagnosis import kinds_under
from rootstep.files import write_file
from rootstep.insights.gates import OF_A_RUN, BuildGate, Reading, read_run
from rootstep.model import Diagnosis, Run
from rootstep.readers.logs import session
from rootstep.reports import blocks, markdown, story, terminal
from rootstep.reports.session import ListedRequest, listed_request, session_report
from rootstep.workspace.workspace import Workspace


class Rendered(NamedTuple):
    verdict: str
    text: str | bytes | ListedRequest
    reading: Reading
    diagnosed: tuple[Run, Diagnosis] | None
    """Only for --html."""


@dataclass(frozen=True)
class Renderer:
    """Renders a diagnosis in its worker, so that only text crosses to the main process."""

    form: Form
    width: int
    keeps_runs: bool
    read_gate: Callable[[Diagnosis], Reading]
    whole: bool
    """Each run is printed in full, and not as a row."""
    detail: bool
    sessions: frozenset[str]
    """The files whose runs are listed as a session's requests."""

    def __call__(self, run: Run, diagnosis: Diagnosis) -> Rendered:
        diagnosed = (run, diagnosis) if self.keeps_runs else None
        tools = frozenset(call.name for step in run.steps for call in step.calls)
        reading = self.read_gate(diagnosis)._replace(tools=tools)
        return Rendered(diagnosis.verdict, self._text(run, diagnosis), reading, diagnosed)

    def _text(self, run: Run, diagnosis: Diagnosis) -> str | bytes | ListedRequest:
        if self.form == "json":
            return json_line(diagnosis)
        if self.whole and self.form == "markdown":
            return markdown.section(run, diagnosis, detail=self.detail)
        if self.whole:
            return terminal.screen(run, diagnosis, self.width, detail=self.detail)
        if run.source in self.sessions:
            return listed_request(run, diagnosis, self.width)
        if story.is_clean_success(diagnosis):
            return ""
        return (
            markdown.table_row(diagnosis)
            if self.form == "markdown"
            else terminal.table_row(diagnosis, self.width)
        )


@click.command("diagnose")
@json_lines_option
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown.")
@click.option("--detail", is_flag=True, help="Print every run in full, with its path, signals and coverage.")
@click.option("--html", metavar="FILE", help="Also write one self-contained, redacted page.")
@gate_option(
    f"Exit with 1 if a run is {', '.join(OF_A_RUN)}, breaks your checks, or has a finding of this kind."
)
@reads_runs
@judging_options
@diagnoses_runs
def command(
    batch: Batch,
    as_json: bool,
    as_markdown: bool,
    detail: bool,
    html: str | None,
    fail_on: tuple[str, ...],
) -> None:
    """Find the step that doomed each run, with quotes, and say what the trace did not capture.

    A PATH is a file, a folder, or - for standard input. One run is printed in full, and many as a table
    without the clean successes.
    """
    form = form_of(as_json, as_markdown)
    if html:
        check_page(html)
    settings = batch.inputs.settings
    checks = [check.name for check in settings.checks]
    gate = gate_of(fail_on, (*OF_A_RUN, *sorted(kinds_under(settings))), checks)
    read_gate = partial(read_run, gate.conditions, questions=settings.questions)
    with batch.open() as workspace:
        keys = workspace.chosen()
        whole = detail or len(keys) == 1
        sessions = frozenset() if whole or as_json else _sessions(workspace)
        render = Renderer(form, terminal.screen_width(), bool(html), read_gate, whole, detail, sessions)
        printed = _printed(batch.shown(workspace, render, keys), render, gate)
        if html and keys:
            _write_page(html, workspace, keys, printed)
        deque(printed, maxlen=0)
    gate.note_misspelt(settings.checks)
    enforce(gate, of_runs=True)


def _sessions(workspace: Workspace) -> frozenset[str]:
    summaries = workspace.store.summaries
    later_requests = (row for id in summaries.counts("id") if "#" in id for row in summaries.find(id))
    return frozenset(row.source for row in later_requests if row.format in session.FORMATS)


def _write_page(path: str, workspace: Workspace, keys: list[int], results: Iterator[Rendered]) -> None:
    from rootstep.reports.html import html_report

    twins = {twin.key for plan in workspace.planner.plans(keys) for twin in plan.twins}.difference(keys)
    diagnosed = (result.diagnosed for result in results if result.diagnosed)
    write_file(path, html_report(diagnosed, workspace.job.settings, twins=map(workspace.store.run, twins)))
    say_wrote(path)


def _printed(results: Iterator[Rendered], render: Renderer, gate: BuildGate) -> Iterator[Rendered]:
    """Prints each result as it passes."""
    form, verdicts, started = render.form, Counter[str](), False
    requests = defaultdict[str, list[ListedRequest]](list)
    for result in results:
        if isinstance(result.text, ListedRequest):
            requests[result.text.source].append(result.text)
        elif isinstance(result.text, bytes):
            click.echo(result.text, nl=False)
        elif result.text:
            if render.whole and started:
                click.echo()
            elif not render.whole and not started:
                click.echo(markdown.TABLE_HEADER if form == "markdown" else terminal.table_header())
            print_text(result.text, form)
            started = True
        verdicts[result.verdict] += 1
        gate.note(result.reading)
        yield result
    if report := [block for listed in requests.values() for block in session_report(listed)]:
        text = blocks.as_markdown(report) if form == "markdown" else blocks.as_terminal(report, render.width)
        print_text("\n" * started + text, form)
    if form != "json" and verdicts.total() > 1:
        advice = ". Add --detail for the evidence." if not render.whole and form == "terminal" else ""
        if advice and len(requests) == 1 and not started:
            advice = f". Add --run '{next(iter(requests.values()))[-1].point.label}' for one in full."
        click.echo("\n" * bool(started or report) + terminal.totals(verdicts) + advice)
