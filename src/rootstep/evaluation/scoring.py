"""Scores diagnoses against labels, always beside the simple rules."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from rootstep.diagnosis import Weights, conclude
from rootstep.diagnosis.ranking import VERSION
from rootstep.evaluation import metrics
from rootstep.evaluation.metrics import Accuracy, Alarms, Guess, Verdicts
from rootstep.evaluation.samples import Sample
from rootstep.model import Diagnosis, Step

POOLED = "all"
OURS = "rootstep"
_RULES: dict[str, Callable[[list[Step]], Iterable[Step]]] = {
    "first step": lambda steps: steps,
    "last step": reversed,
    "longest step": lambda steps: sorted(steps, key=lambda step: -len(step.text)),
}


class Attempt(NamedTuple):
    """A sample, diagnosed with some weights."""

    sample: Sample
    weights: Weights
    diagnosis: Diagnosis


class SetScores(Struct, frozen=True):
    name: str
    runs: int
    methods: dict[str, Accuracy]
    verdicts: Verdicts


class ModelSpend(Struct, frozen=True):
    """What one strategy of a language model cost, and on how many runs it gave no answer."""

    calls: int
    input_tokens: int
    output_tokens: int
    unanswered: int


class Evaluation(Struct, frozen=True, kw_only=True):
    schema: int = 1
    method: str
    """Which weights were scored, and how."""
    sets: list[SetScores]
    """The pooled scores come last."""
    false_alarms: dict[str, Alarms]
    """On all runs without a fault, and on those among them that were rescued from an error."""
    ms_per_run: float
    left_out_set: dict[str, Accuracy] = {}
    """Each set, ranked by weights fitted on the other sets alone."""
    left_out_verdicts: Verdicts | None = None
    without_group: dict[str, Accuracy] = {}
    """The pooled scores with one group of features left out."""
    spend: dict[str, ModelSpend] = {}


def attempt_on(sample: Sample, weights: Weights) -> Attempt:
    return Attempt(sample, weights, conclude(sample.analysis, weights, sample.opinion))


def evaluate(attempts: Sequence[Attempt], method: str) -> Evaluation:
    """Where runs have opinions, the verdicts use them, and the model's ranking stands beside the keyless."""
    faulty = [attempt for attempt in attempts if attempt.sample.label.step is not None]
    keyless = (conclude(t.sample.analysis, t.weights) if t.sample.opinion else t.diagnosis for t in faulty)
    guesses = {OURS: [guess(attempt.sample, found) for attempt, found in zip(faulty, keyless, strict=True)]}
    spend = {}
    if strategies := sorted({t.sample.opinion.strategy for t in attempts if t.sample.opinion}):
        name = f"model, {' and '.join(strategies)}"
        guesses[name] = [guess(attempt.sample, attempt.diagnosis) for attempt in faulty]
        spend[name] = _spend_of(attempt.diagnosis for attempt in attempts)
    guesses["position and length"] = [
        ranked_by(Weights(VERSION, t.weights.baseline), t.sample) for t in faulty
    ]
    for name, rule in _RULES.items():
        guesses[name] = [_by_rule(rule, attempt.sample) for attempt in faulty]
    names = sorted({attempt.sample.label.set for attempt in faulty} - {POOLED})
    names = [*(names if len(names) > 1 else ()), POOLED] if faulty else []
    return Evaluation(
        method=method,
        sets=[_set_scores(name, faulty, guesses) for name in names],
        false_alarms=_false_alarms([attempt for attempt in attempts if attempt.sample.label.step is None]),
        ms_per_run=round(1000 * sum(attempt.sample.seconds for attempt in attempts) / len(attempts), 1),
        spend=spend,
    )


def guess(sample: Sample, diagnosis: Diagnosis) -> Guess:
    return Guess(sample.label, [candidate.step for candidate in diagnosis.candidates])


def ranked_by(weights: Weights, sample: Sample) -> Guess:
    scores = weights.scores(sample.example.rows)
    return Guess(sample.label, sorted(scores, key=lambda step: -scores[step])[:3])


def _spend_of(diagnoses: Iterable[Diagnosis]) -> ModelSpend:
    judgements = [diagnosis.judgement for diagnosis in diagnoses if diagnosis.judgement]
    return ModelSpend(
        sum(judgement.calls for judgement in judgements),
        sum(judgement.input_tokens for judgement in judgements),
        sum(judgement.output_tokens for judgement in judgements),
        sum(not judgement.answered for judgement in judgements),
    )


def _by_rule(rule: Callable[[list[Step]], Iterable[Step]], sample: Sample) -> Guess:
    steps = [step for step in sample.analysis.run.steps if step.role == "agent" and not step.history]
    return Guess(sample.label, [step.number for step in rule(steps)][:3])


def _set_scores(name: str, attempts: list[Attempt], guesses: dict[str, list[Guess]]) -> SetScores:
    own = [(t.sample.label, t.diagnosis) for t in attempts if name in (POOLED, t.sample.label.set)]
    methods = {
        method: metrics.accuracy([guess for guess in made if name in (POOLED, guess.label.set)])
        for method, made in guesses.items()
    }
    return SetScores(name, len({label for label, _ in own}), methods, metrics.verdicts(own))


def _false_alarms(attempts: list[Attempt]) -> dict[str, Alarms]:
    sound = [(attempt.sample.label, attempt.diagnosis) for attempt in attempts]
    rescued = [pair for pair in sound if any(error.state == "repaired" for error in pair[1].errors)]
    return {name: metrics.alarms(runs) for name, runs in (("no fault", sound), ("rescued", rescued)) if runs}
