"""Numbers one run's records, holds them to its limits, and has each censored and written as it comes."""

import os
from collections.abc import Callable
from pathlib import Path

from rootstep.model import Outcome
from rootstep.recording.censor import Censor
from rootstep.recording.exporting import Exporter, export
from rootstep.recording.faults import Faults
from rootstep.recording.file import RunFile, close_descriptor
from rootstep.recording.format import (
    STEPS_A_PROCESS,
    EndRecord,
    EventRecord,
    MessageRecord,
    ReceiptRecord,
    Record,
    ResultRecord,
    RunRecord,
    SpanRecord,
    StepRecord,
    encode,
)
from rootstep.recording.limits import Limits
from rootstep.recording.losses import Losses
from rootstep.recording.process import LOCK, UNSETTLED, register
from rootstep.recording.values import Copier

_REMEMBERED_MESSAGES = 20_000
_SECRETS_A_PROCESS = 200
# A run with a new secret in every step must not read its whole file again each time.
_FREE_REREAD_BYTES = 64 << 20
_REREADS_PER_BYTE = 8


class Journal:
    """The way from one run to its file and its exporter. Any thread may use it."""

    def __init__(
        self, path: Path, limits: Limits, censor: Censor, exporter: Exporter | None, faults: Faults
    ) -> None:
        self.id = ""
        self.limits = limits
        self.faults = faults
        self.file = RunFile(path, faults, limits.flush_timeout_s)
        self.copier = Copier(limits.content_chars, faults, self.count_error)
        self.is_forked = False
        self._censor = censor
        self._exporter = exporter
        self._is_exported = False
        self._steps_left = limits.steps
        self._events_left = limits.events - 1
        self._fragments_left = limits.fragments
        self._size_bytes = self._reread_bytes = 0
        self._messages: dict[int, int] = {}
        self._begin(process=0)
        register(self)

    def _begin(self, process: int) -> None:
        self.open_streams: dict[Callable[[], None], None] = {}
        """Ends each stream that the agent has not read to its end."""
        self._losses = Losses(process)
        self._next_step = self._next_message = process * STEPS_A_PROCESS
        self._first_omitted: int | None = None
        self._last_steps: dict[int, list[bytes]] = {}
        self.outcome: Outcome | None = None

    def start(self, header: RunRecord) -> None:
        self.id = header.id
        with LOCK:
            self._store(encode(header))
            if self._exporter is not None:
                UNSETTLED.add(self)

    def add_step(self, record: StepRecord | SpanRecord) -> int:
        """Return the step's number."""
        with LOCK:
            number = record.step = self._next_step
            self._next_step = number + 1
            if self._steps_left > 0 and self._size_bytes < self.limits.run_bytes:
                self._steps_left -= 1
                self._add(record, urgent=getattr(record, "effect", None) == "irreversible")
            else:
                self._hold_back(record)
        return number

    def add_result(self, record: ResultRecord) -> None:
        with LOCK:
            if record.step in self._last_steps:
                self._last_steps[record.step].append(encode(record))
            elif self._first_omitted is None or record.step < self._first_omitted:
                self._add(record)

    def add_event(self, record: EventRecord) -> None:
        is_fragment = record.stage == "fragment"
        with LOCK:
            if self._events_left <= 0 or (is_fragment and self._fragments_left <= 0):
                self._omit("event_limit", record)
            elif self._add(record):
                self._events_left -= 1
                self._fragments_left -= is_fragment

    def add_message(self, record: MessageRecord) -> int:
        """Return the message's id. A history that is sent again with every request is stored once."""
        key = hash(encode(record))
        with LOCK:
            if key in self._messages:
                return self._messages[key]
            record.id, self._next_message = self._next_message, self._next_message + 1
            if self._add_within_size(record):
                if len(self._messages) >= _REMEMBERED_MESSAGES:
                    self._messages.clear()
                self._messages[key] = record.id
        return record.id

    def add_receipt(self, record: ReceiptRecord) -> None:
        with LOCK:
            self._add_within_size(record)

    def end(self, record: EndRecord) -> None:
        """Write the last steps and the end, unless the run has ended before."""
        for end_stream in list(self.open_streams):
            end_stream()
        with LOCK:
            if self.outcome is None:
                self.outcome = record.outcome
                held, self._last_steps = self._last_steps, {}
                for lines in held.values():
                    self._losses.total("step_limit").omitted_steps -= 1
                    for line in lines:
                        self._store(line)
                record.steps = 0 if self.is_forked else self._next_step
                self._store(encode(record))
        self.settle()

    def settle(self) -> None:
        """Do all that was put off, and hand the run to the exporter."""
        with LOCK:
            self._store(None, urgent=True)
            self._redact_earlier_lines()
            if not self._is_exported:
                # Not before now: a line that has been sent cannot be redacted again.
                self._is_exported = True
                self._export(lambda: list(map(self._censor.renewed, self.file.chunks())))
            UNSETTLED.discard(self)
            close_descriptor()

    def copy_with(self, end: EndRecord) -> bytes:
        """Return the run's lines so far, and an end that a reader prefers to an earlier one."""
        with LOCK:
            self._store(None)
            last = self._censor.cleared(encode(end))
            return b"".join(map(self._censor.renewed, [*self.file.chunks(), last]))

    def count_error(self) -> None:
        with LOCK:
            self._omit("capture_error", None)

    def fail(self, what: str, error: Exception) -> None:
        """Count and log a failure of the recorder's own."""
        self.count_error()
        self.faults.warn("value", f"{what} could not be recorded ({type(error).__name__})")

    def forked(self) -> None:
        """Go on as the child process, with numbers clear of the parent's."""
        self.is_forked = True
        self.file.waiting.clear()
        self._censor.redactor.skip_numbers(os.getpid() * _SECRETS_A_PROCESS)
        self._begin(process=os.getpid())

    def _add_within_size(self, record: Record) -> bool:
        if self._size_bytes < self.limits.run_bytes:
            return self._add(record)
        self._omit("step_limit", record)
        return False

    def _add(self, record: Record, urgent: bool = False) -> bool:
        if len(self.file.waiting) > self.limits.queue_bytes:
            self.file.append(b"", urgent=True)
            if self.file.waiting:
                self._losses.count("write_failed", record)
                return False
        self._store(encode(record), urgent)
        return True

    def _hold_back(self, record: StepRecord | SpanRecord) -> None:
        """Count a step past the limit as omitted, until the run ends with it among the last."""
        if self._first_omitted is None:
            self._first_omitted = record.step
        self._last_steps[record.step] = [encode(record)]
        if len(self._last_steps) > self.limits.last_steps:
            del self._last_steps[next(iter(self._last_steps))]
        self._omit("step_limit", record)

    def _omit(self, reason: str, record: Record | None) -> None:
        # A total is written with the next line, and by itself only when it has doubled.
        if self._losses.count(reason, record).bit_count() == 1 and self._size_bytes:
            self._store(None)

    def _store(self, line: bytes | None, urgent: bool = False) -> None:
        """Write the line, if there is one, and the totals of losses that have changed."""
        data = self._censor.cleared(line) if line else b""
        if self._losses.changed:
            data += self._losses.take_changed()
        self.file.append(data, urgent)
        self._size_bytes += len(data)
        if (
            self._censor.has_new_secrets
            and self._reread_bytes <= _FREE_REREAD_BYTES + _REREADS_PER_BYTE * self._size_bytes
        ):
            self._redact_earlier_lines()
        if self._is_exported and data:
            self._export(lambda: [data])
        if self.file.waiting or self._censor.has_new_secrets:
            UNSETTLED.add(self)

    def _redact_earlier_lines(self) -> None:
        censor = self._censor
        if censor.has_new_secrets:
            self._reread_bytes += self._size_bytes
            censor.has_new_secrets = False  # First, as a finaliser may record during the rewrite.
            if not self.file.rewrite(censor.redactor.knows_any, censor.renewed):
                censor.has_new_secrets = True

    def _export(self, chunks: Callable[[], list[bytes]]) -> None:
        if self._exporter is not None:
            try:
                export(self._exporter, self.id, chunks(), self.faults, self.limits.queue_bytes)
            except OSError as error:
                self.faults.warn("exporter", f"the run cannot be read back to export it: {error.strerror}")
