"""`rootstep eval`: scores the diagnosis on labelled runs."""

from collections.abc import Iterator

import click
from msgspec.structs import replace

from rootstep.cli.inputs import Inputs, may_read_runs
from rootstep.cli.judging import Judging, judging_options
from rootstep.cli.labelled import extra_option, labels_argument, read_extra, read_samples
from rootstep.cli.output import print_json
from rootstep.diagnosis import Weights, conclude, load_weights
from rootstep.diagnosis.ranking import shipped_weights
from rootstep.evaluation.labels import Label
from rootstep.evaluation.prior import PRIOR
from rootstep.evaluation.samples import Sample, sample_of
from rootstep.evaluation.scoring import Evaluation, attempt_on, evaluate, guess, spend_of
from rootstep.reports.evaluation import evaluation_tables


@click.command("eval")
@labels_argument
@click.option("--weights", "weights_file", metavar="FILE", help="Score weights that `rootstep train` wrote.")
@click.option(
    "--cross-validate", is_flag=True, help="Fit from scratch on other tasks, and score on the rest."
)
@click.option(
    "--successes", multiple=True, metavar="PATH", help="Count false alarms on the successful runs here."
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
    as_json: bool,
    extra: tuple[str, ...],
    judging: Judging | None,
) -> None:
    """Score the diagnosis on labelled runs, beside simple rules.

    LABELS is JSON Lines or CSV with `file`, `step`, and optionally `run`, `also`, `task` and `set`. A row
    with no step says that the run has no fault. The runs are read from PATH, or else from each `file`.
    With --store and no LABELS, the labels are those in the store.
    """
    if cross_validate and (weights_file or judging):
        raise click.UsageError("--cross-validate fits its own weights, so it takes no --weights or --model.")
    if extra and not cross_validate:
        raise click.UsageError("--extra needs --cross-validate.")
    samples = [*read_samples(inputs, labels), *_successful(inputs, successes)]
    weights = load_weights(weights_file) if weights_file else shipped_weights()
    if judging and judging.dry_run:
        runs = (sample.analysis.run for sample in samples if sample.label.step is not None)
        judging.print_estimate(runs, settings=inputs.settings, as_json=as_json)
        return
    if cross_validate:
        from rootstep.evaluation import validation

        evaluation = validation.cross_validate(samples, PRIOR, read_extra(inputs, extra))
    else:
        evaluation = _score(inputs, samples, weights, weights_file or "The shipped weights", judging)
    if as_json:
        print_json(evaluation)
    else:
        click.echo(evaluation_tables(evaluation))


def _successful(inputs: Inputs, paths: tuple[str, ...]) -> Iterator[Sample]:
    for run in inputs.all_runs(*paths) if paths else ():
        if run.outcome == "succeeded":
            yield sample_of(Label(0, run.source, run.id, None), run, (), inputs.settings)


def _score(
    inputs: Inputs, samples: list[Sample], weights: Weights, name: str, judging: Judging | None
) -> Evaluation:
    faulty = [sample for sample in samples if sample.label.step is not None]
    guesses, spend = {}, {}
    if judging:
        opinions = judging.opinions((sample.analysis.run for sample in faulty), settings=inputs.settings)
        diagnoses = [
            conclude(s.analysis, weights, opinion) for s, (_, opinion) in zip(faulty, opinions, strict=True)
        ]
        method = f"model, {judging.judge.strategy}"
        guesses[method], spend[method] = list(map(guess, faulty, diagnoses)), spend_of(diagnoses)
    how = f"{name}, fitted on {weights.trained_on}. If those include these, use --cross-validate"
    return replace(evaluate([attempt_on(sample, weights) for sample in samples], how, guesses), spend=spend)
