"""How a step talks: deciding, assuming, doubting or giving up."""

from math import log1p

from rootstep.diagnosis.features.table import FeatureTable, TracedRun
from rootstep.language import agent_says

REASONS: dict[str, str | None] = {
    "decides": None,
    "concludes": None,
    "assumes": "",
    "doubts": None,
    "gives_up": "",
    "asks": None,
}
"""Wording is no reason to give. An empty one still picks the quote, which speaks for itself."""

_ALL_CUES = frozenset[str]().union(*agent_says.STANCES.values())


def add_features(case: TracedRun, table: FeatureTable) -> None:
    own = _ALL_CUES - case.flow.links.task_terms
    for node in table.agents:
        if said := own & node.prose_terms:
            for feature, cues in agent_says.STANCES.items():
                if hits := cues & said:
                    table.set(node.position, feature, log1p(len(hits)), min(hits))
        table.set(node.position, "asks", "?" in node.step.prose)
