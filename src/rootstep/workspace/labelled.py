"""Labelled runs, from a labels file or a store, ready to score or to train on."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rootstep.counts import count
from rootstep.errors import InputError, RootstepError
from rootstep.evaluation.labels import Label, label_of, read_labels
from rootstep.evaluation.samples import Sample, TrainingExample, sample_of
from rootstep.store.assembly import SOURCE as RECEIVED
from rootstep.workspace.inputs import Inputs, is_store
from rootstep.workspace.label_file import label_rows
from rootstep.workspace.matching import Matcher, Unmatched, step_of
from rootstep.workspace.planning import WHOLE_STORE, Pools
from rootstep.workspace.workspace import Manner, Workspace


class LabelledRun(NamedTuple):
    id: str
    source: str
    key: int
    label: Label
    """The run's latest, with its step's number as it is now. Other people's steps are also defensible."""
    pools: Pools = WHOLE_STORE


def labelled_runs(workspace: Workspace, path: str | None) -> list[LabelledRun]:
    """Read labels and their runs into an empty workspace.

    The runs come from the inputs' paths or store if there are any, or else from each label's own file. With
    no labels file, or a store in its place, the labels are the store's.
    """
    inputs = workspace.inputs
    if path is not None and not is_store(path):
        found = list(_of_file(workspace, path, read_labels(path, inputs.tally.add_error)))
    elif (path := path or inputs.store) is None:
        raise RootstepError("Give LABELS, or --store FILE to use the labels in it")
    elif inputs.paths or inputs.store not in (None, path):
        with Workspace.open(Inputs.of(path, settings=inputs.settings)) as labelled:
            labels = [run.label for run in stored_labels(labelled)]
        found = list(_of_file(workspace, path, labels))
    else:
        workspace.add(replace(inputs, store=path))
        if not (found := stored_labels(workspace)):
            raise RootstepError(f"{path} holds no labels. `rootstep label` adds them")
    if not (found := list(inputs.chosen(found, "labelled run"))):
        raise RootstepError(f"no label in {path} matches a run")
    return found


def stored_labels(workspace: Workspace) -> list[LabelledRun]:
    """The labels that a workspace's store holds."""
    rows = enumerate(label_rows(workspace, lambda message: workspace.inputs.say(f"warning: {message}")), 1)
    return _latest(workspace, [(saved.key, label_of(row, line, Path())) for line, (saved, row) in rows])


def samples_of(workspace: Workspace, runs: Sequence[LabelledRun]) -> list[Sample]:
    samples = []
    for labelled in runs:
        plan = workspace.plan(labelled.key, labelled.pools)
        run, twins = workspace.store.run(labelled.key), workspace.planner.twins(plan)
        samples.append(sample_of(labelled.label, run, twins, workspace.job.settings, plan.opinion))
    lost = sum(sample.label.step is not None and len(sample.twins) < sample.label.twins for sample in samples)
    if lost and workspace.manner.twins:
        workspace.inputs.say(
            f"warning: {count(lost, 'run')} had twins when labelled that were not read now, so the diagnosis "
            "may not be the one that was labelled. Give all runs as PATH or --store, with their outcomes"
        )
    return samples


def read_samples(inputs: Inputs, path: str | None, manner: Manner | None = None) -> list[Sample]:
    with Workspace.open(inputs, manner, read=False) as workspace:
        return samples_of(workspace, labelled_runs(workspace, path))


def read_extra(inputs: Inputs, paths: Sequence[str]) -> list[TrainingExample]:
    """Weak labels. Their runs are described without twins, so that they teach what twins would not."""
    own_files = replace(inputs, paths=(), store=None, names=())
    samples = (sample for path in paths for sample in read_samples(own_files, path, Manner(twins=False)))
    return [sample.example._replace(is_extra=True) for sample in samples if sample.label.step is not None]


def _of_file(workspace: Workspace, path: str, labels: list[Label]) -> Iterator[LabelledRun]:
    inputs = workspace.inputs
    if inputs.paths or inputs.store:
        yield from _matched(workspace, path, labels, workspace.add(inputs).files)
        return
    by_file: dict[str, list[Label]] = {}
    for label in labels:
        if label.file is None:
            raise InputError(path, "it names no `file`, so give the runs as PATH or --store", label.line)
        by_file.setdefault(label.file, []).append(label)
    for file, own in by_file.items():
        if os.path.exists(file):  # noqa: PTH110 (it takes any string)
            yield from _matched(workspace, path, own, workspace.add(replace(inputs, paths=(file,))).files)
            continue
        cause = f"there is no file {file}. Give the runs as PATH, or add --store FILE"
        if Path(file).name == RECEIVED:
            cause = "a received run has no file. Add --store FILE, with the store that holds it"
        inputs.tally.add_error(InputError(path, cause, own[0].line))


def _matched(
    workspace: Workspace, path: str, labels: list[Label], keys: Collection[int]
) -> list[LabelledRun]:
    matcher, placed, faults = Matcher(workspace, labels, keys), [], {}
    for label in labels if keys else ():
        try:
            step = step_of(label, workspace.store.run(key := matcher.key(label)))
        except Unmatched as error:
            faults[label.file, label.run] = InputError(path, str(error), label.line)
        else:
            placed.append((key, label._replace(step=None if step is None else step.number)))
            with suppress(KeyError):  # A later label makes up for one that no longer fits.
                del faults[label.file, label.run]
    for fault in faults.values():
        workspace.inputs.tally.add_error(fault)
    return [run._replace(pools=(keys,)) for run in _latest(workspace, placed)]


def _latest(workspace: Workspace, labels: Sequence[tuple[int, Label]]) -> list[LabelledRun]:
    by_run: dict[int, list[Label]] = {}
    for key, label in labels:
        by_run.setdefault(key, []).append(label)
    runs = []
    for key, (*earlier, last) in by_run.items():
        also = (*last.also, *(label.step for label in earlier if label.step is not None))
        if head := workspace.store.head(key):
            runs.append(LabelledRun(head.id, head.source, key, last._replace(also=also)))
    return runs
