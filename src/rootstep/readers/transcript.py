"""A source's message list as a conversation."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.messages import split_message
from rootstep.messages.parser import NOTHING
from rootstep.model import Gap, Json, Step
from rootstep.model.fields import as_dict, as_str, dig
from rootstep.readers.conversation import Conversation
from rootstep.readers.limits import check_steps

_NO_MESSAGE = Gap(
    "bad_record", reason="this entry of the message list could not be read", size=1, unit="messages"
)


def read_messages(
    messages: Json,
    adjust: Callable[[Json, Step], Step] | None = None,
    normalise: Callable[[dict[int, Step]], None] | None = None,
) -> Conversation:
    """Read a list of messages in any spelling, as JSON or as an SDK's objects.

    A step's number is its message's position, plus one for each extra step that earlier messages held.

    Args:
        adjust: Gets each message with its step, and returns the step to keep.
        normalise: May rewrite the steps, by number, before results are paired with their calls.
    """
    messages = messages if isinstance(messages, list | tuple) else ()
    check_steps(len(messages))
    conversation, steps, repeated = Conversation(), {}, set()
    tools: dict[int, str | None] = {}
    number = 0
    for message in messages:
        for step, gaps in _split(message):
            if step.kind == "instructions":  # Some frameworks repeat these in every request.
                if step.message in repeated:
                    continue
                repeated.add(step.message)
                step = replace(step, kind=None)
            if step.kind is None or step != NOTHING:
                steps[number] = adjust(as_dict(message), step) if adjust else step
            if step.results and not step.results[0].call:
                tools[number] = as_str(dig(message, "tool_name") or dig(message, "name"))
            if gaps:
                conversation.gaps += (replace(gap, step=number) for gap in gaps)
            number += 1
    if not steps:
        raise RootstepError(
            ": ".join(["a run has no messages", *(gap.reason for gap in conversation.gaps[:1])])
        )
    if normalise is not None:
        normalise(steps)
    for number, step in steps.items():
        conversation.add(step, number, tools.get(number))
    return conversation


def _split(message: Json) -> Iterable[tuple[Step, list[Gap]]]:
    if message is None or isinstance(message, (str, int, float)):
        return [(NOTHING, [_NO_MESSAGE])]
    return split_message(message, pair_by_name=True)
