"""Langfuse, through the REST client of its SDK, which starts no exporter and no thread."""

import os
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from itertools import count
from typing import Any, ClassVar
from urllib.parse import quote

from rootstep.errors import RootstepError, needs_extra
from rootstep.model import Json
from rootstep.model.fields import as_dict, as_int, as_list, dig
from rootstep.platforms.notes import NOTE_NAME, Note, stable_id
from rootstep.platforms.platform import Page, Pushed
from rootstep.platforms.server import PlatformError, Server
from rootstep.readers.formats.langfuse import scored_trace, spans_from
from rootstep.readers.spans import Telemetry
from rootstep.store.store import batched

with needs_extra("langfuse"):
    import httpx
    from langfuse.api import CreateScoreRequest, LangfuseAPI

_CLOUD = "https://cloud.langfuse.com"
_KEYS = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
_FIELDS = "core,basic,io,metadata,model,usage,trace_context"
_LONG_ATTRIBUTES = (
    *("gen_ai.system_instructions", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "metadata"),
    *("pydantic_ai.all_messages", "final_result", "events", "ai.response.text", "ai.response.toolCalls"),
)
_EXPANDED = ",".join(("attributes", "scope", *(f"attributes.{name}" for name in _LONG_ATTRIBUTES)))
"""The metadata to give whole. Any other value is cut at 200 characters."""
_OBSERVATIONS_A_PAGE = 200
_RECORDS_A_PAGE = 100
_TRACES_A_QUERY = 50
_TIMEOUT_S = 60
_NO_RETRIES: Any = {"max_retries": 0}


class Langfuse:
    NAME: ClassVar[str] = "langfuse"

    def __init__(self, url: str | None, project: str | None) -> None:
        if project is not None:
            raise RootstepError("Langfuse takes no --project: its keys belong to one")
        url = url or os.environ.get("LANGFUSE_BASE_URL") or os.environ.get("LANGFUSE_HOST") or _CLOUD
        self.server = Server("Langfuse", url, " and ".join(_KEYS))
        self.source = f"{self.NAME}://{self.server.host}"
        self._http = httpx.Client(timeout=_TIMEOUT_S, follow_redirects=True)
        self._has_v2 = True
        self._old_scores: dict[str, dict[str | None, list[Json]]] = {}

    def connect(self) -> None:
        public, secret = (os.environ.get(name, "").strip() for name in _KEYS)
        if not public or not secret:
            raise RootstepError(f"set {' and '.join(_KEYS)} to the keys of a Langfuse project")
        self._http.auth = (public, secret)
        self._api = LangfuseAPI(
            base_url=self.server.address, username=public, password=secret, httpx_client=self._http
        )
        one = partial(self._api.observations.get_many, limit=1, request_options=_NO_RETRIES)
        self._has_v2 = self.server.find(one) is not None
        if not self._has_v2:
            self.server.ask(partial(self._old_route, "GET", "traces", params={"limit": 1}))

    def close(self) -> None:
        self._http.close()

    def pages(self, since: datetime | None, score_name: str) -> Iterator[Page]:
        if self._has_v2:
            yield from self._observation_pages(score_name, from_start_time=since)
            return
        window = {"fromTimestamp": since.isoformat()} if since else {}
        for trace in self._old_list("traces", window):
            yield self._old_trace(trace["id"]) or Page(Telemetry(), lost=trace["id"])

    def trace(self, trace_id: str, score_name: str) -> Iterator[Page]:
        if self._has_v2:
            yield from self._observation_pages(score_name, trace_id=trace_id)
        elif page := self._old_trace(trace_id):
            yield page

    def push(self, notes: Sequence[Note]) -> Iterator[Pushed]:
        ours: dict[str | None, list[Json]] = {}
        for score in self._scores(NOTE_NAME, {trace for note in notes for trace in note.spans}):
            ours.setdefault(scored_trace(score), []).append(score)
        requests, surplus = [], []
        results: list[Pushed] = []
        for note in notes:
            earlier, *others = [score for trace in note.spans for score in ours.get(trace, ())] or [None]
            surplus += others
            results.append("new" if earlier is None else "unchanged" if _says(earlier, note) else "updated")
            if results[-1] != "unchanged":
                requests.append(_score_request(note, earlier))
        self._send(requests)
        for score in surplus:
            delete = partial(self._api.scores.delete, score["id"], request_options=_NO_RETRIES)
            self.server.find(delete)
        return iter(results)

    def _observation_pages(self, score_name: str, **query: Any) -> Iterator[Page]:
        query |= {"fields": _FIELDS, "expand_metadata": _EXPANDED, "limit": _OBSERVATIONS_A_PAGE}
        for observations in self._by_cursor(self._api.observations.get_many, query):
            traces = {observation["trace_id"] for observation in observations if observation["trace_id"]}
            yield Page(spans_from(observations, scores=self._scores(score_name, traces)))

    def _by_cursor(self, method: Any, query: dict[str, Any]) -> Iterator[list[Json]]:
        def page_at(cursor: str | None) -> tuple[list[Json], str | None]:
            reply = self.server.ask(partial(method, **query, cursor=cursor, request_options=_NO_RETRIES))
            return [item.model_dump(warnings=False) for item in reply.data], reply.meta.cursor

        return self.server.follow(page_at)

    def _scores(self, name: str, traces: Collection[str]) -> list[Json]:
        if name not in self._old_scores:
            try:
                return list(self._v3_scores(name, traces))
            except PlatformError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
            # The old route cannot filter by trace.
            self._old_scores[name] = {}
            for score in self._old_list("v2/scores", {"name": name}):
                self._old_scores[name].setdefault(scored_trace(score), []).append(score)
        return [score for trace in traces for score in self._old_scores[name].get(trace, ())]

    def _v3_scores(self, name: str, traces: Collection[str]) -> Iterator[Json]:
        query = {"name": name, "fields": "subject,details", "limit": _RECORDS_A_PAGE}
        for some in batched(sorted(traces), _TRACES_A_QUERY):
            for scores in self._by_cursor(self._api.scores.get_many, query | {"trace_id": ",".join(some)}):
                yield from scores

    def _send(self, requests: list[CreateScoreRequest]) -> None:
        if not requests:
            return
        create = partial(self._api.scores.create, request=requests, request_options=_NO_RETRIES)
        reply = self.server.find(create, [HTTPStatus.BAD_REQUEST])
        if reply is None:  # An older server takes one score a request.
            for request in requests:
                body = request.model_dump(mode="json", by_alias=True, exclude_none=True)
                self.server.ask(partial(self._old_route, "POST", "scores", json=body))
        elif rejected := getattr(reply, "rejected", 0):
            raise PlatformError(f"{self.server} rejected {rejected:,} of {len(requests):,} scores")

    def _old_trace(self, trace_id: str) -> Page | None:
        get = partial(self._old_route, "GET", f"traces/{quote(trace_id, safe='')}")
        if (trace := self.server.find(get)) is None:
            return None
        observations, scores = as_list(trace.get("observations")), as_list(trace.get("scores"))
        return Page(spans_from(observations, traces=[trace], scores=scores), whole=True)

    def _old_list(self, route: str, query: dict[str, str]) -> Iterator[Json]:
        for number in count(1):
            params = {**query, "page": number, "limit": _RECORDS_A_PAGE}
            reply = self.server.ask(partial(self._old_route, "GET", route, params=params))
            yield from as_list(reply.get("data"))
            if not reply.get("data") or number >= (as_int(dig(reply, "meta", "totalPages")) or 0):
                return

    def _old_route(self, method: str, route: str, **request: Any) -> dict[str, Json]:
        """Calls a route of servers before version 4, for which the client has no method."""
        reply = self._http.request(method, f"{self.server.address}/api/public/{route}", **request)
        return as_dict(reply.raise_for_status().json())


def _score_request(note: Note, earlier: Json) -> CreateScoreRequest:
    """Returns a score that replaces ours by its id and timestamp, even where `earlier` is not listed yet."""
    started = None if note.time is None else datetime.fromtimestamp(int(note.time), UTC)
    return CreateScoreRequest.model_validate(
        {
            "id": dig(earlier, "id") or str(stable_id(next(iter(note.spans)))),
            "timestamp": dig(earlier, "timestamp") or started,
            "trace_id": note.trace_id,
            "observation_id": note.span_id,
            "name": NOTE_NAME,
            "value": note.value,
            "data_type": "CATEGORICAL",
            "comment": note.comment,
            "metadata": note.metadata,
        }
    )


def _says(score: Json, note: Note) -> bool:
    subject = as_dict(score.get("subject"))
    span_id = subject.get("id") if subject.get("kind") == "observation" else score.get("observationId")
    return (scored_trace(score), span_id, score.get("comment")) == (note.trace_id, note.span_id, note.comment)
