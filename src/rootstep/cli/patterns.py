"""`rootstep patterns`: many failures, grouped by root cause."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import astuple

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.inputs import reads_runs
from rootstep.cli.judging import judging_options
from rootstep.cli.output import Form, json_line, say_wrote
from rootstep.cli.overwriting import check_output, check_result
from rootstep.cli.summary_options import print_report, summary_options
from rootstep.errors import InputError
from rootstep.files import write_file, writing
from rootstep.insights.facts import RunFacts
from rootstep.insights.grouping import Alike
from rootstep.insights.patterns import Patterns, find_patterns
from rootstep.insights.totals import PhaseCount
from rootstep.readers.decoding import without_surrogates
from rootstep.reports.patterns import report
from rootstep.reports.sheets import (
    CandidateRow,
    PatternRow,
    UnreadableRow,
    candidate_rows,
    csv_line,
    pattern_row,
)

_SHEETS = ("patterns", "candidates", "phases", "unreadable")
_SUMMARY = "summary.json"
_FILES = (_SUMMARY, *(f"{name}.{ending}" for name in _SHEETS for ending in ("json", "csv")))


@click.command("patterns")
@click.option(
    "--examples",
    type=click.IntRange(0, 5),
    default=2,
    metavar="N",
    help="For each pattern, up to 5. [default: 2]",
)
@click.option(
    "--out",
    "-o",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write patterns, phases, candidates and unreadable files there, as JSON and CSV.",
)
@reads_runs
@judging_options
@diagnoses_runs
@summary_options
def command(batch: Batch, form: Form, top: int, alike: Alike, examples: int, out: Path | None) -> None:
    """Group many failures by root cause, commonest first.

    A PATH is a file, a folder, or - for standard input.
    """
    if out:
        check_result(out / _SUMMARY)
        for name in _FILES:
            check_output(out / name)
    tally = batch.inputs.tally
    with batch.open() as workspace:
        batch.consult(workspace, workspace.chosen())
        facts = (facts for _, facts in workspace.facts())
        if not tally.runs:
            if out and tally.errors:
                _write_unreadable(out, tally.errors)
                say_wrote(out, "unreadable.json and unreadable.csv")
            return
        found = _find_and_write(out, facts, alike) if out else find_patterns(facts, alike)
    if out:
        _write_unreadable(out, tally.errors)
        say_wrote(out, f"{_SUMMARY}, and JSON and CSV of {', '.join(_SHEETS)}")
    print_report(found, report(found, top, examples), form)


def _find_and_write(out: Path, batch: Iterable[RunFacts], alike: Alike) -> Patterns:
    def noted(add: Callable[[Iterable[Struct]], None]) -> Iterator[RunFacts]:
        for facts in batch:
            add(candidate_rows(facts))
            yield facts

    with _sheet(out, "candidates", CandidateRow) as add:
        found = find_patterns(noted(add), alike)
    with _sheet(out, "phases", PhaseCount) as add:
        add(found.totals.phases)
    with _sheet(out, "patterns", PatternRow) as add:
        add(map(pattern_row, found.patterns + found.unexplained))
    write_file(out / _SUMMARY, json_line(found))
    return found


def _write_unreadable(out: Path, errors: list[InputError]) -> None:
    with _sheet(out, "unreadable", UnreadableRow) as add:
        add(UnreadableRow(without_surrogates(error.source), error.line, error.cause) for error in errors)


@contextmanager
def _sheet(out: Path, name: str, row_type: type[Struct]) -> Iterator[Callable[[Iterable[Struct]], None]]:
    """Writes rows as they come, to NAME.csv and to an array in NAME.json."""
    with writing(out / f"{name}.csv") as table, writing(out / f"{name}.json") as array:
        # Without the mark, Excel takes the file for the local code page.
        table.write(BOM_UTF8 + csv_line(row_type.__struct_fields__))
        array.write(b"[\n")
        separators = chain([b""], repeat(b","))

        def add(rows: Iterable[Struct]) -> None:
            for row in rows:
                table.write(csv_line(astuple(row)))
                array.write(next(separators) + json_line(row))

        yield add
        array.write(b"]\n")
