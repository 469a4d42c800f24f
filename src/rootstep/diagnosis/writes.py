"""A run's writes, in the form in which they are compared with its twins' and shown beside them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rootstep.language import is_number, spell_number, tool_says
from rootstep.links import Action, Links, leaves

_FREE_TEXT_WORDS = 8
_SHOWN_CHARS = 70


@dataclass(frozen=True, slots=True)
class Write:
    """A change that a run made, in a form that compares equal across runs."""

    tool: str
    arguments: tuple[tuple[str, str], ...]
    as_given: tuple[tuple[str, str], ...] = field(compare=False)
    """The arguments in the call's own order, for advice: a list may be a route, or pair with another."""

    @classmethod
    def of(cls, action: Action) -> "Write":
        values: dict[str, list[str]] = {}
        for key, value in leaves(action.call.arguments):
            text = str(value).strip()
            if text.count(" ") < _FREE_TEXT_WORDS:
                values.setdefault(key, []).append(spell_number(text) if is_number(text) else text)
        in_order = tuple((key, ", ".join(sorted(texts))) for key, texts in sorted(values.items()))
        return cls(action.tool, in_order, tuple((key, ", ".join(texts)) for key, texts in values.items()))


def writes_of(links: Links) -> Iterator[tuple[Action, Write]]:
    for action in links.actions:
        if not action.changed_state or links.nodes[action.position].step.history:
            continue
        if tool_says.UNCHANGED.match(action.output):
            continue
        if action.command is None:
            yield action, Write.of(action)
        else:  # Commands are worded freely. What compares is which existing files they change.
            files = (target for target in sorted(action.writes) if not links.is_coined(target))
            yield from ((action, Write("edit", (("file", file),), (("file", file),))) for file in files)


def of_twins(count: int, quantifier: str) -> str:
    return f"{quantifier} successful run ({count} seen)"


def shown(value: str) -> str:
    return value if len(value) <= _SHOWN_CHARS else value[: _SHOWN_CHARS - 1] + "…"
