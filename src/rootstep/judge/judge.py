"""The judge: a model, a strategy, and the batches of runs that they are given."""

import copy
import sqlite3
import warnings
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from hashlib import blake2b
from itertools import tee
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal
from msgspec import Struct
from msgspec.structs import astuple, replace

from rootstep.diagnosis import Twin, Weights, diagnose
from rootstep.errors import RootstepError
from rootstep.judge import causes, prompts
from rootstep.judge.checking import Checker
from rootstep.judge.client import Asker, Client, Meter
from rootstep.judge.endpoint import PROGRAMS, Unanswered, parse_endpoint
from rootstep.judge.inquiry import FollowUp, Inquiry
from rootstep.judge.keeping import KeptOpinions, content_key, open_cache
from rootstep.judge.programs import Program
from rootstep.judge.replies import Reply
from rootstep.judge.stages import StagedInquiry
from rootstep.judge.views import failure_text
from rootstep.model import Diagnosis, Opinion, Run, Usage
from rootstep.redaction import Redactor
from rootstep.settings import EFFORTS, STRATEGIES, Settings

T = TypeVar("T")
Cases: TypeAlias = Iterable[tuple[Run, Iterable[Run | Twin]]]
"""Runs, each with its twins."""
Questions: TypeAlias = Mapping[str, str] | None
"""The user's questions by name. A yes becomes an error of that kind."""
_Key: TypeAlias = tuple[bytes, str]
"""The run's content and the prompt, under which an opinion is kept."""

_LEAST_CONTEXT_TOKENS = 4_096
_RUNS_AHEAD = 4
"""For each call that may be under way. More would hold memory, and fewer would idle behind a slow run."""


class Estimate(Struct, frozen=True):
    """What judging would cost, without second tries. Later stages depend on the replies, hence the ranges."""

    runs: int = 0
    cached_calls: int = 0
    least_calls: int = 0
    most_calls: int = 0
    least_input_tokens: int = 0
    most_input_tokens: int = 0
    most_output_tokens: int = 0
    """If every reply fills the room that is kept for it."""


class Judge:
    """A language model that turns runs into opinions.

    `model` is `PROVIDER:NAME`, `command:PROGRAM` or `claude-code`. `cache` is the folder in which opinions
    are kept where a method is given no `kept`: True for the user's own, False for none. `max_tokens` caps
    all that this judge spends.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        strategy: str = "direct",
        context_tokens: int = 100_000,
        concurrency: int = 4,
        cache: str | Path | bool = True,
        max_tokens: int | None = None,
        timeout_s: float = 600,
        effort: str | None = None,
        measured_as: str | None = None,
    ) -> None:
        if context_tokens < _LEAST_CONTEXT_TOKENS:
            raise RootstepError(f"the judge needs a context of {_LEAST_CONTEXT_TOKENS:,} tokens or more")
        if concurrency < 1 or not 0 < timeout_s < float("inf"):
            raise RootstepError("the judge's concurrency and timeout must be numbers above 0")
        effort = effort and _known("effort", effort, EFFORTS)
        self._endpoint = parse_endpoint(model, base_url, effort, timeout_s)
        self.model = str(self._endpoint)
        self.strategy = _known("strategy", strategy, STRATEGIES)
        self._reply_tokens = context_tokens // 4
        self._budget = context_tokens - self._reply_tokens
        self._concurrency, self.cache, self._measured_as = concurrency, cache, measured_as
        self._meter = Meter(max_tokens)
        self._unsupported: set[str] = set()

    @property
    def spent(self) -> Usage:
        """What has been paid for so far. Kept opinions are free."""
        return self._meter.spent

    @property
    def cached_calls(self) -> int:
        """The calls that kept opinions have saved."""
        return self._meter.cached_calls

    def with_strategy(self, strategy: str) -> Self:
        """The same judge with another strategy. The two share the cache, the cap and `spent`."""
        other = copy.copy(self)
        other.strategy = _known("strategy", strategy, STRATEGIES)
        return other

    def opinion(self, run: Run, *place: Any, **options: Any) -> Opinion | None:
        """The opinion on one run. It takes the arguments of `opinions`."""
        [(_, opinion)] = self.opinions([run], *place, **options)
        return opinion

    def opinions(
        self,
        runs: Iterable[Run],
        kept: KeptOpinions | None = None,
        settings: Settings | None = None,
        questions: Questions = None,
    ) -> Iterator[tuple[Run, Opinion | None]]:
        """Judge several runs at once, keep each opinion as it comes, and yield them in order.

        A run with nothing to ask about gets None. Where the model fails, the opinion is not `answered`.
        A wrong key or model name raises `RootstepError`. `kept` is used on the calling thread alone.
        """
        line: deque[tuple[Run, Future[Opinion] | Opinion | None]] = deque()
        asking: dict[_Key, Future[Opinion]] = {}
        ahead = _RUNS_AHEAD * self._concurrency
        with self._keeping(kept, create=True) as kept, self._session() as (portal, client):

            def settle() -> None:
                for key in [key for key, future in asking.items() if future.done()]:
                    _keep(kept, key, asking.pop(key).result())

            def first() -> tuple[Run, Opinion | None]:
                run, made = line.popleft()
                while made in asking.values():
                    wait(asking.values(), return_when=FIRST_COMPLETED)
                    settle()
                return run, made.result() if isinstance(made, Future) else made

            try:
                for run in runs:
                    key = self._key(run, questions)
                    made = key and (asking.get(key) or self._reuse(kept, key))
                    if key and not made:
                        inquiry = self._inquiry(run, settings, questions)
                        made = asking[key] = portal.start_task_soon(self._judge, inquiry, client)
                    line.append((run, made))
                    settle()
                    while line and (len(line) >= ahead or line[0][1] not in asking.values()):
                        yield first()
                while line:
                    yield first()
            finally:
                for key, future in asking.items():  # What has been paid for is kept, however the batch ends.
                    if not future.cancel() and not future.exception():
                        _keep(kept, key, future.result())

    def diagnose(
        self,
        run: Run,
        *,
        twins: Iterable[Run | Twin] = (),
        settings: Settings | None = None,
        weights: Weights | str | Path | None = None,
    ) -> Diagnosis:
        """`rootstep.diagnose`, with the model's opinion."""
        opinion = self.opinion(run, settings=settings)
        return diagnose(run, twins=twins, settings=settings, weights=weights, opinion=opinion)

    def diagnose_all(
        self, cases: Cases, settings: Settings | None = None, weights: Weights | str | Path | None = None
    ) -> Iterator[tuple[Run, Diagnosis]]:
        """Yield each run with its diagnosis, in order. It is keyless where the model fails."""
        cases, ahead = tee(cases)
        judged = self.opinions((run for run, _ in ahead), settings=settings)
        for (run, opinion), (_, twins) in zip(judged, cases, strict=True):
            yield run, diagnose(run, twins=twins, settings=settings, weights=weights, opinion=opinion)

    def estimate(
        self, cases: Cases, settings: Settings | None = None, weights: Weights | str | Path | None = None
    ) -> Estimate:
        """Count the calls and tokens that `diagnose_all` would spend."""
        return self.estimate_runs((run for run, _ in cases), settings=settings)

    def estimate_runs(
        self,
        runs: Iterable[Run],
        kept: KeptOpinions | None = None,
        settings: Settings | None = None,
        questions: Questions = None,
    ) -> Estimate:
        """Count the calls and tokens that `opinions` would spend. It sends nothing, and needs no key."""
        total = Estimate()
        with self._keeping(kept, create=False) as kept:
            for run in runs:
                if (key := self._key(run, questions)) is None:
                    continue
                if known := kept.get(*key, self.model):
                    one = Estimate(1, known.usage.calls)
                else:
                    sizes, further = self._inquiry(run, settings, questions).plan()
                    calls, most = len(sizes) + further, sum(sizes) + further * self._budget
                    one = Estimate(1, 0, len(sizes), calls, sum(sizes), most, calls * self._reply_tokens)
                total = Estimate(*map(sum, zip(astuple(total), astuple(one), strict=True)))
        return total

    def name_causes(
        self, opinions: Sequence[tuple[bytes, Opinion]], kept: KeptOpinions | None = None
    ) -> list[Opinion]:
        """The opinions, each given with its run's `content_key`, under named causes. These are kept too."""
        with self._keeping(kept, create=True) as kept:
            return causes.name_causes(opinions, kept, self.model, self.ask, self._budget)

    def follow_up(
        self, run: Run, question: str, opinion: Opinion | None = None, settings: Settings | None = None
    ) -> FollowUp:
        """Answer a question about a run, with checked quotes. Raises `Unanswered` if the model fails."""
        inquiry = Inquiry(Checker(run, settings, None), self._budget)
        return self._call(lambda ask: inquiry.follow_up(ask, question, opinion))

    def ask(self, system: str, text: str, form: type[Reply], settings: Settings | None = None) -> Reply:
        """Ask for a reply of the form that `text` describes, redacting that. Or raise `Unanswered`."""
        redactor = Redactor(replace((settings or Settings()).redaction, enabled=True))
        return self._call(lambda ask: ask(prompts.Prompt(system, redactor.text(text), form)))

    def _call(self, work: Callable[[Asker], Awaitable[T]]) -> T:
        with self._session() as (portal, client):
            try:
                return portal.call(work, Asker(client))
            except Unanswered as error:
                raise Unanswered(f"{self.model} gave no answer, because {error}") from None

    @contextmanager
    def _session(self) -> Iterator[tuple[BlockingPortal, Client]]:
        """The calls run on a thread of their own, so that they work inside a notebook's event loop too."""
        with start_blocking_portal() as portal, ExitStack() as stack:
            if self._endpoint.provider in PROGRAMS:
                send = Program(self._endpoint).send
            else:
                from rootstep.judge.providers import Provider

                provider = Provider(self._endpoint, self._unsupported)
                stack.enter_context(portal.wrap_async_context_manager(provider.http))
                send = provider.send
            yield portal, Client(send, self._meter, self._concurrency, self._reply_tokens)

    @contextmanager
    def _keeping(self, kept: KeptOpinions | None, *, create: bool) -> Iterator[KeptOpinions]:
        if kept is not None and self.cache:
            yield kept
            return
        kept = open_cache(None if self.cache is True else self.cache, create=create) if self.cache else None
        if kept is None and self.cache and create:
            warnings.warn("the cache folder cannot be used, so no opinion is kept", stacklevel=1)
        with closing(sqlite3.connect(":memory:") if kept is None else kept.connection) as connection:
            yield KeptOpinions(connection)

    def _key(self, run: Run, questions: Questions) -> _Key | None:
        """Under what the opinion on a run is kept. None for a run that is not sent."""
        acted = any(step.role == "agent" and not step.history for step in run.steps)
        if not acted or (run.outcome == "succeeded" and not questions):
            return None
        asked = self._endpoint[1:4], run.outcome, failure_text(run), sorted((questions or {}).items())
        digest = blake2b(ascii(asked).encode(), digest_size=8).hexdigest()
        return content_key(run), f"{prompts.VERSION}/{self.strategy}/{digest}"

    def _reuse(self, kept: KeptOpinions, key: _Key) -> Opinion | None:
        """A kept opinion, which becomes the one that shows where no model is named."""
        if opinion := kept.get(*key, self.model):
            self._meter.cached_calls += opinion.usage.calls
            opinion = replace(opinion, measured_as=self._measured_as or opinion.measured_as)
            if opinion != kept.newest(key[0]):
                _keep(kept, key, opinion)
        return opinion

    def _inquiry(self, run: Run, settings: Settings | None, questions: Questions) -> Inquiry:
        checker = Checker(run, settings, questions)
        if self.strategy == "direct":
            return Inquiry(checker, self._budget)
        return StagedInquiry(checker, self._budget, self._concurrency, per_step=self.strategy == "per-step")

    async def _judge(self, inquiry: Inquiry, client: Client) -> Opinion:
        asker = Asker(client)
        try:
            opinion = inquiry.checker.finish(await inquiry.opinion(asker), self.model, self.strategy)
        except Unanswered as error:
            warning = f"diagnosed without {self.model}, because {error}"
            opinion = Opinion(self.model, self.strategy, warnings=(warning,), answered=False)
        return replace(opinion, usage=asker.usage, measured_as=self._measured_as)


def _keep(kept: KeptOpinions, key: _Key, opinion: Opinion) -> None:
    """The opinion is paid for, so a table that cannot be written costs only a warning."""
    try:
        if opinion.answered:
            kept.put(*key, opinion)
    except sqlite3.Error as error:
        warnings.warn(f"cannot keep the model's opinions: {error}", stacklevel=1)


def _known(what: str, name: str, names: Sequence[str]) -> str:
    if name not in names:
        raise RootstepError(f"no {what} is named {name!r}. Choose from {', '.join(names)}")
    return name
