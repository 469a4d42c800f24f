"""What the ranking knows about each step, in groups that can be measured apart."""

from rootstep.diagnosis.features import actions, errors, patch, provenance, shape, wording
from rootstep.diagnosis.features.table import FeatureTable, TracedRun

__all__ = ["GROUPS", "REASONS", "FeatureTable", "TracedRun", "describe"]

GROUPS = {
    "shape": shape,
    "actions": actions,
    "errors": errors,
    "provenance": provenance,
    "patch": patch,
    "wording": wording,
}

REASONS = {name: reason for group in GROUPS.values() for name, reason in group.REASONS.items()}
"""Every feature, with how it is put to a user. None for those that are never presented as evidence."""


def describe(case: TracedRun) -> FeatureTable:
    table = FeatureTable(case)
    if table.rows:
        for group in GROUPS.values():
            group.add_features(case, table)
    return table
