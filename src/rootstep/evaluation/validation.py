"""Cross-validation: every run is ranked by weights that were fitted without its task."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rootstep.diagnosis import Weights
from rootstep.diagnosis.features import GROUPS, REASONS
from rootstep.errors import RootstepError
from rootstep.evaluation import metrics
from rootstep.evaluation.fitting import FOLDS, fit, fit_features, folds
from rootstep.evaluation.metrics import Accuracy, Guess
from rootstep.evaluation.samples import Sample, TrainingExample
from rootstep.evaluation.scoring import OURS, Attempt, Evaluation, attempt_on, evaluate, ranked_by

_SHUFFLES = 5
"""One split of a few hundred runs is off by a point or two by luck, so several are averaged."""


class Training(NamedTuple):
    weights: Weights
    before: Accuracy
    after: Accuracy
    """Cross-validated."""
    baseline: Accuracy
    """Position and length alone, cross-validated."""


class _Fold(NamedTuple):
    training: list[TrainingExample]
    testing: list[Sample]


def cross_validate(
    samples: Sequence[Sample], start: Weights, extra: Sequence[TrainingExample] = ()
) -> Evaluation:
    samples = [sample._replace(opinion=None) for sample in samples]
    faulty = _faulty(samples)
    splits = _splits(faulty, extra)
    sound = [sample for sample in samples if sample.label.step is None]
    whole = [_split(faulty, [], extra)._replace(testing=sound)] if sound else []
    attempts = _attempts([*splits, *whole], start)
    without = {
        name: _accuracy(splits, start, [feature for feature in REASONS if feature not in group.REASONS])
        for name, group in GROUPS.items()
    }
    evaluation = evaluate(
        attempts, f"{FOLDS}-fold cross-validation by task, averaged over {_SHUFFLES} splits"
    )
    return _leave_sets_out(replace(evaluation, without_group=without), faulty, start, extra)


def train(samples: Sequence[Sample], start: Weights, extra: Sequence[TrainingExample] = ()) -> Training:
    faulty = _faulty(samples)
    weights = fit(_split(faulty, [], extra).training, start)
    source = f"{len(faulty):,} labelled runs" + (f" and {len(extra):,} weak labels" if extra else "")
    return Training(
        replace(weights, trained_on=source),
        metrics.accuracy([ranked_by(start, sample) for sample in faulty]),
        _accuracy(_splits(faulty, extra), start, REASONS),
        _accuracy(_splits(faulty, ()), replace(start, features={}), GROUPS["shape"].REASONS),
    )


def _faulty(samples: Sequence[Sample]) -> list[Sample]:
    faulty = [sample for sample in samples if sample.label.step is not None]
    if (tasks := len({sample.example.task for sample in faulty})) < FOLDS:
        raise RootstepError(f"this needs critical steps for at least {FOLDS} tasks; the labels cover {tasks}")
    return faulty


def _splits(samples: list[Sample], extra: Sequence[TrainingExample]) -> list[_Fold]:
    tasks = [sample.example.task for sample in samples]
    return [
        _split(samples, [sample for sample in samples if sample.example.task in tested], extra)
        for shuffle in range(_SHUFFLES)
        for tested in folds(tasks, shuffle)
    ]


def _split(samples: list[Sample], testing: list[Sample], extra: Sequence[TrainingExample]) -> _Fold:
    """Everything that shares no task with the tested runs is for training."""
    tested = {sample.example.task for sample in testing}
    examples = (*(sample.example for sample in samples), *extra)
    return _Fold([example for example in examples if example.task not in tested], testing)


def _attempts(splits: Sequence[_Fold], start: Weights) -> list[Attempt]:
    fitted = ((fit(training, start), testing) for training, testing in splits)
    return [attempt_on(sample, weights) for weights, testing in fitted for sample in testing]


def _accuracy(splits: Sequence[_Fold], start: Weights, features: Collection[str]) -> Accuracy:
    guesses: list[Guess] = []
    for training, testing in splits:
        weights = fit_features(training, start, features)
        guesses += (ranked_by(weights, sample) for sample in testing)
    return metrics.accuracy(guesses)


def _leave_sets_out(
    evaluation: Evaluation, samples: list[Sample], start: Weights, extra: Sequence[TrainingExample]
) -> Evaluation:
    names = sorted({sample.label.set for sample in samples})
    if len(names) < 2:
        return evaluation
    splits = [_split(samples, [s for s in samples if s.label.set == name], extra) for name in names]
    sets = evaluate(_attempts(splits, start), "").sets
    scores = {scored.name: scored.methods[OURS] for scored in sets}
    return replace(evaluation, left_out_set=scores, left_out_verdicts=sets[-1].verdicts)
