"""A coding session as a list of its requests, in the user's own words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rootstep.counts import count
from rootstep.model import Diagnosis, Run
from rootstep.readers.logs.session import request_number
from rootstep.reports import story
from rootstep.reports.blocks import Block, Heading, Point
from rootstep.reports.text import one_line

_WORDS_CHARACTERS = 200
_SECTIONS = ("Corrected or interrupted", "With a finding", "No fault found")


class ListedRequest(NamedTuple):
    source: str
    section: str
    point: Point


def listed_request(run: Run, diagnosis: Diagnosis, width: int) -> ListedRequest:
    own = [step for step in run.steps if not step.history and step.agent is None]
    notes = [f"interrupted at step {step.number}" for step in own if step.kind == "interrupt"][-1:]
    notes += (f'then: "{one_line(s.message, _WORDS_CHARACTERS)}"' for s in own if s.kind == "correction")
    is_clean = diagnosis.verdict == "no_fault_found"
    section = _SECTIONS[0 if notes else 2 if is_clean else 1]
    if not is_clean:
        place = "" if diagnosis.critical_step is None else f" at step {diagnosis.critical_step}"
        notes.append(f"{diagnosis.verdict}{place}: {story.why(diagnosis)}")
    words = one_line(run.task or "(not in the log)", _WORDS_CHARACTERS if notes else width - 10)
    return ListedRequest(run.source, section, Point(f"#{request_number(run.id)}", words, notes))


def session_report(requests: Sequence[ListedRequest]) -> Iterator[Block]:
    yield Heading(f"{count(len(requests), 'request')} in {requests[0].source}")
    for section in _SECTIONS:
        if points := [request.point for request in requests if request.section == section]:
            yield from (Heading(section, minor=True), points)
