"""The step log's fields, set as span attributes: bare, or after `rootstep.`."""

from functools import cache

from rootstep.model import Json, as_text
from rootstep.model.fields import as_str, pick
from rootstep.readers.spans.marks import decode
from rootstep.readers.spans.operation import Operation
from rootstep.readers.spans.span import Span


def field(span: Span, name: str) -> Json:
    value = pick(span.attributes, f"rootstep.{name}", name)
    return decode(value) if "mlflow.spanType" in span.attributes else value


def has_any(span: Span, names: tuple[str, ...]) -> bool:
    """Returns whether it has any of these fields. Most have none, which their keys show at once."""
    may_have = not span.attributes.keys().isdisjoint(_keys_of(names))
    return may_have and any(field(span, name) is not None for name in names)


@cache
def _keys_of(names: tuple[str, ...]) -> tuple[str, ...]:
    return (*names, *(f"rootstep.{name}" for name in names))


def is_step(span: Span) -> bool:
    return has_any(span, ("step_id", "step_type", "error_phase"))


def dependencies(span: Span) -> list[str]:
    """Step ids or span ids. An attribute may hold them as an array, as JSON, or with commas between."""
    value = field(span, "dependency_step_ids")
    items = value if isinstance(value, list) else as_text("" if value is None else value).split(",")
    return [name for item in items if (name := as_text(item).strip("[]()'\" "))]


def describe(operation: Operation) -> None:
    span = operation.span
    code = as_str(field(span, "error_code"))
    if code and code.lower() not in ("none", "null", "0"):
        operation.fill(status="error", error_code=code)
    if is_step(span):
        tool = as_str(field(span, "tool_name"))
        operation.fill(
            kind="tool" if tool or field(span, "step_type") == "tool_call" else None,
            name=tool,
            input=field(span, "input_summary"),
            output=field(span, "output_summary"),
        )
