"""The steps of one Inspect sample: its messages, with the times, tokens and flags of its events."""

from msgspec.structs import replace

from rootstep.model import Call, Gap, Json, Result, Step
from rootstep.model.fields import as_dict, as_dicts, as_float, as_int, as_str, as_string, as_time, dig
from rootstep.readers.logs.inspect_events import MAIN, SampleEvents
from rootstep.readers.logs.thread import Thread, join_lines
from rootstep.readers.logs.tools import is_finish

_REFUSALS = ("approval", "cancelled")
_TRUNCATED = Gap(
    "truncated",
    reason="Inspect cut the tool's output before the model saw it",
    unit="bytes",
    hides=False,
    remedy="Raise `max_tool_output` (--max-tool-output).",
)


class SampleReader:
    """Reads each agent's messages into a thread."""

    def __init__(self, sample: dict[str, Json]) -> None:
        self._sample = sample
        self._events = SampleEvents(sample)

    def read(self) -> Thread:
        conversations = self._events.conversations()
        threads = {actor: self._thread(messages) for actor, messages in conversations.items()}
        for actor, thread in threads.items():
            if actor is not MAIN:
                parent = threads.get(actor.parent or MAIN, threads[MAIN])
                parent.add_subagent(actor.name, thread, actor.call)
        return threads[MAIN]

    def _thread(self, messages: list[Json]) -> Thread:
        thread = Thread()
        answered = {as_string(m.get("tool_call_id")) for m in as_dicts(messages) if m.get("role") == "tool"}
        for message in map(self._events.resolved, thread.objects(messages)):
            role = message.get("role")
            thread.at(message.get("id"), None)
            if role == "assistant":
                for call in self._add_reply(thread, message):
                    if call.id not in answered and call.id in self._events.of_call:
                        self._add_recorded_result(thread, call.id)
            elif role == "tool":
                self._add_result(thread, message)
            elif role == "compaction" or dig(message, "metadata", "summary") is True:
                thread.add_compaction(thread.text_of(message.get("content")))
            elif role in ("user", "system"):
                text = thread.text_of(message.get("content"))
                thread.add(Step(0, "", role, text), request=text if role == "user" else None)
            else:
                thread.add_unknown(as_string(role), message)
        return thread

    def _add_reply(self, thread: Thread, message: dict[str, Json]) -> tuple[Call, ...]:
        event = self._events.of_reply(message)
        output = as_dict(event.get("output"))
        # A call's `view` and `parse_error` repeat its arguments and its result.
        calls = [
            call | {"view": None, "parse_error": None} for call in thread.objects(message.get("tool_calls"))
        ]
        told = {"usage": output.get("usage"), "stop_reason": dig(output, "choices", 0, "stop_reason")}
        step = next(thread.parse({"model": event.get("model")} | message | told | {"tool_calls": calls}))
        thread.add(step).amend(
            kind="answer" if any(c.name == "submit" or is_finish(c.name) for c in step.calls) else None,
            time=as_time(event.get("timestamp")),
            duration_s=as_float(event.get("working_time")),
            cost=as_float(dig(output, "usage", "total_cost")),
        )
        return step.calls

    def _add_recorded_result(self, thread: Thread, call_id: str) -> None:
        """Add the result of a call that no model saw, because the agent finished or the tool crashed."""
        event = self._events.resolved(self._events.of_call[call_id])
        error = event.get("error")
        if event.get("failed") and not error:
            error = {"type": "crash", "message": dig(self._sample, "error", "message")}
        if not event.get("pending"):
            message = {"tool_call_id": call_id, "content": event.get("result"), "error": error}
            self._add_result(thread, message)

    def _add_result(self, thread: Thread, message: dict[str, Json]) -> None:
        call_id = as_str(message.get("tool_call_id"))
        event = self._events.of_call.get(call_id or "?", {})
        result = Result(thread.text_of(message.get("content")), call_id)
        if error := message.get("error"):
            code = as_str(dig(error, "type"))
            text = join_lines(result.text, as_string(dig(error, "message") or error))
            result = Result(text, call_id, "refused" if code in _REFUSALS else "error", code)
        thread.at(message.get("id"), event.get("completed"))
        entry = thread.add_result(result)
        entry.amend(duration_s=as_float(event.get("working_time")))
        whole, kept = (as_int(dig(event, "truncated", n)) for n in (0, 1))
        if whole is not None and kept is not None:
            entry.gaps.append(replace(_TRUNCATED, call=call_id, size=whole - kept))
