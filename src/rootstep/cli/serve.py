"""`rootstep serve`: the viewer, with an OTLP receiver."""

from contextlib import nullcontext
from functools import partial

import click

from rootstep.cli.inputs import settings_options
from rootstep.cli.judging import Judging, judging_options
from rootstep.cli.listening import listens
from rootstep.cli.options import weights_option
from rootstep.cli.output import warn
from rootstep.diagnosis import Weights
from rootstep.reports.text import plain
from rootstep.settings import Settings
from rootstep.store import Store
from rootstep.web.explaining import explaining
from rootstep.web.pages import Pages
from rootstep.web.receiver import Receiver
from rootstep.web.server import Listener
from rootstep.web.viewer import viewer_app
from rootstep.workspace.consulting import Consultant
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Manner, Workspace

_OTLP_PORT = 4318
_MOST_TOKENS = 1_000_000
_LOCK_WAIT_S = 3
"""An exporter should be told to try again before it gives up."""


@click.command("serve")
@click.option("--store", "path", required=True, metavar="FILE", help="Where to keep runs. Made if need be.")
@weights_option
@settings_options
@partial(judging_options, most_tokens=_MOST_TOKENS)
@listens(_OTLP_PORT)
def command(
    settings: Settings, path: str, weights: Weights | None, judging: Judging | None, listener: Listener
) -> None:
    """Receive OTLP traces, and view them as they arrive.

    Point an OTLP/HTTP exporter at /v1/traces and /v1/logs. Ctrl-C stops the server. A model is asked about
    each run that arrives and did not succeed, until --max-tokens (by default a million) are spent.
    """
    if judging and judging.dry_run:
        raise click.UsageError("--dry-run cannot count runs that have yet to arrive.")
    with (
        Store(path, settings, write=True, wait_s=_LOCK_WAIT_S) as store,
        Receiver(workspace := Workspace(store, manner=Manner(weights)), warn) as receiver,
    ):
        consultant = Consultant(workspace, judging.judge, judging.opinions) if judging else None
        app = viewer_app(Pages(Review(workspace), consultant, live=True), receiver.routes)
        click.echo(f"Receiving OTLP at {listener.url}/v1/traces into {plain(path)}")
        click.echo(f"View the runs at {listener.address()}")
        with explaining(consultant, warn) if consultant else nullcontext():
            listener.serve(app)
