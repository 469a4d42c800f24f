"""Did a piece of text enter a later model request? Only that request's own recorded input can say."""

import json
from collections.abc import Sequence

from rootstep.coverage.content import known_turns, turns_may_be_lost
from rootstep.coverage.gaps import hiding
from rootstep.model import Gap, Run, Turn
from rootstep.model.coverage import Material, OwnerRecord, Presence, RequestInput


def follow_material(
    text: str, run: Run, gaps: Sequence[Gap], records: Sequence[OwnerRecord], *, comparable: bool
) -> Material:
    """Whether a text entered a later request. That a tool returned it never counts: a harness may drop it."""
    spellings = {
        _squeeze(form) for form in (text, *(json.dumps(text, ensure_ascii=a)[1:-1] for a in (True, False)))
    }

    def holds(recorded: str) -> bool:
        return any(map(_squeeze(recorded).__contains__, spellings))

    first = next((step.number for step in run.steps if holds(step.text)), None)
    inputs_with_it = {index for index, message in enumerate(run.capture.inputs) if holds(message)}
    stored = [record for record in records if record.kind == "request_input" and record.text is not None]
    by_owner = {record.request for record in stored if holds(record.text or "")}
    owned = dict.fromkeys(record.request for record in stored)

    def of_owner(request: str | None, step: int | None) -> RequestInput:
        return RequestInput(request, step, "entered" if request in by_owner else "absent", "owner")

    requests = []
    for turn in known_turns(run):
        if first is None or turn.step is None or turn.step > first:
            traced = _of_turn(turn, inputs_with_it, comparable)
            use_owner = traced.presence != "entered" and turn.request is not None and turn.request in owned
            requests.append(of_owner(turn.request, turn.step) if use_owner else traced)
    known = {turn.request for turn in run.capture.turns if turn.request}
    requests += (of_owner(request, None) for request in owned if request not in known)
    return Material(text, first, _overall(requests, run, gaps, first), tuple(requests))


def _of_turn(turn: Turn, inputs_with_it: set[int], comparable: bool) -> RequestInput:
    if not (turn.has_input and turn.input):
        return RequestInput(turn.request, turn.step, "cannot_confirm", None)
    if not inputs_with_it.isdisjoint(turn.input):
        return RequestInput(turn.request, turn.step, "entered", "trace")
    whole = comparable and not turn.input_cut
    return RequestInput(turn.request, turn.step, "absent" if whole else "cannot_confirm", "trace")


def _overall(requests: Sequence[RequestInput], run: Run, gaps: Sequence[Gap], first: int | None) -> Presence:
    presences = {request.presence for request in requests}
    if "entered" in presences:
        return "entered"
    all_requests_known = run.capture.turns and not (turns_may_be_lost(gaps) or hiding(gaps, first, None))
    return "absent" if presences == {"absent"} and all_requests_known else "cannot_confirm"


def _squeeze(text: str) -> str:
    return " ".join(text.split())
