"""Says which runs are attempts at one task, and which of those may serve as each other's twins."""

import re
from functools import lru_cache

from rootstep.model import Run
from rootstep.redaction.redactor import PLACEHOLDERS

MAX_TWINS = 8
"""How many twins a run is contrasted with."""
_TOKEN = re.compile(r"[\w@#:.-]+")
_NAMES_A_RECORD = re.compile(r"@|\d{4}")
_DATE = re.compile(r"\d{4}(-\d\d-\d\d.*|[.:]?)")


def task_key(run: Run) -> str | None:
    """Groups runs for counting: by the task's id within its suite, or else by its opening text."""
    if run.task_id is not None:
        return f"{run.suite or ''}:{run.task_id}"
    return " ".join(run.task.split()) if run.task else None


def twin_key(run: Run) -> str | None:
    """Is equal only for runs that were asked the very same thing, and None where that cannot be told.

    A twin's values become advice, so without a task id the whole request must agree: all that the user
    said, and the records that the prompt names. The prompt's wording may differ, as it does between versions.
    """
    task = task_key(run)
    if task is None or run.task_id is not None:
        return task
    asked = [step for step in run.steps if step.role == "user"]
    numbers = {step.number for step in asked}
    if any(gap.hides and (gap.step in numbers or gap.kind == "missing_history") for gap in run.gaps):
        return None
    prompts = (run.instructions or "", *(step.text for step in run.steps if step.role == "system"))
    records = set[str]().union(*map(_records_in, prompts))
    said = (" ".join(step.text.split()) for step in asked)
    request = "\n".join((task, *(text for text in said if text != task), *sorted(records)))
    # Two customers' addresses get the same placeholder, each in their own run.
    return None if PLACEHOLDERS.search(request.encode(errors="replace")) else request


@lru_cache(maxsize=16)  # A batch repeats its prompts.
def _records_in(prompt: str) -> set[str]:
    words = filter(_NAMES_A_RECORD.search, _TOKEN.findall(prompt))
    return {word.strip(".:") for word in words if not _DATE.fullmatch(word)}
