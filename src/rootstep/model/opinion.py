"""A model's answer about one run. It is evidence, kept like a label, and depends on the run alone."""

from typing import Literal, TypeAlias

from msgspec import Struct

from rootstep.model.diagnosis import Conflict, Evidence, Fault, Impact, NamedCause
from rootstep.model.run import Outcome

KINDS = {
    "plan": "it chose a goal, approach or order that cannot give what was asked",
    "reason": "it drew a conclusion, or stated a fact, that is wrong or has no support",
    "act": "its call or answer has the wrong tool, target, value or form",
    "observe": "it misread or ignored what a result or a person said",
    "verify": "it accepted or announced a result that the checks contradict, or skipped a required check",
    "omit": "it left out something that was required, or stopped too soon",
    "drift": "it began a slide away from the task, or a loop, of which no single step is plainly wrong",
    "user": "the user gave wrong information or made the wrong choice, and the agent did well to follow it",
    "task": "the task as it was set is wrong, ambiguous or impossible",
    "environment": "a tool or service gave a wrong or broken answer to a sound request",
}
"""The kinds of a model's errors, each with what the step did."""
Missing: TypeAlias = Literal["nothing", "earlier", "later"]
"""Where a claim needs something not to be in the run."""


class Usage(Struct, frozen=True):
    """Answered calls and their tokens, as the server reports them. Where it does not, they are estimated."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
        )


class Claim(Struct, frozen=True, omit_defaults=True):
    """An error that a model saw, with quotes that stand in the run."""

    kind: str
    """One of `KINDS`, or the name of the user's question that it answers."""
    step: int
    headline: str
    evidence: tuple[Evidence, ...]
    """First the step at fault, then what shows it to be wrong."""
    conflict: Conflict = "task"
    fault: Fault = "agent"
    instead: str = ""
    """What should have happened."""
    missing: Missing = "nothing"
    impact: Impact = "semantic"
    repaired_at: int | None = None


class RunnerUp(Struct, frozen=True):
    """Another step that the model thinks may be the critical one."""

    step: int
    sureness: float = 0.0
    why: str = ""


class Opinion(Struct, frozen=True, omit_defaults=True):
    """What a model made of a run, once its quotes are checked."""

    model: str
    strategy: str = "direct"
    step: int | None = None
    """The critical step, whose claim comes first. None if it saw no fault, or gave no real quote."""
    sureness: float = 0.0
    """The model's own chance that `step` is right. A calibration turns it into a confidence."""
    claims: tuple[Claim, ...] = ()
    runners_up: tuple[RunnerUp, ...] = ()
    pattern: str = ""
    """The fault without what is particular to this run, from which causes across runs are named."""
    cause: NamedCause | None = None
    outcome: Outcome = "failed"
    """What the model was told about the run."""
    questions: tuple[str, ...] = ()
    """The names of the user's questions that it answered, with a claim or with no."""
    rejected_quotes: int = 0
    usage: Usage = Usage()
    measured_as: str | None = None
    """The name to look its calibration up by, where that is not `model`."""
    warnings: tuple[str, ...] = ()
    answered: bool = True
    """False if the model could not be asked, as `warnings` explains. Such an opinion is never kept."""
