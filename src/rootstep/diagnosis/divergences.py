"""Words a run's divergence from its twins as a finding, with advice that is safe to follow."""

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rootstep.coverage.calls import closes_run
from rootstep.diagnosis.detector import Findings, Kind, Traits
from rootstep.language import (
    COMMON,
    agent_says,
    first_line,
    is_number,
    is_value,
    longest_term,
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
    from rootstep.diagnosis.contrast import Twin, Write

READ_CHARS = 400
_SHOWN_CHARS = 70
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
MISSING_WRITE = Kind(
    "missing-write",
    """Every successful run of the same task made a write that this run never made.

Why it matters: an action that never came leaves no error to find. It is pinned to the step at which the agent
turned away from it, or finished. Where the agent tried and the call failed, it says so.

Example: each twin calls `cancel_order`, and this run hands the user to a human instead.

When it is wrong: the run may have reached the same end by other means. Where a gap could hide the write, the
finding is withheld. In a run that was cut off at work it is only a lead. A user who approves the write and
leaves in one breath takes the blame.""",
    conflict="task",
    traits=Traits(omission=True, feature="missing_write"),
)


def wrong_write(
    links: Links, action: Action, write: "Write", right: "Write | None", twin: "Twin", twins: int
) -> Finding:
    """A write that no twin makes. `right` is the twin's write with the same tool, if it has one."""
    cite, tool = Citations(links), f"`{action.tool}`"
    finding = WRONG_WRITE.finding(
        links.nodes[action.position].step.number,
        f"{tool} was called{' by the user' * action.by_user}, and {_twins(twins, 'no')} does that",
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
    has, should = (_shown(side or "nothing") for side in sides)
    changes = (
        f"{k}={_shown(advised.get(k, 'nothing'))}" for k in dict.fromkeys((key, *differences)) if not asked[k]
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


def beside_a_skipped_act(extra: Finding, skipped: str) -> Finding:
    """Name what the run left out. That may be why it failed, unless the extra write did lasting harm."""
    headline = f"{extra.headline}; they all call `{skipped}`, and this run never does"
    hint = f"see whether `{skipped}` had to be called, and {extra.hint}"
    return replace(extra, headline=headline, hint=hint, proof=extra.proof and extra.impact == "irreversible")


def beside_the_right_write(extra: Finding) -> Finding:
    """Advise no second try at a write that the run has made as well."""
    headline, hint = (
        f"{extra.headline}, a call that this run makes too",
        f"leave this call to `{extra.tool}` out",
    )
    return replace(extra, headline=headline, hint=hint)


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
        read = next((a for a in last if a.effect == "read" and any(map(is_number, a.result_terms))), None)
    earlier = (lookup_of(links, term) for term in sorted(filter(is_number, read.terms))) if read else ()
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


def missing_write(
    links: Links, missing: list["Write"], made: set["Write"], twin: "Twin", twins: int
) -> Findings:
    """The writes that every twin makes, and that are not among those which this run `made`."""
    if (quote := _turning_point(links, missing[0])) is None or quote.step is None:
        return
    tools = list(dict.fromkeys(write.tool for write in missing))
    names = ", ".join(f"`{tool}`" + " (the user's own)" * (tool in twin.user_tools) for tool in tools)
    arguments = _shown(", ".join(f"{key}={value}" for key, value in missing[0].as_given))
    headline = f"a call to {names} never came, and {_twins(twins, 'every')} makes it"
    if others := [write for write in made if write.tool == tools[0]]:
        headline = _called_otherwise(missing[0], others)
    do = "ask the user to run" if tools[0] in twin.user_tools else "call"
    rest = "".join(f" and `{tool}`" for tool in tools[1:])
    hint, quotes = f"{do} `{tools[0]}({arguments})`{rest} before finishing", [quote]
    keys = {term: key for key, value in missing[0].as_given for term in terms_of(value)}
    if unseen := next((r for r in twin.looked_up if r.value in keys and r.value not in links.first), None):
        hint = f"find the {keys[unseen.value]} with `{unseen.tool}`, as a successful run does. Then {hint}"
    # A run that stops in the middle of its work has not turned away from anything at its last step.
    last = links.run.by_number[quote.step]
    is_lead = not quote.call and not all(closes_run(last, call) for call in last.calls)
    tried, fault = links.calls.get(quote.call or ""), "agent"
    if tried and tried.failed and tried.tool == tools[0] and tools[0] not in twin.user_tools:
        headline = f"`{tried.tool}` failed for good, and it works in {_twins(twins, 'every')}"
        quotes.append(Citations(links).result(tried, "its result"))
        if is_lead := missing[0].is_made_by(tried):
            hint = "successful runs make this very call, so look at what came before it, or at the tool"
    elif approval := _last_approval(links, missing):
        headline = f"the user approved, and the run ended before the agent could call {names}"
        hint, quotes, fault = "give the agent a turn after the user's last words", [approval], "user"
    yield MISSING_WRITE.finding(
        quotes[0].step or quote.step,
        headline,
        *quotes,
        hint=hint,
        fault=fault,
        source="twin",
        tool=tools[0],
        expected=tuple(tools),
        impact="semantic",
        proof=not is_lead,
        absence=True,
    )


def _called_otherwise(write: "Write", made: list["Write"]) -> str:
    """Say what the run's calls of a tool all lack. The first such argument usually names the record."""
    lacking = (pair for pair in write.as_given if not any(pair in other.as_given for other in made))
    pair = next((pair for pair in lacking if ", " not in pair[1]), None)
    how = f"with {pair[0]}={_shown(pair[1])}, " if pair else ""
    return f"`{write.tool}` was called, but never {how}as a successful run calls it"


def _last_approval(links: Links, missing: list["Write"]) -> Evidence | None:
    """The words with which the user lets the agent go ahead with these writes, if nothing follows them."""
    values = (spelt(value) for write in missing for _, value in write.arguments)
    asked, reply = links.dialogue.exchange or (None, None)
    if not (asked and reply is links.nodes[-1] and asked.prose_terms.intersection(values)):
        return None
    words = user_says.GOES_AHEAD.search(reply.step.prose) or user_says.YES.match(reply.step.prose)
    if not (words and terms_of(words[0]) <= user_says.read_answer(reply.step.prose).wanted):
        return None
    return Citations(links).span(reply.position, words.span(), "nothing follows this")


def _turning_point(links: Links, write: "Write") -> Evidence | None:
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
