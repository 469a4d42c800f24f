"""A run's coverage, in short and in full."""

from collections.abc import Sequence

from msgspec.structs import replace

from rootstep.coverage.conclusion import conclude, conclusion_layer
from rootstep.coverage.content import content_layer, turn_rows
from rootstep.coverage.delivery import delivery_layer, traced_deliveries
from rootstep.coverage.gaps import find_gaps
from rootstep.coverage.material import follow_material
from rootstep.coverage.protocol import call_rows, protocol_layer
from rootstep.coverage.query import query_layer
from rootstep.coverage.reconcile import SortedRecords, reconcile, sort_records
from rootstep.coverage.records import RecordSource
from rootstep.errors import RootstepError
from rootstep.links import Links, link
from rootstep.model import Coverage, Run
from rootstep.model.coverage import CoverageReport
from rootstep.redaction import Redactor, redact_run
from rootstep.settings import Settings


def summarise(run: Run, links: Links) -> Coverage:
    """The gaps, and the state of each layer in a line."""
    report = _report(run, links, None)
    return Coverage(report.gaps, report.layers)


def assess(
    run: Run,
    *,
    records: RecordSource | None = None,
    scope: str | None = None,
    materials: Sequence[str] = (),
    settings: Settings | None = None,
) -> CoverageReport:
    """The five layers with their evidence, set beside the owners' records where those are given.

    `scope` is the tenant, user or project for which the run acted, where its trace does not say.
    Each of `materials` is a text to look for in the inputs of later model requests. The report is redacted.
    """
    settings = settings or Settings()
    if not all(text.strip() for text in materials):
        raise RootstepError("the material to look for is empty")
    if records is None and not materials:
        run = redact_run(run, settings.redaction)
        return _report(run, link(run, settings), None)
    run = replace(run, capture=replace(run.capture, scope=run.capture.scope or scope))
    # Scopes are told apart before redaction, which may hide them. The rest is redacted in one go, so that
    # a secret gets one placeholder on every side.
    given = sort_records(run, list(records.records_for(run)) if records else [])
    hidden, own, unplaced, texts = Redactor(settings.redaction).value(
        (run, given.own, given.unplaced, [*materials])
    )
    report = _report(
        hidden, link(hidden, settings), SortedRecords(own, unplaced, given.other_scope) if records else None
    )
    # A run that came already redacted holds other placeholders, so a text with a secret cannot be ruled out.
    followed = (
        follow_material(text, hidden, report.gaps, own, comparable=text == raw or hidden is not run)
        for raw, text in zip(materials, texts, strict=True)
    )
    return replace(report, materials=tuple(followed))


def _report(run: Run, links: Links, records: SortedRecords | None) -> CoverageReport:
    gaps = find_gaps(run)
    turns = turn_rows(run)
    calls = call_rows(run, gaps)
    conclusion = conclude(links, gaps)
    deliveries = traced_deliveries(links, calls, conclusion.step)
    if records is not None:
        deliveries = reconcile(links, calls, deliveries, records)
    return CoverageReport(
        run=run.id,
        source=run.source,
        format=run.format,
        gaps=gaps,
        layers=(
            query_layer(run, gaps),
            content_layer(turns, gaps),
            protocol_layer(calls, gaps),
            delivery_layer(deliveries),
            conclusion_layer(conclusion, run, gaps),
        ),
        turns=turns,
        calls=calls,
        deliveries=tuple(deliveries),
        conclusion=conclusion,
        other_scope_records=records.other_scope if records else 0,
    )
