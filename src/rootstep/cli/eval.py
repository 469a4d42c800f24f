"""`rootstep eval`: scores the diagnosis on labelled runs."""

import dataclasses
from collections.abc import Iterator

import click
import msgspec

from rootstep.cli.inputs import may_read_runs
from rootstep.cli.judging import Judging, judging_options
from rootstep.cli.options import extra_option, labels_argument
from rootstep.cli.output import print_json, warn
from rootstep.cli.overwriting import check_result
from rootstep.diagnosis import Weights, conclude, load_weights
from rootstep.diagnosis.ranking import shipped_weights
from rootstep.evaluation.calibration import LabelledOpinion, fit, with_calibration
from rootstep.evaluation.labels import Label
from rootstep.evaluation.prior import PRIOR
from rootstep.evaluation.samples import Sample, sample_of
from rootstep.evaluation.scoring import attempt_on, evaluate
from rootstep.files import write_file
from rootstep.reports.evaluation import evaluation_tables
from rootstep.store import Query
from rootstep.workspace.consulting import Consultant
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.labelled import labelled_runs, read_extra, samples_of
from rootstep.workspace.workspace import Workspace


@click.command("eval")
@labels_argument
@click.option("--weights", "weights_file", metavar="FILE", help="Score weights that `rootstep train` wrote.")
@click.option(
    "--cross-validate", is_flag=True, help="Fit from scratch on other tasks, and score on the rest."
)
@click.option(
    "--successes", multiple=True, metavar="PATH", help="Count false alarms on the successful runs here."
)
@click.option(
    "--calibrate", metavar="FILE", help="Write the weights, with the trust that --model has earned."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@extra_option
@may_read_runs
@judging_options
def command(
    inputs: Inputs,
    labels: str | None,
    weights_file: str | None,
    cross_validate: bool,
    successes: tuple[str, ...],
    calibrate: str | None,
    as_json: bool,
    extra: tuple[str, ...],
    judging: Judging | None,
) -> None:
    """Score the diagnosis on labelled runs, beside simple rules.

    LABELS is JSON Lines or CSV with `file`, `step`, and optionally `run`, `also`, `task` and `set`. A step
    of null or `none` says that the run has no fault. The runs are read from PATH, or else from each `file`.
    With --store and no LABELS, the labels are those in the store.
    """
    if cross_validate and (weights_file or judging):
        raise click.UsageError("--cross-validate fits its own weights, so it takes no --weights or --model.")
    if extra and not cross_validate:
        raise click.UsageError("--extra needs --cross-validate.")
    if calibrate:
        if not judging:
            raise click.UsageError("--calibrate needs --model.")
        check_result(calibrate)
    weights = load_weights(weights_file) if weights_file else shipped_weights()
    with Workspace.open(inputs, read=False) as workspace:
        samples = [*samples_of(workspace, labelled_runs(workspace, labels)), *_successful(inputs, successes)]
        if judging:
            with Consultant(workspace, judging.judge).keeping(create=not judging.dry_run):
                runs, kept = [sample.analysis.run for sample in samples], workspace.opinions
                if judging.dry_run:
                    judging.print_estimate(judging.judge.estimate_runs(runs, kept, inputs.settings))
                    return
                judged = zip(samples, judging.opinions(runs, kept, inputs.settings), strict=True)
                samples = [sample._replace(opinion=opinion) for sample, (_, opinion) in judged]
    if cross_validate:
        from rootstep.evaluation import validation

        evaluation = validation.cross_validate(samples, PRIOR, read_extra(inputs, extra))
    else:
        name = weights_file or "The shipped weights"
        how = f"{name}, fitted on {weights.trained_on}. If those include these, use --cross-validate"
        evaluation = evaluate([attempt_on(sample, weights) for sample in samples], how)
    if as_json:
        print_json(evaluation)
    else:
        click.echo(evaluation_tables(evaluation))
    if calibrate and judging:
        _calibrate(judging.judge.model, samples, weights, calibrate)


def _calibrate(model: str, samples: list[Sample], weights: Weights, path: str) -> None:
    labelled = (
        LabelledOpinion(s.opinion, conclude(s.analysis, weights), s.label.step) for s in samples if s.opinion
    )
    calibration = fit(model, labelled)
    write_file(path, msgspec.json.format(msgspec.json.encode(with_calibration(weights, calibration))) + b"\n")
    least = calibration.located_from
    earned = f"locates from a confidence of {least:.2f}" if least else "was not right often enough to locate"
    warn(f"wrote {path}, for --weights. With it {model} {earned}")


def _successful(inputs: Inputs, paths: tuple[str, ...]) -> Iterator[Sample]:
    if not paths:
        return
    with Workspace.open(dataclasses.replace(inputs, paths=paths, names=())) as workspace:
        for plan in workspace.planner.plans(workspace.store.summaries.keys(Query(outcome="succeeded"))):
            run = workspace.store.run(plan.head.key)
            yield sample_of(Label(0, run.source, run.id, None), run, (), inputs.settings, plan.opinion)
