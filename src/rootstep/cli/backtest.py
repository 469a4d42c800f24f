"""`rootstep backtest`: your checks, tried on past runs."""

import click

from rootstep.cli.batch_options import Batch, batch_of
from rootstep.cli.inputs import reads_runs
from rootstep.cli.judging import judging_options
from rootstep.cli.options import jobs_option
from rootstep.cli.output import Form
from rootstep.cli.summary_options import print_report, report_options
from rootstep.errors import RootstepError
from rootstep.fixes.backtest import backtest
from rootstep.reports.fix import backtest_report


@click.command("backtest")
@click.option("--check", "checks", multiple=True, metavar="NAME", help="Only this check. May be repeated.")
@click.option(
    "--examples",
    type=click.IntRange(0, 3),
    default=1,
    metavar="N",
    help="Of each sort, up to 3. [default: 1]",
)
@report_options
@jobs_option
@reads_runs
@judging_options
@batch_of
def command(batch: Batch, checks: tuple[str, ...], examples: int, form: Form) -> None:
    """Try the checks in rootstep.toml on past runs: the failures caught, and the successes held up.

    A check that is a question needs --model, or answers that were paid for before.
    """
    known = {check.name: check for check in batch.inputs.settings.checks}
    if unknown := [name for name in checks if name not in known]:
        raise RootstepError(f"rootstep.toml has no check named `{unknown[0]}`")
    if not known:
        raise RootstepError("rootstep.toml has no [[checks]]. `rootstep fix --model MODEL` drafts some")
    chosen = [known[name] for name in checks or known]
    with batch.open() as workspace:
        keys = workspace.chosen()
        if any(check.question for check in chosen):
            batch.consult(workspace, keys)
        if keys:
            result = backtest(workspace, chosen, keys)
            print_report(result, backtest_report(result, examples), form)
