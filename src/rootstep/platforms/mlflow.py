"""MLflow, through its client, with telemetry off."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from http import HTTPStatus
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from unittest.mock import patch

from rootstep.errors import RootstepError, needs_extra
from rootstep.platforms.notes import NOTE_NAME, Note
from rootstep.platforms.platform import Page, Pushed
from rootstep.platforms.server import PlatformError, Server, silenced
from rootstep.readers.formats.mlflow import spans_from
from rootstep.readers.spans import Telemetry

if TYPE_CHECKING:
    from mlflow.entities import Assessment

T = TypeVar("T")

_KEYS = "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
_QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_ABSENT = (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST)
_TRACES_A_PAGE = 100
_DEFAULT_EXPERIMENT = "0"
_OTLP_TRACE_ID = re.compile("[0-9a-f]{32}")


class MLflow:
    """An MLflow server. Its client reads the environment both as it is imported and at each request."""

    NAME: ClassVar[str] = "mlflow"

    def __init__(self, url: str | None, project: str | None) -> None:
        # Left to itself, the client would make an empty database in the working folder.
        self._url = url or os.environ.get("MLFLOW_TRACKING_URI") or ""
        if not self._url:
            raise RootstepError(
                "give the address of the MLflow server with --url, or set MLFLOW_TRACKING_URI"
            )
        self.server = Server("MLflow", self._url, _KEYS, client_retries=True)
        self.source = f"{self.NAME}://{self.server.host}"
        self._experiment_name = project or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        self._exits = ExitStack()

    def connect(self) -> None:
        self._exits.enter_context(patch.dict(os.environ, _QUIET, MLFLOW_TRACKING_URI=self._url))
        with needs_extra("mlflow"), silenced():
            from mlflow import MlflowClient
            from mlflow.tracing.client import TracingClient

            self._tracking: Any = MlflowClient(self._url)
            self._tracing: Any = TracingClient(self._url)
        # The client would go on trying a wrong address for four minutes.
        with patch.dict(os.environ, MLFLOW_HTTP_REQUEST_MAX_RETRIES="1"):
            self._ask(partial(self._tracking.search_experiments, max_results=1))

    def close(self) -> None:
        self._exits.close()

    def pages(self, since: datetime | None, score_name: str) -> Iterator[Page]:
        # A search that includes the spans silently leaves out the traces whose spans it cannot load.
        search = partial(
            self._tracing.search_traces,
            locations=[self._experiment_id()],
            filter_string=since and f"trace.timestamp_ms >= {int(since.timestamp() * 1000)}",
            max_results=_TRACES_A_PAGE,
            include_spans=False,
        )

        def page_at(cursor: str | None) -> tuple[list[str], str | None]:
            listed = self._ask(partial(search, page_token=cursor))
            return [trace.info.trace_id for trace in listed], listed.token

        for trace_id in chain.from_iterable(self.server.follow(page_at)):
            yield self._whole_trace(trace_id) or Page(Telemetry(), lost=trace_id)

    def trace(self, trace_id: str, score_name: str) -> Iterator[Page]:
        if page := self._whole_trace(trace_id):
            yield page

    def push(self, notes: Sequence[Note]) -> Iterator[Pushed]:
        return map(self._push, notes)

    def _experiment_id(self) -> str:
        if not self._experiment_name:
            identity = os.environ.get("MLFLOW_EXPERIMENT_ID") or _DEFAULT_EXPERIMENT
            experiment = self._find(partial(self._tracking.get_experiment, identity))
        else:
            experiment = self._find(partial(self._tracking.get_experiment_by_name, self._experiment_name))
        if experiment is None:
            name = f"`{self._experiment_name}`" if self._experiment_name else f"with the id {identity}"
            raise PlatformError(f"{self.server} has no experiment {name}. Name one with --project")
        return str(experiment.experiment_id)

    def _whole_trace(self, trace_id: str) -> Page | None:
        trace = self._find(lambda: self._tracing.get_trace(trace_id).to_dict())
        found = spans_from([trace])
        return Page(found, whole=True) if found.spans else None

    def _push(self, note: Note) -> Pushed:
        """Saves the note, and only then deletes ours on other spans, since an assessment cannot move."""
        trace_id = _trace_id(note.trace_id)
        ours = {name: self._our_assessments(name) for name in map(_trace_id, note.spans)}
        if (here := ours[trace_id]) is None:
            return "missing"
        earlier = [assessment for found in ours.values() for assessment in found or ()]
        kept = next((assessment for assessment in here if (assessment.span_id or None) == note.span_id), None)
        unchanged = kept is not None and kept.rationale == note.comment
        if kept is None:
            self._ask(partial(self._tracing.log_assessment, trace_id, _feedback(note)))
        elif not unchanged:
            self._ask(partial(self._tracing.update_assessment, trace_id, kept.assessment_id, _feedback(note)))
        for assessment in earlier:
            if assessment is not kept:
                self._find(
                    partial(self._tracing.delete_assessment, assessment.trace_id, assessment.assessment_id)
                )
        return "unchanged" if unchanged else "updated" if earlier else "new"

    def _our_assessments(self, trace_id: str) -> "list[Assessment] | None":
        """Returns our assessments, without those of the same name by which a person overrode them."""
        info = self._find(partial(self._tracing.get_trace_info, trace_id))
        return info and [a for a in info.assessments if a.name == a.source.source_id == NOTE_NAME]

    def _ask(self, request: Callable[[], T]) -> T:
        return self.server.ask(partial(_with_status, request))

    def _find(self, request: Callable[[], T]) -> T | None:
        """Returns the answer, or None if absent. A trace with missing or corrupt spans is a bad request."""
        return self.server.find(partial(_with_status, request), _ABSENT)


def _with_status(request: Callable[[], T]) -> T:
    """Puts an error's status where the other clients have it. The client says 500 where it does not know."""
    from mlflow.exceptions import MlflowException, RestException

    try:
        return request()
    except MlflowException as error:
        from_a_gateway = isinstance(error, RestException) and "error_code" not in error.json
        if not from_a_gateway and not isinstance(error.__context__, OSError):
            error.status_code = error.get_http_status_code()  # type: ignore[attr-defined,no-untyped-call]
        raise


def _feedback(note: Note) -> "Assessment":
    from mlflow.entities import AssessmentSource, Feedback

    return Feedback(
        name=NOTE_NAME,
        value=note.value,
        source=AssessmentSource(source_type="CODE", source_id=NOTE_NAME),
        rationale=note.comment,
        metadata=note.metadata,
        span_id=note.span_id,
    )


def _trace_id(recorded: str) -> str:
    """Returns MLflow's id for a trace, which has a prefix if it was sent as OTLP."""
    return f"tr-{recorded}" if _OTLP_TRACE_ID.fullmatch(recorded) else recorded
