"""Cuts a run down to the steps that reproduce its diagnosis."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import Weights, as_twin, diagnose
from rootstep.errors import RootstepError
from rootstep.links import Links, link
from rootstep.model import Capture, Diagnosis, Gap, Run, Step
from rootstep.redaction import redact_run
from rootstep.settings import Settings, load_settings

_MOST_TRIES = 100
"""Each try is a diagnosis. When they are used up the slice is still right, but may not be the smallest."""


class Slice(Struct, frozen=True):
    run: Run
    """The steps that were kept, under their own numbers, with a `left_out` gap for each stretch between."""
    twins: tuple[Run, ...]
    """The writes of the successful runs that the diagnosis cannot do without."""
    diagnosis: Diagnosis
    """Of the whole run."""


def slice_run(
    run: Run, *, twins: Sequence[Run] = (), settings: Settings | None = None, weights: Weights | None = None
) -> Slice:
    """Cut a run down to its task, its causal path and whatever else the same diagnosis needs."""
    settings = settings or load_settings()
    run = redact_run(run, settings.redaction)
    twins = [_writes_only(redact_run(twin, settings.redaction), settings) for twin in twins]
    whole = diagnose(run, twins=twins, settings=settings, weights=weights)
    if whole.critical_step is None:
        raise RootstepError(f"{run.id} has no critical step to slice around: {whole.summary}")

    def reproduces(part: Run, twins: Sequence[Run]) -> bool:
        contrasts = [as_twin(twin, settings) for twin in twins]
        found = diagnose(part, twins=contrasts, settings=settings, weights=weights)
        # Leaving out a value's source, or a repair, must not make up an error that the run never had.
        return _gist(found) == _gist(whole) and _standing(found) <= _standing(whole)

    closest = [twin for twin in twins if twin.id == whole.twin]
    needed = next((fewer for fewer in ([], closest) if reproduces(run, fewer)), twins)
    smallest = _fewest_steps(link(run, settings), whole, lambda part: reproduces(part, needed))
    return Slice(smallest, tuple(needed), whole)


def _fewest_steps(links: Links, whole: Diagnosis, reproduces: Callable[[Run], bool]) -> Run:
    """Drop ever shorter stretches of the steps off the path, for as long as the diagnosis stands."""
    run, error = links.run, whole.critical_error
    essential, units = _essential(run, whole), _units(links)
    kept = {number for unit in units if not essential.isdisjoint(unit) for number in unit}
    spare = [unit for unit in units if essential.isdisjoint(unit)]
    # An absence was established on the whole run, so what is left out is known not to hold its answer.
    hides = not (error and any(finding.absence for finding in error.findings))
    size, tries = len(spare), 0
    while size and spare:
        start = 0
        while start < len(spare) and tries < _MOST_TRIES:
            tries += 1
            fewer = spare[:start] + spare[start + size :]
            if reproduces(_only(run, kept.union(*fewer), hides=hides)):
                spare = fewer
            else:
                start += size
        size = (size + 1) // 2 if size > 1 else 0
    return _only(run, kept.union(*spare), hides=hides)


def _essential(run: Run, diagnosis: Diagnosis) -> set[int | None]:
    task = next((step.number for step in run.steps if step.role == "user" and not step.history), None)
    error = diagnosis.critical_error
    quoted = (quote.step for quote in error.evidence) if error else ()
    surfaced = run.failure.step if run.failure else None
    return {task, diagnosis.critical_step, diagnosis.surface_step, surfaced, *diagnosis.path, *quoted}


def _gist(diagnosis: Diagnosis) -> tuple[object, ...]:
    error = diagnosis.critical_error
    return diagnosis.verdict, diagnosis.critical_step, error and error.kind


def _standing(diagnosis: Diagnosis) -> set[tuple[str, int]]:
    unrepaired = (error for error in diagnosis.errors if error.state != "repaired")
    return {(finding.kind, finding.step) for error in unrepaired for finding in error.findings}


def _units(links: Links) -> list[set[int]]:
    """Return the sets of steps that stay or go together: a step's calls and their results."""
    units: list[set[int]] = []
    unit_at: list[set[int]] = []
    for node in links.nodes:
        callers = [action.position for action in node.answered if action.position < node.position]
        if not callers:
            units.append(set())
        unit_at.append(unit_at[callers[0]] if callers else units[-1])
        unit_at[-1].add(node.step.number)
    return units


def _left_out(run: Run, kept: set[int], *, hides: bool) -> Iterator[Gap]:
    for is_kept, stretch in groupby((step.number for step in run.steps), kept.__contains__):
        if not is_kept:
            numbers = list(stretch)
            yield Gap(
                "left_out",
                numbers[0],
                numbers[-1] if len(numbers) > 1 else None,
                reason="left out of the slice",
                size=len(numbers),
                unit="steps",
                hides=hides,
            )


def _only(run: Run, numbers: set[int], *, hides: bool = True) -> Run:
    gone, left_out = run.by_number.keys() - numbers, _left_out(run, numbers, hides=hides)
    return replace(
        run,
        source=PurePath(run.source).name,  # A bug report need not show its writer's folders.
        steps=tuple(_without_links_to(gone, step) for step in run.steps if step.number in numbers),
        gaps=(*(gap for gap in run.gaps if gap.hides or gap.step not in gone), *left_out),
        # The recorded requests would bring back every message that was left out.
        capture=Capture(run.capture.stages),
    )


def _without_links_to(gone: set[int], step: Step) -> Step:
    """Return the step without its links to those left out, which would read back as lost."""
    if step.declared is None:
        return step
    remaining = tuple(number for number in step.declared.depends_on if number not in gone)
    return replace(step, declared=replace(step.declared, depends_on=remaining))


def _writes_only(twin: Run, settings: Settings) -> Run:
    """Return what contrast uses of a successful run, or all of it where its writes need their context."""
    links = link(twin, settings)
    writes = {links.nodes[action.position].step.number for action in links.actions if action.changed_state}
    numbers = {number for unit in _units(links) if not writes.isdisjoint(unit) for number in unit}
    numbers = numbers or {step.number for step in twin.steps[-1:]}
    cut = replace(_only(twin, numbers), instructions=None)
    is_enough = as_twin(cut, settings).writes == as_twin(twin, settings).writes
    return cut if is_enough else _only(twin, set(twin.by_number))
