"""`rootstep coverage`: what each trace did and did not capture."""

import dataclasses
from collections.abc import Iterator
from itertools import chain, islice

import click
from msgspec.structs import replace

from rootstep.cli.inputs import reads_runs
from rootstep.cli.options import json_lines_option, records_options
from rootstep.cli.output import print_json
from rootstep.coverage import CoverageReport, CoverageTotals, assess, read_records
from rootstep.errors import InputError
from rootstep.model import Run
from rootstep.readers.tally import Tally
from rootstep.redaction import Redactor
from rootstep.reports.coverage import render, render_line, render_totals
from rootstep.settings import RedactionSettings, Settings
from rootstep.workspace.inputs import Inputs


@click.command("coverage")
@json_lines_option
@click.option("--full", is_flag=True, help="Print every run of a batch, and every row, in full.")
@records_options
@click.option(
    "--material",
    "materials",
    multiple=True,
    metavar="TEXT",
    help="Say whether this text entered a later model request.",
)
@reads_runs
def command(
    inputs: Inputs,
    as_json: bool,
    full: bool,
    records: str | None,
    query: str | None,
    scope: str | None,
    materials: tuple[str, ...],
) -> None:
    """Say what each trace did and did not capture, in five layers.

    A PATH is a file, a folder, or - for standard input.
    """
    owners = None if records is None else read_records(records, query)
    runs = _unredacted_runs(inputs) if owners or materials else inputs.runs()
    reports = (
        assess(run, records=owners, scope=scope, materials=materials, settings=_settings(inputs, run.source))
        for run in runs
    )
    if as_json:
        for report in reports:
            print_json(report)
    else:
        _print(reports, full)


def _unredacted_runs(inputs: Inputs) -> Iterator[Run]:
    """The runs unredacted. `assess` redacts each with its records, so that equal secrets stay equal."""
    options = replace(inputs.options, redaction=RedactionSettings(enabled=False), nearby=False)

    def report(error: InputError) -> None:
        cause = Redactor(_settings(inputs, error.source).redaction).text(error.cause)
        inputs.tally.add_error(InputError(error.source, cause, error.line))

    tally = Tally(report)
    yield from dataclasses.replace(inputs, options=options, tally=tally).runs()
    inputs.tally.runs, inputs.tally.passed_over = tally.runs, tally.passed_over
    inputs.tally.matched_lines = tally.matched_lines


def _settings(inputs: Inputs, source: str) -> Settings:
    return replace(inputs.settings, redaction=inputs.options.for_file(source).redaction)


def _print(reports: Iterator[CoverageReport], full: bool) -> None:
    first = list(islice(reports, 2))
    if len(first) < 2:
        for report in first:
            click.echo(render(report, full=full))
        return
    totals = CoverageTotals()
    for report in chain(first, reports):
        totals.add(report)
        click.echo(f"{render(report, full=True)}\n" if full else render_line(report))
    click.echo(("" if full else "\n") + render_totals(totals))
