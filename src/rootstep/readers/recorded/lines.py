"""A recording's records, checked against the format and sorted by what they are."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any, get_args

import msgspec

from rootstep.errors import InputError
from rootstep.model.fields import dig
from rootstep.readers.document import Document
from rootstep.readers.limits import check_steps
from rootstep.recording.format import (
    STEPS_A_PROCESS,
    VERSION,
    EndRecord,
    EventRecord,
    GapRecord,
    MessageRecord,
    ReceiptRecord,
    Record,
    ResultRecord,
    RunRecord,
    SpanRecord,
    StepRecord,
)
from rootstep.recording.steps import joined

_TYPES = {kind.__struct_config__.tag: kind for kind in get_args(Record)}


class RecordedLines:
    """The records of one recording, by type, with each result joined to its step."""

    def __init__(self, document: Document) -> None:
        self.header = _header(document)
        self.unknown = self.malformed = 0
        self.is_torn = _forgive_torn_line(document)
        records = self._by_type(document)
        self.spans: list[SpanRecord] = records[SpanRecord]
        self.events: list[EventRecord] = records[EventRecord]
        self.receipts: list[ReceiptRecord] = records[ReceiptRecord]
        self.messages: dict[int, MessageRecord] = {message.id: message for message in records[MessageRecord]}
        self.losses: list[GapRecord] = list({(g.reason, g.process): g for g in records[GapRecord]}.values())
        self.steps: dict[int, StepRecord] = {step.step: step for step in reversed(records[StepRecord])}
        for result in records[ResultRecord]:
            if result.step in self.steps:
                self.steps[result.step] = joined(self.steps[result.step], result)
        check_steps(len(self.steps))
        self.is_forked = max(self.steps, default=0) >= STEPS_A_PROCESS
        ends: list[EndRecord] = records[EndRecord]
        self.steps_offered = max((end.steps for end in ends), default=0)
        # Where a run forked, the process that knew the outcome may not be the last to end.
        known = [end for end in ends if end.outcome != "unknown"]
        self.end = known[-1] if known else next(iter(ends), None)

    def _by_type(self, document: Document) -> dict[type, list[Any]]:
        records = defaultdict(list)
        for value, line in zip_longest(document.records[1:], document.lines[1:]):
            kind = _TYPES.get(str(dig(value, "type")))
            if kind is None:
                self.unknown += 1
                continue
            try:
                record = msgspec.convert(value, kind, strict=False)
            except msgspec.ValidationError as error:
                self.malformed += 1
                document.report(f"not a valid `{value['type']}` record: {error}", line)
                continue
            if isinstance(record, RunRecord) and record.id != self.header.id:
                document.report("another run starts here. Keep each recording in a file of its own", line)
                break
            records[kind].append(record)
        return records


def _header(document: Document) -> RunRecord:
    version = dig(document.first, "version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            document.source, f"it is a recording of version {version}. Update Rootstep to read it"
        )
    try:
        return msgspec.convert(document.first, RunRecord, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(document.source, f"it does not start as a recording does: {error}") from error


def _forgive_torn_line(document: Document) -> bool:
    """Return whether a killed process left half a line, and take that off the bad lines."""
    if not document.bad_lines or document.utf8.endswith(b"\n"):
        return False
    last = max(document.bad_lines)
    return last > max(document.lines, default=0) and bool(document.bad_lines.pop(last))
