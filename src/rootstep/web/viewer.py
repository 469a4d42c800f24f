"""The viewer's addresses, and the answers to requests that go wrong."""

from collections.abc import Callable, Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from rootstep.coverage import CoverageReport, assess
from rootstep.errors import RootstepError
from rootstep.model import Run
from rootstep.reports.html.assets import STATIC
from rootstep.store import NoSuchRun
from rootstep.web.asking import Asking
from rootstep.web.catalogue import Catalogue
from rootstep.web.pages import Pages
from rootstep.workspace.consulting import Consultant
from rootstep.workspace.review import Review


def viewer_app(
    review: Review,
    *,
    routes: Sequence[BaseRoute] = (),
    live: bool = False,
    consultant: Consultant | None = None,
    paths: Sequence[str] = (),
    coverage: Callable[[Run], CoverageReport] | None = None,
) -> Starlette:
    """The viewer of a workspace, to be served behind `security`.

    With `live`, runs arrive as it serves. `paths` are where the runs came from, if the store is
    only a copy of them. `coverage` is for assessing a run against its owners' records.
    """
    store = review.store
    pages = Pages(
        review,
        Catalogue(review.workspace, paths),
        coverage or (lambda run: assess(run, settings=store.settings)),
        Asking(consultant) if consultant else None,
        origin=", ".join(paths) or store.database.name,
        live=live,
    )

    def trouble(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            response = pages.trouble(request, error.status_code, error.detail)
            response.headers.update(error.headers or {})
            return response
        if isinstance(error, NoSuchRun):
            return pages.trouble(request, 404, "There is no such run. It may have been deleted.")
        if isinstance(error, RootstepError):
            return pages.trouble(request, 500, str(error))
        return pages.trouble(request, 500, f"Rootstep failed to make this page ({type(error).__name__}).")

    return Starlette(
        routes=[
            *routes,
            Route("/", pages.home),
            Route("/runs", pages.runs),
            Route("/runs/{name}/text", pages.text),
            Route("/runs/{name}/label", pages.label, methods=["POST"]),
            Route("/runs/{name}/ask", pages.ask, methods=["POST"]),
            Route("/runs/{name}/brief", pages.brief),
            Route("/runs/{name}/{tab}", pages.run),
            Route("/runs/{name}", pages.run),
            Route("/patterns", pages.patterns),
            Route("/patterns/{key}/brief", pages.brief),
            Route("/compare", pages.compare),
            Route("/review", pages.review),
            Route("/review/next", pages.review_next),
            Route("/review/labels.jsonl", pages.labels),
            Route("/news", pages.news),
            Mount("/static", _Static(directory=STATIC)),
        ],
        exception_handlers=dict.fromkeys((HTTPException, RootstepError, Exception), trouble),
    )


class _Static(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "max-age=86400" if path.endswith(".woff2") else "no-cache"
        return response
