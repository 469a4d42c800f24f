"""Any run as a step log, with the inferred links and the diagnosed phases filled in."""

from collections.abc import Iterable, Mapping

import msgspec

from rootstep.model import Declared, Diagnosis, Json, Run, Step, as_text
from rootstep.model.fields import without_nulls
from rootstep.readers.events import write_events
from rootstep.readers.formats.step_log import DETAIL, parse_log

# The log's own fields say these, or they belong to the file and not to the run.
_NO_DETAIL = ("source", "format", "steps", "declared")


def write(
    run: Run, diagnosis: Diagnosis | None = None, dependencies: Mapping[int, Iterable[int]] | None = None
) -> dict[str, Json]:
    """The log, ready to be encoded as JSON. It reads back as the same run, with more declared."""
    phases = _phases(run, diagnosis)
    inferred = dependencies or {}
    log: dict[str, Json] = {
        "trace_id": run.id,
        "task": run.task,
        "status": "completed" if run.outcome == "unknown" else run.outcome,
        "steps": [
            _record(step, inferred.get(step.number, ()), phases.get(step.number)) for step in run.steps
        ],
        "final_error": run.failure
        and {
            "error_code": run.failure.code,
            "message": run.failure.message,
            "surface_step_id": run.failure.step,
            "candidate_root_cause_step_ids": list(run.failure.suspects),
        },
    }
    log |= without_nulls({"task_id": run.task_id, "score": run.score, "events": write_events(run) or None})
    if run.steps:
        plain = parse_log(log, run.id, run.source)
        for record, step, plain_step in zip(log["steps"], run.steps, plain.steps, strict=True):
            record |= _detail(step, plain_step)
        log |= _detail(run, plain)
    return log


def _phases(run: Run, diagnosis: Diagnosis | None) -> dict[int, str | None]:
    declared = {step.number: step.declared.phase if step.declared else None for step in run.steps}
    if diagnosis is None:
        return declared
    # A phase that never varies says nothing, and would seem to once others stood beside it.
    phases = declared if len(set(declared.values())) > 1 else {}
    for error in reversed(diagnosis.errors):
        phases.update((mark.step, mark.phase) for mark in error.phases)
    phases.update((mark.step, mark.phase) for mark in diagnosis.phases)
    return phases


def _record(step: Step, inferred: Iterable[int], phase: str | None) -> dict[str, Json]:
    declared = step.declared or Declared()
    given, output = _summaries(step)
    failed = (result for result in step.results if result.status in ("error", "refused") or result.exit_code)
    codes = (
        r.error_code or (f"EXIT_{r.exit_code}" if r.exit_code else str(r.status).upper()) for r in failed
    )
    optional = {
        "error_phase": phase,
        "state_changed": declared.state_changed,
        "retry_count": declared.retries,
        "context_window_used": step.context_used,
        "timestamp": step.time,
        "agent": step.agent,
        "call_id": step.calls[0].id if step.calls else None,
    }
    return {
        "step_id": step.number,
        "step_type": step.kind or ("tool_call" if step.calls else "message"),
        "tool_name": step.calls[0].name if step.calls else None,
        "input_summary": given,
        "output_summary": output,
        "error_code": next(codes, None),
        "dependency_step_ids": list(dict.fromkeys([*declared.depends_on, *sorted(inferred)])),
    } | without_nulls(optional)


def _summaries(step: Step) -> tuple[str, str | None]:
    results = "\n".join(result.text for result in step.results)
    if not step.calls:
        return step.reasoning, step.message or results
    arguments = (as_text(call.arguments) for call in step.calls if call.arguments is not None)
    return "\n".join(arguments), results if step.results else None


def _detail(true: Run | Step, plain: Run | Step) -> dict[str, Json]:
    """The fields in which the value differs from what the format's own fields make of it."""
    detail = {
        name: msgspec.to_builtins(getattr(true, name))
        for name in true.__struct_fields__
        if name not in _NO_DETAIL and getattr(true, name) != getattr(plain, name)
    }
    return {DETAIL: detail} if detail else {}
