"""One redacted file for a run or a batch, which opens offline."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from rootstep.coverage import CoverageReport, assess
from rootstep.diagnosis import twin_key
from rootstep.errors import RootstepError
from rootstep.insights.facts import RunFacts, facts_of
from rootstep.model import Diagnosis, Run
from rootstep.redaction import Redactor
from rootstep.reports.html.addresses import InFile, run_name
from rootstep.reports.html.assets import inlined
from rootstep.reports.html.overview import Overview
from rootstep.reports.html.rendering import render
from rootstep.reports.html.run_page import RunPage, in_a_line
from rootstep.reports.html.twin import Contrast
from rootstep.settings import Settings

T = TypeVar("T")

_PAGE_BYTES = 13_200_000
"""About what a batch's run pages may come to, so that the file can still be mailed."""
_MARKUP_BYTES_A_STEP = 3_200
_LISTED = 10_000
_TASK_CHARS = 200


class _ListedRun(NamedTuple):
    """What the list shows of a run, by the names that a store's summary has."""

    name: str
    id: str
    origin: str
    task: str | None
    agent: str | None
    outcome: str
    steps: int
    verdict: str
    critical_step: int | None
    confidence: float | None
    headline: str
    arriving: bool = False


def html_report(
    diagnosed: Iterable[tuple[Run, Diagnosis]], settings: Settings | None = None, *, twins: Iterable[Run] = ()
) -> str:
    """One run is shown whole. Several get a list, their patterns, and as many whole runs as fit.

    A run is set beside its twin where that is among the others, or in `twins`. Runs wait on disk.
    """
    with TemporaryFile() as file:
        report = _Report(file, settings or Settings())
        for run, diagnosis in diagnosed:
            report.add(run, diagnosis)
        for twin in twins:
            report.add_twin(twin)
        return report.render()


class _Report:
    def __init__(self, file: BinaryIO, settings: Settings) -> None:
        self._file, self._settings = file, settings
        self._rows: dict[str, _ListedRun] = {}
        self._batch: dict[str, RunFacts] = {}
        self._places: dict[str, tuple[int, int]] = {}
        self._successes: dict[tuple[str | None, str], str] = {}

    def add(self, run: Run, diagnosis: Diagnosis) -> None:
        run, diagnosis = Redactor(self._settings.redaction).value((run, diagnosis))
        name = run_name(run.id, run.source)
        packed = msgspec.json.encode((run, diagnosis))
        self._places[name] = self._set_aside(packed)
        self._batch[name] = facts_of(run, diagnosis)
        self._rows[name] = _ListedRun(
            *(name, run.id, run.source, run.task and run.task[:_TASK_CHARS], run.agent, run.outcome),
            *(len(run.steps), diagnosis.verdict, diagnosis.critical_step, diagnosis.confidence),
            in_a_line(diagnosis),
        )
        if run.outcome == "succeeded":
            self._successes.setdefault((twin_key(run), run.id), name)

    def add_twin(self, run: Run) -> None:
        name = self._successes.setdefault((twin_key(run), run.id), run_name(run.id, run.source))
        packed = msgspec.json.encode((Redactor(self._settings.redaction).value(run), None))
        self._places.setdefault(name, self._set_aside(packed))

    def render(self) -> str:
        if not self._rows:
            raise RootstepError("there is no run to report")
        overview = Overview(self._batch) if len(self._rows) > 1 else None
        rows = sorted(self._rows.values(), key=lambda row: -(row.confidence or 0))
        names = list(self._that_fit(rows, overview)) if overview else [rows[0].name]
        addresses = InFile(frozenset(names))
        return render(
            "report.html",
            addresses=addresses,
            assets=inlined(),
            overview=overview,
            rows=rows[:_LISTED],
            total=len(rows),
            paged=len(names),
            wholes=(self._whole(name, addresses) for name in names),
        )

    def _that_fit(self, rows: list[_ListedRun], overview: Overview) -> Iterator[str]:
        """The best example of each pattern comes first, and then the most certain of the rest."""
        best = (overview.name_of(pattern.examples[0]) for pattern in overview.found.patterns)
        room = _PAGE_BYTES
        for name in dict.fromkeys([*best, *(row.name for row in rows)]):
            size = self._places[name][1] + _MARKUP_BYTES_A_STEP * self._rows[name].steps
            if size <= room:
                room -= size
                yield name

    def _whole(self, name: str, addresses: InFile) -> tuple[RunPage, CoverageReport, Contrast | None]:
        run, diagnosis = self._load(name, tuple[Run, Diagnosis])
        contrast = None
        if twin := self._successes.get((twin_key(run), diagnosis.twin or "")):
            successful, _ = self._load(twin, tuple[Run, msgspec.Raw])
            contrast = Contrast(run, successful, addresses.run(twin), self._settings)
        # The folders above a file can name its owner, and mean nothing to whoever gets the report.
        shown = replace(run, source=PurePath(run.source).name)
        return RunPage(name, shown, diagnosis, addresses), assess(run, settings=self._settings), contrast

    def _set_aside(self, packed: bytes) -> tuple[int, int]:
        try:
            place = self._file.tell(), self._file.write(packed)
            self._file.flush()
        except OSError as error:
            with suppress(OSError):  # Closing tries the same write again.
                self._file.close()
            cause = (error.strerror or "").lower()
            raise RootstepError(f"cannot keep runs in the temporary folder ({cause}). Set TMPDIR") from error
        return place

    def _load(self, name: str, shape: type[T]) -> T:
        start, size = self._places[name]
        self._file.seek(start)
        return msgspec.json.decode(self._file.read(size), type=shape)
