"""What the viewer answers at each address."""

from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import parse_qsl

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from rootstep.coverage import CoverageReport
from rootstep.errors import RootstepError
from rootstep.model import Diagnosis, Run, Step
from rootstep.reports.html.addresses import Served, id_in, run_name, step_token
from rootstep.reports.html.rendering import render
from rootstep.reports.html.run_page import RunPage
from rootstep.reports.html.transcript import Window
from rootstep.reports.html.twin import Contrast
from rootstep.store import NoSuchRun, Query, Summary
from rootstep.web.catalogue import Catalogue
from rootstep.web.listing import ROWS, Listing
from rootstep.workspace.label_file import label_rows
from rootstep.workspace.review import WAITING, Review

_STEPS_A_PAGE = 300
_CHARS_A_PASSAGE = 20_000
_AGENTS = 50
_QUEUE_ROWS = 25
_FORM_BYTES = 100_000
_TITLES = {404: "Not found", 405: "Not allowed"}
_ADDRESSES = Served()


class News(NamedTuple):
    """A page is out of date once `address` no longer gives `stamp`."""

    address: str
    stamp: str


class Pages:
    def __init__(
        self,
        review: Review,
        catalogue: Catalogue,
        coverage: Callable[[Run], CoverageReport],
        *,
        origin: str,
        live: bool,
    ) -> None:
        self._review, self._catalogue, self._coverage = review, catalogue, coverage
        self._store, self._summaries = review.store, review.store.summaries
        self._workspace = review.workspace
        self._origin, self._live = origin, live

    # Many runs

    def home(self, request: Request) -> Response:
        rows = self._summaries.page(limit=2)
        return RedirectResponse(_ADDRESSES.of(rows[0]) if len(rows) == 1 and not self._live else "/runs", 303)

    def runs(self, request: Request) -> Response:
        listing = self._listing(request)
        total, rows = self._rows(listing)
        agents = sorted(list(filter(None, self._summaries.counts("agent")))[:_AGENTS])
        return self._page(
            request,
            "runs",
            listing=listing,
            rows=rows,
            total=total,
            pages=max(1, -(-total // ROWS)),
            verdicts=self._summaries.counts("verdict"),
            agents=[(agent, agent) for agent in agents],
            chosen={facet: self._catalogue.describe(facet, value) for facet, value in listing.facets.items()},
            stale=0 if self._live else len(self._workspace.planner.stale()),
            news=self._news(rows, **listing.given, page=listing.page),
        )

    def patterns(self, request: Request) -> Response:
        return self._page(request, "patterns", overview=self._catalogue.overview())

    def compare(self, request: Request) -> Response:
        overview, versions = self._catalogue.overview(), self._catalogue.versions()
        by_name = {version.name: version for version in versions}
        before = after = comparison = trouble = None
        if len(versions) > 1:
            before = by_name.get(request.query_params.get("before", ""), versions[0])
            after = by_name.get(request.query_params.get("after", ""), versions[1])
            try:
                comparison = self._catalogue.compare(before, after)
            except RootstepError as error:
                trouble = str(error)
        chosen = {"before": before, "after": after, "comparison": comparison, "trouble": trouble}
        return self._page(request, "compare", overview=overview, versions=versions, **chosen)

    def news(self, request: Request) -> Response:
        name = request.query_params.get("run")
        rows = [self._find(name)] if name else self._rows(self._listing(request))[1]
        return PlainTextResponse(_stamp(rows))

    # One run

    def run(self, request: Request) -> Response:
        name, tab = request.path_params["name"], request.path_params.get("tab", "transcript")
        if tab not in ("transcript", "coverage", "twin"):
            raise HTTPException(404, "There is no such page.")
        with self._store.database.reading():
            summary = self._find(name)
            run, diagnosis = self._workspace.diagnosed(summary.key)
        focus = _step(run, request) if "step" in request.query_params else None
        window = Window(_STEPS_A_PAGE, _CHARS_A_PASSAGE, focus, request.query_params.get("q", ""))
        addresses = _addresses(request)
        return self._page(
            request,
            "run",
            page=RunPage(name, run, diagnosis, addresses, window, summary.origin),
            tab=tab,
            report=self._coverage(run) if tab == "coverage" else None,
            contrast=self._contrast(summary.key, run, diagnosis) if tab == "twin" else None,
            arriving=summary.arriving,
            labels=self._store.labels(summary.key),
            waiting=self._summaries.count(WAITING) if addresses.reviewing else None,
            news=self._news([summary], run=name),
        )

    def text(self, request: Request) -> Response:
        run = self._store.run(self._find(request.path_params["name"]).key)
        return PlainTextResponse(_step(run, request).text)

    # Review

    def review(self, request: Request) -> Response:
        warnings: list[str] = []
        list(label_rows(self._workspace, warnings.append))
        waiting = self._summaries.count(WAITING)
        return self._page(
            request,
            "review",
            rows=self._summaries.page(WAITING, limit=_QUEUE_ROWS),
            waiting=waiting,
            labelled=self._summaries.count(Query(labelled=True)),
            scores=self._review.scores(),
            warnings=warnings,
        )

    def review_next(self, request: Request) -> Response:
        name = request.query_params.get("after")
        return self._onward(self._find(name) if name else None)

    def labels(self, request: Request) -> Response:
        lines = msgspec.json.Encoder().encode_lines(row for _, row in label_rows(self._workspace))
        download = {"content-disposition": 'attachment; filename="labels.jsonl"'}
        return Response(lines, media_type="application/jsonl", headers=download)

    async def label(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _FORM_BYTES:
                raise HTTPException(413, "The label was not saved: its note is too long.")
        form = dict(parse_qsl(body.decode(errors="replace")))
        return await run_in_threadpool(self._label, request, form.get("answer", ""), form.get("note", ""))

    def trouble(self, request: Request, status: int, message: str) -> Response:
        title = _TITLES.get(status, "That did not work")
        return self._page(request, "trouble", status, title=title, message=message, saved=None)

    def _label(self, request: Request, answer: str, note: str) -> Response:
        name = request.path_params["name"]
        try:
            summary = self._find(name)
            steps = {f"step:{step_token(step)}": step for step in self._store.run(summary.key).steps}
            if answer == "remove":
                self._review.unlabel(summary.key)
            elif answer == "no_fault" or answer in steps:
                self._review.label(summary.key, steps.get(answer), note)
            else:
                raise HTTPException(409, f"The label was not saved: the run has no such step.{_kept(note)}")
        except RootstepError as error:
            raise HTTPException(500, f"The label was not saved: {error}.{_kept(note)}") from error
        if (addresses := _addresses(request)).reviewing and answer != "remove":
            return self._onward(summary, saved=name)
        return RedirectResponse(addresses.of(summary), 303)

    def _onward(self, after: Summary | None, saved: str | None = None) -> Response:
        key = self._review.next(after.key if after else None)
        if key is None or (following := self._summaries.get(key)) is None:
            return RedirectResponse(_ADDRESSES.page("review", saved=saved), 303)
        name = run_name(following.id, following.origin)
        return RedirectResponse(Served(reviewing=True).run(name, saved=saved), 303)

    # Shared

    def _page(self, request: Request, template: str, status: int = 200, /, **context: object) -> Response:
        if "saved" not in context:
            context["saved"] = self._lookup(request.query_params.get("saved", ""))
        shared = {"kept_in": self._review.kept_in, "labeller": self._review.labeller, "news": None}
        html = render(
            f"viewer/{template}.html", addresses=_addresses(request), origin=self._origin, **shared | context
        )
        return HTMLResponse(html, status)

    def _lookup(self, name: str) -> Summary | None:
        namesakes = self._summaries.find(id_in(name)) if name else ()
        return next((row for row in namesakes if run_name(row.id, row.origin) == name), None)

    def _find(self, name: str) -> Summary:
        if (summary := self._lookup(name)) is None:
            raise NoSuchRun("there is no such run")
        return summary

    def _listing(self, request: Request) -> Listing:
        return Listing(request.query_params, "time" if self._live else "confidence")

    def _rows(self, listing: Listing) -> tuple[int, list[Summary]]:
        summaries, query, offset = self._summaries, listing.query, listing.offset
        if not listing.facets:
            return summaries.count(query), summaries.page(query, limit=ROWS, offset=offset)
        keys = list(filter(self._catalogue.keys(listing.facets).__contains__, summaries.keys(query)))
        return len(keys), list(filter(None, map(summaries.get, keys[offset : offset + ROWS])))

    def _news(self, rows: list[Summary], **query: object) -> News | None:
        return News(_ADDRESSES.page("news", **query), _stamp(rows)) if self._live else None

    def _contrast(self, key: int, run: Run, diagnosis: Diagnosis) -> Contrast:
        for twin in self._workspace.plan(key).twins:
            if twin.id == diagnosis.twin and (found := self._summaries.get(twin.key)):
                return Contrast(run, self._store.run(twin.key), _ADDRESSES.of(found), self._store.settings)
        raise HTTPException(404, "There is no successful run of this task to set beside this one.")


def _addresses(request: Request) -> Served:
    return Served(reviewing="review" in request.query_params or request.url.path == "/review")


def _step(run: Run, request: Request) -> Step:
    wanted = request.query_params.get("step")
    if step := next((step for step in run.steps if step.id == wanted), None):
        return step
    raise HTTPException(404, "The run has no such step. Its trace may have changed since the link was made.")


def _stamp(rows: list[Summary]) -> str:
    return blake2b(msgspec.json.encode(rows), digest_size=8).hexdigest()


def _kept(note: str) -> str:
    return f" Your note was: {note}" if note else ""
