"""A run and its steps: what every reader produces and everything else consumes."""

import json
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from rootstep.model.cached import cached_property
from rootstep.model.capture import Capture, Gap

Json: TypeAlias = Any
Outcome: TypeAlias = Literal["failed", "succeeded", "unknown"]
Effect: TypeAlias = Literal["read", "write", "irreversible"]
Status: TypeAlias = Literal["ok", "error", "refused"]
Stop: TypeAlias = Literal["length", "refusal", "error"]

AGENT_ATTRIBUTES = ("rootstep.agent", "gen_ai.agent.version", "service.version")
"""Those of a span, or of its resource, that go into `Run.agent`: a whole name, and two versions."""

_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def as_text(value: Json) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else _as_json(value)


class Call(Struct, frozen=True, omit_defaults=True, dict=True):
    """A request to run a tool."""

    id: str
    """Unique within the run. Readers make it so where the source repeats or omits ids."""
    name: str
    arguments: Json = None
    """An object, or a string where the source holds free text (a command, a patch, broken JSON)."""
    written: str | None = None
    """The call as it stands in the step's message, where it was made in prose (a fenced shell block)."""
    effect: Effect | None = None
    """What the source declares about the tool. `links` infers it otherwise."""
    stages: tuple[str, ...] = ()
    """Protocol stages that the reader saw evidence of, beyond the call and its result being present."""
    rebuilt: bool = False
    """Its own record was lost, and it was rebuilt from a later history."""
    partial: bool = False
    """The model's stream stopped before the call was whole."""

    @cached_property
    def text(self) -> str:
        """The call for people. Strings are not escaped, so that a quote reads as the agent wrote it."""
        if self.written is not None:
            return self.written
        if not isinstance(self.arguments, dict):
            return f"{self.name}({'' if self.arguments is None else as_text(self.arguments)})"
        pairs = (
            f'{key}="{value}"' if isinstance(value, str) else f"{key}={as_text(value)}"
            for key, value in self.arguments.items()
        )
        return f"{self.name}({', '.join(pairs)})"


class Result(Struct, frozen=True, omit_defaults=True):
    """What a tool answered, without the wrapping that its framework adds."""

    text: str
    call: str | None = None
    """The id of the call that it answers."""
    status: Status | None = None
    """Only what the source flags. `refused` is a person or policy declining, or pausing for approval."""
    error_code: str | None = None
    exit_code: int | None = None


class Declared(Struct, frozen=True, omit_defaults=True):
    """What the source's writer said about a step. These are hints, not facts."""

    depends_on: tuple[int, ...] = ()
    phase: str | None = None
    state_changed: bool | None = None
    retries: int | None = None


class Step(Struct, frozen=True, omit_defaults=True, dict=True):
    """One message or action."""

    number: int
    """The number that people see. It rises through the run, and may skip."""
    id: str
    """Unique within the run, and stable when late spans shift the numbers."""
    role: str
    """`system`, `user`, `agent` or `tool`."""
    message: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    agent: str | None = None
    kind: str | None = None
    """`plan`, `handoff`, `verify`, `retry`, `answer`, `submission` (the final patch or artefact),
    `compaction`, `bookkeeping` (a framework talking to itself), `interrupt`, `correction` (the next request,
    where it objects to this run), or any word of the source's."""
    recipient: str | None = None
    """The agent that a hand-off addresses."""
    time: float | None = None
    """Unix seconds."""
    duration_s: float | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    context_used: float | None = None
    """The source's `context_window_used`, in its own unit."""
    trace_id: str | None = None
    span_id: str | None = None
    declared: Declared | None = None
    history: bool = False
    """Part of an earlier request in the same log: it can be quoted, but is never blamed."""
    stop: Stop | None = None
    """What cut a model's reply short, where the source says: the token limit, a refusal or content filter,
    or a failure of the provider. None for a reply that ended normally."""

    @cached_property
    def text(self) -> str:
        """All that the step says. Every quote is a substring of this."""
        parts = [self.reasoning, self.message]
        if self.calls:
            parts += [call.text for call in self.calls if call.written is None]
        if self.results:
            parts += [result.text for result in self.results if result.text not in self.message]
        return "\n".join(filter(None, parts))

    @cached_property
    def prose(self) -> str:
        """The message without the calls and results that are written in it."""
        prose = self.message
        for call in self.calls:
            if call.written:
                prose = prose.replace(call.written, "\n", 1)
        for result in self.results:
            if result.text:
                prose = prose.replace(result.text, "\n", 1)
        return prose


class Failure(Struct, frozen=True, omit_defaults=True):
    """What the source, or the user, says about how the run failed."""

    message: str | None = None
    code: str | None = None
    step: int | None = None
    """Where the failure surfaced."""
    suspects: tuple[int, ...] = ()
    """The writer's own answer. It is shown, and never used as evidence."""


class Run(Struct, frozen=True, omit_defaults=True, dict=True):
    """One attempt at one task. `source` and `id` together are unique."""

    id: str
    source: str
    steps: tuple[Step, ...]
    format: str = ""
    """The name of the reader that made it."""
    outcome: Outcome = "unknown"
    score: float | None = None
    failure: Failure | None = None
    task: str | None = None
    task_id: str | None = None
    suite: str | None = None
    """The benchmark or domain within which `task_id` is unique."""
    agent: str | None = None
    """The model or version of the agent under test."""
    instructions: str | None = None
    """A policy kept outside the messages."""
    gaps: tuple[Gap, ...] = ()
    """The losses that the reader saw. `coverage` adds those that follow from the run itself."""
    capture: Capture = Capture()
    replay_of: str | None = None
    """The id of the run that this one was forked from."""
    expected: str | None = None
    """What the grader wanted, where the source says. Only a model is shown it: no rule or ranking uses it."""

    @cached_property
    def by_number(self) -> dict[int, Step]:
        return {step.number: step for step in self.steps}

    @property
    def cut_off(self) -> Gap | None:
        """The gap by which the trace stops before the run's end."""
        last = self.steps[-1].number if self.steps else 0
        ends = (gap for gap in self.gaps if gap.kind == "unfinished" and gap.hides)
        return next((gap for gap in ends if gap.step is None or gap.step >= last), None)
