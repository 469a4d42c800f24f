"""Contrasts a run with its twins: successful runs of the same task.

Wording and the order of reads vary among successes too, so only what changes the world is compared.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from rootstep.diagnosis.detector import Kind, Traits
from rootstep.language import first_line, is_number, spell_number, words_of
from rootstep.links import Action, Citations, Links, leaves, link
from rootstep.model import Evidence, Finding, Json, Run
from rootstep.settings import Settings

_FREE_TEXT_WORDS = 8
_SHOWN_CHARS = 70

WRONG_WRITE = Kind(
    "wrong-write",
    """A write differs from what successful runs of the same task did.

Why it matters: the call succeeded, so nothing in the run itself shows the mistake. The contrast does: the
wrong argument stands beside the right one, or no successful run made the call at all.

Example: this run calls `exchange(new_item="B-7")`, and its twins call `exchange(new_item="B-9")`.

When it is wrong: a task can have several right answers, and the twins may show only one. Free text, and
arguments that vary among the twins, are not compared.""",
    conflict="task",
    traits=Traits(feature="wrong_write"),
)
MISSING_WRITE = Kind(
    "missing-write",
    """Every successful run of the same task made a write that this run never made.

Why it matters: an action that never came leaves no error to find. It is pinned to the step at which the agent
turned away from it, or finished. Where the agent tried and the call failed, it says so.

Example: each twin calls `cancel_order`, and this run hands the user to a human instead.

When it is wrong: the run may have reached the same end by other means. Where a gap could hide the write, the
finding is withheld.""",
    conflict="task",
    traits=Traits(omission=True, feature="missing_write"),
)


class Write(Struct, frozen=True):
    """A change that a run made, in a form that compares equal across runs."""

    tool: str
    arguments: tuple[tuple[str, str], ...]


class Twin(Struct, frozen=True):
    """All that contrast needs of a successful run. It is small, so that a batch can index many."""

    id: str
    source: str
    agent: str | None
    writes: tuple[Write, ...]


def as_twin(run: Run, settings: Settings | None = None) -> Twin:
    return twin_from(link(run, settings))


def twin_from(links: Links) -> Twin:
    run = links.run
    return Twin(run.id, run.source, run.agent, tuple(write for _, write in writes_of(links)))


def writes_of(links: Links) -> Iterator[tuple[Action, Write]]:
    for action in links.actions:
        if not action.changed_state or links.nodes[action.position].step.history:
            continue
        if action.command is None:
            yield action, Write(action.tool, _comparable(action.call.arguments))
        else:  # Commands are worded freely. What compares is which existing files they change.
            files = (target for target in sorted(action.writes) if not links.is_coined(target))
            yield from ((action, Write("edit", (("file", file),))) for file in files)


def contrast(links: Links, twins: Sequence[Twin]) -> tuple[list[Finding], Twin]:
    """The first divergences that matter, and the twin that is most like the run."""
    ours = list(writes_of(links))
    made = {write for _, write in ours}
    closest = min(twins, key=lambda twin: (len(made ^ set(twin.writes)), twin.agent != links.run.agent))
    accepted = _Accepted(twins)
    needed = [w for w in dict.fromkeys(closest.writes) if accepted.is_needed(w)]
    missing = [w for w in needed if not any(accepted.agree(w, mine) for mine in made)]
    unexpected = [(action, write) for action, write in ours if not accepted.allows(write)]
    wrong_tools = {write.tool for _, write in unexpected}
    never_came = [write for write in missing if write.tool not in wrong_tools]
    findings = list(_missing_write(links, never_came, len(twins))) if never_came else []
    for action, write in unexpected:
        counterpart = _counterpart(write, missing) or _counterpart(write, closest.writes)
        # Beside a write that never came, an extra one is the fault only if it was made in its place.
        if counterpart or not never_came or any(_could_replace(write, other) for other in never_came):
            return [_wrong_write(links, action, write, counterpart, len(twins)), *findings], closest
    return findings, closest


class _Accepted:
    """What the twins agree on."""

    def __init__(self, twins: Sequence[Twin]) -> None:
        self._twins = [set(twin.writes) for twin in twins]
        self._all = set().union(*self._twins)
        # An argument is free, like a timestamp, if several twins give it and no two give the same value.
        given = Counter((w.tool, *pair) for writes in self._twins for w in writes for pair in w.arguments)
        users = Counter(
            key for ws in self._twins for key in {(w.tool, k) for w in ws for k, _ in w.arguments}
        )
        shared = {(tool, key) for (tool, key, _), times in given.items() if times > 1}
        self._free = {key for key, times in users.items() if times > 1 and key not in shared}

    def agree(self, one: Write, other: Write) -> bool:
        differing = {key for key, _ in set(one.arguments) ^ set(other.arguments)}
        return one.tool == other.tool and all((one.tool, key) in self._free for key in differing)

    def allows(self, write: Write) -> bool:
        return write in self._all or any(self.agree(write, theirs) for theirs in self._all)

    def is_needed(self, write: Write) -> bool:
        return all(any(theirs.tool == write.tool for theirs in writes) for writes in self._twins)


def _comparable(arguments: Json) -> tuple[tuple[str, str], ...]:
    values: dict[str, list[str]] = {}
    for key, value in leaves(arguments):
        text = str(value).strip()
        if text.count(" ") < _FREE_TEXT_WORDS:
            values.setdefault(key, []).append(spell_number(text) if is_number(text) else text)
    return tuple((key, ", ".join(sorted(texts))) for key, texts in sorted(values.items()))


def _could_replace(write: Write, other: Write) -> bool:
    """Whether two writes deal with the same kind of record: the ids that one takes, the other takes too."""
    ours, theirs = ({key for key, _ in w.arguments if words_of(key)[-1:] == ("id",)} for w in (write, other))
    if ours and theirs:
        return ours <= theirs or theirs <= ours
    return bool(write.arguments and other.arguments)


def _counterpart(write: Write, others: Iterable[Write]) -> Write | None:
    same_tool = (other for other in others if other.tool == write.tool)
    return max(same_tool, key=lambda other: len(set(other.arguments) & set(write.arguments)), default=None)


def _wrong_write(links: Links, action: Action, write: Write, right: Write | None, twins: int) -> Finding:
    wrong: list[str] = []
    expected: list[str] = []
    if right is None:
        headline = f"`{action.tool}` was called, and {_twins(twins, 'no')} does that"
        hint = f"check why the agent thought that `{action.tool}` was wanted and allowed"
    else:
        ours, theirs = dict(write.arguments), dict(right.arguments)
        key = min(ours.keys() | theirs.keys(), key=lambda key: (ours.get(key) == theirs.get(key), key))
        mine, others = ours.get(key, "").split(", "), theirs.get(key, "").split(", ")
        wrong, expected = (
            [v for v in mine if v and v not in others],
            [v for v in others if v and v not in mine],
        )
        differing = (
            (", ".join(wrong), ", ".join(expected))
            if wrong and expected
            else (ours.get(key), theirs.get(key))
        )
        has, should = (_shown(side or "nothing") for side in differing)
        headline = f"`{action.tool}` has {key}={has} where a successful run has {should}"
        hint = f"call `{action.tool}` with {key}={should}"
    values = tuple(value.lower().lstrip("#") for value in wrong)
    return WRONG_WRITE.finding(
        links.nodes[action.position].step.number,
        headline,
        Citations(links).call(action, "differs from the twins", next(iter(values), None)),
        subject=f"twin:{write.tool}:{key if right else ''}",
        hint=hint,
        argument=key if right else None,
        source="twin",
        tool=action.tool,
        values=values,
        expected=tuple(expected),
        impact="irreversible" if action.effect == "irreversible" else "semantic",
        proof=action.command is None,
    )


def _missing_write(links: Links, missing: list[Write], twins: int) -> Iterator[Finding]:
    if (quote := _turning_point(links, missing[0])) is None or quote.step is None:
        return
    tools = list(dict.fromkeys(write.tool for write in missing))
    names = ", ".join(f"`{tool}`" for tool in tools)
    arguments = _shown(", ".join(f"{key}={value}" for key, value in missing[0].arguments))
    headline = f"a call to {names} never came, and {_twins(twins, 'every')} makes it"
    hint, quotes = f"call `{tools[0]}({arguments})` before finishing", [quote]
    tried = links.calls.get(quote.call or "")
    was_right = False
    if tried and tried.failed and tried.tool == tools[0]:
        headline = f"`{tried.tool}` failed for good, and it works in {_twins(twins, 'every')}"
        quotes.append(Citations(links).result(tried, "its result"))
        if was_right := _comparable(tried.call.arguments) == missing[0].arguments:
            hint = "successful runs make this very call, so look at what came before it, or at the tool"
    yield MISSING_WRITE.finding(
        quote.step,
        headline,
        *quotes,
        subject=f"twin:{'failed' if len(quotes) > 1 else 'missing'}:{tools[0]}",
        hint=hint,
        source="twin",
        tool=tools[0],
        expected=tuple(tools),
        impact="semantic",
        proof=not was_right,
        absence=True,
    )


def _turning_point(links: Links, write: Write) -> Evidence | None:
    """The agent's last failed try at the write, or its hand-over, or else the step at which it finished."""
    agents = links.agent_nodes()
    for action in reversed(links.actions[-20:]):
        if not action.by_user and (action.hands_over or (action.failed and action.tool == write.tool)):
            return Citations(links).call(action, "the last try" if action.failed else "turns away here")
    if not agents:
        return None
    last = agents[-1]
    return Citations(links).text(
        last.position, first_line(last.step.prose or last.step.text), "finishes without it"
    )


def _twins(count: int, quantifier: str) -> str:
    return f"{quantifier} successful run ({count} seen)"


def _shown(value: str) -> str:
    return value if len(value) <= _SHOWN_CHARS else value[: _SHOWN_CHARS - 1] + "…"
