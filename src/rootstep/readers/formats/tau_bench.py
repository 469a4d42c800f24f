"""tau-bench result files. The expected actions in `info` are the answer, so they stay out of the steps."""

import re
from collections.abc import Iterator

from rootstep.model import Failure, Json, Run, as_text
from rootstep.model.fields import as_dict, as_float, as_str, dig
from rootstep.readers.document import Document
from rootstep.readers.transcript import read_messages
from rootstep.readers.verdicts import score_outcome
from rootstep.regexes import regex

NAME = "tau-bench"

_DOMAIN = regex(r"# (\w+) agent policy", re.IGNORECASE)


def recognises(document: Document) -> bool:
    return document.any_entry(lambda entry: {"task_id", "reward", "traj"} <= as_dict(entry).keys())


def read(document: Document) -> Iterator[Run]:
    return document.read_each(document.entries, lambda entry, name: _run(as_dict(entry), name, document))


def _run(result: dict[str, Json], fallback_id: str, document: Document) -> Run:
    conversation = read_messages(result.get("traj"))
    task_id, trial = as_str(result.get("task_id")), as_str(result.get("trial"))
    # Task ids start from 0 in every domain, and only the policy's title says which this is.
    domain = _DOMAIN.match(conversation.steps[0].message)
    score, error = as_float(result.get("reward")), as_str(dig(result, "info", "error"))
    task = as_dict(dig(result, "info", "task"))
    wanted = {key: task[key] for key in ("actions", "outputs") if task.get(key)}
    named = task_id and trial and len(document.entries) > 1
    return conversation.as_run(
        f"task-{task_id}-trial-{trial}" if named else fallback_id,
        document.source,
        outcome=score_outcome(score),
        score=score,
        failure=Failure(error) if error else None,
        task_id=task_id,
        suite=f"{NAME} {domain[1].lower()}" if domain else NAME,
        expected=as_text(wanted) if wanted else None,
    )
