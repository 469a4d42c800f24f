"""Message lists of OpenAI Chat, OpenAI Responses and Anthropic, bare or in an envelope."""

from collections.abc import Iterator

from msgspec.structs import replace

from rootstep.messages import content_text, is_message
from rootstep.model import Effect, Failure, Gap, Json, Run, Step
from rootstep.readers.document import Document
from rootstep.readers.executions import join_executions
from rootstep.readers.fields import as_bool, as_dict, as_list, as_str, dig
from rootstep.readers.transcript import read_messages
from rootstep.readers.verdicts import parse_verdict

NAME = "chat"
GENERIC = True

_EARLIER_TURNS = Gap(
    "missing_history",
    0,
    reason="the request continues a stored response, whose turns are not in the file",
    remedy="Save the whole `input` list, not `previous_response_id`.",
)


def recognises(document: Document) -> bool:
    return document.any_entry(lambda entry: is_message(entry) or any(map(is_message, _messages(entry)[:20])))


def read(document: Document) -> Iterator[Run]:
    def build(entry: Json, fallback_id: str) -> Run:
        return _run(as_dict(entry), _messages(entry), fallback_id, document.source)

    if document.any_entry(is_message) and not document.any_entry(lambda entry: bool(_messages(entry))):
        return document.read_each([document.in_place], build)
    return document.read_each(document.entries, build)


def _messages(entry: Json) -> list[Json]:
    """The list itself, or a request's messages followed by the reply that was saved with them."""
    if not isinstance(entry, dict):
        return as_list(entry)
    if entry.get("kind") == "request_input":  # An owner's record about a run, which has an `input` too.
        return []
    asked = entry.get("messages", entry.get("traj", entry.get("input")))
    replied = [item for item in as_list(entry.get("output")) if is_message(item)]
    if reply := dig(entry, "choices", 0, "message"):
        replied = [reply]
    if isinstance(asked, str) and replied:
        asked = [{"role": "user", "content": asked}]
    return [*as_list(asked), *replied]


def _run(envelope: dict[str, Json], messages: list[Json], fallback_id: str, source: str) -> Run:
    conversation = read_messages(messages, normalise=join_executions)
    if envelope.get("previous_response_id"):
        conversation.gaps.append(_EARLIER_TURNS)
    outcome, score = parse_verdict(envelope.get("outcome"), envelope.get("score", envelope.get("reward")))
    failure = as_str(envelope.get("failure"))
    return Run(
        as_str(envelope.get("id")) or fallback_id,
        source,
        _with_effects(conversation.steps, envelope.get("tools")),
        format=NAME,
        outcome=outcome,
        score=score,
        failure=Failure(failure) if failure else None,
        task=content_text(envelope.get("task")) or conversation.task,
        task_id=as_str(envelope.get("task_id")),
        suite=as_str(envelope.get("suite")),
        agent=as_str(envelope.get("agent")) or as_str(envelope.get("model")),
        instructions=content_text(envelope.get("system") or envelope.get("instructions")) or None,
        gaps=tuple(conversation.gaps),
    )


def _with_effects(steps: list[Step], tools: Json) -> tuple[Step, ...]:
    """Tool definitions that came from an MCP server may say what each tool does."""
    effects: dict[str | None, Effect] = {}
    for tool in map(as_dict, as_list(tools)):
        definition = tool | as_dict(tool.get("function"))
        if effect := _effect(definition.get("annotations")):
            effects[as_str(definition.get("name"))] = effect
    if not effects:
        return tuple(steps)
    return tuple(
        replace(step, calls=tuple(replace(call, effect=effects.get(call.name)) for call in step.calls))
        for step in steps
    )


def _effect(annotations: Json) -> Effect | None:
    read_only, destructive = (as_bool(dig(annotations, hint)) for hint in ("readOnlyHint", "destructiveHint"))
    if read_only:
        return "read"
    if destructive:
        return "irreversible"
    return None if read_only is None else "write"
