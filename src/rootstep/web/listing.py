"""The run list's address: what it asks for, and the addresses one change away from it."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from rootstep.reports.html.addresses import Served
from rootstep.reports.html.overview import FACETS
from rootstep.store import SORTS, Query

ROWS = 100

_FACETS = (*FACETS, "before", "after", "side", "among", "like")
_EXACT = ("verdict", "outcome", "agent", "suite", "task", "task_id")
_KNOWN = ("q", "labelled", "from", "to", "sort", "order", *_EXACT, *_FACETS)
_HIGHEST_FIRST = ("confidence", "steps", "time")


class Listing:
    def __init__(self, parameters: Mapping[str, str], default_sort: str) -> None:
        self.given = {name: parameters[name] for name in _KNOWN if parameters.get(name)}
        self.facets = {name: value for name, value in self.given.items() if name in _FACETS}
        page = parameters.get("page", "")
        self.page = max(1, int(page)) if page.isdecimal() and len(page) < 10 else 1
        self.sort = sort if (sort := self.given.get("sort", "")) in SORTS else default_sort
        order = self.given.get("order")
        self.descending = order == "down" if order else self.sort in _HIGHEST_FIRST

    @property
    def query(self) -> Query:
        given = self.given.get
        exact: dict[str, Any] = {name: given(name) for name in _EXACT}
        return Query(
            search=given("q", ""),
            **exact,
            since=_midnight(given("from", "")),
            before=_midnight(given("to", ""), days=1),
            labelled={"yes": True, "no": False}.get(given("labelled", "")),
            sort=self.sort,
            descending=self.descending,
        )

    @property
    def offset(self) -> int:
        return (self.page - 1) * ROWS

    def address(self, **changes: object) -> str:
        return Served().page("runs", **(self.given | changes))

    def by(self, sort: str) -> str:
        """Sorted by a column, or the other way round if it is already."""
        turned = "up" if self.descending else "down"
        return self.address(sort=sort, order=turned if sort == self.sort else None)


def _midnight(day: str, days: int = 0) -> float | None:
    try:
        return (datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(days)).timestamp()
    except (ValueError, OverflowError):
        return None
