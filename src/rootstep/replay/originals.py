"""Gets back what redaction took out of a run, for the agent's eyes only."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from rootstep.model import Run
from rootstep.readers.reading import ReadOptions, runs_in
from rootstep.redaction import redact_run
from rootstep.redaction.redactor import PLACEHOLDERS
from rootstep.settings import RedactionSettings


def count_placeholders(run: Run) -> int:
    return len(PLACEHOLDERS.findall(msgspec.json.encode((run.task, run.instructions, run.steps))))


def unredacted(run: Run, redaction: RedactionSettings) -> Run:
    """Return the run as its file has it, if that file is still there and unchanged, or else as it is."""
    if not count_placeholders(run) or not Path(run.source).is_file():
        return run
    options = ReadOptions(run.format or None, redaction=RedactionSettings(enabled=False))
    # Errors are dropped: the first read has told of them, and these are not redacted.
    for original in runs_in(run.source, options):
        if len(original.steps) != len(run.steps):
            continue
        # The outcome's message may have come from elsewhere, and its secrets are numbered too.
        if redact_run(replace(original, failure=run.failure), redaction).steps == run.steps:
            return replace(run, steps=original.steps, task=original.task, instructions=original.instructions)
    return run
