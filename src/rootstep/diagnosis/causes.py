"""Why a call failed, as far as its result says. Each cause has a detector that reports it."""

from typing import Literal, TypeAlias

from rootstep.diagnosis.detector import Detector
from rootstep.language import is_value, tool_says
from rootstep.links import OUTSIDE, Action, Links
from rootstep.model import Finding

Cause: TypeAlias = Literal["environment", "user", "arguments", "missing", "other"]


def cause_of(links: Links, action: Action) -> Cause | None:
    """None where the call did not fail."""
    if action.failure is None or action.result is None:
        return None
    complaint = f"{action.result.error_code or ''} {action.failure}".lower()
    if tool_says.OUTAGE.search(complaint):
        return "environment"
    if tool_says.NOT_FOUND.search(complaint) and value_from_user(links, action):
        return "user"
    if action.is_check or _runs_code(action):
        return "other"
    if tool_says.BAD_ARGUMENTS.search(complaint):
        return "arguments"
    return "missing" if tool_says.NOT_FOUND.search(complaint) else "other"


def _runs_code(action: Action) -> bool:
    """A program's complaint is about the program, not about how the tool was called."""
    return bool(action.command and action.command.runs) or action.tool.startswith("python")


def value_from_user(links: Links, action: Action) -> tuple[int, str] | None:
    """A position and value, where every value of the call is one that the user typed during the run."""
    given = [
        (links.first[term], term) for term in sorted(action.terms) if is_value(term) and term in links.first
    ]
    typed = all(position != OUTSIDE and links.nodes[position].step.role == "user" for position, _ in given)
    return max(given) if given and typed and not action.command else None


def failure_finding(detector: Detector, action: Action, headline: str) -> Finding:
    """A finding that quotes a call and its failure. Repeats of the call share its subject."""
    quotes = detector.cite.call(action, "the call"), detector.cite.result(action, "its result")
    return detector.finding(action, headline, *quotes, subject=subject_of(action))


def subject_of(action: Action) -> str:
    return f"call:{action.identity[:200]}"
