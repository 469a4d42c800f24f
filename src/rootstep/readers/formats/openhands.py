"""OpenHands conversations of both generations: event lists, event folders and evaluation output."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from rootstep.errors import InputError, RootstepError
from rootstep.model import Failure, Gap, Json, Run, Step
from rootstep.model.fields import as_bool, as_dict, as_list, as_str, as_string, dig
from rootstep.readers.document import Document
from rootstep.readers.logs import openhands_v0, openhands_v1
from rootstep.readers.logs.runs import whole_run
from rootstep.readers.logs.thread import lines_of
from rootstep.readers.swebench import with_report

NAME = "openhands"

_EVENT_FILE = re.compile(r"(?:event-)?(\d{1,9})(?:-[\w-]+)?\.json")
_FAILED_STATES = ("error", "stuck")


def recognises(document: Document) -> bool:
    return _is_base_state(document.first) or document.any_entry(
        lambda entry: _is_event(entry) or any(map(_is_event, _listed_events(entry)[:20]))
    )


def read(document: Document) -> Iterator[Run]:
    if _is_base_state(document.first):
        events = _folder_events(document, document.nearby("events/*.json"))
        yield _run(document, events, document.first, Path(document.source).absolute().parent.name)
    elif _is_event_file(document):
        if document.given or _leads_folder(document):
            yield _read_from_event_file(document)
    elif document.any_entry(_is_event):
        events = lines_of(document) if document.lines else document.entries
        yield _run(document, events, {}, document.stem)
    else:
        yield from document.read_each(document.entries, lambda entry, name: _evaluated(document, entry, name))


def _is_event(value: Json) -> bool:
    return openhands_v0.is_event(value) or openhands_v1.is_event(value)


def _is_base_state(value: Json) -> bool:
    state = as_dict(value)
    return {"id", "agent", "max_iterations"} <= state.keys() and isinstance(state["agent"], dict)


def _listed_events(entry: Json) -> list[Json]:
    """The events in evaluation output or in a server's reply. The oldest output has them in pairs."""
    listed = (as_list(dig(entry, key)) for key in ("history", "trajectory", "events", "items"))
    return [each for item in next(filter(None, listed), []) for each in (as_list(item) or [item])]


def _is_event_file(document: Document) -> bool:
    named = _EVENT_FILE.fullmatch(Path(document.source).name) is not None
    return named and not document.lines and _is_event(document.first)


def _index(path: Path) -> int | None:
    match = _EVENT_FILE.fullmatch(path.name)
    return int(match[1]) if match else None


def _leads_folder(document: Document) -> bool:
    """Whether this event reads its folder: it is the first, and there is no base state to do so."""
    own = _index(Path(document.source)) or 0
    state = document.open("../base_state.json")
    if (state and _is_base_state(state.first)) or document.open(f"{own - 1}.json"):
        return False
    earlier = (path for path in document.nearby("*.json") if (n := _index(path)) is not None and n < own)
    return not any(file and _is_event(file.first) for file in map(document.open, earlier))


def _read_from_event_file(document: Document) -> Run:
    path = Path(document.source).absolute()
    folder = path.parent.parent if path.parent.name == "events" else path.parent
    events = _folder_events(document, [Path(path.name), *document.nearby("*.json")])
    return _run(document, events, {}, folder.name)


def _folder_events(document: Document, paths: list[Path]) -> list[Json]:
    """The events in order, with None for a file that cannot be read, or for a hole in their numbers."""
    numbered = {index: path for path in paths if (index := _index(path)) is not None}
    if not numbered:
        raise InputError(document.source, "the conversation's `events` folder is missing or empty")
    events: list[Json] = []
    for index in sorted(numbered):
        if index and index - 1 not in numbered and numbered[index].name.startswith("event-"):
            events.append(None)
        file = document.open(numbered[index])
        events.append(file and file.first)
    return events


def _run(document: Document, events: list[Json], state: dict[str, Json], fallback_id: str) -> Run:
    is_sdk = any(map(openhands_v1.is_event, events))
    log = openhands_v1.EventLog(events, state) if is_sdk else openhands_v0.ActionLog(events)
    thread, status = log.thread, log.status
    if patch := as_string(dig(state, "test_result", "git_patch") or state.get("git_patch")):
        thread.add(Step(0, "", "tool", patch, kind="submission"))
    elif status == "running" and not state.get("error"):
        reason = "the conversation was still running at its last event"
        thread.add_gap(
            Gap("unfinished", reason=reason, remedy="Save the events after the conversation ends.")
        )
    run_id = as_str(state.get("instance_id")) or as_str(state.get("id")) or fallback_id
    model = dig(state, "agent", "llm", "model") or dig(state, "metadata", "llm_config", "model")
    model = model or dig(state, "metadata", "llm", "model")
    run = whole_run(thread, Run(run_id, document.source, (), agent=as_str(model)))
    if status in _FAILED_STATES:
        failure = run.failure or Failure(f"The conversation ended in the state `{status}`.", status)
        return replace(run, outcome="failed", failure=failure)
    return run


def _evaluated(document: Document, entry: Json, fallback_id: str) -> Run:
    """The run of one instance in an evaluation's `output.jsonl`."""
    record = as_dict(entry)
    run = _run(document, _listed_events(record), record, fallback_id)
    error = as_str(record.get("error"))
    if not run.steps and not error:
        raise RootstepError("a conversation has no events")
    run = replace(
        run,
        task=as_str(dig(record, "instance", "problem_statement")) or run.task,
        task_id=as_str(record.get("instance_id")),
        suite=as_str(dig(record, "metadata", "dataset")),
        failure=run.failure or (Failure(error) if error else None),
    )
    places = (record.get("report"), dig(record, "test_result", "report"), record.get("test_result"), record)
    resolved = next((v for place in places if (v := as_bool(dig(place, "resolved"))) is not None), None)
    if resolved is not None:
        return replace(run, outcome="succeeded", failure=None) if resolved else replace(run, outcome="failed")
    return with_report(run, document) if len(document.entries) == 1 else run
