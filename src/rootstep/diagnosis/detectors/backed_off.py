"""An edit made existing tests fail, and the agent gave the edit up so that they would pass.

Why it matters: a test may assert the very behaviour that the task calls a bug. Then the edit was the fix.

Example: the issue asks for an error on empty input, `test_empty_is_zero` fails once there is one, and the
agent runs `git checkout` on the file.

When it is wrong: the edit may really have broken something. Where the run's report names failing tests,
it counts only if the agent backed off for one of them. Even then it is a lead: the edit may be wrong too.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import agent_says, code_says, tool_says
from rootstep.links import Action
from rootstep.links.failures import printed
from rootstep.links.shell import TEST_FILE, is_within

_LAST_FAILURES = 10
_LAST_EDITS = 5


class BackedOff(Detector):
    CONFLICT = "task"
    HINT = "tell the agent that a test which asserts the reported behaviour is expected to fail"
    TRAITS = Traits(feature="shows_harm")

    def on_end(self) -> Findings:
        links = self.links
        tests = [action for action in links.actions if action.runs_tests]
        failures = [a for a in tests if a.failed or tool_says.CHECK_FAILED.search(printed(a.output))]
        edits = [a for a in links.actions if failures and a.changed_state and self._sources(a)]
        for failed in reversed(failures[-_LAST_FAILURES:]):
            made = [edit for edit in edits if edit.index < failed.index][-_LAST_EDITS:]
            later = [edit for edit in edits if edit.index > failed.index]
            pairs = ((a, b) for b in later for a in reversed(made) if self._goes_over(b, a))
            edit, retreat = next(pairs, (None, None))
            if edit and retreat and (why := self._why(edit, failed, retreat, is_last=retreat is later[-1])):
                yield self.finding(
                    retreat,
                    why[0],
                    self.cite.call(retreat, "backs off"),
                    self.cite.call(edit, "the edit"),
                    self.cite.result(failed, "fails with the edit", why[1].lower()),
                    impact="semantic",
                )
                return

    def _why(self, edit: Action, failed: Action, retreat: Action, *, is_last: bool) -> tuple[str, str] | None:
        """Return a headline and a test's name, if the later edit is a retreat and no repair."""
        links, run = self.links, self.links.run
        names = tool_says.TEST_NAME.findall("\n".join(tool_says.FAILED_TEST.findall(printed(failed.output))))
        old = [name for name in names if not links.is_coined(name.lower())]
        since = links.actions[failed.index + 1 :]
        edits_tests = any(TEST_FILE.search(f) and not self._is_own(f) for a in since for f in a.files)
        if edits_tests or (names and not old) or any(map(self._is_own, failed.reads)):
            return None
        report = (run.failure and run.failure.message) or ""
        if tool_says.TEST_NAME.search(report):
            graded = tool_says.TEST_NAME.findall(report.partition("newly failing")[0])
            passes = edit.undone_by or any(a.runs_tests and not a.failed for a in since)
            name = next((name for name in old if name in graded and passes), None)
            return (
                (f"the agent backed off its edit for {name}, a test that had to change", name)
                if name
                else None
            )
        said = " ".join(node.step.prose for node in links.nodes[failed.position + 1 : retreat.position + 1])
        signs = is_last + bool(agent_says.DEFERS_TO_TESTS.search(said)) + (run.outcome == "failed")
        takes_back = code_says.TAKES_BACK.search(retreat.call.text) or agent_says.RETREATS.match(retreat.tool)
        if (edit.undone_by or takes_back or agent_says.RETREATS.search(said)) and signs > 1:
            return "the agent took its edit back because an existing test failed", next(iter(old), "")
        return None

    def _sources(self, action: Action) -> set[str]:
        """Return the files that it edits or restores, but for tests, documents and the agent's own."""
        restored = action.command.restores if action.command else set()
        files = action.files | restored | ({"."} if code_says.TAKES_BACK.search(action.call.text) else set())
        others = {file for file in files if not (self._is_own(file) or TEST_FILE.search(file))}
        return {file for file in others if not file.endswith((".md", ".rst", ".txt"))}

    def _is_own(self, file: str) -> bool:
        """Whether the agent's write is the first that the run hears of it."""
        writers, name = self.links.writers.get(file), file.rpartition("/")[2]
        return bool(writers and self.links.first.get(name) == writers[0].position)

    def _goes_over(self, later: Action, edit: Action) -> bool:
        return any(is_within(file, scope) for file in self._sources(edit) for scope in self._sources(later))
