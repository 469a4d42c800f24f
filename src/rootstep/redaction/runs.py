"""Redacts a whole run as it is read."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from rootstep.model import Run, Step
from rootstep.redaction.redactor import Redactor
from rootstep.settings import RedactionSettings

_ENCODER = msgspec.json.Encoder()
_SHORT_STEP_BYTES = 1000


def redact_run(run: Run, settings: RedactionSettings) -> Run:
    """The run with a placeholder for each secret, or the very same run if it holds none."""
    if not settings.enabled:
        return run
    redactor = Redactor(settings)
    parts: list[Any] = [*run.steps, replace(run, steps=())]
    try:
        encoded = list(map(_ENCODER.encode, parts))
        if sum(map(len, encoded[:-1])) < _SHORT_STEP_BYTES * len(parts):  # Then one look at all is quicker.
            lines = b"\n".join([*encoded[:-1], _ENCODER.encode(replace(parts[-1], instructions=None))])
            if not (redactor.may_change(lines) or _may_change(run.instructions, settings)):
                return run
    except (TypeError, ValueError):  # A lone surrogate, or arguments that are no JSON.
        encoded = [b"[secret#0]"] * len(parts)  # A placeholder is never ruled out.
    # Most steps are ruled out in one pass over their JSON, and only the others are taken apart.
    marked = [at for at, data in enumerate(encoded) if redactor.may_change(data)]
    clean = dict(zip(marked, redactor.value([parts[at] for at in marked]), strict=True))
    if not redactor.known:
        return run
    for at, data in enumerate(encoded):
        if at not in clean and redactor.knows_any(data):
            clean[at] = redactor.value(parts[at])
    if all(part is parts[at] for at, part in clean.items()):
        return run
    steps = (_realign(step, clean.get(at, step), redactor) for at, step in enumerate(run.steps))
    redacted: Run = replace(clean.get(len(run.steps), run), steps=tuple(steps))
    return redacted


@lru_cache(8)  # Every run of a batch has the same policy.
def _may_change(instructions: str | None, settings: RedactionSettings) -> bool:
    return instructions is not None and Redactor(settings).may_change(_ENCODER.encode(instructions))


def _realign(old: Step, new: Step, redactor: Redactor) -> Step:
    """Keep the calls and results that were written in a message in it, where a secret crosses their edge."""
    if new is old:
        return old
    inside = {
        before: after
        for before, after in zip(_parts(old), _parts(new), strict=True)
        if before and before in old.message
    }
    if all(after in new.message for after in inside.values()):
        return new
    message, parts = redactor.text_with_parts(old.message, list(inside))
    aligned = dict(zip(inside, parts, strict=True))
    calls = (
        replace(call, written=aligned.get(before.written or "", call.written))
        for before, call in zip(old.calls, new.calls, strict=True)
    )
    results = (
        replace(result, text=aligned.get(before.text, result.text))
        for before, result in zip(old.results, new.results, strict=True)
    )
    return replace(new, message=message, calls=tuple(calls), results=tuple(results))


def _parts(step: Step) -> list[str]:
    return [*(call.written or "" for call in step.calls), *(result.text for result in step.results)]
