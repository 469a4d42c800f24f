"""The viewer's addresses."""

from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from rootstep.errors import RootstepError
from rootstep.reports.html.assets import STATIC
from rootstep.web.pages import Pages


def viewer_app(pages: Pages, routes: Sequence[BaseRoute] = ()) -> Starlette:
    """The viewer, with any further routes, to be served behind `security`."""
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
        exception_handlers=dict.fromkeys((HTTPException, RootstepError, Exception), pages.trouble),
    )


class _Static(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "max-age=86400" if path.endswith(".woff2") else "no-cache"
        return response
