"""`rootstep view`: runs in a local web page."""

import os
import sys
import threading
import webbrowser

import click

from rootstep.cli.batch_options import Batch, batch_of
from rootstep.cli.inputs import reads_runs
from rootstep.cli.judging import judging_options
from rootstep.cli.listening import listens
from rootstep.cli.options import records_options
from rootstep.cli.reviewing import review_options, reviewing
from rootstep.counts import count
from rootstep.coverage import CoverageReport, assess, read_records
from rootstep.model import Run
from rootstep.reports.html.addresses import Served
from rootstep.reports.text import one_line, plain
from rootstep.web.pages import Pages
from rootstep.web.server import Listener
from rootstep.web.viewer import viewer_app

_PORT = 7668


@click.command("view")
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
@records_options
@review_options
@reads_runs
@judging_options
@batch_of
@listens(_PORT)
def command(
    batch: Batch,
    listener: Listener,
    no_open: bool,
    records: str | None,
    query: str | None,
    scope: str | None,
    labels: str | None,
    labeller: str | None,
) -> None:
    """Open runs in a local web page. Ctrl-C stops it.

    A PATH is a file, a folder, or - for standard input.
    """
    inputs = batch.inputs
    if records is not None:
        read_records(records, query)

    def coverage(run: Run) -> CoverageReport:
        # Read for each page: the records may have changed, and a database connection belongs to one thread.
        owners = None if records is None else read_records(records, query)
        return assess(run, records=owners, scope=scope, settings=inputs.settings)

    with (
        reviewing(batch, labels, labeller) as review,
        batch.consultant(review.workspace, review.workspace.chosen()) as consultant,
    ):
        if not inputs.tally.runs:
            return
        app = viewer_app(Pages(review, consultant, paths=inputs.paths, coverage=coverage))
        rows = filter(
            None, map(review.store.summaries.get, review.workspace.chosen() if inputs.names else [])
        )
        pages = {Served().of(row): one_line(row.id) for row in rows} or {"/": count(inputs.tally.runs, "run")}
        for path, what in pages.items():
            click.echo(f"View {what} at {listener.address(path)} (Ctrl-C stops)")
        click.echo(f"Labels are kept in {plain(review.kept_in)}")
        if not no_open and _has_screen():
            first = listener.sign_in_url(next(iter(pages)))
            threading.Thread(target=webbrowser.open, args=[first], daemon=True).start()
        listener.serve(app)


def _has_screen() -> bool:
    """Whether there is a desktop. Without one, `webbrowser` would start a text browser in this terminal."""
    desktop = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return desktop and sys.stdout.isatty()
