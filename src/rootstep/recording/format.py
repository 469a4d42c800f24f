"""The recording file: JSON Lines. These types are its JSON Schema."""

from typing import Final, Literal, TypeAlias

import msgspec
from msgspec import UNSET, Struct

from rootstep.model import Effect, Gap, Json, Outcome, Status
from rootstep.model.run import Stop

FORMAT: Final = "rootstep-recording"
VERSION = 1
NO_STEP = -1
"""The handle of a step that could not be recorded."""
STEPS_A_PROCESS = 1 << 30
"""A forked process numbers its steps and messages from its process id times this."""

Content: TypeAlias = Literal["whole", "summary", "hash"]


class _Line(Struct, omit_defaults=True, tag_field="type", gc=False):
    pass


class RunRecord(_Line, tag="run"):
    """The first line. A repeat of it is ignored."""

    format: Literal["rootstep-recording"]
    version: int
    id: str
    time: float
    content: Content
    task: Json = None
    instructions: Json = None
    task_id: str | None = None
    suite: str | None = None
    agent: str | None = None
    scope: str | None = None
    replay_of: str | None = None
    cut: int = 0


class Request(Struct, omit_defaults=True, gc=False):
    """A tool call that a model asked for."""

    name: str
    arguments: Json = None
    id: str | None = None
    output: str | None = None
    """The result of a tool that the provider ran itself."""
    status: Status | None = None


class StepRecord(_Line, tag="step"):
    """One step. If it is `open`, a `result` with the same `step` follows when it ends."""

    step: int
    kind: str = ""
    timestamp: float | None = None
    tool: str | None = None
    input: Json = UNSET
    output: Json = UNSET
    error_code: str | None = None
    depends_on: tuple[int, ...] = ()
    agent: str | None = None
    cut: int = 0
    open: bool = False
    role: str | None = None
    call_id: str | None = None
    effect: Effect | None = None
    status: Status | None = None
    error_phase: str | None = None
    state_changed: bool | None = None
    retry_count: int | None = None
    context_window_used: float | None = None
    duration_s: float | None = None
    recipient: str | None = None
    model: str | None = None
    request: str | None = None
    messages: tuple[int, ...] | None = None
    reasoning: Json = None
    calls: tuple[Request, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    stop: Stop | None = None
    unread: tuple[Gap, ...] = ()


class ResultRecord(StepRecord, tag="result"):
    """The end of an open step. Its fields are added to the step's."""


class MessageRecord(_Line, tag="message"):
    """One message of a model's input, stored once. A step's `messages` lists these by `id`."""

    id: int
    role: str | None = None
    input: Json = None
    cut: int = 0


class EventRecord(_Line, tag="event"):
    """One protocol event of a tool call."""

    stage: str
    call_id: str | None = None
    time: float | None = None
    size: int | None = None


class ReceiptRecord(_Line, tag="receipt"):
    """The owner of an action, answer or file confirmed it."""

    action: str
    kind: str = "action"
    status: str | None = None
    scope: str | None = None
    request: str | None = None
    version: str | None = None
    digest: str | None = None
    call_id: str | None = None
    step: int | None = None
    time: float | None = None


class SpanEventRecord(Struct, omit_defaults=True, gc=False):
    """An event of a span."""

    name: str
    attributes: dict[str, Json] = {}


class SpanRecord(_Line, tag="span"):
    """One finished OpenTelemetry span. Spans are numbered and limited as steps are."""

    step: int
    trace_id: str
    span_id: str
    name: str
    start_ns: int
    end_ns: int
    parent_id: str | None = None
    attributes: dict[str, Json] = {}
    events: tuple[SpanEventRecord, ...] = ()
    remote_parent: bool = False
    failed: bool = False
    message: Json = None
    library: str = ""
    dropped_attributes: int = 0
    cut: int = 0


class GapRecord(_Line, tag="gap", rename="camel"):
    """All that one process has lost so far for one reason. A later one replaces it."""

    stage: Literal["gap"]
    reason: str
    omitted_events: int
    omitted_fragment_events: int
    omitted_other_events: int
    omitted_steps: int = 0
    omitted_records: int = 0
    errors: int = 0
    process: int = 0


class EndRecord(_Line, tag="end"):
    """The run finished. Lines that other threads or processes were still recording may follow."""

    outcome: Outcome
    time: float
    steps: int = 0
    score: float | None = None
    error_code: str | None = None
    message: Json = None
    surface_step: int | None = None
    suspects: tuple[int, ...] = ()
    cut: int = 0


Record: TypeAlias = (
    RunRecord
    | StepRecord
    | ResultRecord
    | MessageRecord
    | EventRecord
    | ReceiptRecord
    | SpanRecord
    | GapRecord
    | EndRecord
)
Cuttable: TypeAlias = RunRecord | StepRecord | MessageRecord | SpanRecord | EndRecord

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Record).decode
