"""`rootstep diagnose`: finds the step that doomed each run."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, tee
from typing import NamedTuple

import click

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.gate import finish, gate_of, gate_option
from rootstep.cli.inputs import reads_runs
from rootstep.cli.judging import Judging, judging_options
from rootstep.cli.options import json_lines_option
from rootstep.cli.output import json_line, say_wrote, write_file
from rootstep.cli.overwriting import check_page
from rootstep.cli.twins import runs_with_twins
from rootstep.diagnosis import diagnose, kinds
from rootstep.insights.gates import OF_A_RUN, Gate, Reading, read_run
from rootstep.model import Diagnosis, Run
from rootstep.reports import markdown, terminal


class Rendered(NamedTuple):
    verdict: str
    row: str
    whole: str | bytes
    reading: Reading
    diagnosed: tuple[Run, Diagnosis] | None
    """Only for --html."""


@dataclass
class Renderer:
    """Runs in the workers, so that only text crosses to the main process."""

    style: str
    detail: bool
    width: int
    keeps_runs: bool
    conditions: tuple[str, ...]
    is_first: bool = True
    """Nobody knows yet whether more runs follow, so each copy renders its first run in full."""

    def __call__(self, run: Run, diagnosis: Diagnosis) -> Rendered:
        diagnosed = (run, diagnosis) if self.keeps_runs else None
        return Rendered(
            diagnosis.verdict, *self._texts(run, diagnosis), read_run(self.conditions, diagnosis), diagnosed
        )

    def _texts(self, run: Run, diagnosis: Diagnosis) -> tuple[str, str | bytes]:
        if self.style == "json":
            return "", json_line(diagnosis)
        whole, self.is_first = self.detail or self.is_first, False
        if self.style == "markdown":
            return markdown.table_row(diagnosis), markdown.section(run, diagnosis) if whole else ""
        return terminal.table_row(diagnosis, self.width), terminal.screen(
            run, diagnosis, self.width
        ) if whole else ""


@click.command("diagnose")
@json_lines_option
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown.")
@click.option("--detail", is_flag=True, help="Print every run in full, instead of a table.")
@click.option("--html", metavar="FILE", help="Also write one self-contained, redacted page.")
@gate_option(f"Exit with 1 if a run is {', '.join(OF_A_RUN)}, or has an unrepaired finding of this kind.")
@reads_runs
@diagnoses_runs
@judging_options
def command(
    batch: Batch,
    as_json: bool,
    as_markdown: bool,
    detail: bool,
    html: str | None,
    fail_on: tuple[str, ...],
    judging: Judging | None,
) -> None:
    """Find the step that doomed each run, with quotes, and say what the trace did not capture.

    A PATH is a file, a folder, or - for standard input. One run is printed in full, and many as a table.
    """
    if as_json and as_markdown:
        raise click.UsageError("--json cannot be used with --markdown.")
    if html:
        check_page(html)
    gate = gate_of(fail_on, (*OF_A_RUN, *sorted(kinds())))
    render = Renderer(
        "json" if as_json else "markdown" if as_markdown else "terminal",
        detail,
        terminal.screen_width(),
        bool(html),
        gate.conditions,
    )
    if judging is None:
        results = batch.map(render, prints=True)
    else:
        settings, cases = batch.inputs.settings, runs_with_twins(batch.inputs, batch.twins)
        if judging.dry_run:
            judging.print_estimate((run for run, _ in cases), settings=settings, as_json=as_json)
            return
        cases, ahead = tee(cases)
        judged = zip(judging.opinions((run for run, _ in ahead), settings=settings), cases, strict=True)
        results = (
            render(run, diagnose(run, twins=twins, settings=settings, weights=batch.weights, opinion=opinion))
            for (run, opinion), (_, twins) in judged
        )
    printed = _printed(results, render, gate)
    first = next(printed, None)
    if html and first:
        from rootstep.reports.html import html_report

        diagnosed = (result.diagnosed for result in chain([first], printed) if result.diagnosed)
        write_file(html, html_report(diagnosed, batch.inputs.settings))
        say_wrote(html)
    deque(printed, maxlen=0)
    finish(gate, of_runs=True)


def _printed(results: Iterator[Rendered], render: Renderer, gate: Gate) -> Iterator[Rendered]:
    """Prints each result as it passes."""
    style, verdicts = render.style, Counter[str]()
    opening = [] if style == "json" else list(islice(results, 2))
    as_table = len(opening) > 1 and not render.detail
    if as_table:
        click.echo(markdown.TABLE_HEADER if style == "markdown" else terminal.table_header())
    for result in chain(opening, results):
        if style != "json" and verdicts and not as_table:
            click.echo()
        click.echo(result.row if as_table else result.whole, nl=style != "json")
        verdicts[result.verdict] += 1
        gate.note(result.reading)
        yield result
    if len(opening) > 1:
        advice = ". Add --detail for the evidence." if as_table and style == "terminal" else ""
        click.echo(f"\n{terminal.totals(verdicts)}{advice}")
