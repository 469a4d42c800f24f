"""Asks a judge about a workspace's runs, and keeps its opinions where they outlast the workspace."""

import sqlite3
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Self

from rootstep.errors import InputError, RootstepError
from rootstep.judge.keeping import KeptOpinions, content_key, open_cache
from rootstep.model import Opinion, Run
from rootstep.store import NoSuchRun
from rootstep.workspace.workspace import Workspace

if TYPE_CHECKING:
    from rootstep.judge import Estimate, Judge

_LOCK_WAIT_S = 30


class Consultant:
    """`ask` is the judge's `opinions`, or a wrapping of it that shows progress."""

    def __init__(
        self,
        workspace: Workspace,
        judge: "Judge",
        ask: Callable[..., Iterator[tuple[Run, Opinion | None]]] | None = None,
    ) -> None:
        self.workspace, self.judge = workspace, judge
        self.turn = threading.Lock()
        """Threads that may ask about the same run hold this, so that it is paid for once."""
        self._ask, self._kept, self._settings = (
            ask or judge.opinions,
            workspace.opinions,
            workspace.job.settings,
        )

    @contextmanager
    def keeping(self, *, create: bool = True) -> Iterator[Self]:
        """Within this, opinions also go to the judge's cache, and to a store that is only being read."""
        with ExitStack() as exits:
            exits.callback(self._kept.homes.clear)
            cache, store = self.judge.cache, self.workspace.inputs.lone_store
            if cache and (kept := open_cache(None if cache is True else cache, create=create)) is not None:
                exits.enter_context(closing(kept.connection))
                self._kept.adopt(kept)
                self._kept.homes.append(kept)
            elif cache and create:
                warnings.warn("the cache folder cannot be used, so it keeps no opinion", stacklevel=1)
            if cache and create and store and self.workspace.store.database.is_scratch:
                connection = sqlite3.connect(
                    store, _LOCK_WAIT_S, isolation_level=None, check_same_thread=False
                )
                self._kept.homes.append(KeptOpinions(exits.enter_context(closing(connection))))
            yield self

    def each(self, keys: Iterable[int]) -> Iterator[int]:
        """Yield each key, in order, once the model has had its say on the run."""
        waiting: deque[int] = deque()
        for run, opinion in self._ask(
            self._runs(keys, waiting), self._kept, self._settings, self._settings.questions
        ):
            if opinion:
                self._kept.asked[content_key(run)] = opinion
            yield waiting.popleft()

    def consult(self, keys: Iterable[int]) -> None:
        """Ask about all of these runs, and then have the model name the causes that they share."""
        heads = list(filter(None, map(self.workspace.store.head, self.each(keys))))
        asked = self._kept.asked
        contents = [content for content in dict.fromkeys(head.content for head in heads) if content in asked]
        try:
            named = self.judge.name_causes([(content, asked[content]) for content in contents], self._kept)
        except RootstepError as error:
            warnings.warn(f"the causes have no names: {error}", stacklevel=1)
        else:
            asked.update(zip(contents, named, strict=True))

    def estimate(self, keys: Iterable[int]) -> "Estimate":
        return self.judge.estimate_runs(
            self._runs(keys, deque()), self._kept, self._settings, self._settings.questions
        )

    def _runs(self, keys: Iterable[int], taken: deque[int]) -> Iterator[Run]:
        for key in keys:
            try:
                with suppress(NoSuchRun):
                    run = self.workspace.store.run(key)
                    taken.append(key)
                    yield run
            except InputError as error:
                self.workspace.inputs.tally.add_error(error)
