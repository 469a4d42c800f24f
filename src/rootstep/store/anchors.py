"""Finds a label's step again in a run that may have changed since it was labelled."""

from rootstep.model import Run, Step
from rootstep.redaction.redactor import PLACEHOLDERS
from rootstep.regexes import regex
from rootstep.store.packing import digest

_MARK = regex(r"(\w+)\.([0-9]{1,9})\.(\w+)")
_POSITION = regex(r"s-?\d+|.*@\d+")
"""The ids that readers make from a step's place, where its source gives none or repeats one."""


def step_digest(run: Run, step: Step) -> str:
    """A digest of the step's role and redacted text. A repeat adds `.2`, `.3` and so on."""
    own = _content(step)
    repeats = sum(_content(other) == own for other in run.steps if other.number < step.number)
    return f"{own}.{repeats + 1}" if repeats else own


def find_step(run: Run, step_id: str | None, digest: str | None) -> Step | None:
    """The step that a label means, or None if it is gone. Without a digest, only the id can tell."""
    by_id = next((step for step in run.steps if step.id == step_id), None)
    if digest is None:
        return by_id
    content = digest.partition(".")[0]
    alike = [step for step in run.steps if _content(step) == content]
    names_the_step = by_id is not None and not _POSITION.fullmatch(by_id.id)
    if by_id in alike and names_the_step:
        return by_id
    for repeat, step in enumerate(alike, 1):
        if digest == (content if repeat == 1 else f"{content}.{repeat}"):
            return step
    # A received step fills in over time under one id. A position that says something else is another step.
    return by_id if names_the_step or by_id in alike else None


def run_digest(run: Run) -> str:
    """A mark by which a run is known again as it grows: of its task, and of its agent's steps so far."""
    return _mark(run, sum(step.role == "agent" for step in run.steps))


def is_marked_run(run: Run, mark: str | None, *, same_task_is_enough: bool) -> bool:
    if mark is None or not (parts := _MARK.fullmatch(mark)):
        return True
    task, _, steps = _mark(run, int(parts[2])).split(".")
    return (any if same_task_is_enough else all)((task == parts[1], steps == parts[3]))


def _mark(run: Run, steps: int) -> str:
    said = [_content(step) for step in run.steps if step.role == "agent"][:steps]
    return f"{_short(run.task_id or run.task or '')}.{steps}.{_short(''.join(said))}"


def _content(step: Step) -> str:
    return _short(f"{step.role}\n{step.text}")


def _short(text: str) -> str:
    # A placeholder's number changes with the secrets that come before it.
    said = PLACEHOLDERS.sub(b"[]", text.encode(errors="replace"))
    return digest(said).hex()[:12]
