"""`rootstep export`: runs or labels, written out again."""

import gzip
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain

import click

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.inputs import reads_runs
from rootstep.cli.output import json_line, say_wrote
from rootstep.cli.overwriting import check_output, losing_nothing
from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.files import writing
from rootstep.links import link
from rootstep.model import Diagnosis, Run
from rootstep.readers import step_log_writer
from rootstep.readers.formats import exported
from rootstep.settings import Settings
from rootstep.store import Store
from rootstep.workspace.label_file import label_rows
from rootstep.workspace.workspace import Workspace

_FORMATS = {"runs": exported.NAME, "step-log": "step-log", "otlp": "otlp", "otlp-json": "otlp"}
"""What each form of a run is read back as."""


def _lines(batch: Batch, form: str) -> Iterator[bytes]:
    if form == "labels":
        return _labels(batch)
    if form == "runs":
        return (json_line(exported.write(run)) for run in batch.inputs.runs())
    if form == "step-log":
        return batch.map(partial(_step_log, batch.inputs.settings))
    return batch.map(partial(_otlp_request, batch.inputs.settings, time.time(), form == "otlp-json"))


def _step_log(settings: Settings, run: Run, diagnosis: Diagnosis) -> bytes:
    return json_line(step_log_writer.write(run, diagnosis, link(run, settings).dependencies()))


def _otlp_request(settings: Settings, now: float, as_json: bool, run: Run, diagnosis: Diagnosis) -> bytes:
    """A run as an OTLP request. Protobuf requests, one after another, are one request."""
    from rootstep.platforms import otlp

    request = otlp.export_request(run, diagnosis, settings, now)
    return json_line(otlp.as_json(request)) if as_json else request.SerializeToString()


def _labels(batch: Batch) -> Iterator[bytes]:
    inputs = batch.inputs
    if (path := inputs.lone_store) is None:
        raise click.UsageError("Labels are kept in a store: give --store FILE.")
    with Store(path, inputs.settings) as store:
        inputs.tally.runs += store.summaries.count()
        workspace = Workspace(store, inputs)
        keys = set(workspace.chosen())
        rows = label_rows(workspace, lambda message: inputs.say(f"warning: {message}"))
        lines = [json_line(row) for label, row in rows if label.key in keys]
    if not lines:
        which = " of the runs named" if inputs.names else ""
        raise RootstepError(f"{path} holds no labels{which}. `rootstep label` adds them")
    return iter(lines)


@click.command("export")
@click.option(
    "--as",
    "form",
    type=click.Choice([*_FORMATS, "labels"]),
    default="runs",
    show_default=True,
    help="What to write.",
)
@click.option(
    "--out", "-o", default="-", metavar="FILE", help="Gzipped if it ends in .gz. [default: standard output]"
)
@reads_runs
@diagnoses_runs
def command(batch: Batch, form: str, out: str) -> None:
    """Write runs or labels out again, as JSON Lines or OTLP.

    \b
    runs       whole runs, which every command reads back as they were
    step-log   step logs, with the inferred dependencies and phases
    otlp       the same as spans for any tracing backend, in one protobuf request
    otlp-json  those spans as OTLP/JSON, a request a line
    labels     a store's labels, as `eval` and `train` read them
    """
    if form == "otlp" and out == "-" and sys.stdout.isatty():
        raise click.UsageError("OTLP is binary: give --out FILE, or use --as otlp-json.")
    check_output(out, _FORMATS.get(form))
    lines, noun = _lines(batch, form), "label" if form == "labels" else "run"
    # With nothing to write, an earlier export is left as it is.
    if first := next(lines, None):
        with (
            writing(out, losing_nothing(out, noun)) as file,
            gzip.open(file, "wb") if out.endswith(".gz") else nullcontext(file) as sink,
        ):
            written = sum(sink.write(line) > 0 for line in chain([first], lines))
        say_wrote(out, count(written, noun))
