"""LangSmith, through its client, with the client's tracing queue and exporters off."""

import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from http import HTTPStatus
from typing import ClassVar, TypeAlias
from urllib.parse import quote

from rootstep.errors import RootstepError, needs_extra
from rootstep.model import Json
from rootstep.model.fields import as_dict, as_list, dig, without_nulls
from rootstep.platforms.notes import NOTE_NAME, Note, stable_id
from rootstep.platforms.platform import Page, Pushed
from rootstep.platforms.server import PlatformError, Server, silenced
from rootstep.readers.formats.langsmith import spans_from
from rootstep.store.store import batched

with needs_extra("langsmith"):
    from langsmith import Client
    from langsmith.schemas import Feedback, TracerSession
    from langsmith.utils import LangSmithNotFoundError, get_tracer_project
    from urllib3.util import Retry

_Reply: TypeAlias = tuple[list[Json], str | None]
"""A page's records, and the cursor of the next."""

_FIELDS = (
    *("id", "trace_id", "parent_run_ids", "name", "run_type", "status", "error", "start_time", "end_time"),
    *("inputs", "outputs", "extra", "prompt_tokens", "completion_tokens", "total_cost", "feedback_stats"),
)
_RUNS_A_PAGE = 1000
_MOST_QUERIES, _WITHIN_S = 15, 10
_RUNS_A_QUERY = 50
_WIDEST_WINDOW = timedelta(days=400)


class LangSmith:
    """A LangSmith project. Its API calls a span a run, and a project a session."""

    NAME: ClassVar[str] = "langsmith"

    def __init__(self, url: str | None, project: str | None) -> None:
        self._project_name = project or get_tracer_project() or "default"
        try:
            with silenced():
                self._client = Client(
                    url,
                    retry_config=Retry(0, raise_on_status=False),
                    auto_batch_tracing=False,
                    tracing_mode="langsmith",
                    tracing_sampling_rate=1,  # The client samples feedback too.
                    disable_prompt_cache=True,
                )
        except Exception as error:
            cause = f"LangSmith's client refuses its settings ({type(error).__name__})"
            raise RootstepError(f"{cause}. Check the LANGSMITH_ variables") from None
        self.server = Server(
            "LangSmith", self._client.api_url, "LANGSMITH_API_KEY and LANGSMITH_WORKSPACE_ID"
        )
        self.source = f"{self.NAME}://{self.server.host}/{quote(self._project_name, safe='')}"
        self._has_v2 = True
        self._answered: deque[float] = deque(maxlen=_MOST_QUERIES)

    def connect(self) -> None:
        project = self.server.ask(self._read_project)
        if project is None:
            advice = "Give --project, or set LANGSMITH_PROJECT"
            raise PlatformError(f"{self.server} has no project `{self._project_name}`. {advice}")
        self._project_id = str(project.id)

    def close(self) -> None:
        self._client.close()

    def pages(self, since: datetime | None, score_name: str) -> Iterator[Page]:
        return self._pages(since, None)

    def trace(self, trace_id: str, score_name: str) -> Iterator[Page]:
        with suppress(ValueError):  # Only a UUID can name a trace.
            return self._pages(None, str(uuid.UUID(trace_id)))
        return iter(())

    def push(self, notes: Sequence[Note]) -> Iterator[Pushed]:
        ours: dict[str, list[Feedback]] = {}
        for some in batched((run for note in notes for run in _runs(note)), _RUNS_A_QUERY):
            for feedback in self.server.ask(partial(self._our_feedback, some)):
                ours.setdefault(str(feedback.run_id), []).append(feedback)
        for note in notes:
            yield self._push(note, [feedback for run in _runs(note) for feedback in ours.get(run, ())])

    def _read_project(self) -> TracerSession | None:
        try:
            project: TracerSession = self._client.read_project(project_name=self._project_name)
        except LangSmithNotFoundError as error:
            if error.__context__:  # The route is unknown, not the project.
                raise
            return None
        return project

    def _pages(self, since: datetime | None, trace_id: str | None) -> Iterator[Page]:
        pages = self.server.follow(partial(self._query, since, trace_id))
        return (Page(spans_from(records)) for records in pages)

    def _query(self, since: datetime | None, trace_id: str | None, cursor: str | None) -> _Reply:
        if self._has_v2:
            ask = self.server.ask if cursor else self.server.find
            if reply := ask(partial(self._query_v2, since, trace_id, cursor)):
                return reply
            self._has_v2 = False
        return self.server.ask(partial(self._query_v1, since, trace_id, cursor))

    @cached_property
    def _now(self) -> datetime:
        """One moment for all pages, as a cursor belongs to its query."""
        return datetime.now(UTC)

    def _query_v2(self, since: datetime | None, trace_id: str | None, cursor: str | None) -> _Reply:
        earliest = self._now - _WIDEST_WINDOW
        query = {
            "project_ids": [self._project_id],
            "min_start_time": max(since or earliest, earliest).isoformat(),
            "max_start_time": self._now.isoformat(),
            "trace_id": trace_id,
            "selects": [field.upper() for field in (*_FIELDS, "metadata")],
            "page_size": _RUNS_A_PAGE,
            "cursor": cursor,
        }
        reply = self._post("/api/v2/runs/query", query)
        return [_as_v1(record) for record in reply["items"] or ()], reply.get("next_cursor")

    def _query_v1(self, since: datetime | None, trace_id: str | None, cursor: str | None) -> _Reply:
        """Fetches a page from a server before version 0.16."""
        query = {
            "session": [self._project_id],
            "start_time": since and since.isoformat(),
            "trace": trace_id,
            "select": [*_FIELDS, "parent_run_id"],
            "cursor": cursor,
        }
        reply = self._post("/runs/query", query)
        return reply["runs"], dig(reply, "cursors", "next")

    def _post(self, route: str, query: dict[str, Json]) -> Json:
        """Sends a query at the allowed rate. The client's methods hide the pages, or cut long waits short."""
        if len(self._answered) == _MOST_QUERIES:
            time.sleep(max(self._answered[0] + _WITHIN_S - time.monotonic(), 0))
        try:
            return self._client.request_with_retries("POST", route, json=without_nulls(query)).json()
        finally:
            self._answered.append(time.monotonic())

    def _our_feedback(self, runs: list[str]) -> list[Feedback]:
        return list(self._client.list_feedback(run_ids=runs, feedback_key=[NOTE_NAME]))

    def _push(self, note: Note, earlier: list[Feedback]) -> Pushed:
        """Saves the note, and only then deletes ours on other runs, since feedback cannot move."""
        kept = next((feedback for feedback in earlier if str(feedback.run_id) == _run(note)), None)
        unchanged = kept is not None and (kept.value, kept.comment) == (note.value, note.comment)
        if kept is None and not self._create(note):
            return "missing"
        if kept is not None and not unchanged:
            self._update(kept.id, note)
        for feedback in earlier:
            if feedback is not kept:
                self.server.find(partial(self._client.delete_feedback, feedback.id))
        return "unchanged" if unchanged else "updated" if earlier else "new"

    def _create(self, note: Note) -> bool:
        identity = stable_id(_run(note))
        create = partial(
            self._client.create_feedback,
            _run(note),
            NOTE_NAME,
            value=note.value,
            comment=note.comment,
            trace_id=note.trace_id,
            session_id=self._project_id,
            feedback_id=identity,
            stop_after_attempt=1,
            extend_trace_retention=False,  # Longer retention is billed.
        )
        try:
            return self.server.find(create) is not None
        except PlatformError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        # It was made moments ago, and is not listed yet.
        self._update(identity, note)
        return True

    def _update(self, identity: uuid.UUID, note: Note) -> None:
        self.server.ask(
            partial(self._client.update_feedback, identity, value=note.value, comment=note.comment)
        )


def _run(note: Note) -> str:
    """Returns the run that a note goes on. A trace goes by the id of its root."""
    return note.span_id or note.trace_id


def _runs(note: Note) -> list[str]:
    return list(dict.fromkeys(run for trace, runs in note.spans.items() for run in (trace, *runs)))


def _as_v1(record: dict[str, Json]) -> dict[str, Json]:
    """Returns a record of the second API as exports have it."""
    return record | {
        "run_type": (record.get("run_type") or "").lower(),
        "status": (record.get("status") or "").lower(),
        "parent_run_id": next(reversed(as_list(record.get("parent_run_ids"))), None),
        "extra": {"metadata": record.get("metadata")} | as_dict(record.get("extra")),
    }
