"""The steps that could be critical, and their features."""

from typing import NamedTuple

from rootstep.diagnosis.flow import Flow
from rootstep.diagnosis.lifecycle import TracedError
from rootstep.model import Signal


class TracedRun(NamedTuple):
    """What the features are read from."""

    flow: Flow
    errors: list[TracedError]
    signals: list[Signal]


class FeatureTable:
    def __init__(self, case: TracedRun) -> None:
        flow = case.flow
        origins = {error.origin for error in case.errors}
        acted = next(
            (node.position for node in flow.nodes if node.step.role == "agent"), len(flow.links.nodes)
        )
        self.nodes = [
            node
            for node in flow.nodes
            if node.position in origins
            or (
                node.step.role in ("agent", "user")
                and node.position >= acted
                and node.step.kind != "submission"
            )
        ]
        self.agents = [n for n in self.nodes if n.step.role == "agent" and n.step.kind != "bookkeeping"]
        """The steps in which an agent does its own work."""
        self.rows: dict[int, dict[str, float]] = {node.position: {} for node in self.nodes}
        """By position, the features that are not zero."""
        self.terms: dict[tuple[int, str], str] = {}
        """By position and feature, the term that it rests on, for quoting."""

    def set(self, position: int, feature: str, value: float = 1.0, term: str | None = None) -> None:
        if value and (row := self.rows.get(position)) is not None:
            row[feature] = float(value)
            if term:
                self.terms[position, feature] = term
