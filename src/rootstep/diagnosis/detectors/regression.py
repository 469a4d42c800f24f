"""A check passed, something was changed, and the same check then failed.

Why it matters: the change between the two runs of the check broke something that worked.

Example: `pytest tests/test_cart.py` passes, the agent edits `cart.py`, and the same command fails.

When it is wrong: the check may be flaky, or may assert the very behaviour that the task asks to
change. With several changes in between, the one whose line, file or words the failure gives is
named, or else the last, and the others may be the cause.
"""

from collections.abc import Iterable

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.diagnosis.detectors.failed_call import subject_of
from rootstep.language import COMMON, terms_of, words_of
from rootstep.links import Action

_GUTTER = "0123456789|> \t"
_LAST_LINES = 40
_SHORTEST_LINE = 20


class Regression(Detector):
    HINT = "revert or narrow this change, and run the check again before going on"
    TRAITS = Traits(role="failure", repair="retry", lost_step="retry")

    def start(self) -> None:
        self._passed: dict[str, tuple[Action, int]] = {}
        """Each check's last pass, and how many writes had been made by then."""
        self._writes: list[Action] = []

    def on_result(self, action: Action) -> Findings:
        if not action.is_check:
            if action.changed_state and not self.links.adds_a_test(action):
                self._writes.append(action)
            return
        if not action.failed:
            self._passed[action.identity] = (action, len(self._writes))
            return
        passed, known = self._passed.pop(action.identity, (action, len(self._writes)))
        since = self._writes[max(known, len(self._writes) - 20) :]
        if since and action.reads.isdisjoint(target for write in (*since, action) for target in write.writes):
            change = _likeliest(since, action)
            yield self.finding(
                change,
                f"`{action.tool}` passed before this change, and failed after it",
                self.cite.call(change, "the change"),
                self.cite.result(passed, "passed before"),
                self.cite.result(action, "fails after"),
                subject=subject_of(action),
                proof=True,
            )


def _likeliest(changes: list[Action], check: Action) -> Action:
    """The change to blame for a failed check. A document shares many words with it by chance."""
    output, named = check.output, _words(terms_of(check.failure or "") | check.reads)
    lines = (line.lstrip(_GUTTER).rstrip() for line in output.splitlines()[-_LAST_LINES:])
    quoted = [line for line in lines if len(line) >= _SHORTEST_LINE]

    def suspicion(write: Action) -> tuple[int, ...]:
        files = write.files
        is_named = any(file.rpartition("/")[2] in output for file in files)
        is_quoted = is_named and any(line in write.call.text for line in quoted)
        is_document = bool(files) and all(file.endswith((".md", ".rst")) for file in files)
        return is_quoted, is_named, not is_document, len(named & _words(write.terms)), write.index

    return max(changes, key=suspicion)


def _words(terms: Iterable[str]) -> set[str]:
    """The telling words in some terms, so that `test_cart_total` meets `cart.py`."""
    return {word for term in terms for word in words_of(term) if len(word) > 2} - COMMON
