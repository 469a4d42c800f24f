"""The last look at a run, so that no fault of a file or of a reader reaches the diagnosis."""

from itertools import pairwise

import msgspec
from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.model import Json, Run
from rootstep.readers.conversation import Conversation
from rootstep.readers.decoding import without_surrogates
from rootstep.readers.limits import MAX_NESTING, TOO_DEEP, check_steps
from rootstep.regexes import regex

_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Run)
_PLACE = regex(r"at `\$\.([\w.\[\]]+)`$")


def checked(run: Run) -> Run:
    """The run within the limits: unique ids, fields of their stated types, text that UTF-8 can hold."""
    check_steps(len(run.steps))
    _check_nesting([call.arguments for step in run.steps for call in step.calls])
    try:
        run = _well_typed(run)
    except msgspec.ValidationError as error:
        raise RootstepError(f"a run's `{_place(error)}` has the wrong type") from error
    if any(earlier.number >= later.number for earlier, later in pairwise(run.steps)):
        raise RootstepError("a run's step numbers do not rise")
    return run if _is_consistent(run) else _made_consistent(run)


def saved_run(content: Json) -> Run:
    """A run that Rootstep wrote in its own model, and that someone may have edited since."""
    try:
        return msgspec.convert(content, Run)
    except msgspec.ValidationError as error:
        raise RootstepError(f"a run's `{_place(error)}` is not as Rootstep writes it") from error


def _place(error: msgspec.ValidationError) -> str:
    """The field that an error names. The rest of msgspec's message may quote the value."""
    place = _PLACE.search(str(error))
    return place[1] if place else "content"


def _is_consistent(run: Run) -> bool:
    """Whether ids are unique, and each call that was written in a message is there to be quoted."""
    calls = [(call, step) for step in run.steps for call in step.calls]
    return (
        len({step.id for step in run.steps}) == len(run.steps)
        and len({call.id for call, _ in calls}) == len(calls)
        and all(call.written is None or call.written in step.message for call, step in calls)
    )


def _made_consistent(run: Run) -> Run:
    conversation = Conversation()
    for step in run.steps:
        calls = (c if (c.written or "") in step.message else replace(c, written=None) for c in step.calls)
        conversation.add(replace(step, calls=tuple(calls)), step.number)
    return replace(run, steps=tuple(conversation.steps))


def _well_typed(run: Run) -> Run:
    try:
        _DECODER.decode(_ENCODER.encode(run))
    except UnicodeEncodeError:
        # File names, and JSON that was itself a string, bring surrogates that decoding the file did not see.
        return msgspec.convert(without_surrogates(msgspec.to_builtins(run)), type(run))
    return run


def _check_nesting(level: list[Json]) -> None:
    for _ in range(MAX_NESTING + 1):
        level = [
            item
            for holder in level
            if isinstance(holder, (dict, list))
            for item in (holder.values() if isinstance(holder, dict) else holder)
        ]
        if not level:
            return
    raise RootstepError(TOO_DEEP)
