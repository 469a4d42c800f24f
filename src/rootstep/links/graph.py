"""The links between a run's steps, built one step at a time so that the live guard can share them."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from math import inf

from msgspec import Struct

from rootstep.language import COMMON, agent_says, is_value, terms_of
from rootstep.links.actions import Action, classify, reports_a_change
from rootstep.links.dialogue import Dialogue
from rootstep.links.failures import (
    confirms_removal,
    failure_line,
    is_provoked,
    is_refusal,
    reads_a_failed_record,
)
from rootstep.links.implied import with_implied_call
from rootstep.links.records import SeenRecords
from rootstep.links.repairs import Repairs, note_undone, reverses
from rootstep.links.shell import TEST_FILE, files_written_by
from rootstep.model import Call, Result, Run, Step
from rootstep.settings import Settings

OUTSIDE = -1
"""The position of the task and the instructions, which come before every step."""

_CODE_LINE_CHARS = 20
_RECORD_CHARS = 4000
_RECENT_WRITES = 8
_RECENT_CALLS = 13
_EMPTY: frozenset[str] = frozenset()


class Link(Struct, frozen=True):
    """Why one step depends on another."""

    kind: str
    """`declared`, `result`, `value`, `state` or `handoff`."""
    detail: str = ""
    """The value or the piece of state."""


class Node(Struct, eq=False):
    """A step, with what links it to the steps before it."""

    step: Step
    position: int
    """Its index in the run, which unlike its number never skips."""
    prose_terms: frozenset[str] = _EMPTY
    said: frozenset[str] = _EMPTY
    """The terms of an agent's own words and calls."""
    seen: frozenset[str] = _EMPTY
    """The terms that reached the agent: results, and what the user or the system wrote."""
    coined: frozenset[str] = _EMPTY
    """The terms of `said` that nothing earlier holds."""
    actions: list[Action] = []
    answered: list[Action] = []
    """The actions whose results this step holds."""
    sources: dict[int, Link] = {}
    """The positions that it depends on."""


class Links:
    """What is known about a run so far."""

    def __init__(self, run: Run, settings: Settings | None = None) -> None:
        """Start from the run's task and instructions. Its steps are given to `add`, in order."""
        self.run = run
        self.nodes: list[Node] = []
        self.actions: list[Action] = []
        self.position_of: dict[int, int] = {}
        """By step number."""
        self.task_terms = terms_of(run.task or "")
        given = self.task_terms | terms_of(run.instructions or "")
        self.first: dict[str, int] = dict.fromkeys(given, OUTSIDE)
        """Where each term first appeared."""
        self.observed: dict[str, int] = dict(self.first)
        """Where each term first reached the agent from outside. An echo of its own words counts."""
        self._coined: set[str] = set()
        self.is_coined: Callable[[str], bool] = self._coined.__contains__
        """Whether the agent came up with the term, rather than being told it or reading it."""
        self.first_line: dict[str, int] = {}
        """Where the agent first wrote each line of code."""
        self.writers: dict[str, list[Action]] = {}
        """The actions that changed each file or record."""
        self.calls: dict[str, Action] = {}
        """By call id."""
        self.records = SeenRecords()
        self.dialogue = Dialogue()
        self.dialogue.note_prompt(OUTSIDE, run.instructions or "")
        self.dialogue.note_prompt(OUTSIDE, run.task or "")
        self._given_text = f"{run.task or ''}\n{run.instructions or ''}"
        self._tools = (settings or Settings()).tools
        self._repairs = Repairs()
        self._scripts: dict[str, frozenset[str]] = {}
        self._unchecked_writes: list[Action] = []
        self._recent_writes: deque[Action] = deque(maxlen=_RECENT_WRITES)
        self._handoffs: dict[str, int] = {}
        self._last_turn = max((step.number for step in run.steps if step.role == "agent"), default=inf)
        self._trusts_declared = _declared_links_vary(run)

    def add(self, step: Step) -> Node:
        step = with_implied_call(step, self._repairs.last_failed, ends_run=step.number > self._last_turn)
        if self.nodes and self.nodes[-1].actions:  # A call is judged without the result that is joined to it.
            self.records.unread += self.nodes[-1].answered
        node = Node(step, len(self.nodes))
        self.nodes.append(node)
        self.position_of[step.number] = node.position
        if step.declared:
            self._link_declared(node)
        for call in step.calls:
            node.actions.append(self._start(node, call))
        if step.role == "agent":
            self._note_said(node)
        elif step.message:
            node.seen = node.prose_terms = terms_of(step.prose)
        if node.actions and step.role not in ("agent", "user"):  # A framework's own call.
            node.seen = node.seen.union(*[action.terms for action in node.actions])
        if step.results:
            self._note_results(node)
        if news := node.seen.difference(self.observed):
            self.observed.update(dict.fromkeys(news, node.position))
            self.first.update(dict.fromkeys(news.difference(self.first), node.position))
        if not node.actions:
            self.records.unread += node.answered
        self.dialogue.note(node)
        return node

    def answered_before(self, action: Action) -> list[Action]:
        """The agent's latest calls whose results had come when it made, or asked about, this one."""
        recent = (a for a in self.actions[-_RECENT_CALLS:] if not (a.by_user or a.refused or a is action))
        return [a for a in recent if a.result and a.result_position != action.position]

    def submission(self) -> Node | None:
        """Return the final patch, if the run ends in one."""
        last = (node for node in reversed(self.nodes[-3:]) if not node.step.history)
        return next((node for node in last if node.step.kind == "submission"), None)

    def request(self) -> str:
        """Return the user's latest words, or else the task."""
        at = self.dialogue.user_spoke_at
        return self.nodes[at].step.prose if at >= 0 else self.run.task or ""

    def agent_nodes(self) -> list[Node]:
        """The agent's steps in this request."""
        return [node for node in self.nodes if node.step.role == "agent" and not node.step.history]

    def adds_a_test(self, write: Action) -> bool:
        """Whether a write only adds tests. If one then fails, it has shown a fault, and not caused one."""
        return bool(write.files) and all(TEST_FILE.search(f) and self.is_coined(f) for f in write.files)

    def upstream(self, positions: set[int]) -> set[int]:
        """The given steps, and all that they depend on."""
        found = set(positions)
        for node in reversed(self.nodes):
            if node.position in found:
                found.update(node.sources)
        return found

    def answered_at(self, position: int) -> list[Action]:
        """The calls whose results a step holds. The task holds none."""
        return self.nodes[position].answered if position != OUTSIDE else []

    def text_at(self, position: int) -> str:
        return self.nodes[position].step.text if position != OUTSIDE else self._given_text

    def dependencies(self) -> dict[int, list[int]]:
        """The step numbers that each step depends on."""
        return {
            node.step.number: [self.nodes[source].step.number for source in sorted(node.sources)]
            for node in self.nodes
        }

    def _note_said(self, node: Node) -> None:
        step = node.step
        node.said = node.prose_terms = terms_of(step.prose)
        if node.actions:
            node.said = node.said.union(*[action.terms for action in node.actions])
        node.coined = node.said.difference(self.first)
        if step.results:
            node.coined -= _found_on_the_way(step, node.actions)
        failed = self._repairs.last_failed
        if failed and failed.result_position == node.position - 1:
            failed.provoked |= agent_says.FAILED_AS_EXPECTED.search(step.prose[:_RECORD_CHARS]) is not None
        followed = set(filter(is_value, node.said))
        followed.update(map(str.lower, agent_says.PROPER_NAME.findall(step.prose)))
        for action in node.actions:
            if action.command is None and len(action.terms) < 12:  # Short arguments are names and choices.
                followed.update(action.terms - COMMON)
        for term in sorted(followed - node.coined):
            if (source := self.first.get(term, OUTSIDE)) != OUTSIDE and source not in node.sources:
                self._link(node, source, "value", term)
        self.first.update(dict.fromkeys(node.coined, node.position))
        self._coined |= node.coined
        if "```" in step.message or (node.actions and any(a.effect != "read" for a in node.actions)):
            self._link_code(node)
        if self._handoffs:
            self._link(node, self._handoffs.pop(step.agent or "", OUTSIDE), "handoff")
        if step.recipient:
            self._handoffs[step.recipient] = node.position

    def _link_code(self, node: Node) -> None:
        for line in code_lines(node.step.text):
            self._link(node, self.first_line.setdefault(line, node.position), "value", line)

    def _link_declared(self, node: Node) -> None:
        declared = node.step.declared
        numbers = list(declared.depends_on) if declared and self._trusts_declared else []
        numbers += (
            int(chinese or english) for chinese, english in agent_says.STEP_MENTION.findall(node.step.text)
        )
        for number in numbers:
            self._link(node, self.position_of.get(number, OUTSIDE), "declared")

    def _link(self, node: Node, source: int, kind: str, detail: str = "") -> None:
        is_new = OUTSIDE < source < node.position and source not in node.sources
        if is_new and self.nodes[source].step.role != "system":
            node.sources[source] = Link(kind, detail)

    def _start(self, node: Node, call: Call) -> Action:
        step = node.step
        terms = terms_of(call.text).difference(terms_of(call.name), _argument_names(call))
        action = Action(call, len(self.actions), node.position, step.role == "user", terms)
        classify(action, self._tools)
        action.is_check |= step.kind == "verify"
        if step.declared and step.declared.state_changed and action.effect == "read":
            action.effect, action.writes = "write", action.reads
        self._follow_scripts(action)
        for target in sorted(action.reads | action.writes):
            if writers := self.writers.get(target):
                self._link(node, writers[-1].position, "state", target)
        if action.is_check:
            for write in self._unchecked_writes:
                self._link(node, write.position, "state", min(write.writes, default=write.tool))
            self._unchecked_writes = []
        self.actions.append(action)
        self.calls[call.id] = action
        return action

    def _follow_scripts(self, action: Action) -> None:
        """Give a command the effects of the agent's own scripts that it runs."""
        if action.effect != "read":
            self._scripts.update(dict.fromkeys(action.writes, files_written_by(action.call.text)))
        if action.command is None:
            return
        if action.effect == "irreversible" and action.writes and all(map(self._is_own, action.writes)):
            action.effect = "write"  # It only clears away its own files.
        edited = {path for script in action.command.runs for path in self._scripts.get(script, ())}
        found = {f for a in self.actions[-50:] if not a.may_write for f in a.reads} if edited else ()
        # The rest are its scratch files.
        if edited := {f for f in edited if not self.is_coined(f) or (f in found and not self._was_made(f))}:
            action.is_check = False
            action.writes |= edited
            action.effect = "write" if action.effect == "read" else action.effect

    def _was_made(self, path: str) -> bool:
        """Whether a write is the first that the run hears of a file."""
        return any(self.first.get(path) == write.position for write in self.writers.get(path, ())[:1])

    def _is_own(self, path: str) -> bool:
        made_earlier = self.is_coined(path) and self.first[path] < len(self.nodes) - 1
        return made_earlier or path in self.writers

    def _note_results(self, node: Node) -> None:
        heard = [node.seen] if node.seen else []
        for result in node.step.results:
            heard.append(terms := terms_of(result.text))
            if action := self.calls.get(result.call or ""):
                self._finish(node, action, result, terms)
        node.seen = heard[0] if len(heard) == 1 else _EMPTY.union(*heard)

    def _finish(self, node: Node, action: Action, result: Result, terms: frozenset[str]) -> None:
        action.result, action.result_position, action.result_terms = result, node.position, terms
        action.refused = is_refusal(result)
        write = self._recent_writes[-1] if self._recent_writes else None
        action.failure = None if action.refused else failure_line(action, result, write)
        if action.failure and write and confirms_removal(action, write):
            action.failure = None
        action.failed = action.failure is not None
        if action.effect_unknown and not action.failed and reports_a_change(result.text):
            action.effect, action.writes = "write", action.reads
        node.answered.append(action)
        self._link(node, action.position, "result")
        self._repairs.note(action, is_retry=node.step.kind == "retry")
        if action.failed:
            self._link_failure(node, action)
            action.provoked = is_provoked(action, self.nodes[action.position].step.prose, self.request())
            action.provoked |= reads_a_failed_record(action, self.actions)
        elif action.command and action.command.restores and not action.refused:
            # Restoring the whole tree leaves the files that the agent made, which git does not track.
            tracked = {f: edits for f, edits in self.writers.items() if not self._was_made(f)}
            note_undone(tracked, action, action.command.restores)
        if action.changed_state:
            self._recent_writes.append(action)
            for target in action.writes:
                edits = self.writers.setdefault(target, [])
                if edits and not edits[-1].undone_by and reverses(action, edits[-1]):
                    edits[-1].undone_by = action
                edits.append(action)
            self._unchecked_writes.append(action)

    def _link_failure(self, node: Node, failed: Action) -> None:
        """A failure may be the first sign of a recent write that dealt with the same things."""
        about = (failed.terms | terms_of(failed.failure or "")) - COMMON
        for write in self._recent_writes:
            if shared := about & (write.terms | write.result_terms):
                self._link(node, write.position, "state", max(sorted(shared), key=len))


def link(run: Run, settings: Settings | None = None) -> Links:
    """Link a whole run."""
    links = Links(run, settings)
    for step in run.steps:
        links.add(step)
    return links


def code_lines(text: str) -> list[str]:
    """The lines that are long enough to be recognised when they come again, without diff marks."""
    lines = [line.strip(" \t+\\") for line in text.split("\n") if "=" in line or "(" in line]
    return [line for line in lines if len(line) >= _CODE_LINE_CHARS]


def _argument_names(call: Call) -> list[str]:
    return [str(key).lower() for key in call.arguments] if isinstance(call.arguments, dict) else []


def _declared_links_vary(run: Run) -> bool:
    """Whether the declared dependencies say more than that each step follows the last."""
    pairs = pairwise(run.steps)
    return len(run.steps) < 3 or not all(
        step.declared and step.declared.depends_on in ((before.number,), (step.number - 1,))
        for before, step in pairs
    )


def _found_on_the_way(step: Step, actions: list[Action]) -> frozenset[str]:
    """The terms that a provider's own tools found within a reply that went on to ask for other calls."""
    answered = {result.call for result in step.results}
    if not answered or not actions or actions[-1].call.id in answered:
        return _EMPTY
    asked = _EMPTY.union(*[action.terms for action in actions if action.call.id in answered])
    return _EMPTY.union(*[terms_of(result.text) for result in step.results if result.call]) - asked
