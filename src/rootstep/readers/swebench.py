"""SWE-bench's `report.json`: the verdict on a coding run, kept beside its trajectory."""

from msgspec.structs import replace

from rootstep.errors import InputError
from rootstep.model import Failure, Json, Run
from rootstep.model.fields import as_bool, as_dict, as_list, dig
from rootstep.readers.document import Document

_TESTS_NAMED = 10
_TEST_GROUPS = {"FAIL_TO_PASS": "still failing", "PASS_TO_PASS": "newly failing"}


def is_report(value: Json) -> bool:
    """Whether this is one instance's verdict, bare or under the instance's id."""
    return _is_verdict(value) or _is_verdict(next(iter(as_dict(value).values()), None))


def with_report(run: Run, document: Document) -> Run:
    """The run with the verdict of the report beside its file, if there is one."""
    verdict = _verdict(document, run.task_id or run.id)
    resolved = as_bool(verdict.get("resolved"))
    if resolved is None:
        return run
    if resolved:
        return replace(run, outcome="succeeded", failure=None)
    failure = run.failure or Failure()
    return replace(
        run, outcome="failed", failure=replace(failure, message=_reason(verdict) or failure.message)
    )


def _is_verdict(value: Json) -> bool:
    return (
        isinstance(value, dict)
        and "resolved" in value
        and ("tests_status" in value or "patch_exists" in value)
    )


def _verdict(document: Document, instance: str) -> dict[str, Json]:
    report = document.open("report.json")
    if report is None:
        return {}
    if report.fault:
        document.on_error(InputError(report.source, report.fault))
    content = as_dict(report.first)
    if instance in content:
        return as_dict(content[instance])
    # A bare verdict names no instance, so it can only be that of a folder's one trajectory.
    return {} if document.nearby("*.traj*") else content


def _reason(verdict: dict[str, Json]) -> str:
    if verdict.get("patch_is_None") or verdict.get("patch_exists") is False:
        return "No patch was submitted."
    if verdict.get("patch_successfully_applied") is False:
        return "The patch could not be applied."
    lines = []
    for group, state in _TEST_GROUPS.items():
        if tests := as_list(dig(verdict, "tests_status", group, "failure")):
            more = f" and {len(tests) - _TESTS_NAMED} more" if len(tests) > _TESTS_NAMED else ""
            lines.append(f"Tests {state}: {', '.join(map(str, tests[:_TESTS_NAMED]))}{more}")
    return "\n".join(lines)
