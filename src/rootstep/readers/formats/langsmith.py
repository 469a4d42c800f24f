"""LangSmith runs: exports, API pages, run trees, and the posts and patches that its SDK sends."""

from collections.abc import Iterable, Iterator

from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_list, as_str, dig, pick
from rootstep.readers.document import Document
from rootstep.readers.spans import Telemetry, build_runs
from rootstep.readers.spans.attributes import as_records
from rootstep.readers.spans.dialects.langsmith import as_span
from rootstep.readers.spans.folder import with_other_files

NAME = "langsmith"

_HOLDERS = ("post", "patch", "runs")


def recognises(document: Document) -> bool:
    return document.any_entry(lambda entry: any(map(_is_run, _records(entry)[:20])))


def read(document: Document) -> Iterator[Run]:
    pages = [entry["cursors"] for entry in document.entries if isinstance(dig(entry, "cursors"), dict)]
    found = with_other_files(document, _telemetry(document), _if_langsmith)
    complete = any(not cursors.get("next") for cursors in pages) if pages else None
    return build_runs(found, document.source, complete)


def _telemetry(document: Document) -> Telemetry:
    return spans_from(record for entry in document.entries for record in _records(entry))


def _if_langsmith(document: Document) -> Telemetry:
    return _telemetry(document) if recognises(document) else Telemetry()


def spans_from(records: Iterable[Json]) -> Telemetry:
    """Returns the spans and scores in LangSmith's records, or the client's dumps of them."""
    merged = _merged(as_records(records))
    _fill_trace_ids(merged)
    scores: dict[str, dict[str, Json]] = {}
    for record in merged.values():
        for name, statistics in as_dict(record.get("feedback_stats")).items():
            scores.setdefault(record["trace_id"], {})[name] = _feedback(as_dict(statistics))
    return Telemetry(list(filter(None, map(as_span, merged.values()))), scores=scores)


def _is_run(record: Json) -> bool:
    fields = as_dict(record)
    return ("run_type" in fields or "dotted_order" in fields) and ("id" in fields or "run_id" in fields)


def _records(entry: Json) -> list[Json]:
    return [record for key in _HOLDERS for record in as_list(dig(entry, key))] or [entry]


def _merged(records: Iterable[dict[str, Json]]) -> dict[str, dict[str, Json]]:
    """Each run once. Its post and patch may come in either order, so an empty field replaces nothing."""
    merged: dict[str, dict[str, Json]] = {}
    pending = list(records)
    for record in pending:
        run_id = as_str(pick(record, "id", "run_id"))
        if run_id is not None:
            merged.setdefault(run_id, {}).update((key, value) for key, value in record.items() if value)
            pending += (
                as_dict(child) | {"parent_run_id": run_id} for child in as_list(record.get("child_runs"))
            )
    return merged


def _fill_trace_ids(runs: dict[str, dict[str, Json]]) -> None:
    """Gives each run the id of its root, which older records leave to be found through their parents."""
    for run_id in runs:
        path: dict[str, None] = {}
        top = run_id
        while top in runs and top not in path and not as_str(runs[top].get("trace_id")):
            path[top] = None
            top = as_str(runs[top].get("parent_run_id")) or top
        trace_id = as_str(dig(runs, top, "trace_id")) or top
        for member in (run_id, *path):
            runs[member]["trace_id"] = trace_id


def _feedback(statistics: dict[str, Json]) -> Json:
    """The mean of a numeric score, or the one category that was given."""
    categories = list(as_dict(statistics.get("values")))
    return categories[0] if statistics.get("avg") is None and len(categories) == 1 else statistics.get("avg")
