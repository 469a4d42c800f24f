"""Words a write that no twin makes as a finding, with advice that is safe to follow."""

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rootstep.diagnosis.detector import Kind, Traits
from rootstep.diagnosis.writes import Write, of_twins, shown
from rootstep.language import (
    COMMON,
    agent_says,
    is_number,
    is_value,
    longest_term,
    numbers_in,
    quote_term,
    stem,
    terms_of,
    user_says,
    words_of,
)
from rootstep.language.policy import COUNTS
from rootstep.links import OUTSIDE, Action, Citations, Links, leaves
from rootstep.links.records import id_of, spelt
from rootstep.model import Evidence, Finding, Json

if TYPE_CHECKING:
    from rootstep.diagnosis.contrast import Twin

READ_CHARS = 400
_PART = re.compile(r"[^\W\d_]+|[1-9]\d*")
_NUMBERS = {word: str(number) for word, number in COUNTS.items() if number > 1}

WRONG_WRITE = Kind(
    "wrong-write",
    """A write differs from what successful runs of the same task did.

Why it matters: the call succeeded, so nothing in the run itself shows the mistake. The contrast does: the
wrong argument stands beside the right one, or no successful run made the call at all.

Example: this run calls `exchange(new_item="B-7")`, and its twins call `exchange(new_item="B-9")`.

When it is wrong: a task can have several right answers, and the twins may show only one. Free text, and
arguments that vary among the twins, are not compared. It is only a lead where this run's user asked for it
or agreed to it, where the twin's user made a choice that this one did not, where it can be undone and the run
also skips a call that all twins make, and where the run is not known to have failed.""",
    conflict="task",
    traits=Traits(feature="wrong_write"),
)


def wrong_write(
    links: Links, action: Action, write: Write, right: Write | None, twin: "Twin", twins: int
) -> Finding:
    """A write that no twin makes. `right` is the twin's write with the same tool, if it has one."""
    cite, tool = Citations(links), f"`{action.tool}`"
    finding = WRONG_WRITE.finding(
        links.nodes[action.position].step.number,
        f"{tool} was called{' by the user' * action.by_user}, and {of_twins(twins, 'no')} does that",
        cite.call(action, "differs from the twins"),
        subject=f"twin:{write.tool}:",
        hint=f"do not ask the user to run {tool} here"
        if action.by_user
        else f"leave this call to {tool} out",
        source="twin",
        tool=action.tool,
        impact="irreversible" if action.effect == "irreversible" else "semantic",
        proof=action.command is None,
    )
    if right is None:
        return finding
    ours, theirs, advised = dict(write.arguments), dict(right.arguments), dict(right.as_given)
    differences = {
        k: _apart(ours.get(k, ""), theirs.get(k, ""))
        for k in sorted({*ours, *theirs})
        if ours.get(k) != theirs.get(k)
    }
    asked = {key: _asked_for(links, action, key, *values) for key, values in differences.items()}
    # What the agent chose by itself comes first, and of that the record, since the rest may follow from it.
    key = min(differences, key=lambda key: (bool(asked[key]), _rank(action, key, differences[key][0])))
    wrong, expected = differences[key]
    values = tuple(map(spelt, wrong))
    sides = (
        (", ".join(wrong), ", ".join(expected)) if wrong and expected else (ours.get(key), theirs.get(key))
    )
    has, should = (shown(side or "nothing") for side in sides)
    changes = (
        f"{k}={shown(advised.get(k, 'nothing'))}" for k in dict.fromkeys((key, *differences)) if not asked[k]
    )
    used = cite.call(action, "differs from the twins", next(iter(values), None))
    finding = replace(
        finding,
        headline=f"{tool} has {key}={has} where a successful run has {should}",
        evidence=(used,),
        subject=finding.subject + key,
        hint=f"{'ask the user to run' if action.by_user else 'call'} {tool} with {', '.join(changes)}",
        argument=key,
        values=values,
        expected=tuple(expected),
    )
    if request := asked[key]:
        headline = f"{tool} has {key}={has}, as the user asked, where a successful run has {should}"
        hint = "the agent did as it was told: see whether the user strayed from the task"
        return replace(
            finding, headline=headline, evidence=(used, request), hint=hint, fault="user", proof=False
        )
    choice = _words_for(expected, {})
    was_open = choice <= set(twin.chosen) or _follows_a_choice(links, action)
    if choice and was_open and choice.isdisjoint(words_of_user(links)):
        return replace(finding, hint="see whether both runs' users asked for the same thing", proof=False)
    return _with_lookup(links, action, finding, twin)


def unless_approved(links: Links, action: Action, extra: Finding) -> Finding:
    """Make a lead of an extra write that follows a yes. This user may want more than the twins' did."""
    asked, reply = (links.nodes[max(0, action.position - back)] for back in (2, 1))
    is_answer = (asked.step.role, reply.step.role) == ("agent", "user") and not action.by_user
    if not (is_answer and user_says.read_answer(reply.step.prose).approves):
        return extra
    approval = Citations(links).span(reply.position, (0, 1), "the user agreed to it")
    hint = "see whether the agent should have offered this, or the user strayed from the task"
    return replace(extra, evidence=(*extra.evidence, approval), hint=hint, proof=False)


def beside_a_skipped_act(links: Links, extra: Finding, skipped: str) -> Finding:
    """Name what the run left out. That may be why it failed, unless the extra write did lasting harm."""
    was_tried = any(action.tool == skipped for action in links.actions)
    ours = "gets no such call through" if was_tried else "never does"
    headline = f"{extra.headline}; they all call `{skipped}`, and this run {ours}"
    hint = f"see whether the task needs `{skipped}`, and {extra.hint}"
    return replace(extra, headline=headline, hint=hint, proof=extra.proof and extra.impact == "irreversible")


def beside_the_right_write(extra: Finding) -> Finding:
    """Advise no second try at a write that the run has made as well."""
    headline = f"{extra.headline}, a call that this run makes too"
    return replace(extra, headline=headline, hint=f"leave this call to `{extra.tool}` out")


def _follows_a_choice(links: Links, write: Action) -> bool:
    """Whether a write comes right after the user's answer to "this or that?", or "how would you like it?"."""
    asked, reply = (links.nodes[max(0, write.position - back)].step for back in (2, 1))
    is_choice = reply.role == "user" and not user_says.read_answer(reply.prose).approves
    question = asked.prose.rpartition("?")[0].rpartition(". ")[2]
    # An answer that gives one of the call's values has been taken as it was meant.
    is_open = agent_says.OPEN_QUESTION.search(question) and not any(
        map(is_value, write.terms & terms_of(reply.prose))
    )
    return is_choice and bool(" or " in question or is_open)


def words_of_user(links: Links) -> set[str]:
    """Return the stems of the plain words that the user said."""
    said = (node.prose_terms for node in links.nodes if node.step.role == "user")
    return set(map(stem, filter(str.isalpha, frozenset[str]().union(*said))))


def lookup_of(links: Links, term: str) -> Action | None:
    """The read whose result first brought a value into the run."""
    answers = links.answered_at(links.first.get(term, OUTSIDE))
    return next((read for read in answers if read.effect == "read" and term in read.result_terms), None)


def _reads_behind(links: Links, write: Action, value: str) -> list[Action]:
    """The read that gave a value or the figures to work it out from, after those that gave it figures."""
    read = lookup_of(links, value)
    if read is None and is_number(value) and links.is_coined(value):
        last = links.actions[max(0, write.index - 1) : write.index]
        read = next((a for a in last if a.effect == "read" and numbers_in(a.result_terms)), None)
    earlier = (lookup_of(links, term) for term in numbers_in(read.terms)) if read else ()
    return list(filter(None, (*earlier, read)))


def _with_lookup(links: Links, write: Action, finding: Finding, twin: "Twin") -> Finding:
    """Add the read that picked the wrong value. It takes the blame if the twin's read differs."""
    cite, value = Citations(links), longest_term(finding.values[0]) if finding.values else None
    right = longest_term(finding.expected[0]) if finding.expected else None
    never_seen = right and links.observed.get(right, write.position) >= write.position
    asked = {(action.tool, action.call.text[:READ_CHARS]) for action in links.actions}
    for read in _reads_behind(links, write, value) if value and never_seen else ():
        unasked = [text for tool, text in twin.reads if tool == read.tool and (tool, text) not in asked]
        if unasked and (read.tool, read.call.text[:READ_CHARS]) not in twin.reads:
            theirs = max(unasked, key=lambda text: len(terms_of(text) & read.terms))
            their_own = min(terms_of(theirs) - terms_of(read.call.text), default="")
            used = cite.call(read, f"a successful run has {quote_term(theirs, their_own)}")
            return replace(
                finding,
                step=links.nodes[read.position].step.number,
                headline=f"`{read.tool}` asks for something else than in a successful run, "
                f"so {finding.headline}",
                evidence=(
                    used,
                    cite.result(read, "its result", value if value in read.result_terms else None),
                    *finding.evidence,
                ),
                hint=f"read it as a successful run does: {theirs}",
            )
    if value is None or not is_value(value) or (source := lookup_of(links, value)) is None:
        return finding
    about = (a for a in reversed(links.actions[: write.index]) if a.target == value and a.effect == "read")
    came_from = cite.result(next(about, source), "the read that it came from", value)
    return replace(finding, evidence=(*finding.evidence, came_from))


def _apart(ours: str, theirs: str) -> tuple[list[str], list[str]]:
    """Of two lists of values, those that only the first has, and those that only the second has."""
    mine, others = ours.split(", "), theirs.split(", ")
    return [v for v in mine if v and v not in others], [v for v in others if v and v not in mine]


def _rank(action: Action, key: str, wrong: list[str]) -> tuple[bool, bool]:
    """A sort key: first the record that the call is about, and then any other id."""
    terms = list(map(spelt, wrong))
    is_id = words_of(key)[-1:] in (("id",), ("ids",)) or any(is_value(t) and not is_number(t) for t in terms)
    return action.target not in terms, not is_id


def _asked_for(
    links: Links, action: Action, key: str, wrong: list[str], expected: list[str]
) -> Evidence | None:
    """The user's latest words on the two options, if they name this run's and not the twin's."""
    said = [node for node in links.nodes[: action.position] if node.step.role == "user"]
    is_record = action.target in list(map(spelt, wrong))
    if not wrong or (is_record and any(spelt(e) in n.prose_terms for e in expected[:1] for n in said)):
        return None  # A user who names both records has not chosen between them.
    right = None if is_record or not expected else links.records.get(expected[0])
    listed = {id_of(peer): peer for peer in right.peers} if right else {}
    ours, theirs = (_words_for([key] if side == ["True"] else side, listed) for side in (wrong, expected))
    for node in reversed(said):
        wanted = {
            _NUMBERS.get(part) or stem(part): term
            for term in sorted(user_says.read_answer(node.step.prose).wanted)
            for part in _PART.findall(term)
        }
        if wanted.keys() & (theirs - ours):
            return None
        if named := sorted(wanted.keys() & (ours - theirs)):
            return Citations(links).term(node.position, wanted[named[0]], "the user's choice")
    return None


def _words_for(values: list[str], listed: dict[str, Json]) -> set[str]:
    """The words and numbers in some values, and in the labels of those that are among the listed options."""
    fields = (value for _, value in leaves([listed.get(spelt(value)) for value in values]))
    labels = [value for value in fields if isinstance(value, str) and value.replace(" ", "").isalpha()]
    return {stem(part) for part in _PART.findall(" ".join(values + labels).lower()) if part not in COMMON}
