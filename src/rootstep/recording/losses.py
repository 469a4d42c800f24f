"""Counts what a run's file does not hold. Each record is counted once, under one reason."""

from rootstep.recording.format import EventRecord, GapRecord, Record, SpanRecord, StepRecord, encode


class Losses:
    """One process's totals, by reason."""

    def __init__(self, process: int) -> None:
        self.changed: dict[str, GapRecord] = {}
        self._process = process
        self._totals: dict[str, GapRecord] = {}

    def total(self, reason: str) -> GapRecord:
        """Return the total, in order to change it."""
        fresh = GapRecord("gap", reason, 0, 0, 0, process=self._process)
        self.changed[reason] = self._totals.setdefault(reason, fresh)
        return self.changed[reason]

    def count(self, reason: str, record: Record | None) -> int:
        """Count a lost record, or an error where there is none. Return the reason's count so far."""
        total = self.total(reason)
        if record is None:
            total.errors += 1
        elif isinstance(record, EventRecord):
            total.omitted_events += 1
            total.omitted_fragment_events += record.stage == "fragment"
            total.omitted_other_events += record.stage != "fragment"
        elif type(record) in (StepRecord, SpanRecord):
            total.omitted_steps += 1
        else:
            total.omitted_records += 1
        return total.errors + total.omitted_events + total.omitted_steps + total.omitted_records

    def take_changed(self) -> bytes:
        """Return a line for each total that has changed since the last call."""
        changed, self.changed = self.changed, {}
        return b"".join(encode(total) + b"\n" for total in changed.values())
