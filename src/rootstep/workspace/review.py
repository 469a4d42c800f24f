"""Labelling, for the viewer and the terminal alike: what to ask next, where answers go, and the score."""

import getpass
import os
from contextlib import suppress
from typing import NamedTuple

from rootstep.counts import count
from rootstep.diagnosis import diagnose
from rootstep.evaluation import metrics
from rootstep.evaluation.labels import Label
from rootstep.evaluation.metrics import Guess, Rate
from rootstep.evaluation.samples import as_labelled
from rootstep.model import Diagnosis, Step
from rootstep.store import Query, SavedLabel
from rootstep.workspace.label_file import LabelFile, label_rows
from rootstep.workspace.labelled import LabelledRun, stored_labels
from rootstep.workspace.matching import Matcher, Unmatched, is_labelled_run, step_of
from rootstep.workspace.workspace import Workspace

WAITING = Query(labelled=False, replay=False, sort="confidence")
"""The runs that have no label, least certain first. A replay only repeats its original."""


class Score(NamedTuple):
    title: str
    among: str
    rate: Rate | None

    @property
    def of(self) -> int:
        return self.rate.runs if self.rate else 0

    @property
    def hits(self) -> int:
        return round(self.rate.share * self.of) if self.rate else 0


class Review:
    """Keeps one person's labels in the workspace's store, and in `file` where that store will not last."""

    def __init__(
        self, workspace: Workspace, labeller: str | None = None, file: LabelFile | None = None
    ) -> None:
        self.workspace, self.store = workspace, workspace.store
        self.labeller = labeller or _login()
        self.kept_in = str(file.path) if file else self.store.database.name
        self._file = file
        if file:
            self._restore([label for _, label in file.read()])

    def label(self, key: int, step: Step | None, note: str = "") -> None:
        """Say which step is the critical one, or with None that the run has no fault."""
        with self.store.database.writing():
            self._keep(key, step, self.labeller, note)
            self._save(key)

    def annotate(self, key: int, note: str) -> None:
        """Change the note of one's label, if one has a label whose step is still there."""
        with self.store.database.writing():
            if (own := self.own(key)) and ((step := own.step_in(self.store.run(key))) or not own.step_id):
                self.label(key, step, note)

    def own(self, key: int) -> SavedLabel | None:
        return next((label for label in self.store.labels(key) if label.labeller == self.labeller), None)

    def unlabel(self, key: int) -> None:
        with self.store.database.writing():
            self.store.unlabel(key, self.labeller)
            self._save(key)

    def next(self, after: int | None = None) -> int | None:
        """The run to review after this one. Those that were skipped come round again at the end."""
        order = self.store.summaries.keys(Query(replay=False, sort=WAITING.sort))
        labelled = {label.key for label in self.store.labels()}
        start = order.index(after) + 1 if after in order else 0
        return next((key for key in order[start:] + order[:start] if key not in labelled), None)

    def scores(self) -> list[Score]:
        """The diagnoses as they are now against the labels, by the rules of `eval`."""
        diagnosed = [(run.label, self._as_labelled(run)) for run in stored_labels(self.workspace)]
        faulty = [pair for pair in diagnosed if pair[0].step is not None]
        sound = [pair for pair in diagnosed if pair[0].step is None]
        guesses = [Guess(label, [each.step for each in found.candidates]) for label, found in faulty]
        return [
            Score("hit rate", "with a fault", metrics.accuracy(guesses).exact if faulty else None),
            Score(
                "located is right",
                "called located",
                metrics.verdicts(faulty).located_right if faulty else None,
            ),
            Score(
                "false alarms", "with no fault", metrics.alarms(sound).located_or_suspected if sound else None
            ),
        ]

    def _as_labelled(self, labelled: LabelledRun) -> Diagnosis:
        workspace, (run, diagnosis) = self.workspace, self.workspace.diagnosed(labelled.key)
        if labelled.label.step is not None and run.outcome != "unknown":
            return diagnosis
        plan, job = workspace.plan(labelled.key), workspace.job
        run, twins = as_labelled(labelled.label, run, workspace.planner.twins(plan))
        return diagnose(run, twins=twins, settings=job.settings, weights=job.weights, opinion=plan.opinion)

    def _keep(self, key: int, step: Step | None, labeller: str, note: str) -> None:
        confirms = step is not None and step.number == self.workspace.diagnosed(key)[1].critical_step
        self.store.label(key, step.id if step else None, labeller=labeller, note=note, confirms=confirms)

    def _restore(self, labels: list[Label]) -> None:
        self._matcher, unplaced = Matcher(self.workspace, labels), 0
        for label in labels:
            key = None
            try:
                step = step_of(label, self.store.run(key := self._matcher.key(label)))
                self._keep(key, step, label.labeller or "unknown", label.note)
            except Unmatched:  # A label of a file that was not read is none of this review's business.
                unplaced += key is not None or not os.path.exists(label.file or os.curdir)  # noqa: PTH110
        if unplaced:
            gone = f"{count(unplaced, 'label')} whose file or step is gone"
            self.workspace.inputs.say(f"warning: {self.kept_in} keeps {gone}")

    def _save(self, key: int) -> None:
        """An answer is in the file before it counts."""
        if self._file is None:
            return
        run, summary = self.store.run(key), self.store.summaries.get(key)

        def is_own(label: Label) -> bool:
            with suppress(Unmatched):
                if label.labeller == self.labeller and summary and label.run in (None, summary.id):
                    return self._matcher.key(label) == key and is_labelled_run(label, run)
            return False

        rows = label_rows(self.workspace, key=key)
        self._file.replace(is_own, [row for label, row in rows if label.labeller == self.labeller])


def _login() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        return "reviewer"
