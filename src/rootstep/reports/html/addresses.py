"""Where things are: at paths in the viewer, and at fragments in a report file."""

from hashlib import blake2b
from typing import ClassVar, Protocol
from urllib.parse import quote, unquote, urlencode

from rootstep.model import Evidence, Step

_QUOTE_CHARS = 400


class Listed(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def origin(self) -> str: ...


def run_name(id: str, origin: str) -> str:
    """The user's own id, as one segment of a path, and a digest that tells namesakes in other files apart."""
    escaped = quote(id, safe="").replace("~", "%7E").replace("%", "~")
    return f"{escaped}.{blake2b(origin.encode(errors='replace'), digest_size=4).hexdigest()}"


def id_in(name: str) -> str:
    return unquote(name.rpartition(".")[0].replace("~", "%"))


def step_token(step: Step) -> str:
    """A step's stable id, in characters that survive a URL, an attribute and a form."""
    return quote(step.id, safe="")


def facet_token(facet: str, value: object) -> str:
    return f"{facet}={quote(str(value), safe='')}"


class Served:
    served: ClassVar[bool] = True

    def __init__(self, *, reviewing: bool = False) -> None:
        """While `reviewing`, the address of a run says so, and labelling it leads on to the next."""
        self.reviewing = reviewing

    def page(self, path: str, /, **query: object) -> str:
        given = urlencode({key: value for key, value in query.items() if value not in (None, "")})
        return f"/{path}{'?' if given else ''}{given}"

    def of(self, row: Listed, tab: str | None = None) -> str:
        return self.run(run_name(row.id, row.origin), tab)

    def run(self, name: str, tab: str | None = None, **query: object) -> str:
        path = f"runs/{name}/{tab}" if tab else f"runs/{name}"
        return self.page(path, **query, review=1 if self.reviewing else None)

    def step(self, name: str, step: Step) -> str:
        return self.run(name, step=step.id)

    def quote(self, name: str, quote: Evidence, step: Step | None = None) -> str:
        """It names the step by its id where that is at hand, and else by its number or the part."""
        at = None if step else quote.part if quote.step is None else quote.step
        return self.run(name, step=step and step.id, at=at, words=quote.quote[:_QUOTE_CHARS])


class InFile:
    served: ClassVar[bool] = False

    def __init__(self, names: frozenset[str]) -> None:
        """`names` are the runs that have a page in the file."""
        self._names = names

    def page(self, path: str, /, **query: object) -> str:
        return "#" + "/".join([path, *(facet_token(*pair) for pair in query.items())])

    def of(self, row: Listed) -> str | None:
        return self.run(run_name(row.id, row.origin))

    def run(self, name: str, tab: str | None = None) -> str | None:
        return None if name not in self._names else f"#{name}/{tab}" if tab else f"#{name}"

    def step(self, name: str, step: Step) -> str:
        return f"#{name}/step/{step_token(step)}"

    def quote(self, name: str, quote: Evidence, step: Step | None = None) -> str | None:
        at = quote.part if quote.step is None else quote.step
        return self.step(name, step) if step else self.run(name, f"at/{at}")


Addresses = Served | InFile
