"""What a run does and does not hold. The field names are the JSON that `rootstep coverage --json` prints."""

from typing import Literal, TypeAlias

from msgspec import Struct

from rootstep.model.capture import Gap, Receipt

Mark: TypeAlias = Literal["seen", "missing", "unrecorded", "not_due"]
"""`unrecorded` is a stage that the source never keeps, and `not_due` one that the call was never to reach."""
Agreement: TypeAlias = Literal["agree", "owner_only", "differ", "cannot_confirm"]
Traced: TypeAlias = Literal["dispatch_and_result", "other_events", "nothing"]
Presence: TypeAlias = Literal["entered", "absent", "cannot_confirm"]


class Layer(Struct, frozen=True):
    """One of the five questions that coverage answers apart."""

    name: str
    """`query`, `model_content`, `tool_protocol`, `delivery` or `conclusion`."""
    state: str
    """An open set, listed in docs/coverage.md."""
    summary: str
    """The evidence for the state, in one line."""


class Coverage(Struct, frozen=True):
    """The short form that every diagnosis carries."""

    gaps: tuple[Gap, ...] = ()
    layers: tuple[Layer, ...] = ()


class TurnCoverage(Struct, frozen=True):
    """What the trace holds of one model request."""

    step: int | None
    request: str | None
    input: Literal["seen", "cut", "missing", "unrecorded"]
    output: Literal["seen", "missing"]


class CallCoverage(Struct, frozen=True):
    """A row of the call-by-stage table."""

    call: str
    tool: str | None
    """None for a call that is known only from protocol events."""
    step: int | None
    stages: dict[str, Mark]
    note: str | None = None


class OwnerRecord(Struct, frozen=True, omit_defaults=True):
    """A fact as the system that owns it stored it."""

    run: str | None = None
    """Without it, a record can be a lead but never a match."""
    kind: str = "action"
    """`action`, `answer`, `version`, `artifact` or `request_input`."""
    scope: str | None = None
    action: str | None = None
    request: str | None = None
    version: str | None = None
    call: str | None = None
    status: str | None = None
    digest: str | None = None
    time: float | None = None
    """Unix seconds."""
    text: str | None = None
    """What was stored: the answer, the file's content, or the request's whole input."""
    owner: str | None = None
    """The name of the system, for people."""


class Lead(Struct, frozen=True, omit_defaults=True):
    """A likeness that is worth a look. It is never a match."""

    why: str
    step: int | None = None
    record: OwnerRecord | None = None


class Delivery(Struct, frozen=True, kw_only=True):
    """An action, answer or file, as the trace has it and as its owner does."""

    kind: str
    name: str
    """Its identity, or else the tool that was called and what it changed."""
    saved: bool | None = None
    """Its owner's word, from the record or else the receipt. None is "cannot confirm"."""
    result: Agreement | None = None
    """None where no records were given."""
    traced: Traced = "nothing"
    stages: tuple[str, ...] = ()
    """The protocol stages that the trace has for it."""
    step: int | None = None
    call: str | None = None
    receipt: Receipt | None = None
    record: OwnerRecord | None = None
    matched_on: tuple[str, ...] = ()
    """The identities that both sides state and share."""
    differences: tuple[str, ...] = ()
    leads: tuple[Lead, ...] = ()


class Statement(Struct, frozen=True):
    """A value that the final answer states."""

    value: str
    support: Literal["seen", "echoed", "not_seen", "cannot_confirm"]
    """`echoed` is the agent's own value, which a tool or a person then repeated."""
    step: int | None = None
    """Where the run saw it. None for a value of the task or the instructions, too."""


class ResultCheck(Struct, frozen=True):
    """A test or verification that the run made of its own work."""

    step: int
    tool: str | None
    passed: bool | None
    """None where the trace has no result."""


class Conclusion(Struct, frozen=True):
    """What stands behind the final answer."""

    step: int | None = None
    """The final answer. None where the trace has none."""
    statements: tuple[Statement, ...] = ()
    checks: tuple[ResultCheck, ...] = ()
    last_change: int | None = None
    """The last step that changed anything. A check before it did not see the finished work."""


class RequestInput(Struct, frozen=True):
    """Whether one model request's own recorded input holds some material."""

    request: str | None
    step: int | None
    presence: Presence
    recorded_by: Literal["trace", "owner"] | None


class Material(Struct, frozen=True):
    """Whether a piece of text entered a later model request."""

    text: str
    step: int | None
    """Where the run first holds it. Only later requests are looked at, or all where this is None."""
    presence: Presence
    requests: tuple[RequestInput, ...]


class CoverageReport(Struct, frozen=True, kw_only=True):
    """The five layers of one run, with the evidence for each."""

    schema: int = 1
    run: str
    source: str
    format: str
    gaps: tuple[Gap, ...]
    layers: tuple[Layer, ...]
    turns: tuple[TurnCoverage, ...]
    calls: tuple[CallCoverage, ...]
    deliveries: tuple[Delivery, ...]
    conclusion: Conclusion
    materials: tuple[Material, ...] = ()
    other_scope_records: int = 0
    """Records with this run's id that another access scope owns. They are counted, and never shown."""


class Total(Struct, frozen=True):
    """A sum over a batch: "17 model turns in 9 of 59 runs"."""

    subject: str
    count: int
    unit: str
    """In the singular."""
    runs: int
