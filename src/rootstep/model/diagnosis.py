"""A diagnosis and its parts. The field names are the JSON that `rootstep diagnose --json` prints."""

from typing import Literal, TypeAlias

from msgspec import Struct

from rootstep.model.coverage import Coverage
from rootstep.model.run import Outcome

Verdict: TypeAlias = Literal["located", "suspected", "undetermined", "no_fault_found"]
State: TypeAlias = Literal["repaired", "dormant", "persistent"]
Impact: TypeAlias = Literal["irreversible", "semantic", "budget", "none"]
Phase: TypeAlias = Literal["latent", "manifestation", "propagation", "cascade", "terminal"]
Fault: TypeAlias = Literal["agent", "user", "tool", "environment"]
Conflict: TypeAlias = Literal["task", "history", "self", "environment"]


class Evidence(Struct, frozen=True, omit_defaults=True):
    """A verbatim quote: a substring of its step's text, or of the run's task or instructions."""

    step: int | None
    quote: str
    part: str | None = None
    """`task` or `instructions`, where `step` is None."""
    call: str | None = None
    note: str | None = None
    """What the quote shows, in a few words."""


class Traits(Struct, frozen=True, omit_defaults=True):
    """How findings of one kind are weighed. The defaults suit a kind of which nothing more is known."""

    role: Literal["cause", "failure", "harm", "habit", "guess", "mark"] = "cause"
    """A `failure` is about a failed call, and says no more without proof. A `harm` is the damage itself. A
    `habit` reaches the outcome only with another finding. A `guess` gives way to a better explanation. A
    `mark` is the opinion of the trace's writer."""
    locates: Literal["never", "with proof", "always"] = "with proof"
    """When it can make a failed run `located`."""
    holds: Literal["never", "with proof", "always", "afresh", "retries"] = "with proof"
    """When the guard holds a call up for it. `afresh` judges each call anew, and carries nothing forward."""
    repair: Literal["value", "retry", "rewrite"] = "value"
    """What puts it right: the right value, a retry that works, or another write to the same thing."""
    lost_step: Literal["source", "retry before", "retry"] | None = None
    """What a step that the trace lost could be, and so answer it."""
    omission: bool = False
    """It is about an action that never came, so a gap anywhere could hide that action."""
    signal: Literal["failing-retries", "lost-context"] | None = None
    feature: str | None = None
    """A feature of the ranking that it sets at its step."""


class Finding(Struct, frozen=True, omit_defaults=True):
    """One detector's hit."""

    kind: str
    """The detector's name, as `rootstep explain` takes it."""
    step: int
    headline: str
    """The fault in one line. Advice goes in `hint`."""
    evidence: tuple[Evidence, ...]
    """First the step at fault, then what it contradicts."""
    conflict: Conflict
    fault: Fault
    subject: str
    """An opaque key for the thing violated. Findings with one subject are one error."""
    hint: str = ""
    source: str = "rules"
    """`rules`, `twin`, `check` or `model`."""
    tool: str | None = None
    values: tuple[str, ...] = ()
    """The wrong values, whose reuse spreads the error."""
    expected: tuple[str, ...] = ()
    """The right values, where the run shows them."""
    repaired_at: int | None = None
    impact: Impact | None = None
    """Set where the finder knows how the error reaches the outcome. The links decide otherwise."""
    proof: bool = False
    """The quotes alone show that the step is wrong, with no guess about intent."""
    absence: bool = False
    """It rests on something not being in the trace, so a gap can hide the answer to it."""
    argument: str | None = None
    """The tool's argument that is wrong."""
    rule: str | None = None
    """The sentence of the prompt that is broken."""
    traits: Traits = Traits()
    stands: Literal["shown", "unverifiable", "if hidden"] = "shown"
    """A user's check may lack a value, or hold only as far as the trace goes. Neither is an error."""

    @property
    def locates(self) -> bool:
        """Whether it can make a failed run `located`. Any other finding is a lead."""
        return self.traits.locates == "always" or (self.proof and self.traits.locates == "with proof")


class PhaseMark(Struct, frozen=True):
    """A step's place in an error's life."""

    step: int
    phase: Phase


class Error(Struct, frozen=True, kw_only=True):
    """The findings about one violated thing, followed through the run."""

    origin: int
    kind: str
    headline: str
    fault: Fault
    state: State
    impact: Impact
    phases: tuple[PhaseMark, ...]
    evidence: tuple[Evidence, ...]
    hint: str
    sources: tuple[str, ...]
    """Who found it: `rules`, `twin`, `model`."""
    tool: str | None = None
    repaired_at: int | None = None
    caused_by: int | None = None
    """The origin of the earlier error that set this one off."""
    blast_radius: int | None = None
    """How many later steps depend on the origin. Counted for a run's leading errors only."""
    distance: int | None = None
    """Steps from the origin to the surface, where it gets there."""
    findings: tuple[Finding, ...] = ()


class Candidate(Struct, frozen=True):
    """A step that may be the critical one."""

    step: int
    score: float
    id: str
    reasons: tuple[str, ...] = ()
    span: tuple[int, int] | None = None
    """The episode that it belongs to: from the decision, through the action, to its confirmation."""
    quote: str = ""
    """The line of the step that its rank rests on most."""


class Signal(Struct, frozen=True):
    """A pattern over the whole run that points at a step."""

    name: str
    step: int
    detail: str


class Withheld(Struct, frozen=True):
    """A finding that rests on absence, where a gap could hide the evidence."""

    kind: str
    step: int
    gap: str
    """The kind of that gap, or `missing_value` where a check finds none."""
    reason: str = ""


class NamedCause(Struct, frozen=True):
    """A cause that a model named across runs."""

    key: str
    """The same in every batch."""
    name: str


class Judgement(Struct, frozen=True):
    """What a language model added to a diagnosis."""

    model: str
    strategy: str
    step: int | None
    """The model's own choice of origin."""
    keyless_step: int | None
    """The critical step without the model."""
    hint: str = ""
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    rejected_quotes: int = 0
    sureness: float | None = None
    """The model's own chance that `step` is right."""
    calibration: str | None = None
    """What the confidence in this model rests on. None if it was never measured."""
    pattern: str = ""
    """The model's error, without what is particular to this run."""
    cause: NamedCause | None = None
    questions: tuple[str, ...] = ()
    """The names of the user's questions that it answered."""
    answered: bool = True


class Diagnosis(Struct, frozen=True, kw_only=True, dict=True):
    """A verdict on a run: ranked steps, errors, the path to the failure, and coverage."""

    schema: int = 1
    run: str
    source: str
    outcome: Outcome
    verdict: Verdict
    critical_step: int | None
    confidence: float | None
    """The measured chance that `critical_step` is right."""
    summary: str
    """The verdict's reason, in one line."""
    surface_step: int | None
    path: tuple[int, ...]
    candidates: tuple[Candidate, ...]
    errors: tuple[Error, ...]
    """The error at the critical step comes first, where there is one."""
    coverage: Coverage
    phases: tuple[PhaseMark, ...] = ()
    """The phase of each step of `path`."""
    path_links: tuple[tuple[int, int], ...] = ()
    """For each step of `path` after the first: the earlier one that it follows from, and itself."""
    failed_steps: tuple[int, ...] = ()
    """The steps that hold a failed result."""
    irreversible_steps: tuple[int, ...] = ()
    lasting_steps: tuple[int, ...] = ()
    """The steps whose changes outlive the run."""
    signals: tuple[Signal, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    twin: str | None = None
    """The id of the closest successful run of the same task."""
    judgement: Judgement | None = None
    warnings: tuple[str, ...] = ()
    engine: str = ""
    """Changes whenever the same run could get another diagnosis."""

    def __str__(self) -> str:
        """The terminal's text where `rootstep.diagnose` made it, and else the verdict in a line."""
        render = self.__dict__.get("render")
        return str(render(self, False)) if render else f"{self.run}: {self.verdict}: {self.summary}"

    def _repr_html_(self) -> str | None:
        render = self.__dict__.get("render")
        return render and render(self, True)

    @property
    def critical_error(self) -> Error | None:
        """The unrepaired error that starts at the critical step, if a finding backs the ranking."""
        first = self.errors[0] if self.errors else None
        return first if first and first.origin == self.critical_step and first.state != "repaired" else None
