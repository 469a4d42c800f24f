"""The events of the OpenHands SDK, which have a `kind`."""

from rootstep.messages import parse_arguments, parse_message, token_counts
from rootstep.model import Json, Result, Step, as_text
from rootstep.model.fields import as_dict, as_dicts, as_list, as_str, as_string, dig
from rootstep.readers.logs.thread import LogEntry, Thread, join_lines
from rootstep.readers.logs.tools import is_finish, make_call, terminal_result

_BOOKKEEPING = frozenset(
    {"CondensationRequest", "CondensationSummaryEvent", "HookExecutionEvent", "LLMCompletionLogEvent",
     "SecurityAnalysisEvent", "StreamingDeltaEvent", "TokenEvent"}
)  # fmt: skip
_SAID = ("content", "output", "message")
_NOT_ARGUMENTS = ("kind", "security_risk", "summary")


def is_event(value: Json) -> bool:
    event = as_dict(value)
    kind = as_string(event.get("kind"))
    return (
        "id" in event
        and event.get("source") in ("agent", "user", "environment", "hook")
        and (kind.endswith("Event") or kind.startswith("Condensation") or kind == "UserRejectObservation")
    )


class EventLog:
    """Reads the SDK's events into a thread. `base` is the conversation's base state, or empty."""

    def __init__(self, events: list[Json], base: dict[str, Json]) -> None:
        self.thread = Thread()
        self._state: dict[str, Json] = {}
        self._replies: dict[str, LogEntry] = {}
        for event in self.thread.objects(events, unique_by="id"):
            self.thread.at(event.get("id"), event.get("timestamp"))
            self._read(event)
        self._count_tokens(base.get("stats") or self._state.get("stats"))
        said = (each.get(key) for each in (base, self._state) for key in ("execution_status", "agent_status"))
        self.status = as_string(next(filter(None, said), None))

    def _read(self, event: dict[str, Json]) -> None:
        thread, call_id = self.thread, as_str(event.get("tool_call_id"))
        match kind := as_string(event.get("kind")):
            case "SystemPromptEvent" | "SystemPromptUpdateEvent":
                text = self._text([event.get("system_prompt"), event.get("dynamic_context")])
                thread.add(Step(0, "", "system", text))
            case "MessageEvent":
                self._read_message(event)
            case "ActionEvent":
                self._read_action(event)
            case "ObservationEvent":
                thread.add_result(self._result(as_dict(event.get("observation")), call_id))
            case "AgentErrorEvent":
                thread.add_result(Result(as_string(event.get("error")), call_id, "error"))
            case "UserRejectObservation":
                thread.add_result(Result(as_string(event.get("rejection_reason")), call_id, "refused"))
            case "ACPToolCallEvent":
                self._read_hosted_call(event)
            case "Condensation":
                thread.add_note("compaction", as_string(event.get("summary")))
            case "ConversationErrorEvent" | "ServerErrorEvent":
                thread.add_failure(as_string(event.get("detail")), as_str(event.get("code")))
            case "PauseEvent" | "InterruptEvent":
                thread.add_note("interrupt", "The user paused the conversation.")
            case "ConversationStateUpdateEvent":
                key, value = as_string(event.get("key")), event.get("value")
                self._state |= as_dict(value) if key == "full_state" else {key: value}
            case _ if kind not in _BOOKKEEPING:
                thread.add_unknown(kind, event)

    def _text(self, content: Json) -> str:
        blocks = content if isinstance(content, list) else [content]
        return self.thread.text_of([{"type": "image"} if dig(b, "image_urls") else b for b in blocks if b])

    def _read_message(self, event: dict[str, Json]) -> None:
        message = as_dict(event.get("llm_message"))
        text = self._text(message.get("content"))
        if event.get("source") == "agent":
            calls = parse_message(message).calls
            self._add_reply(event, Step(0, "", "agent", text, _reasoning(message), calls))
        elif event.get("source") == "user":
            self.thread.add_user(text, text)
        else:
            self.thread.add_note("bookkeeping", text)
        if added := self._text(event.get("extended_content")):
            self.thread.add(Step(0, f"{event.get('id')}.context", "system", added, kind="bookkeeping"))

    def _read_action(self, event: dict[str, Json]) -> None:
        made = as_dict(event.get("tool_call"))
        arguments = parse_arguments(made.get("arguments") or dig(made, "function", "arguments"))
        arguments = arguments or event.get("action")
        if isinstance(arguments, dict):
            parsed = as_dict(event.get("action")).keys() - {"kind"}
            arguments = {k: v for k, v in arguments.items() if k not in _NOT_ARGUMENTS or k in parsed}
        call = make_call(event.get("tool_call_id"), event.get("tool_name"), arguments)
        text = self._text(event.get("thought"))
        reasoning = _reasoning(event)
        if reasoning and text.startswith("<think>"):
            text = text.rpartition("</think>")[2].strip()
        kind = "answer" if is_finish(call.name) else None
        self._add_reply(event, Step(0, "", "agent", text, reasoning, (call,), kind=kind))

    def _add_reply(self, event: dict[str, Json], step: Step) -> None:
        """Add a reply, joining parallel calls, which are separate events of one response."""
        response_id = as_string(event.get("llm_response_id"))
        earlier = self._replies.get(response_id)
        if response_id and earlier is not None and earlier is self.thread.entries[-1]:
            self.thread.extend(earlier, step)
        else:
            self._replies[response_id] = self.thread.add(step)

    def _result(self, seen: dict[str, Json], call_id: str | None) -> Result:
        content = next((seen[key] for key in _SAID if seen.get(key)), None)
        if seen.keys().isdisjoint(_SAID):  # A tool of the user's own answers in fields of its own.
            content = as_text({key: value for key, value in seen.items() if key != "kind"})
        text = self._text(content)
        error = seen.get("error")
        failed = seen.get("is_error") is True or bool(error)
        result = Result(join_lines(text, as_string(error)), call_id, "error" if failed else None)
        return terminal_result(result, seen)

    def _read_hosted_call(self, event: dict[str, Json]) -> None:
        """Add a call that another agent, driven by OpenHands, ran itself and reports as it progresses."""
        call_id = as_string(event.get("tool_call_id"))
        if call_id not in self.thread.callers:
            name = "bash" if event.get("tool_kind") == "execute" else event.get("tool_kind")
            call = make_call(call_id, name, event.get("raw_input") or event.get("title"))
            self.thread.add(Step(0, "", "agent", calls=(call,)))
        if event.get("status") in ("completed", "failed"):
            text = self._text(event.get("raw_output") or event.get("content"))
            failed = event.get("is_error") is True or event["status"] == "failed"
            self.thread.add_result(Result(text, call_id, "error" if failed else None))

    def _count_tokens(self, stats: Json) -> None:
        for metrics in as_dict(dig(stats, "usage_to_metrics")).values():
            for usage in as_dicts(dig(metrics, "token_usages")):
                if entry := self._replies.get(as_str(usage.get("response_id")) or "?"):
                    input_tokens, output_tokens = token_counts(usage)
                    model = as_str(usage.get("model"))
                    entry.amend(model=model, input_tokens=input_tokens, output_tokens=output_tokens)


def _reasoning(record: dict[str, Json]) -> str:
    thoughts = (as_string(block.get("thinking")) for block in as_dicts(record.get("thinking_blocks")))
    summary = map(as_string, as_list(dig(record, "responses_reasoning_item", "summary")))
    return as_string(record.get("reasoning_content")) or join_lines(*thoughts, *summary)
