"""Splits a session into a run for each request, with the part of its history that the request needs."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from rootstep.language import COMMON, is_value, terms_of, user_says
from rootstep.language.terms import new_values, vocabulary
from rootstep.model import Call, Failure, Gap, Run, Step
from rootstep.readers.logs.tools import is_shell

FORMATS = vocabulary("claude-code cline codex codex-exec copilot-cli gemini-cli opencode pi qwen-code")
"""Those whose logs are sessions."""
_WHOLE_UP_TO_STEPS = 100
"""Every run repeats its history, so a log of days would take quadratic time if none were ever left out."""
_RECENT_USER_STEPS = 5


class SessionPart(Struct, frozen=True):
    """What a session knows of one request."""

    steps: int
    """How many of the session's steps are its own."""
    is_run: bool
    task: str | None
    agent: str | None
    failure: Failure | None
    gaps: tuple[Gap, ...]


class Session(Run, frozen=True):
    """A whole log. It is redacted before it is split, so a secret named in one request is hidden in all."""

    requests: tuple[SessionPart, ...] = ()

    def runs(self, latest: int | None = None) -> Iterator[Run]:
        """Yield the runs, or the `latest` few and those that were corrected, stopped or failed."""
        history, start = _History(), 0
        left = sum(request.is_run for request in self.requests)
        for number, (request, after) in enumerate(zip_longest(self.requests, self.requests[1:]), 1):
            own = self.steps[start : (start := start + request.steps)]
            correction = (
                _correction(own, after.task, self.steps[start : start + after.steps]) if after else []
            )
            went_wrong = correction or request.failure or any(step.kind == "interrupt" for step in own)
            if request.is_run and (latest is None or left <= latest or went_wrong):
                earlier, gaps = history.needed_by(own)
                yield Run(
                    self.id + (f"#{number}" if number > 1 else ""),
                    self.source,
                    (*earlier, *own, *correction),
                    task=request.task,
                    instructions=self.instructions,
                    agent=request.agent,
                    failure=request.failure,
                    gaps=(*gaps, *request.gaps),
                )
            history.add(own, request.gaps)
            left -= request.is_run


def request_number(run_id: str) -> str:
    """Return what follows the `#` in the id of a session's run. The first request's id has none."""
    return run_id.rpartition("#")[2] if "#" in run_id else "1"


def _correction(own: Sequence[Step], said: str | None, following: Sequence[Step]) -> list[Step]:
    """Return the next request's first step, if it is the user's verdict on this one."""
    if not said or not user_says.objection(said, unasked=not own[-1].message.rstrip().endswith("?")):
        return []
    return [replace(step, kind="correction") for step in following if step.role == "user"][:1]


class _History:
    """Indexes the requests that have ended, to find those steps that a later one draws on."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._gaps: dict[int | None, list[Gap]] = {}
        """By step number."""
        self._exchanges: list[list[int]] = []
        """For each step, the positions of it and of the calls and results that belong with it."""
        self._callers: dict[str | None, int] = {}
        self._first: dict[str, int] = {}
        """The position at which each value first appeared."""
        self._met: set[bytes] = set()
        self._last_call: dict[str, int] = {}
        self._last_asked: dict[str, int] = {}
        self._alike: defaultdict[str, list[int]] = defaultdict(list)
        """The positions of calls, by their tool and first words."""
        self._user_steps: list[int] = []
        self._standing: dict[str, int] = {}
        """The steps that every later run needs: the system prompt, the summary, a gap of each kind."""
        self._previous_request = self._indexed = 0

    def add(self, steps: Sequence[Step], gaps: Sequence[Gap]) -> None:
        """Add a request that has ended."""
        self._previous_request = len(self._steps)
        self._steps += (replace(step, history=True) for step in steps)
        for gap in gaps:
            self._gaps.setdefault(gap.step, []).append(gap)

    def needed_by(self, own: Sequence[Step]) -> tuple[list[Step], list[Gap]]:
        """Return all of a short history. Of a long one, return the latest and what the request draws on."""
        steps = self._steps
        if len(steps) > _WHOLE_UP_TO_STEPS:
            for position in range(self._indexed, len(steps)):
                self._index(position, steps[position])
            self._indexed = len(steps)
            steps = [steps[position] for position in sorted(self._bearing_on(own))]
        gaps = [gap for step in steps for gap in self._gaps.get(step.number, ())]
        if left_out := len(self._steps) - len(steps):
            reason = "earlier steps that share no value or file with this request, or only repeat one"
            remedy = "Nothing is lost: the log's earlier runs hold these steps."
            last = self._steps[-1].number
            gaps.append(Gap("left_out", 0, last, None, reason, left_out, "steps", False, remedy))
        return steps, gaps

    def _index(self, position: int, step: Step) -> None:
        caller = self._callers.get(step.results[0].call) if step.results else None
        self._exchanges.append([] if caller is None else self._exchanges[caller])
        self._exchanges[-1].append(position)
        self._callers.update((call.id, position) for call in step.calls)
        for value in new_values(step.text, self._met):
            self._first.setdefault(value, position)
        if step.calls:
            self._last_call.update(dict.fromkeys(terms_of(step.text), position))
        for call in step.calls:
            self._alike[_opening(call)].append(position)
        if step.role == "user":
            self._last_asked.update(dict.fromkeys(terms_of(step.text) - COMMON, position))
            self._user_steps.append(position)
        if step.role == "system" and step.agent is None and step.kind in (None, "compaction"):
            self._standing[step.kind or "prompt"] = position
        self._standing.update((gap.kind, position) for gap in self._gaps.get(step.number, ()) if gap.hides)

    def _bearing_on(self, own: Sequence[Step]) -> set[int]:
        said = set[str]().union(*(terms_of(step.text) for step in own if step.role == "agent"))
        values = {term for term in said if is_value(term) or term.isdecimal()}
        found = {*range(self._previous_request, len(self._steps)), *self._standing.values()}
        found.update(self._user_steps[-_RECENT_USER_STEPS:])
        for index, terms in ((self._first, values), (self._last_call, values), (self._last_asked, said)):
            found.update(index[term] for term in terms if term in index)
        found = {member for position in found for member in self._exchanges[position]}
        # An old failure must not be kept without the try that mended it: the next, or else the last.
        for position in list(found):
            for alike in (self._alike[_opening(call)] for call in self._steps[position].calls):
                found.update(
                    *(self._exchanges[at] for at in (*alike[bisect(alike, position) :][:1], alike[-1]))
                )
        return found


def _opening(call: Call) -> str:
    return " ".join(call.text.split(maxsplit=3)[: 3 if is_shell(call.name) else 1]).rstrip('",)')
