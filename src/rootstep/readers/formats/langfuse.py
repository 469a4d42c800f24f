"""Langfuse: downloads from its UI, batch exports, and the replies of its API."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_int, as_list, as_str, dig, pick
from rootstep.readers.document import Document
from rootstep.readers.spans import Telemetry, build_runs
from rootstep.readers.spans.attributes import as_records
from rootstep.readers.spans.dialects.langfuse import as_span
from rootstep.readers.spans.folder import with_other_files

NAME = "langfuse"


def recognises(document: Document) -> bool:
    return document.any_entry(lambda e: _is_page(e) or any(map(_is_observation, _observations(e)[:20])))


def read(document: Document) -> Iterator[Run]:
    entries = list(document.entries)
    if any(map(_is_page, entries)) and not document.given:
        # A run may straddle two pages, so the folder's first page reads them all.
        name = Path(document.source).name
        others = document.nearby("*.json*")
        if any(_pages_in(document, path) for path in reversed(others) if path.name < name):
            return
        entries += (page for path in others if path.name > name for page in _pages_in(document, path))
    complete = _all_pages([as_dict(entry["meta"]) for entry in entries if _is_page(entry)])
    found = _telemetry(entries)
    if complete is None:
        found = with_other_files(document, found, _if_export)
    yield from build_runs(found, document.source, complete)


def _if_export(document: Document) -> Telemetry:
    return _telemetry(document.entries if recognises(document) and not document.any_entry(_is_page) else [])


def _telemetry(entries: list[Json]) -> Telemetry:
    traces = [as_dict(dig(entry, "trace") or entry) for entry in entries if dig(entry, "observations")]
    traces += (as_dict(entry["trace"]) for entry in entries if dig(entry, "trace", "observations"))
    return spans_from(
        (observation for entry in entries for observation in _observations(entry)),
        traces=traces,
        scores=(score for holder in (*entries, *traces) for score in as_list(dig(holder, "scores"))),
    )


def spans_from(
    observations: Iterable[Json], *, traces: Iterable[Json] = (), scores: Iterable[Json] = ()
) -> Telemetry:
    """Returns the spans and scores in the API's records, or the client's dumps of them."""
    by_id = {as_str(trace.get("id")): trace for trace in as_records(traces)}
    spans = (
        as_span(observation, by_id.get(as_str(pick(observation, "traceId", "trace_id")), {}))
        for observation in as_records(observations)
    )
    return Telemetry(list(filter(None, spans)), scores=_trace_scores(as_records(scores)))


def scored_trace(score: dict[str, Json]) -> str | None:
    subject = as_dict(score.get("subject"))
    return as_str(pick(score | subject, "traceId", "trace_id") or subject.get("id"))


def _trace_scores(scores: Iterable[dict[str, Json]]) -> dict[str, dict[str, Json]]:
    values: dict[str, dict[str, Json]] = {}
    for score in sorted(scores, key=lambda score: as_str(score.get("timestamp")) or ""):
        trace_id = scored_trace(score)
        categorical = pick(score, "dataType", "data_type") == "CATEGORICAL"
        value = pick(score, *(("stringValue", "string_value") if categorical else ()), "value")
        if trace_id and (name := as_str(score.get("name"))):
            values.setdefault(trace_id, {})[name] = value
    return values


def _observations(entry: Json) -> list[Json]:
    if _is_observation(entry):
        return [entry]
    holders = (dig(entry, "observations"), dig(entry, "trace", "observations"), dig(entry, "data"))
    return [observation for holder in holders for observation in as_list(holder)]


def _is_observation(record: Json) -> bool:
    fields = as_dict(record)
    kind = fields.get("type")
    spelt = {"traceId", "startTime"} <= fields.keys() or {"trace_id", "start_time"} <= fields.keys()
    return spelt and isinstance(kind, str) and kind.isupper()


def _is_page(entry: Json) -> bool:
    if not isinstance(dig(entry, "data"), list) or not isinstance(dig(entry, "meta"), dict):
        return False
    return not entry["data"] or any(map(_is_observation, entry["data"][:20]))


def _pages_in(document: Document, path: Path) -> list[Json]:
    other = document.open(path)
    return list(filter(_is_page, other.entries)) if other else []


def _all_pages(metas: list[dict[str, Json]]) -> bool | None:
    if not metas:
        return None
    if total := max(as_int(pick(meta, "totalPages", "total_pages")) or 0 for meta in metas):
        return len({as_int(meta.get("page")) for meta in metas}) >= total
    return any(not meta.get("cursor") for meta in metas)
