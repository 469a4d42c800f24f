"""Everything that is found in a run before any of it is weighed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from rootstep.coverage import hiding, summarise
from rootstep.diagnosis.contrast import Twin, as_twin, contrast
from rootstep.diagnosis.detector import Kind
from rootstep.diagnosis.flow import Flow
from rootstep.diagnosis.scan import Scan
from rootstep.links import Links
from rootstep.model import Coverage, Finding, Gap, Run
from rootstep.settings import Settings


@dataclass(slots=True)
class Analysis:
    run: Run
    flow: Flow
    coverage: Coverage
    findings: list[Finding]
    """Another source, such as a language model, may add its own before the run is concluded."""
    withheld: list[tuple[Finding, Gap]]
    """The findings that rest on absence, each with a gap that could hide the evidence."""
    twin: Twin | None
    warnings: list[str]


def analyse(
    run: Run, twins: Iterable[Run | Twin] = (), settings: Settings | None = None, extra: Iterable[Kind] = ()
) -> Analysis:
    """Scan a run. `extra` are kinds to look for beside the installed ones."""
    settings = settings or Settings()
    scan = Scan(run, settings, extra)
    for step in run.steps:
        scan.add(step)
    scan.finish()
    found, closest, flow = scan.findings, None, Flow(scan.links)
    if run.outcome != "succeeded" and (others := _successes(scan.links, twins, settings)):
        divergences, closest, flow.vouched = contrast(scan.links, others)
        if run.outcome == "unknown":  # It may have succeeded in a way of its own.
            divergences = [replace(finding, proof=False) for finding in divergences]
        if divergences:  # Twins show which write is wrong, so there is no need to guess.
            found = [finding for finding in found if finding.traits.role != "guess"]
        found += (finding for finding in divergences if finding.kind not in settings.detectors.off)
    coverage = summarise(run, scan.links)
    analysis = Analysis(run, flow, coverage, [], [], closest, list(scan.crashes.values()))
    # Protocol events show that a call happened. They hold no content that a value could have come from.
    hide_values = _earliest([gap for gap in coverage.gaps if gap.kind != "event_limit"])
    hide_actions = _earliest(coverage.gaps)
    for finding in found:
        if run.by_number[finding.step].history:
            continue
        gaps = hide_values if finding.values else hide_actions
        # A source or a check would have come before the step. An action that never came could be anywhere.
        until = None if finding.traits.omission else finding.step
        before = (gap for gap in gaps if (gap.kind, gap.step) != ("missing_result", until))
        if finding.stands == "unverifiable":
            analysis.withheld.append((finding, Gap("missing_value")))
        elif finding.absence and (gap := hiding(before, None, until)):
            analysis.withheld.append((finding, gap))
        elif finding.stands == "shown":
            analysis.findings.append(finding)
    return analysis


def _successes(links: Links, twins: Iterable[Run | Twin], settings: Settings) -> list[Twin]:
    run = links.run
    usable = (twin for twin in twins if isinstance(twin, Twin) or twin.outcome != "failed")
    others = (twin for twin in usable if (twin.id, twin.source) != (run.id, run.source))
    found = (twin if isinstance(twin, Twin) else as_twin(twin, settings) for twin in others)
    return [twin for twin in found if run.task_id is not None or not twin.may_have_served_another(links)]


def _earliest(gaps: Sequence[Gap]) -> list[Gap]:
    """Every search starts at the first step, so the first gap with a place and one without stand for all."""
    placed, unplaced = (gap for gap in gaps if gap.step is not None), (g for g in gaps if g.step is None)
    return [gap for kind in (placed, unplaced) if (gap := hiding(kind, None, None))]
