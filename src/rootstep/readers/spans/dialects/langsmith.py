"""LangSmith: its runs as spans, and the metadata that LangChain gives to every tracer."""

from rootstep.messages import token_counts
from rootstep.model import Json, as_text
from rootstep.model.fields import as_dict, as_float, as_str, dig, pick, without_nulls
from rootstep.readers.spans.attributes import nanoseconds
from rootstep.readers.spans.operation import Kind, Operation
from rootstep.readers.spans.span import Span

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool"}
_PLAIN_NODES = {"agent", "model", "tools", "model_request", "call_model", "llm", "chatbot", ""}
_REMEDY = (
    "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS, and export from LangSmith's CLI with --full"
)


def describe(operation: Operation) -> None:
    attributes = operation.span.attributes
    if "langsmith.span.kind" not in attributes:
        return
    operation.fill(
        kind=_KINDS.get(as_text(attributes["langsmith.span.kind"]).lower(), "other"),
        input=pick(attributes, "langsmith.inputs", "gen_ai.prompt"),
        output=pick(attributes, "langsmith.outputs", "gen_ai.completion"),
        content_remedy=_REMEDY,
    )
    describe_metadata(operation, attributes)


def describe_metadata(operation: Operation, metadata: dict[str, Json]) -> None:
    # A subgraph's name leads the namespace of its nodes: `researcher:<id>|model:<id>`.
    path = (as_str(metadata.get("langgraph_checkpoint_ns")) or "").split("|")
    names = (part.partition(":")[0] for part in path)
    nodes = [name for name in names if name not in _PLAIN_NODES and "Middleware" not in name]
    operation.fill(
        call_id=as_str(pick(metadata, "lc_tool_call_id", "tool_call_id")),
        conversation=as_str(pick(metadata, "thread_id", "conversation_id", "session_id")),
        agent=as_str(metadata.get("lc_agent_name")) or (nodes[-1] if nodes else None),
    )


def as_span(run: dict[str, Json]) -> Span | None:
    """Returns the span of a run whose post and patches have been merged."""
    span_id = as_str(pick(run, "id", "run_id"))
    if span_id is None:
        return None
    extra, outputs = as_dict(run.get("extra")), run.get("outputs")
    metadata = as_dict(extra.get("metadata") or run.get("custom_metadata") or run.get("metadata"))
    input_tokens, output_tokens = token_counts(
        _usage(as_dict(outputs)) or as_dict(metadata.get("usage_metadata") or run.get("token_usage")) or run
    )
    is_tool = run.get("run_type") == "tool"
    own = {
        "langsmith.span.kind": run.get("run_type") or "chain",
        "langsmith.inputs": run.get("inputs") or None,
        "langsmith.outputs": _outputs(outputs, is_tool),
        "tool_call_id": extra.get("tool_call_id"),
        "gen_ai.response.model": metadata.get("ls_model_name"),
        "gen_ai.usage.input_tokens": input_tokens,
        "gen_ai.usage.output_tokens": output_tokens,
        "gen_ai.usage.cost": as_float(run.get("total_cost")),
    }
    return Span(
        as_str(run.get("trace_id")) or span_id,
        span_id,
        as_str(run.get("parent_run_id")),
        as_str(run.get("name")) or "",
        nanoseconds(run.get("start_time")) or 0,
        nanoseconds(run.get("end_time")),
        metadata | without_nulls(own),
        failed=bool(run.get("error")) or run.get("status") == "error",
        status_message=as_text(run.get("error") or ""),
        library=as_str(metadata.get("ls_method") or metadata.get("ls_integration")) or "",
    )


def _outputs(outputs: Json, is_tool: bool) -> Json:
    """Unwraps outputs: what is no object stands under `output`, and hidden content is an empty object."""
    if set(as_dict(outputs)) == {"output"}:
        return "" if outputs["output"] is None and is_tool else outputs["output"]
    return outputs or None


def _usage(outputs: dict[str, Json]) -> dict[str, Json]:
    generation = dig(outputs, "generations", 0, 0) or dig(outputs, "generations", 0)
    return as_dict(
        pick(outputs, "usage_metadata", "usage")
        or dig(generation, "message", "kwargs", "usage_metadata")
        or dig(outputs, "llm_output", "token_usage")
    )
