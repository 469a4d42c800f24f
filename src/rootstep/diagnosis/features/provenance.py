"""Which step first stated what ended up in the answer."""

from math import log1p

from rootstep.diagnosis.features.table import FeatureTable, TracedRun
from rootstep.diagnosis.flow import Flow
from rootstep.language import COMMON, agent_says, is_value, numbers_in, terms_of
from rootstep.links import OUTSIDE, Node

REASONS: dict[str, str | None] = {
    "coins_answer": "it first states values of the final answer, which no result supplied",
    "fetches_answer": "its result is the source of values in the final answer",
    "coins_conclusion": "it is the first to state what the final answer concludes",
    "fetches_conclusion": "its result is the source of what the final answer concludes",
    "coins_figures": "it states figures that nothing earlier holds",
    "first_unsourced": "it is the first to state a figure with no source that later steps rely on",
    "off_task": None,
    "on_task": None,
}

_SHORT_ANSWER_CHARS = 200
_ENDING_CHARS = 1500


def add_features(case: TracedRun, table: FeatureTable) -> None:
    flow = case.flow
    if flow.submission:
        return
    if flow.answer:
        _trace_back(flow, table, "conclusion", _conclusion(flow.answer) - COMMON)
        _trace_back(flow, table, "answer", frozenset(filter(is_value, flow.answer.said)))
    _figure_features(table)
    if asked := flow.links.task_terms - COMMON:
        for node in table.agents:
            table.set(node.position, "on_task", len(asked & node.said) / len(asked))
        if table.agents and len((opening := table.agents[0]).prose_terms) > len(asked):
            table.set(opening.position, "off_task", 1 - len(asked & opening.said) / len(asked))


def _trace_back(flow: Flow, table: FeatureTable, name: str, terms: frozenset[str]) -> None:
    """Credit each step with its share of the terms, apart from those that the task gave."""
    links = flow.links
    own = [term for term in sorted(terms) if links.first[term] != OUTSIDE]
    origins: dict[tuple[int, bool], list[str]] = {}
    for term in own:
        origins.setdefault((flow.actor(links.first[term]), links.is_coined(term)), []).append(term)
    for (position, coined), found in origins.items():
        feature = f"{'coins' if coined else 'fetches'}_{name}"
        table.set(position, feature, len(found) / len(own), max(found, key=len) if coined else None)


def _conclusion(answer: Node) -> frozenset[str]:
    """The terms of the answer proper: all of a short one, else what it marks out as its result."""
    text = answer.step.text[len(answer.step.reasoning) :]
    if len(text) <= _SHORT_ANSWER_CHARS:
        return answer.said
    marked = [match[match.lastindex or 0] for match in agent_says.CONCLUSION.finditer(text[-_ENDING_CHARS:])]
    return terms_of(marked[-1]) & answer.said if marked else frozenset()


def _figure_features(table: FeatureTable) -> None:
    said_later: set[str] = set()
    first = None
    for node in reversed(table.agents):
        figures = {term for term in numbers_in(node.coined) if len(term) > 1 and term in node.prose_terms}
        table.set(node.position, "coins_figures", log1p(len(figures)))
        if not node.actions and node is not table.agents[0] and (relied_on := figures & said_later):
            first = node.position, max(sorted(relied_on), key=len)
        said_later |= node.said
    if first:
        table.set(first[0], "first_unsourced", term=first[1])
