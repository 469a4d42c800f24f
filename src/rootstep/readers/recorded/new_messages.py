"""Finds the messages of a model's input that no step has shown yet, for the reader and for a live guard."""

import json
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rootstep.model import Call, Result, Step

_REMEMBERED_RESULTS = 256
_LABEL = re.compile(r"[^\d]{0,80}[:>][\s\"]{0,8}")
_CLOSING = re.compile(r"[\s\"]{0,8}(?:</\w+>|\})?\s{0,8}")


class _KnownResult(NamedTuple):
    tool: str | None
    result: Result


class NewMessages:
    """Tells new messages from the history that each request repeats, and from reworded tool results."""

    def __init__(self) -> None:
        self._seen: Counter[tuple[str | None, str]] = Counter()
        """Counted, since a second "yes" is another message."""
        self._answers: deque[_KnownResult] = deque(maxlen=_REMEMBERED_RESULTS)
        """The results that no input has repeated yet."""

    def add_known(self, step: Step) -> None:
        """Take a step that is known by other means."""
        if step.role in ("system", "user"):
            self._seen[step.role, step.message] += 1
        tools = {call.id: call.name for call in step.calls}
        self._answers += (_KnownResult(tools.get(result.call or ""), result) for result in step.results)

    def new_in(self, messages: Sequence[Step]) -> Iterator[Step]:
        """Yield each new system or user message, and each new result with its call if that is here."""
        calls: dict[str | None, Call] = {}
        counts: Counter[tuple[str | None, str]] = Counter()

        def is_new(key: tuple[str | None, str]) -> bool:
            counts[key] += 1
            if counts[key] <= self._seen[key]:
                return False
            self._seen[key] += 1
            return True

        for message in messages:
            calls.update((call.id, call) for call in message.calls)
            for result in message.results:
                call = calls.get(result.call)
                if is_new((result.call, result.text)) and not self._repeats(result, call):
                    yield Step(0, "", "tool", calls=(call,) if call else (), results=(result,))
            role, text = message.role, message.message
            is_said = role in ("system", "user") and text and is_new((role, text))
            if is_said and not (role == "user" and self._relays(text)):
                yield Step(0, "", role, text)

    def _repeats(self, result: Result, call: Call | None) -> bool:
        """Whether a known result is this one, by id or, as a decorated tool has none, by text or name."""
        return self._claim(
            [answer for answer in self._answers if result.call and answer.result.call == result.call]
            or [answer for answer in self._answers if _is_relayed(answer.result, result.text, bare=True)]
            or [answer for answer in self._answers if call is None or answer.tool == call.name]
        )

    def _relays(self, text: str) -> bool:
        """Whether a user's message only hands a known result back, as in `Observation: ...`."""
        return self._claim([answer for answer in self._answers if _is_relayed(answer.result, text)])

    def _claim(self, answers: list[_KnownResult]) -> bool:
        if answers:
            self._answers.remove(answers[0])
        return bool(answers)


def _is_relayed(result: Result, text: str, bare: bool = False) -> bool:
    """Whether the text is the result under a label. A refusal counts wherever it stands: it quotes values."""
    if not 0 < len(result.text) <= len(text):
        return False
    escaped = (json.dumps(result.text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    for form in (result.text, *escaped):
        before, found, after = text.partition(form)
        is_labelled = _LABEL.fullmatch(before) and _CLOSING.fullmatch(after)
        if found and (result.status == "refused" or is_labelled or (bare and before + after in ("", '""'))):
            return True
    return False
