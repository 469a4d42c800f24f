"""Measures each kind of finding: whether it is commoner in failures, and right where it is ranked first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import MAX_TWINS, Twin, as_twin, diagnose, kinds, twin_key
from rootstep.insights.intervals import wilson_interval
from rootstep.model import Run
from rootstep.settings import Settings

_FEWEST_RUNS = 10
_FEWEST_LABELS = 5
_USUALLY = 0.7


class Standing(Struct, frozen=True):
    """One kind's findings, apart by whether they can make a run `located`."""

    kind: str
    locates: bool | None
    """None if the kind was never found."""
    failed: int
    succeeded: int
    """The runs in which one stands unrepaired."""
    right: int
    labelled: int
    """The labelled runs in which one is at the critical step."""
    measured: Literal["proof", "lead", "too few"]
    """What these counts allow it to be."""


class Standings(NamedTuple):
    failed: int
    succeeded: int
    rows: list[Standing]


def standings(labelled: Sequence[tuple[Run, Sequence[int]]], settings: Settings) -> Standings:
    """A row or two for every kind. Each run comes with its labelled steps, if it has any."""
    known = [(replace(run, outcome="failed") if right else run, right) for run, right in labelled]
    known = [(run, right) for run, right in known if run.outcome != "unknown" and run.replay_of is None]
    runs = [run for run, _ in known]
    counts: defaultdict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    successes: defaultdict[str | None, list[Twin]] = defaultdict(list)
    for run in runs:
        if run.outcome == "succeeded" and (key := twin_key(run)):
            successes[key].append(as_twin(run, settings))
    for real, right in known:
        # Told that a run succeeded, some detectors keep quiet. So every run is diagnosed as a failure.
        run = replace(real, outcome="failed")
        others = (twin for twin in successes[twin_key(run)] if (twin.id, twin.source) != (run.id, run.source))
        twins = sorted(others, key=lambda twin: twin.agent != run.agent)[:MAX_TWINS]
        # Twins would steer the ranking, and so flatter the detectors. They serve their own kinds alone.
        for used in [(), twins] if twins else [()]:
            diagnosis = diagnose(run, twins=used, settings=settings)
            standing = (f for error in diagnosis.errors if error.state != "repaired" for f in error.findings)
            found = [finding for finding in standing if (finding.source == "twin") == bool(used)]
            for row in {(f.kind, f.locates) for f in found}:
                counts[row][real.outcome] += 1
            for row in {(f.kind, f.locates) for f in found if right and f.step == diagnosis.critical_step}:
                counts[row].update(labelled=1, right=int(diagnosis.critical_step in right))
    failed = sum(run.outcome == "failed" for run in runs)
    table = Standings(failed, len(runs) - failed, [])
    for name in sorted(kinds()):
        ways: list[bool | None] = [way for way in (True, False) if (name, way) in counts]
        for locates in ways or [None]:
            own = counts[name, bool(locates)]
            numbers = (own["failed"], own["succeeded"], own["right"], own["labelled"])
            table.rows.append(Standing(name, locates, *numbers, _measured(own, failed, table.succeeded)))
    return table


def _measured(own: Counter[str], failed: int, succeeded: int) -> Literal["proof", "lead", "too few"]:
    if own["labelled"] >= _FEWEST_LABELS and own["right"] < _USUALLY * own["labelled"]:
        return "lead"
    if own["failed"] + own["succeeded"] < _FEWEST_RUNS or not (failed and succeeded):
        return "too few"
    # Were it as common in both, this share of the runs that hold it would be failures.
    holding = own["failed"] + own["succeeded"]
    if wilson_interval(own["failed"] / holding, holding).low <= failed / (failed + succeeded):
        return "lead"
    return "proof" if own["labelled"] >= _FEWEST_LABELS else "too few"
