"""What the pytest fixture gives a test: a recording, and the diagnoses of all that the test recorded."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from difflib import get_close_matches
from pathlib import Path
from time import time

from rootstep.api import diagnose_all
from rootstep.diagnosis import kinds as known_kinds
from rootstep.errors import RootstepError
from rootstep.model import Diagnosis, Outcome
from rootstep.recording import Recording
from rootstep.recording.faults import Faults
from rootstep.recording.format import EndRecord
from rootstep.recording.journal import Journal
from rootstep.recording.process import COLLECTORS, Collector
from rootstep.recording.start import open_journal
from rootstep.settings import Settings, load_settings


class RecordedTest(Recording):
    """A test's own recording. It also answers for each recording that the agent starts during the test."""

    def __init__(self, journals: list[Journal], settings: Settings, scratch: Path, folder: Path) -> None:
        super().__init__(journals[0])
        self._journals, self._settings, self._scratch, self._folder = journals, settings, scratch, folder

    def diagnoses(self) -> list[Diagnosis]:
        """Return the diagnosis of each run that has steps, as if it ended here."""
        return self._diagnose(self._copy(self._scratch / "so-far", "unknown"))

    def assert_no_findings(self, *kinds: str) -> None:
        """Fail if a check in `rootstep.toml`, or a given kind, fired or could not be verified."""
        __tracebackhide__ = True
        wanted, diagnoses = self._kinds_to_watch(kinds), self.diagnoses()
        faults = [] if diagnoses else ["no step was recorded, so nothing could be checked"]
        for diagnosis in diagnoses:
            found = (finding for error in diagnosis.errors for finding in error.findings)
            fired = (finding for finding in found if finding.source == "check" or finding.kind in wanted)
            faults += (f"{finding.kind} at step {finding.step}: {finding.headline}" for finding in fired)
            faults += (
                f"{held.kind} at step {held.step} could not be verified ({held.reason or held.gap})"
                for held in diagnosis.withheld
                if held.kind in wanted
            )
            faults += diagnosis.warnings
        if faults:
            raise AssertionError("\n".join(faults))

    def save(self, outcome: Outcome, message: str | None = None) -> list[Path]:
        """Keep a copy of each run that has steps, with the test's result as its outcome."""
        return self._copy(self._folder, outcome, message)

    def report(self, paths: list[Path]) -> str:
        """Return the text for a failure report."""
        return "\n\n".join(str(found).strip() for found in self._diagnose(paths)) or "No step was recorded."

    def _copy(self, folder: Path, outcome: Outcome, message: str | None = None) -> list[Path]:
        paths = []
        for journal in self._journals:
            # A test may pass because the agent failed as it should.
            said = outcome if outcome == "failed" or journal.outcome != "failed" else "unknown"
            end = EndRecord(said, time())
            end.message = journal.copier.copy(message, end)
            data = journal.copy_with(end)
            if b'\n{"type":"step"' in data or b'\n{"type":"span"' in data:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                paths.append(path := folder / journal.file.path.name)
                path.touch(0o600)
                path.write_bytes(data)
        return paths

    def _diagnose(self, paths: list[Path]) -> list[Diagnosis]:
        return [found for path in paths for _, found in diagnose_all(path, settings=self._settings)]

    def _kinds_to_watch(self, given: tuple[str, ...]) -> set[str]:
        __tracebackhide__ = True
        checks = {check.name for check in self._settings.checks if check.require}
        known = {*checks, *known_kinds()} - set(self._settings.detectors.off)
        for kind in given:
            if kind not in known:
                guess = "".join(f" Did you mean {match}?" for match in get_close_matches(kind, known, 1))
                raise RootstepError(f"no check or detector named {kind!r} is on.{guess}")
        if not checks and not given:
            raise RootstepError("there is nothing to assert: give a kind, or write a check in rootstep.toml")
        return checks.union(given)


@contextmanager
def recorded_test(name: str, home: Path, scratch: Path, folder: Path) -> Iterator[RecordedTest]:
    """Record a test. `home` is where to look for `rootstep.toml`, and `folder` where to save its runs."""
    with chdir(home):
        settings = load_settings()
    journals: list[Journal] = []
    COLLECTORS.append(Collector(name, scratch / "live", journals))
    try:
        open_journal(scratch / "live", None, None, {"id": name, "redaction": settings.redaction}, Faults())
        with RecordedTest(journals, settings, scratch, folder) as run:
            yield run
    finally:
        COLLECTORS.pop()
