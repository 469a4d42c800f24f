"""Runs with their labels, opinions and saved diagnoses, in one SQLite file. It diagnoses nothing.

`database` opens the file and `migrations` shapes it. `Store` keeps runs, `summaries` lists them, and `labels`
holds what people said of them, which `anchors` ties to steps. Runs come in from `files`, by way of
`revisions`, or as spans through the `inbox` and `assembly`. They go out again as `slices`. `replays` ties a
replay to its original.
"""

from rootstep.store.labels import LabelVerdict, SavedLabel
from rootstep.store.store import NoSuchRun, Store
from rootstep.store.summaries import SORTS, Query, Summary

__all__ = ["SORTS", "LabelVerdict", "NoSuchRun", "Query", "SavedLabel", "Store", "Summary"]
