"""Fits the ranking model: a conditional logit over each run's steps, held near its starting weights."""

from collections.abc import Callable, Collection, Iterable, Sequence
from hashlib import blake2b

from rootstep.diagnosis.features import GROUPS, REASONS
from rootstep.diagnosis.ranking import VERSION, Weights, log_odds
from rootstep.errors import needs_extra
from rootstep.evaluation.samples import TrainingExample

with needs_extra("train"):
    import numpy as np
    from scipy.optimize import minimize
    from scipy.special import expit
    from threadpoolctl import ThreadpoolController

FOLDS = 5
_STIFFNESS = 2.0
"""How much evidence it takes to move a weight from its start: the precision of a Gaussian prior."""
_EXTRA_SHARE = 0.2
"""All weak labels together count as at most this share of the others."""
_ALSO = 0.3
"""What another defensible step is worth, beside the labelled one."""
_THREADS = ThreadpoolController()


def fit(examples: Sequence[TrainingExample], start: Weights) -> Weights:
    """A whole model. Its confidence is calibrated on runs that each inner fit did not see."""
    held_out = []
    for tested in folds(example.task for example in examples):
        weights = fit_features([example for example in examples if example.task not in tested], start)
        for example in (example for example in examples if example.task in tested):
            if not example.is_extra and (scores := weights.scores(example.rows)):
                top = max(scores, key=scores.__getitem__)
                held_out.append((scores[top], top == example.step))
    baseline = fit_features(
        [e for e in examples if not e.is_extra], Weights(VERSION, {}), GROUPS["shape"].REASONS
    )
    features = fit_features(examples, start).features
    return Weights(VERSION, features, _calibrate(held_out, start), baseline.features)


def folds(tasks: Iterable[str], shuffle: int = 0) -> list[set[str]]:
    """The tasks that each fold tests. It trains on the others, so no task is on both sides."""
    order = sorted(set(tasks), key=lambda task: blake2b(f"{shuffle}:{task}".encode()).digest())
    return [set(order[fold::FOLDS]) for fold in range(min(FOLDS, len(order)))]


def fit_features(
    examples: Sequence[TrainingExample], start: Weights, features: Collection[str] = REASONS
) -> Weights:
    names = list(features)
    origin = np.array([start.features.get(name, 0.0) for name in names])
    usable = [example for example in examples if example.step in example.rows]
    if not usable:
        return start
    column = {name: index for index, name in enumerate(names)}
    sizes = np.array([len(example.rows) for example in usable])
    firsts = np.cumsum(sizes) - sizes
    matrix, target = np.zeros((sizes.sum(), len(names))), np.zeros(sizes.sum())
    for example, first in zip(usable, firsts, strict=True):
        for index, (step, row) in enumerate(example.rows.items(), first):
            target[index] = 1.0 if step == example.step else _ALSO * (step in example.also)
            for name in row.keys() & column.keys():
                matrix[index, column[name]] = row[name]
    extras = sum(example.is_extra for example in usable)
    extra_weight = min(1.0, _EXTRA_SHARE * (len(usable) - extras) / max(1, extras))
    worth = np.repeat([extra_weight if example.is_extra else 1.0 for example in usable], sizes)
    target *= worth / np.repeat(np.add.reduceat(target, firsts), sizes)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        sums = matrix @ weights
        sums -= np.repeat(np.maximum.reduceat(sums, firsts), sizes)
        shares = sums - np.repeat(np.log(np.add.reduceat(np.exp(sums), firsts)), sizes)
        moved = weights - origin
        gradient = matrix.T @ (worth * np.exp(shares) - target) + _STIFFNESS * moved
        return float(_STIFFNESS / 2 * moved @ moved - target @ shares), gradient

    fitted = _least(loss, origin)
    return Weights(
        VERSION, {name: round(float(weight), 2) for name, weight in zip(names, fitted, strict=True)}
    )


def _calibrate(held_out: list[tuple[float, bool]], start: Weights) -> tuple[float, float]:
    """Platt scaling of the top score."""
    inputs = np.array([(1.0, log_odds(score)) for score, _ in held_out]).reshape(-1, 2)
    right = np.array([float(hit) for _, hit in held_out])
    origin = np.array(start.calibration)

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        sums, moved = inputs @ line, line - origin
        misfit = np.logaddexp(0, sums).sum() - right @ sums + moved @ moved / 2
        return float(misfit), inputs.T @ (expit(sums) - right) + moved

    intercept, slope = _least(loss, origin)
    return round(float(intercept), 2), round(float(slope), 2)


def _least(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], origin: np.ndarray) -> np.ndarray:
    # The matrices are small, so more threads would only wait for each other.
    with _THREADS.limit(limits=1):
        return np.asarray(minimize(loss, origin, jac=True, method="L-BFGS-B").x)
