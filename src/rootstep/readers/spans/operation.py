"""What a span means, once its dialect has been read."""

from collections.abc import Hashable
from typing import Literal, TypeAlias

from msgspec import Struct

from rootstep.model import Json, Status, Step
from rootstep.readers.spans.span import Span

Kind: TypeAlias = Literal["model", "tool", "agent", "other"]


class Messages(Struct, frozen=True):
    """The recorded input or output of a model request, as unnumbered steps."""

    steps: tuple[Step, ...]
    cut: bool = False
    """Messages, or parts of the last one, may be missing."""


class Operation(Struct, eq=False):
    """A span in plain terms. Each dialect fills what it knows, and the span's tree adds the rest."""

    span: Span
    kind: Kind | None = None
    name: str | None = None
    """The tool's or the agent's."""
    input: Json = None
    output: Json = None
    """Both as recorded, and so often JSON in a string."""
    prompt: Messages | None = None
    reply: Messages | None = None
    """Both only for a model request, and None where they were not recorded."""
    instructions: Json = None
    """A system prompt that is recorded apart from the messages."""
    call_id: str | None = None
    status: Status | None = None
    error: str = ""
    error_code: str | None = None
    agent: str | None = None
    conversation: str | None = None
    user: str | None = None
    model: str | None = None
    request_id: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    content_remedy: str | None = None
    """How to make this span's instrumentation record content."""
    length_limit: int | None = None
    parent: "Operation | None" = None
    scope: "Operation | None" = None
    """The nearest agent or tool above it, or else its root: one agent's stretch of work."""

    def fill(self, **fields: Json) -> None:
        """Set the fields that are still unknown. A span may speak several dialects, and the first wins."""
        for field, value in fields.items():
            if value is not None and getattr(self, field) is None:
                setattr(self, field, value)

    @property
    def shown(self) -> tuple[Step, ...]:
        return self.prompt.steps if self.prompt else ()

    @property
    def replied(self) -> tuple[Step, ...]:
        return self.reply.steps if self.reply else ()

    @property
    def actor(self) -> Hashable:
        """Equal for the operations of one scope, or of one trace where they have none."""
        return self.scope or self.span.trace_id

    @property
    def start_ns(self) -> int:
        return self.span.start_ns

    @property
    def end_ns(self) -> int:
        return max(self.span.end_ns or 0, self.span.start_ns)
