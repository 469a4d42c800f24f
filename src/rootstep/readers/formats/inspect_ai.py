"""Inspect AI logs, as `.eval` archives and as JSON. Each epoch of each sample is a run."""

from collections.abc import Iterator

from msgspec.structs import replace

from rootstep.errors import InputError, RootstepError
from rootstep.messages import content_text
from rootstep.model import Failure, Json, Run
from rootstep.model.fields import (
    as_bool,
    as_dict,
    as_dicts,
    as_float,
    as_int,
    as_list,
    as_str,
    as_string,
    dig,
)
from rootstep.readers.document import Document, as_input_error
from rootstep.readers.logs.archive import Archive
from rootstep.readers.logs.inspect_sample import SampleReader
from rootstep.readers.logs.runs import whole_run
from rootstep.readers.logs.thread import join_lines
from rootstep.readers.verdicts import score_outcome

NAME = "inspect"

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_HEADERS = ("header.json", "_journal/start.json")
_NO_SAMPLES = "the log holds no samples. Run the evaluation without --no-log-samples"


def recognises(document: Document) -> bool:
    if document.data.startswith(b"PK\x03\x04"):
        # Names are stored uncompressed, so an archive that was cut short is still known for what it is.
        return any(name.encode() in document.data for name in _HEADERS) and b"_journal/" in document.data
    log = as_dict(document.first)
    return "version" in log and "task" in as_dict(log.get("eval"))


def read(document: Document) -> Iterator[Run]:
    if document.data.startswith(b"PK"):
        return _read_archive(document)
    log = as_dict(document.first)
    if not as_list(log.get("samples")):
        raise InputError(document.source, _NO_SAMPLES)
    return document.read_each(log["samples"], lambda sample, _: _run(document, log, sample))


def _read_archive(document: Document) -> Iterator[Run]:
    archive = Archive(document.source, document.data)
    header = next((archive.read_json(name) for name in _HEADERS if name in archive.names), None)
    samples = sorted(name for name in archive.names if name.startswith("samples/") and name.endswith(".json"))
    if not samples:
        raise InputError(document.source, _NO_SAMPLES)
    for name in samples:
        try:
            run = _run(document, as_dict(header), archive.read_json(name))
        except (RootstepError, RecursionError) as error:
            document.on_error(as_input_error(error, document.source))
        else:
            yield run


def _run(document: Document, log: dict[str, Json], sample: Json) -> Run:
    if not isinstance(sample, dict):
        raise RootstepError("a sample is not a JSON object")
    sample_id = as_string(sample.get("id"))
    suite = as_str(dig(log, "eval", "task"))
    # The first scorer is the one that Inspect leads with.
    verdict = as_dict(next(iter(as_dict(sample.get("scores")).values()), None))
    score = _score(verdict.get("value"))
    failure = _failure(sample)
    outcome = score_outcome(score)
    if score is None and failure is not None and failure.code == "error":
        outcome = "failed"
    header = Run(
        f"{sample_id}_epoch_{as_int(sample.get('epoch')) or 1}",
        document.source,
        (),
        outcome=outcome,
        score=score,
        task=_task(sample.get("input")),
        task_id=sample_id or None,
        suite=suite,
        agent=as_str(dig(log, "eval", "model")),
        expected=join_lines(content_text(sample.get("target")), as_string(verdict.get("explanation")))
        or None,
    )
    run = whole_run(SampleReader(sample).read(), header)
    return replace(run, failure=None if outcome == "succeeded" else failure or run.failure)


def _task(given: Json) -> str | None:
    """A sample's request. In a list it is the user's last message, as those before it are examples."""
    asked = [message.get("content") for message in as_dicts(given) if message.get("role") == "user"]
    return content_text(asked[-1]) if asked else as_str(given)


def _score(value: Json) -> float | None:
    """Return a grade as a number. Several values count if they agree."""
    values = value.values() if isinstance(value, dict) else as_list(value) or [value]
    grades = set(map(_grade, values))
    return grades.pop() if len(grades) == 1 else None


def _grade(value: Json) -> float | None:
    flag = as_bool(value)
    return _GRADES.get(as_string(value), as_float(value) if flag is None else float(flag))


def _failure(sample: dict[str, Json]) -> Failure | None:
    if error := sample.get("error"):
        message = as_string(dig(error, "message") or error)
        return Failure(message, "cancelled" if message.startswith("CancelledError") else "error")
    if limit := as_dict(sample.get("limit")):
        kind = as_string(limit.get("type"))
        return Failure(f"The sample reached its {kind} limit of {limit.get('limit')}.", f"{kind}_limit")
    return None
