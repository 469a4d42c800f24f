"""Contrasts a run with its twins: successful runs of the same task.

Wording and the order of reads vary among successes too, so only what changes the world is compared.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis.missing_write import missing_write
from rootstep.diagnosis.writes import Write, writes_of
from rootstep.diagnosis.wrong_write import (
    READ_CHARS,
    beside_a_skipped_act,
    beside_the_right_write,
    lookup_of,
    unless_approved,
    words_of_user,
    wrong_write,
)
from rootstep.language import COMMON, is_number, is_value, stems_of, user_says, words_of
from rootstep.links import Action, Links, link
from rootstep.model import Finding, Run
from rootstep.settings import Settings

_READS = 20


class Lookup(Struct, frozen=True):
    """An id, with the tool and the terms of the read that supplied it."""

    value: str
    tool: str
    terms: frozenset[str]

    def was_open_to(self, links: Links) -> bool:
        """Whether a run asked the same tool otherwise, where it knew enough to ask for this record."""
        asked = [action.terms for action in links.actions if action.tool == self.tool]
        knew = all(term in links.first for term in filter(is_value, self.terms))
        return bool(asked and (self.terms & links.task_terms) - COMMON) and knew and self.terms not in asked


class Twin(Struct, frozen=True):
    """All that contrast needs of a successful run. It is small, so that a batch can index many."""

    id: str
    source: str
    agent: str | None
    writes: tuple[Write, ...]
    user_tools: tuple[str, ...] = ()
    """The tools with which the user, and never the agent, made a change."""
    reads: tuple[tuple[str, str], ...] = ()
    """The tool and the text of its last reads."""
    chosen: tuple[str, ...] = ()
    """The stems of the words that it wrote, and that its user had said."""
    looked_up: tuple[Lookup, ...] = ()
    """The ids that it wrote, and that a read had supplied. A figure names no record."""
    unsure: tuple[Write, ...] = ()
    """Its last calls to tools of unknown effect."""
    other_acts: tuple[str, ...] = ()
    """The tools that it called which hand over, or which may have changed something."""

    def may_have_served_another(self, links: Links) -> bool:
        """Whether it acted on a record that this run never met, and that may be someone else's."""
        strange = [lookup for lookup in self.looked_up if lookup.value not in links.first]
        if not strange:
            return False
        said = (links.run.task or "", *(n.step.prose for n in links.nodes if n.step.role == "user"))
        # "My order" is another order for each user. "The Lisbon cluster" is the same for all.
        is_personal = any(map(user_says.OF_THEMSELVES.search, said))
        return is_personal or not all(lookup.was_open_to(links) for lookup in strange)


def as_twin(run: Run, settings: Settings | None = None) -> Twin:
    return twin_from(link(run, settings))


def twin_from(links: Links) -> Twin:
    run, made = links.run, list(writes_of(links))
    user_tools = {a.tool for a, _ in made if a.by_user} - {a.tool for a in links.actions if not a.by_user}
    looks = (a for a in links.actions if made and a.effect == "read" and not (a.command or a.by_user))
    reads = list(dict.fromkeys((a.tool, a.call.text[:READ_CHARS]) for a in looks if a.terms))[-_READS:]
    writes = tuple(write for _, write in made)
    written = {word for write in writes for _, value in write.arguments for word in stems_of(value)}
    chosen = tuple(sorted(written and written & words_of_user(links)))
    calls = (action for action, _ in made if not action.command)
    values = {t for a in calls for t in a.terms if is_value(t) and (t in a.writes or not is_number(t))}
    looked_up = tuple(
        Lookup(v, read.tool, read.terms) for v in sorted(values) if (read := lookup_of(links, v))
    )
    own = tuple(sorted(user_tools))
    unsure = tuple(write for _, write in _unsure(links))
    others = (a for a in links.actions if a.hands_over or _may_be_a_write(a))
    acts = tuple(dict.fromkeys(a.tool for a in others if not (a.failed or a.refused)))
    return Twin(run.id, run.source, run.agent, writes, own, tuple(reads), chosen, looked_up, unsure, acts)


def _unsure(links: Links) -> list[tuple[Action, Write]]:
    calls = filter(_may_be_a_write, links.actions[-_READS:])
    return [(a, Write.of(a)) for a in calls if not (a.failed or a.refused)]


def _may_be_a_write(action: Action) -> bool:
    """Whether a call with arguments counts as a read only because nothing says what it does."""
    return action.effect_unknown and action.effect == "read" and bool(action.terms)


def contrast(links: Links, twins: Sequence[Twin]) -> tuple[list[Finding], Twin, set[Action]]:
    """The first divergences that matter, the twin that is most like the run, and the writes that agree."""
    ours = list(writes_of(links))
    made = {write for _, write in ours}
    closest = min(twins, key=lambda twin: (len(made ^ set(twin.writes)), twin.agent != links.run.agent))
    accepted = _Accepted(twins)
    needed = [w for w in dict.fromkeys(closest.writes) if accepted.is_needed(w)]
    missing = [w for w in needed if not any(accepted.agree(w, mine) for mine in made)]
    unexpected = [(action, write) for action, write in ours if not accepted.allows(write)]
    wrong_tools = {write.tool for _, write in unexpected}
    never_came = [write for write in missing if write.tool not in wrong_tools]
    findings = list(missing_write(links, never_came, made, closest, len(twins))) if never_came else []
    for action, write in unexpected:
        counterpart = _counterpart(write, missing) or _counterpart(write, closest.writes)
        # Beside a write that never came, an extra one is the fault only if it was made in its place.
        if counterpart or not never_came or any(_could_replace(write, other) for other in never_came):
            finding = wrong_write(links, action, write, counterpart, closest, len(twins))
            if counterpart is None and (skipped := _skipped_tool(links, twins, never_came)):
                finding = beside_a_skipped_act(links, finding, skipped)
            elif counterpart is None:
                finding = unless_approved(links, action, finding)
            elif counterpart in made and finding.proof:
                finding = beside_the_right_write(finding)
            findings.insert(0, finding)
            break
    findings = findings or list(_unsure_divergence(links, twins, closest))
    # Two commands that change the same file need not change it in the same way.
    return (
        findings,
        closest,
        {a for a, write in ours if not (a.command or a.files) and accepted.allows(write)},
    )


def _skipped_tool(links: Links, twins: Sequence[Twin], never_came: list[Write]) -> str | None:
    """The tool of a write that never came, or else of another act that only this run leaves out."""
    if never_came:
        return never_came[0].tool
    called = {action.tool for action in links.actions}
    skipped = (tool for tool in twins[0].other_acts if tool not in called)
    return next((tool for tool in skipped if all(tool in twin.other_acts for twin in twins)), None)


def _unsure_divergence(links: Links, twins: Sequence[Twin], closest: Twin) -> Iterator[Finding]:
    """A lead on the last call that may be a write, where the twins give that tool other arguments."""
    for action, write in _unsure(links)[-1:]:
        right = _counterpart(write, closest.unsure)
        is_own = not (links.nodes[action.position].step.history or any(write in t.unsure for t in twins))
        if right and is_own and all(right in twin.unsure for twin in twins):
            yield replace(wrong_write(links, action, write, right, closest, len(twins)), proof=False)


class _Accepted:
    """What the twins agree on."""

    def __init__(self, twins: Sequence[Twin]) -> None:
        self._twins = [set(twin.writes) for twin in twins]
        # A switch that is thrown twice is as it was.
        self._needed = [
            {
                w.tool
                for w, times in Counter(t.writes).items()
                if times % 2 or "toggle" not in words_of(w.tool)
            }
            for t in twins
        ]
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
        return all(write.tool in tools for tools in self._needed)


def _could_replace(write: Write, other: Write) -> bool:
    """Whether two writes deal with the same kind of record: the ids that one takes, the other takes too."""
    ours, theirs = ({key for key, _ in w.arguments if words_of(key)[-1:] == ("id",)} for w in (write, other))
    if ours and theirs:
        return ours <= theirs or theirs <= ours
    return bool(write.arguments and other.arguments)


def _counterpart(write: Write, others: Iterable[Write]) -> Write | None:
    same_tool = (other for other in others if other.tool == write.tool)
    return max(same_tool, key=lambda other: len(set(other.arguments) & set(write.arguments)), default=None)
