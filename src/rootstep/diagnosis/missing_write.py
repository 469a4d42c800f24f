"""Words the writes that every twin makes, and a run never made, as a finding with advice."""

from typing import TYPE_CHECKING

from rootstep.coverage.calls import closes_run
from rootstep.diagnosis.detector import Findings, Kind, Traits
from rootstep.diagnosis.writes import Write, of_twins, shown
from rootstep.language import first_line, terms_of, user_says
from rootstep.links import Citations, Links
from rootstep.links.records import spelt
from rootstep.model import Evidence

if TYPE_CHECKING:
    from rootstep.diagnosis.contrast import Twin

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


def missing_write(links: Links, missing: list[Write], made: set[Write], twin: "Twin", twins: int) -> Findings:
    """The writes that every twin makes, and that are not among those which this run `made`."""
    if (quote := _turning_point(links, missing[0])) is None or quote.step is None:
        return
    tools = list(dict.fromkeys(write.tool for write in missing))
    names = ", ".join(f"`{tool}`" + " (the user's own)" * (tool in twin.user_tools) for tool in tools)
    arguments = shown(", ".join(f"{key}={value}" for key, value in missing[0].as_given))
    headline = f"a call to {names} never came, and {of_twins(twins, 'every')} makes it"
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
        headline = f"`{tried.tool}` failed for good, and it works in {of_twins(twins, 'every')}"
        quotes.append(Citations(links).result(tried, "its result"))
        if is_lead := Write.of(tried) == missing[0]:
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


def _called_otherwise(write: Write, made: list[Write]) -> str:
    """Say what the run's calls of a tool all lack. The first such argument usually names the record."""
    lacking = (pair for pair in write.as_given if not any(pair in other.as_given for other in made))
    pair = next((pair for pair in lacking if ", " not in pair[1]), None)
    how = f"with {pair[0]}={shown(pair[1])}, " if pair else ""
    return f"`{write.tool}` was called, but never {how}as a successful run calls it"


def _last_approval(links: Links, missing: list[Write]) -> Evidence | None:
    """The words with which the user lets the agent go ahead with these writes, if nothing follows them."""
    values = (spelt(value) for write in missing for _, value in write.arguments)
    asked, reply = links.dialogue.exchange or (None, None)
    if not (asked and reply is links.nodes[-1] and asked.prose_terms.intersection(values)):
        return None
    words = user_says.GOES_AHEAD.search(reply.step.prose) or user_says.YES.match(reply.step.prose)
    if not (words and terms_of(words[0]) <= user_says.read_answer(reply.step.prose).wanted):
        return None
    return Citations(links).span(reply.position, words.span(), "nothing follows this")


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
