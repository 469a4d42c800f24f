"""The judge: a model, a strategy, and the batches that they are given."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

from anyio.from_thread import start_blocking_portal
from msgspec import Struct
from msgspec.structs import astuple, replace

from rootstep.diagnosis import Analysis, Twin, Weights, analyse, conclude, engine_id, load_weights
from rootstep.errors import RootstepError
from rootstep.judge.cache import Cache, default_folder
from rootstep.judge.client import Asker, Client
from rootstep.judge.endpoint import parse_endpoint
from rootstep.judge.faults import Unanswered
from rootstep.judge.meter import Meter, Usage
from rootstep.judge.prompts import Prompt
from rootstep.judge.questions import Questions, reply_tokens
from rootstep.judge.replies import Reply
from rootstep.judge.stages import Inquiry
from rootstep.model import Diagnosis, Opinion, Run
from rootstep.redaction import Redactor, redact_run
from rootstep.settings import Settings

Cases: TypeAlias = Iterable[tuple[Run, Iterable[Run | Twin]]]
"""Runs, each with its twins."""

STRATEGIES = ("windows", "per-step", "direct")
_LEAST_CONTEXT_TOKENS = 4_096
_RUNS_AHEAD = 4
"""For each call that may be under way. More would hold memory, and fewer would idle behind a slow run."""


class Estimate(Struct, frozen=True):
    """What judging would cost, without second tries. Later stages depend on the replies, hence the ranges."""

    runs: int = 0
    """Those that would be judged."""
    cached_calls: int = 0
    least_calls: int = 0
    most_calls: int = 0
    least_input_tokens: int = 0
    most_input_tokens: int = 0
    most_output_tokens: int = 0


class _Case(NamedTuple):
    analysis: Analysis
    keyless: Diagnosis
    inquiry: Inquiry | None
    """None for a run that is not sent."""


class Judge:
    """A language model that adds its findings to the keyless diagnosis.

    `model` is `PROVIDER:NAME`. `cache` is a folder, True for the user's own, or False. `max_tokens` caps all
    that this judge spends. Give it one batch at a time.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        strategy: str = "windows",
        context_tokens: int = 100_000,
        concurrency: int = 4,
        cache: str | Path | bool = True,
        max_tokens: int | None = None,
        timeout_s: float = 600,
    ) -> None:
        if context_tokens < _LEAST_CONTEXT_TOKENS:
            raise RootstepError(f"the judge needs a context of {_LEAST_CONTEXT_TOKENS:,} tokens or more")
        if concurrency < 1 or not 0 < timeout_s < float("inf"):
            raise RootstepError("the judge's concurrency and timeout must be numbers above 0")
        self._endpoint = parse_endpoint(model, base_url)
        self.model = str(self._endpoint)
        self.strategy = _known(strategy)
        self._context_tokens, self._concurrency, self._timeout_s = context_tokens, concurrency, timeout_s
        folder = default_folder() if cache is True else Path(cache).expanduser() if cache else None
        self._cache = Cache(folder, self.model, base_url)
        self._meter = Meter(max_tokens)

    @property
    def spent(self) -> Usage:
        """What has been paid for so far. Cached replies are free."""
        return self._meter.spent

    @property
    def cached_calls(self) -> int:
        return self._meter.cached_calls

    def with_strategy(self, strategy: str) -> Self:
        """The same judge with another strategy. The two share the cache, the cap and `spent`."""
        other = copy.copy(self)
        other.strategy = _known(strategy)
        return other

    def diagnose(
        self,
        run: Run,
        *,
        twins: Iterable[Run | Twin] = (),
        settings: Settings | None = None,
        weights: Weights | str | Path | None = None,
    ) -> Diagnosis:
        """`rootstep.diagnose`, with the model's findings."""
        [(_, diagnosis)] = self.diagnose_all([(run, twins)], settings, weights)
        return diagnosis

    def diagnose_all(
        self, cases: Cases, settings: Settings | None = None, weights: Weights | str | Path | None = None
    ) -> Iterator[tuple[Run, Diagnosis]]:
        """Judge several runs at once, and yield them in order.

        Where the model fails, a run gets its keyless diagnosis and a warning. A wrong key or model name
        raises `RootstepError`.
        """
        from rootstep.judge.wire import Wire

        settings, weights = settings or Settings(), _loaded(weights)
        engine = f"{engine_id(settings, weights)}+{self.model}/{self.strategy}/{self._context_tokens}"
        wire = Wire(self._endpoint, self._timeout_s)
        client = Client(wire, self._cache, self._meter, self._concurrency, reply_tokens(self._context_tokens))
        pending: deque[tuple[Run, Future[Diagnosis]]] = deque()
        # The calls run on a thread of their own, so this works inside a notebook's event loop too.
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(wire.open()):
            try:
                for run, twins in cases:
                    case = self._prepare(run, twins, settings, weights)
                    pending.append((run, portal.start_task_soon(self._judge, case, client, weights, engine)))
                    while pending and (
                        pending[0][1].done() or len(pending) >= _RUNS_AHEAD * self._concurrency
                    ):
                        yield _next(pending)
                while pending:
                    yield _next(pending)
            finally:
                for _, future in pending:
                    future.cancel()

    def estimate(
        self, cases: Cases, settings: Settings | None = None, weights: Weights | str | Path | None = None
    ) -> Estimate:
        """Count the calls and tokens that `diagnose_all` would spend. It sends nothing, and needs no key."""
        settings, weights, total = settings or Settings(), _loaded(weights), Estimate()
        with start_blocking_portal() as portal:
            for run, twins in cases:
                if inquiry := self._prepare(run, twins, settings, weights).inquiry:
                    one = portal.call(self._rehearse, inquiry)
                    total = Estimate(*map(sum, zip(astuple(total), astuple(one), strict=True)))
        return total

    def _prepare(
        self, run: Run, twins: Iterable[Run | Twin], settings: Settings, weights: Weights | None
    ) -> _Case:
        twins = list(twins)
        analysis = analyse(run, twins, settings)
        keyless = conclude(analysis, weights)
        if run.outcome == "succeeded" or all(node.step.role != "agent" for node in analysis.flow.nodes):
            return _Case(analysis, keyless, None)
        shown = _redacted(analysis, twins, settings)
        leads = keyless if shown is analysis else conclude(shown, weights)
        questions = Questions(shown, leads, self.strategy, self._context_tokens)
        return _Case(analysis, keyless, Inquiry(shown, weights, questions, self.strategy, self._concurrency))

    async def _judge(self, case: _Case, client: Client, weights: Weights | None, engine: str) -> Diagnosis:
        analysis, keyless, inquiry = case
        if inquiry is None:
            return replace(keyless, engine=engine)
        asker = Asker(client, second_tries=inquiry.first_calls)
        try:
            async with client.admitting(inquiry.most_calls * self._context_tokens):
                opinion = await inquiry.opinion(asker)
        except Unanswered as error:
            opinion = Opinion(
                "", warnings=(f"diagnosed without {self.model}, because {error}",), answered=False
            )
        opinion = replace(
            opinion,
            model=self.model,
            strategy=self.strategy,
            usage=asker.usage,
            rejected_quotes=inquiry.checker.rejected,
            warnings=opinion.warnings or tuple(inquiry.warnings),
        )
        return replace(conclude(analysis, weights, opinion), engine=engine)

    async def _rehearse(self, inquiry: Inquiry) -> Estimate:
        """Go as far as the cache leads. What is asked next is certain, and all after that is bounded."""
        cached: list[Usage] = []
        sizes: list[int] = []

        async def ask(prompt: Prompt[Reply], /) -> Reply:
            if found := self._cache.get(prompt):
                cached.append(found[1])
                return found[0]
            sizes.append(prompt.size)
            raise Unanswered

        with suppress(Unanswered):
            await inquiry.opinion(ask)
        further = inquiry.most_calls - len(cached) - len(sizes) if sizes else 0
        return Estimate(
            runs=1,
            cached_calls=len(cached),
            least_calls=len(sizes),
            most_calls=len(sizes) + further,
            least_input_tokens=sum(sizes),
            most_input_tokens=sum(sizes) + further * inquiry.questions.largest,
            most_output_tokens=(len(sizes) + further) * reply_tokens(self._context_tokens),
        )


def _redacted(analysis: Analysis, twins: list[Run | Twin], settings: Settings) -> Analysis:
    """What the model may see, whatever the settings say. Leads quote twins, so doubtful ones are dropped."""
    redaction = replace(settings.redaction, enabled=True)
    run = redact_run(analysis.run, redaction)
    clean = settings.redaction.enabled and all(
        redact_run(twin, redaction) is twin
        if isinstance(twin, Run)
        else Redactor(redaction).value(twin) is twin
        for twin in twins
    )
    if run is analysis.run and (clean or not twins):
        return analysis
    return analyse(run, twins if clean else (), settings)


def _next(pending: deque[tuple[Run, Future[Diagnosis]]]) -> tuple[Run, Diagnosis]:
    """Wait for the first in line, unless a later one shows that the batch cannot go on."""
    run, first = pending[0]
    waiting = {future for _, future in pending}
    while not first.done():
        done, waiting = wait(waiting, return_when=FIRST_COMPLETED)
        for future in done:
            future.result()
    pending.popleft()
    return run, first.result()


def _known(strategy: str) -> str:
    if strategy not in STRATEGIES:
        raise RootstepError(f"no strategy is named {strategy!r}. Choose from {', '.join(STRATEGIES)}")
    return strategy


def _loaded(weights: Weights | str | Path | None) -> Weights | None:
    return load_weights(weights) if isinstance(weights, str | Path) else weights
