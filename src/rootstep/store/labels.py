"""What people said of a diagnosis."""

from typing import Literal, NamedTuple, TypeAlias

from rootstep.model import Run, Step
from rootstep.store.anchors import find_step

LabelVerdict: TypeAlias = Literal["confirm", "other_step", "no_fault"]


class SavedLabel(NamedTuple):
    """One person's answer for one run. Their next answer replaces it."""

    key: int
    labeller: str
    verdict: LabelVerdict
    """How the answer stood to the diagnosis when it was given."""
    step_id: str | None
    """The critical step, or None for `no_fault`. Late spans shift a step's number, but not its id."""
    note: str
    time: float
    step_digest: str | None = None
    """What the step said, since an id may be only a position."""

    def step_in(self, run: Run) -> Step | None:
        """The labelled step: None for `no_fault`, and where the run no longer has it."""
        return find_step(run, self.step_id, self.step_digest)
