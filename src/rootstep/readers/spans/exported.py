"""The spans that `rootstep export` writes: a step log, with each step's fields as attributes."""

from collections.abc import Sequence

from msgspec.structs import replace

from rootstep.model import Gap, Json, Run
from rootstep.model.fields import as_dict, as_int
from rootstep.readers.formats.step_log import DETAIL, parse_log
from rootstep.readers.spans.marks import CUT, decode
from rootstep.readers.spans.span import Span

SCOPE = "rootstep.export"
LOG = "rootstep.log"
"""On the root: the log without its steps, as JSON."""
STEP_COUNT = "rootstep.steps"

_PREFIX = "rootstep."
_ATTRIBUTES = {"input_summary": "input.value", "output_summary": "output.value", DETAIL: "rootstep.detail"}
_FIELDS = {attribute: field for field, attribute in _ATTRIBUTES.items()}


def attribute(field: str) -> str:
    """Returns a field's attribute. Input and output go by the names that backends show."""
    return _ATTRIBUTES.get(field, _PREFIX + field)


def is_exported(spans: Sequence[Span]) -> bool:
    """Returns whether the spans are an export of ours with a step, and nothing that a backend has cut."""
    objects = (span.attributes.get(key, "{}") for span in spans for key in (LOG, attribute(DETAIL)))
    return (
        all(span.library == SCOPE for span in spans)
        and any(LOG in span.attributes for span in spans)
        and any(LOG not in span.attributes for span in spans)
        and all(isinstance(text, str) and text.endswith("}") for text in objects)
    )


def read_exported(spans: Sequence[Span], source: str) -> Run:
    root = next(span for span in spans if LOG in span.attributes)
    steps = [_record(span) for span in spans if span is not root]
    run = parse_log(as_dict(decode(root.attributes[LOG], 1)) | {"steps": steps}, root.trace_id, source)
    if (lost := (as_int(root.attributes.get(STEP_COUNT)) or 0) - len(steps)) > 0:
        gap = Gap("missing_span", reason="the export had more steps than arrived", size=lost, unit="steps")
        return replace(run, gaps=(*run.gaps, gap))
    return run


def _record(span: Span) -> dict[str, Json]:
    record = {
        # Values that happen to share a length are marked as cut.
        _FIELDS.get(key, key.removeprefix(_PREFIX)): value.removesuffix(CUT)
        if isinstance(value, str)
        else value
        for key, value in span.attributes.items()
    }
    return record | {DETAIL: decode(record.get(DETAIL), 1)}
