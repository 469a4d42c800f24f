"""`rootstep train`: fits the ranking to a team's own labels."""

import click
import msgspec

from rootstep.cli.inputs import may_read_runs
from rootstep.cli.options import extra_option, labels_argument
from rootstep.cli.output import print_json, say_wrote
from rootstep.cli.overwriting import check_result
from rootstep.counts import count
from rootstep.diagnosis import load_weights
from rootstep.diagnosis.ranking import shipped_weights
from rootstep.evaluation.prior import PRIOR
from rootstep.files import write_file
from rootstep.reports.evaluation import accuracy_table
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.labelled import read_extra, read_samples


@click.command("train")
@labels_argument
@click.option(
    "--out", "-o", default="rootstep-weights.json", show_default=True, metavar="FILE", help="Where to write."
)
@click.option(
    "--weights", "weights_file", metavar="FILE", help="Start from these instead of the shipped ones."
)
@click.option("--from-scratch", is_flag=True, help="Start from the prior, as the shipped weights did.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@extra_option
@may_read_runs
def command(
    inputs: Inputs,
    labels: str | None,
    out: str,
    weights_file: str | None,
    from_scratch: bool,
    as_json: bool,
    extra: tuple[str, ...],
) -> None:
    """Fit the ranking to your own labels, and say whether that helps.

    LABELS and --store are the same as for `rootstep eval`. Use the result with `--weights FILE`.
    """
    if weights_file and from_scratch:
        raise click.UsageError("--weights cannot be used with --from-scratch.")
    check_result(out)
    from rootstep.evaluation.validation import train

    start = PRIOR if from_scratch else load_weights(weights_file) if weights_file else shipped_weights()
    training = train(read_samples(inputs, labels), start, read_extra(inputs, extra))
    weights = msgspec.structs.replace(training.weights, model_calibrations=start.model_calibrations)
    write_file(out, msgspec.json.format(msgspec.json.encode(weights)) + b"\n")
    say_wrote(out)
    before, after = training.before.exact, training.after.exact
    if as_json:
        scores = {
            "before": training.before,
            "after": training.after,
            "position_and_length": training.baseline,
        }
        print_json({"schema": 1, "weights": out, "better": after.share > before.share, **scores})
        return
    rows = {
        "before": training.before,
        "after, cross-validated": training.after,
        "position and length": training.baseline,
    }
    click.echo(f"{accuracy_table(count(after.runs, 'labelled run'), rows)}\n")
    if after.share <= before.share:
        click.echo("The new weights are no better than those that they started from, so keep those.")
    elif after.low <= before.share:
        click.echo("The new weights score higher, but within noise. More labels would tell.")
    else:
        click.echo("The new weights are better: use them with --weights.")
