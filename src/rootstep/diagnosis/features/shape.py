"""Position and length. They help to rank, and are never presented as evidence."""

from math import log1p, sqrt

from rootstep.diagnosis.features.table import FeatureTable, TracedRun

REASONS: dict[str, str | None] = dict.fromkeys(
    ("position", "middle", "turn", "first", "last", "length", "longest", "by_user")
)


def add_features(case: TracedRun, table: FeatureTable) -> None:
    lengths = [log1p(len(node.step.text)) for node in table.nodes]
    mean = sum(lengths) / len(lengths)
    spread = sqrt(sum((length - mean) ** 2 for length in lengths) / len(lengths)) or 1.0
    for index, (node, length) in enumerate(zip(table.nodes, lengths, strict=True)):
        place = index / max(1, len(lengths) - 1)
        row = table.rows[node.position]
        row.update(position=place, middle=4 * place * (1 - place), length=(length - mean) / spread)
        if node.step.role == "user":
            row["by_user"] = 1.0
    for turn, node in enumerate(table.agents):
        table.set(node.position, "turn", log1p(turn))
    if table.agents:
        table.set(table.agents[0].position, "first")
        table.set(table.agents[-1].position, "last")
        table.set(max(table.agents, key=lambda node: len(node.step.text)).position, "longest")
