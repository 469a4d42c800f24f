"""What a provider says about a reply: how many tokens it took, and why it stopped."""

from rootstep.messages.spelling import Fields, snake
from rootstep.model import Json
from rootstep.model.fields import as_int, dig
from rootstep.model.run import Stop

_WHOLE_INPUT = ("prompt_tokens", "prompt_token_count", "prompt_eval_count", "prompt")
_OUTPUT = (
    "completion_tokens",
    "output_tokens",
    "candidates_token_count",
    "eval_count",
    "completion",
    "output",
)
# Anthropic, Bedrock, Inspect and pi count cached input apart, though it fills the context all the same.
_CACHED_APART = (
    "cache_read_input_tokens", "cache_creation_input_tokens", "cache_write_input_tokens",
    "input_tokens_cache_read", "input_tokens_cache_write", "cache_read", "cache_write",
)  # fmt: skip
_REASONS: dict[Stop, str] = {
    "length": "length incomplete max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refusal": "refusal content_filter content_filtered guardrail_intervened safety image_safety recitation "
    "blocklist prohibited_content spii",
    "error": "error failed server_timeout schema_enforcement_failed malformed_function_call "
    "malformed_tool_use malformed_model_output cancelled canceled abort timeout insufficient_system_resource",
}
_STOPS = {reason: stop for stop, reasons in _REASONS.items() for reason in reasons.split()}


def token_counts(usage: Json) -> tuple[int | None, int | None]:
    """The input tokens, cached ones included, and the output tokens of any provider's usage block."""
    counts = Fields(usage)
    read, written = as_int(counts.take(*_WHOLE_INPUT)), as_int(counts.take(*_OUTPUT))
    if read is None:
        read = as_int(counts.take("input_tokens", "input"))
        # A total that leaves no room for the cached tokens shows that the input includes them.
        if read is not None and as_int(counts.get("total_tokens")) != read + (written or 0):
            read += sum(as_int(counts.get(name)) or 0 for name in _CACHED_APART)
    return read, written


def stop_of(reason: Json) -> Stop | None:
    """What cut a reply short, from any provider's stop reason. None for a reply that ended normally."""
    return _STOPS.get(snake(reason)) if isinstance(reason, str) else None


def stop_in(reply: Fields) -> Stop | None:
    """What cut short a message or a whole response, under any provider's name for the field."""
    reason = reply.take("finish_reason", "stop_reason", "done_reason")
    reason = reason or dig(reply.take("incomplete_details"), "reason")
    return stop_of(reason) or stop_of(reply.get("status") if "object" in reply or "role" in reply else None)
