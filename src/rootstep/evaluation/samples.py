"""Labelled runs, analysed once so that many sets of weights can be tried on them."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rootstep.diagnosis import Analysis, Twin, analyse, task_key
from rootstep.diagnosis.engine import case_of
from rootstep.diagnosis.features import describe
from rootstep.evaluation.labels import Label
from rootstep.model import Opinion, Run
from rootstep.settings import Settings


class TrainingExample(NamedTuple):
    """A labelled run, as the ranking sees it."""

    task: str
    rows: dict[int, dict[str, float]]
    """Features by step number."""
    step: int | None
    also: tuple[int, ...] = ()
    is_extra: bool = False
    """A weak label, from a rule or a model. It helps to fit, and is never scored."""


class Sample(NamedTuple):
    label: Label
    twins: Sequence[Twin]
    analysis: Analysis
    example: TrainingExample
    seconds: float
    """The CPU time that analysing and describing it took."""
    opinion: Opinion | None = None


def as_labelled(label: Label, run: Run, twins: Sequence[Twin]) -> tuple[Run, Sequence[Twin]]:
    """The run and twins to score. One with a critical step has failed, whatever it records."""
    if label.step is None:
        # Told that a run succeeded, the engine never raises an alarm. So the outcome is hidden from it.
        return replace(run, outcome="unknown", score=None, failure=None), ()
    return replace(run, outcome="failed") if run.outcome == "unknown" else run, twins


def sample_of(
    label: Label, run: Run, twins: Sequence[Twin], settings: Settings, opinion: Opinion | None = None
) -> Sample:
    run, twins = as_labelled(label, run, twins)
    started = time.process_time()
    analysis = analyse(run, twins, settings)
    rows = {run.steps[position].number: row for position, row in describe(case_of(analysis)).rows.items()}
    task = label.task or task_key(run) or f"{run.source}:{run.id}"
    return Sample(
        label,
        twins,
        analysis,
        TrainingExample(task, rows, label.step, label.also),
        time.process_time() - started,
        opinion,
    )
