"""One model request, from its input to its reply."""

import time
from collections.abc import Mapping

from msgspec import UNSET
from msgspec.structs import replace

from rootstep.model import Gap
from rootstep.recording.fields import checked
from rootstep.recording.format import NO_STEP, EventRecord, MessageRecord, Request, ResultRecord, StepRecord
from rootstep.recording.journal import Journal
from rootstep.recording.replies import Reply, has_stopped
from rootstep.recording.steps import Watcher, joined
from rootstep.recording.values import well_formed

_BREAKS_OFF = Gap(
    "truncated",
    reason="the reply breaks off before the model has stopped",
    remedy="read the stream to its end through what run.tap returns, or record the finished response",
)


class ModelTurn:
    """Records one model request, from its input to its reply. Nothing here raises."""

    def __init__(
        self, journal: Journal, watcher: Watcher | None, messages: object, details: Mapping[str, object]
    ) -> None:
        self.number = NO_STEP
        self.reply = Reply(journal.copier.max_chars, self._event)
        self._journal = journal
        self._watcher = watcher
        self._details = details
        self._is_open = False
        try:
            self._record = checked(StepRecord(0, "model", time.time(), open=True), details, journal)
            if messages is not None:
                listed = messages if isinstance(messages, list | tuple) else [messages]
                records = list(map(self._copy, listed))
                self._record.messages = tuple(map(journal.add_message, records))
                if watcher is not None:
                    watcher.show_input(records)
            self.number = journal.add_step(self._record)
            self._is_open = True
            journal.open_streams[self.end] = None
        except Exception as error:
            journal.fail("a model turn", error)

    def absorb(self, part: object) -> None:
        try:
            self.reply.absorb(part)
        except Exception as error:
            self._journal.fail("part of a model's reply", error)

    def replace_reply(self, response: object) -> None:
        if self._is_open:
            self.reply = Reply(self._journal.copier.max_chars, self._event)
            self.reply.is_streamed = True
            self.absorb(response)
            self.reply.will_say_why, self.reply.is_whole = True, has_stopped(response)

    def end(self, error_code: str | None = None, duration_s: float | None = None) -> None:
        if not self._is_open:
            return
        self._is_open = False
        self._journal.open_streams.pop(self.end, None)
        try:
            result = self._result({"error_code": error_code, "duration_s": duration_s})
            self._journal.add_result(result)
            if self._watcher is not None:
                self._watcher.show_record(joined(self._record, result))
        except Exception as error:
            self._journal.fail("a model's reply", error)

    def _copy(self, message: object) -> MessageRecord:
        role = message.get("role") if isinstance(message, dict) else None
        record = MessageRecord(0, well_formed(role) if isinstance(role, str) else None)
        record.input = self._journal.copier.copy(message, record)
        return record

    def _result(self, ending: dict[str, object]) -> ResultRecord:
        reply, copy = self.reply, self._journal.copier.copy
        result = ResultRecord(self.number, cut=reply.omitted_chars)
        found = {
            "context_window_used": self._details.get("input_tokens") or reply.details.get("input_tokens")
        }
        for fields in (found, reply.details, ending):
            unsaid = {name: value for name, value in fields.items() if self._details.get(name) is None}
            checked(result, unsaid, self._journal)
        is_heard = reply.is_whole or reply.text or reply.calls
        result.output = copy("".join(reply.text), result) if is_heard else UNSET
        result.reasoning = copy("".join(reply.reasoning) or None, result)
        result.calls = tuple(
            Request(
                well_formed(str(call.name)),
                copy(call.arguments, result),
                call.id and well_formed(str(call.id)),
                *((copy(call.result.text, result), call.result.status) if call.result else ()),
            )
            for call in reply.calls.values()
        )
        result.unread = tuple(replace(gap, size=count) for gap, count in reply.unread.items())
        if reply.breaks_off and not result.error_code:
            result.unread += (_BREAKS_OFF,)
        return result

    def _event(self, stage: str, call_id: str | None, size: int | None) -> None:
        # A reply that came whole has no protocol to speak of: its step holds its calls.
        if self.reply.is_streamed:
            self._journal.add_event(EventRecord(stage, call_id and str(call_id), time.time(), size))
