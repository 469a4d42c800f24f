"""What the viewer answers at each address."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import parse_qsl

import msgspec
from msgspec.structs import replace
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from rootstep.coverage import CoverageReport, assess
from rootstep.errors import RootstepError
from rootstep.fixes.brief import brief_on, brief_on_run
from rootstep.model import Diagnosis, Run, Step
from rootstep.reports.blocks import as_markdown
from rootstep.reports.fix import brief_report
from rootstep.reports.html.addresses import Served, id_in, run_name, step_token
from rootstep.reports.html.rendering import render
from rootstep.reports.html.run_page import RunPage, in_a_line
from rootstep.reports.html.transcript import Window
from rootstep.reports.html.twin import Contrast
from rootstep.store import NoSuchRun, Query, Summary
from rootstep.web.asking import Asking
from rootstep.web.catalogue import Catalogue
from rootstep.web.listing import ROWS, Listing
from rootstep.workspace.consulting import Consultant
from rootstep.workspace.label_file import label_rows
from rootstep.workspace.review import WAITING, Review

_STEPS_A_PAGE = 300
_CHARS_A_PASSAGE = 20_000
_AGENTS = 50
_TASKS = 500
_QUEUE = {"labelled": "no", "sort": "confidence", "order": "up"}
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
        consultant: Consultant | None = None,
        *,
        live: bool = False,
        paths: Sequence[str] = (),
        coverage: Callable[[Run], CoverageReport] | None = None,
    ) -> None:
        """With `live`, runs arrive as it serves. `paths` are where the runs came from, if the store is
        only a copy of them. `coverage` is for assessing a run against its owners' records.
        """
        self._review, self._workspace = review, review.workspace
        self._store, self._summaries = review.store, review.store.summaries
        self._catalogue = Catalogue(review.workspace, paths)
        self._asking = Asking(consultant) if consultant else None
        self._coverage = coverage or (lambda run: assess(run, settings=review.store.settings))
        self._origin, self._live = ", ".join(paths) or review.store.database.name, live

    # Many runs

    def home(self, request: Request) -> Response:
        rows = self._summaries.page(limit=2)
        return RedirectResponse(_ADDRESSES.of(rows[0]) if len(rows) == 1 and not self._live else "/runs", 303)

    def runs(self, request: Request) -> Response:
        listing, summaries = self._listing(request), self._summaries
        whole = self._whole_news() if listing.facets else None
        total, rows, chosen = found = self._rows(listing)
        tasks = list(filter(None, summaries.counts("task_id")))[:_TASKS]
        return self._page(
            request,
            "runs",
            listing=listing,
            rows=self._told(rows),
            total=total,
            pages=max(1, -(-total // ROWS)),
            verdicts=summaries.counts("verdict"),
            agents=sorted(list(filter(None, summaries.counts("agent")))[:_AGENTS]),
            tasks=sorted(tasks, key=lambda task: (task.isdecimal() and len(task), task)),
            chosen=chosen,
            live=self._live,
            stale=0 if self._live else len(self._workspace.planner.stale()),
            news=whole or _news(found, **listing.given, page=listing.page),
        )

    def patterns(self, request: Request) -> Response:
        return self._page(request, "patterns", news=self._whole_news(), overview=self._catalogue.overview())

    def compare(self, request: Request) -> Response:
        news, versions = self._whole_news(), self._catalogue.versions()
        by_name = {version.name: version for version in versions}
        before = after = compared = trouble = None
        if len(versions) > 1:
            before = by_name.get(request.query_params.get("before", ""), versions[0])
            after = by_name.get(request.query_params.get("after", ""), versions[1])
            try:
                compared = self._catalogue.compare(before, after)
            except RootstepError as error:
                trouble = str(error)
        chosen = {"before": before, "after": after, "compared": compared, "trouble": trouble}
        return self._page(request, "compare", news=news, versions=versions, **chosen)

    def news(self, request: Request) -> Response:
        if name := request.query_params.get("run"):
            return PlainTextResponse(self._run_news(name).stamp)
        whole = "whole" in request.query_params
        news = self._whole_news() if whole else _news(self._rows(self._listing(request)))
        return PlainTextResponse(news.stamp)

    def brief(self, request: Request) -> Response:
        """The fix brief of a run or of a pattern, in Markdown."""
        overview, given, inputs = self._catalogue.overview(), request.path_params.get, self._workspace.inputs
        if (facts := overview.batch.get(given("name", ""))) and facts.failure:
            brief = brief_on_run(overview.found, facts)
        elif pattern := overview.pattern_of(given("key", "")):
            brief = brief_on(pattern, overview.found.totals.failures)
        else:
            raise HTTPException(404, "There is no such failure to fix. The runs may have changed.")
        paths = inputs.paths or ("--store", self._store.database.name)
        return PlainTextResponse(as_markdown(brief_report(brief, paths)))

    # One run

    def run(self, request: Request) -> Response:
        name, tab = request.path_params["name"], request.path_params.get("tab", "transcript")
        if tab not in ("transcript", "coverage", "twin"):
            raise HTTPException(404, "There is no such page.")
        news, query = self._run_news(name), request.query_params
        with self._store.database.reading():
            summary = self._find(name)
            run, diagnosis = self._workspace.diagnosed(summary.key)
        numbered = (step for step in run.steps if str(step.number) == query.get("at"))
        focus = _step(run, request) if "step" in query else next(numbered, None)
        window = Window(_STEPS_A_PAGE, _CHARS_A_PASSAGE, focus, query.get("q", ""), query.get("words", ""))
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
            news=news,
            model=self._asking and self._asking.model,
            talk=self._asking and self._asking.talk(summary.key),
            offer=self._asking and self._asking.offer(summary.key),
        )

    async def ask(self, request: Request) -> Response:
        question = (await _form(request)).get("question", "").strip()
        if self._asking is None:
            raise HTTPException(404, "There is no model to ask. Start the viewer with --model.")
        summary = await run_in_threadpool(self._find, request.path_params["name"])
        await run_in_threadpool(self._asking.ask, summary.key, question)
        return RedirectResponse(_addresses(request).of(summary), 303)

    def text(self, request: Request) -> Response:
        run = self._store.run(self._find(request.path_params["name"]).key)
        return PlainTextResponse(_step(run, request).text)

    # Review

    def review(self, request: Request) -> Response:
        news, warnings = _news(self._rows(Listing(_QUEUE, "")), **_QUEUE), list[str]()
        list(label_rows(self._workspace, warnings.append))
        waiting = self._summaries.count(WAITING)
        return self._page(
            request,
            "review",
            rows=self._told(self._summaries.page(WAITING, limit=_QUEUE_ROWS)),
            news=news,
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
        return await run_in_threadpool(self._label, request, await _form(request))

    def trouble(self, request: Request, error: Exception) -> Response:
        """The answer to a request that went wrong."""
        if isinstance(error, NoSuchRun):
            error = HTTPException(404, "There is no such run. It may have been deleted.")
        elif isinstance(error, RootstepError):
            error = HTTPException(500, str(error))
        elif not isinstance(error, HTTPException):
            error = HTTPException(500, f"Rootstep failed to make this page ({type(error).__name__}).")
        title = _TITLES.get(error.status_code, "That did not work")
        response = self._page(request, "trouble", error.status_code, title=title, message=error.detail)
        response.headers.update(error.headers or {})
        return response

    def _label(self, request: Request, form: dict[str, str]) -> Response:
        name, answer, note = request.path_params["name"], form.get("answer", ""), form.get("note", "")
        try:
            summary = self._find(name)
            run, was = self._store.run(summary.key), self._review.own(summary.key)
            answers = {_answer(step): step for step in (None, *run.steps)}
            if answer == "note":
                self._review.annotate(summary.key, note)
                return Response(status_code=204)
            if answer == "remove":
                self._review.unlabel(summary.key)
            elif answer in answers:
                self._review.label(summary.key, answers[answer], note)
            else:
                raise HTTPException(409, f"The label was not saved: the run has no such step.{_kept(note)}")
        except RootstepError as error:
            raise HTTPException(500, f"The label was not saved: {error}.{_kept(note)}") from error
        addresses = _addresses(request)
        if answer == "remove" or "undo" in form:
            return RedirectResponse(addresses.of(summary), 303)
        earlier = _answer(was.step_in(run)) if was and (was.step_in(run) or not was.step_id) else None
        saved = {"saved": name, "was": earlier}
        if addresses.reviewing:
            return self._onward(summary, **saved)
        return RedirectResponse(addresses.run(name, None, **saved), 303)

    def _onward(self, after: Summary | None, **saved: object) -> Response:
        key = self._review.next(after.key if after else None)
        if key is None or (following := self._summaries.get(key)) is None:
            return RedirectResponse(_ADDRESSES.page("review", **saved), 303)
        name = run_name(following.id, following.origin)
        return RedirectResponse(Served(reviewing=True).run(name, None, **saved), 303)

    # Shared

    def _page(self, request: Request, template: str, status: int = 200, /, **context: object) -> Response:
        saved = self._lookup(request.query_params.get("saved", "")) if status == 200 else None
        shared = {
            "addresses": _addresses(request),
            "origin": self._origin,
            "kept_in": self._review.kept_in,
            "labeller": self._review.labeller,
            "news": None,
            "saved": saved and (saved, self._review.own(saved.key), request.query_params.get("was")),
            # A file's run that does not say when it began has the time at which it was read.
            "undated_from": self._workspace.opened if self._store.database.is_scratch else float("inf"),
        }
        return HTMLResponse(render(f"viewer/{template}.html", **shared | context), status)

    def _lookup(self, name: str) -> Summary | None:
        namesakes = self._summaries.find(id_in(name)) if name else ()
        return next((row for row in namesakes if run_name(row.id, row.origin) == name), None)

    def _find(self, name: str) -> Summary:
        if (summary := self._lookup(name)) is None:
            raise NoSuchRun("there is no such run")
        return summary

    def _listing(self, request: Request) -> Listing:
        return Listing(request.query_params, "time" if self._live else "confidence")

    def _rows(self, listing: Listing) -> tuple[int, list[Summary], str]:
        """How many runs there are, one page of them, and the words for the facets that chose them."""
        summaries, query, offset = self._summaries, listing.query, listing.offset
        if not listing.facets:
            return summaries.count(query), summaries.page(query, limit=ROWS, offset=offset), ""
        chosen, words = self._catalogue.select(listing.facets)
        keys = [key for key in summaries.keys(query) if key in chosen]
        return len(keys), list(filter(None, map(summaries.get, keys[offset : offset + ROWS]))), words

    def _told(self, rows: list[Summary]) -> list[Summary]:
        diagnoses = ((row, row.verdict and self._workspace.planner.listed(row.key)) for row in rows)
        return [replace(row, headline=in_a_line(found)) if found else row for row, found in diagnoses]

    def _whole_news(self) -> News:
        return _news(self._workspace.stamp(), whole=1)

    def _run_news(self, name: str) -> News:
        row = self._lookup(name)
        return _news((row, row and self._asking and self._asking.talk(row.key)), run=name)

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


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _FORM_BYTES:
            raise HTTPException(413, "That text is too long, so it was neither saved nor sent.")
    return dict(parse_qsl(body.decode(errors="replace")))


def _answer(step: Step | None) -> str:
    return f"step:{step_token(step)}" if step else "no_fault"


def _news(shown: object, /, **query: object) -> News:
    stamp = blake2b(msgspec.json.encode(shown), digest_size=8).hexdigest()
    return News(_ADDRESSES.page("news", **query), stamp)


def _kept(note: str) -> str:
    return f" Your note was: {note}" if note else ""
