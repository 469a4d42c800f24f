"""A platform's server: waits when it asks, and says in one line why it failed.

The clients' own messages and logs quote addresses, replies and parts of keys, so none of them is shown.
"""

import logging
import time
import warnings
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import responses
from typing import TypeVar
from urllib.parse import urlsplit

from tenacity import RetryCallState, Retrying, wait_exponential

from rootstep.errors import RootstepError
from rootstep.model.fields import as_float

T = TypeVar("T")

_RATE_LIMIT_RETRIES = 8
_FAULT_RETRIES = 3
_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 900
_NOTICEABLE_WAIT_S = 3
_PASSING_FAULTS = frozenset({408, 500, 502, 503, 504})


class PlatformError(RootstepError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Server:
    def __init__(self, title: str, url: str, keys: str, *, client_retries: bool = False) -> None:
        """`keys` names the settings that hold the credentials."""
        self.title = title
        self.address = _without_credentials(title, url)
        self._keys = keys
        self._client_retries = client_retries
        self._has_answered = False

    def __str__(self) -> str:
        return f"{self.title} at {self.address}"

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc

    def ask(self, request: Callable[[], T]) -> T:
        """Returns the client's answer, after any retries. The request must be safe to repeat."""
        retrying = Retrying(retry=self._may_pass, wait=_wait_s, before_sleep=self._announce_wait)
        try:
            answer = retrying(silenced()(request))
        except Exception as error:
            raise PlatformError(f"{self} {self._meaning(error)}", _reply(error)[0]) from None
        self._has_answered = True
        return answer

    def find(self, request: Callable[[], T], absent: Container[int] = (HTTPStatus.NOT_FOUND,)) -> T | None:
        """Returns the client's answer, or None where the server answers with one of these statuses."""
        try:
            return self.ask(request)
        except PlatformError as error:
            if error.status not in absent:
                raise
            return None

    def follow(self, page_at: Callable[[str | None], tuple[T, str | None]]) -> Iterator[T]:
        """Every page. `page_at` takes a cursor and also gives the next. An empty page may not be the last."""
        page, cursor = page_at(None)
        yield page
        followed = set()
        while cursor:
            if cursor in followed:
                raise PlatformError(f"{self} gives the same pages again and again")
            followed.add(cursor)
            page, cursor = page_at(cursor)
            yield page

    def _may_pass(self, attempt: RetryCallState) -> bool:
        status, _ = _reply(error := _error(attempt))
        # A server that never answered is more likely a wrong address than a passing fault.
        passing = status in _PASSING_FAULTS or (self._has_answered and _is_unreachable(error))
        retries = _RATE_LIMIT_RETRIES if status == HTTPStatus.TOO_MANY_REQUESTS else _FAULT_RETRIES * passing
        may_wait = not self._client_retries and _wait_s(attempt) <= _LONGEST_WAIT_S
        return may_wait and attempt.attempt_number <= retries

    def _announce_wait(self, attempt: RetryCallState) -> None:
        if (wait_s := attempt.upcoming_sleep) >= _NOTICEABLE_WAIT_S:
            warnings.warn(f"{self.title} is busy, or limits the rate: waiting {wait_s:.0f} s", stacklevel=1)

    def _meaning(self, error: Exception) -> str:
        if _is_unreachable(error):
            return "cannot be reached"
        status, _ = _reply(error)
        if status is None or status < HTTPStatus.BAD_REQUEST:
            cause = f"gave no answer that its client can read ({type(error).__name__})"
            return f"{cause}. Check the address, and {self._keys}"
        said = f"{status} {responses.get(status, '')}".strip()
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return f"refused the credentials ({said}). Check {self._keys}"
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return f"limits the rate of requests ({said}). Try again later"
        return f"answered {said}" + ("" if self._has_answered else ". Check the address")


@contextmanager
def silenced() -> Iterator[None]:
    """Mutes logs and warnings around a client's code."""
    earlier = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(earlier)


def _without_credentials(title: str, url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        # A password with a slash in it would pass for a path.
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
    raise RootstepError(f"{title}'s address must be a URL that starts with https:// or http://")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _error(attempt: RetryCallState) -> BaseException | None:
    return attempt.outcome.exception() if attempt.outcome else None


def _reply(error: BaseException | None) -> tuple[int | None, Mapping[str, str]]:
    """The status and headers, which each client keeps on an exception or on its `response`."""
    for cause in _causes(error):
        for holder in (getattr(cause, "response", None), cause):
            if isinstance(status := getattr(holder, "status_code", None), int):
                return status, getattr(holder, "headers", None) or {}
    return None, {}


def _is_unreachable(error: BaseException | None) -> bool:
    return _reply(error)[0] is None and any(map(_is_connection_error, _causes(error)))


def _is_connection_error(error: BaseException) -> bool:
    # By name, as the clients use different builds of httpx. In requests, bad JSON is an OSError too.
    is_transport = any(kind.__name__ == "TransportError" for kind in type(error).__mro__)
    return is_transport or (isinstance(error, OSError) and not isinstance(error, ValueError))


def _wait_s(attempt: RetryCallState) -> float:
    """Returns what `Retry-After` asks for, in seconds or as a date, or else a time that doubles."""
    written = _reply(_error(attempt))[1].get("retry-after", "")
    with suppress(ValueError):
        return max(as_float(written) or parsedate_to_datetime(written).timestamp() - time.time(), 0)
    return wait_exponential(_FIRST_WAIT_S)(attempt)
