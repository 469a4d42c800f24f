"""How influence travels through a run: backward from its outcome, and forward from any step."""

from bisect import bisect_right
from collections.abc import Iterator

from rootstep.language import code_says
from rootstep.links import Action, Links, Node
from rootstep.links.shell import edits_in, patched_files

_ENDING_ACTIONS = 3
"""A failure among this many last actions is still standing when the run ends."""
_PROBE_EDITS = 20


class Flow:
    """The backward slice from the outcome. All numbers here are positions."""

    def __init__(self, links: Links) -> None:
        self.links = links
        self.nodes = [node for node in links.nodes if not node.step.history]
        """The steps of this request."""
        start = self.nodes[0].position if self.nodes else len(links.nodes)
        self.actions = [action for action in links.actions if action.position >= start]
        self.dependents: list[list[int]] = [[] for _ in links.nodes]
        for node in links.nodes:
            for source in node.sources:
                self.dependents[source].append(node.position)
        self.submission = links.submission()
        self.answer = self._find_answer()
        self.standing = self._standing_failures()
        """The failures that nothing repaired or made irrelevant."""
        self.failure_at = {_shown_at(action): action for action in self.standing}
        self.lasting = self._lasting_writes()
        self.vouched: set[Action] = set()
        """The writes that successful runs of the task make too."""
        self.surface = self._find_surface()
        self.sinks = {*self.failure_at, *(action.position for action in self.lasting)}
        self.sinks.update(node.position for node in (self.answer, self.submission) if node)
        if self.surface is not None:
            self.sinks.add(self.surface)
        self.slice = links.upstream(self.sinks)

    def downstream(self, origin: int) -> set[int]:
        """The steps that depend on a step, directly or not."""
        found: set[int] = set()
        pending = [origin]
        while pending:
            fresh = [later for later in self.dependents[pending.pop()] if later not in found]
            found.update(fresh)
            pending += fresh
        return found

    def chain(self, origin: int) -> list[int]:
        """One way from a step to the outcome, taking the nearest dependent each time."""
        chain = [origin]
        while following := next((p for p in self.dependents[chain[-1]] if p in self.slice), None):
            chain.append(following)
        return chain

    def actor(self, position: int) -> int:
        """The step that asked for a result; any other step is its own."""
        node = self.links.nodes[position]
        return node.answered[0].position if node.answered and node.step.role == "tool" else position

    def episode(self, position: int) -> tuple[int, int]:
        """The span from the decision behind a step's action to the result that confirms it."""
        nodes = self.links.nodes
        node, start = nodes[position], position
        if any(action.effect != "read" for action in node.actions) and not node.step.prose.strip():
            spoke = (n for n in reversed(nodes[max(0, position - 8) : position]) if n.step.role == "agent")
            # The decision is what the agent last proposed, if it made no other call since.
            proposal = next(spoke, None)
            start = (
                proposal.position
                if proposal and not proposal.actions and not node.step.declared
                else position
            )
        elif handoffs := [source for source, link in node.sources.items() if link.kind == "handoff"]:
            start = handoffs[0]
        return start, max((_shown_at(action) for action in node.actions), default=position)

    def _find_answer(self) -> Node | None:
        agents = [node for node in self.nodes if node.step.role == "agent"]
        # A subagent's steps can come before the lead's answer, or be appended after it.
        declared = [n for n in agents if n.step.kind == "answer" and n.step.agent == agents[0].step.agent]
        declared = declared or [node for node in agents[-3:] if node.step.kind == "answer"]
        spoken = [n for n in agents if n.step.kind not in ("bookkeeping", "submission") and len(n.said) > 1]
        return next(reversed(declared or spoken), None)

    def _standing_failures(self) -> list[Action]:
        ending = self.actions[-_ENDING_ACTIONS:][0].index if self.actions else 0
        changes = [action.index for action in self.actions if action.changed_state]
        standing = []
        for action in self.actions:
            if not action.still_fails:
                continue
            changed_since = bisect_right(changes, action.index) < len(changes)
            if action.effect == "irreversible" or (action.effect == "write" and not action.command):
                stands = True  # What it was to change stays unchanged.
            elif action.is_check:
                stands = not changed_since or action.command is None
            else:
                stands = action.index >= ending or (not changed_since and self._follows_a_write(action))
            if stands:
                standing.append(action)
        return standing

    def _follows_a_write(self, action: Action) -> bool:
        nodes = self.links.nodes
        sources = (nodes[self.actor(source)] for source in nodes[action.position].sources)
        return action.command is None and any(a.changed_state for node in sources for a in node.actions)

    def _lasting_writes(self) -> list[Action]:
        """The writes that outlive the run. With a final patch, those are the edits to its files."""
        undoing = {
            u for a in self.actions if (u := a.undone_by) and not (u.command and u.command.programs[1:])
        }
        undoing.update(self._probes())
        writes = [a for a in self.actions if a.changed_state and not a.undone_by and a not in undoing]
        removed = {file: a.index for a in writes if a.command for file in a.command.removes}
        scratch = {file for file, at in removed.items() if self._made_at(file) < at}
        writes = [a for a in writes if not (a.writes and a.writes <= scratch)]
        if self.submission is None:
            return writes
        names = {path.rpartition("/")[2] for path in patched_files(edits_in(self.submission.step.text))}
        return [a for a in writes if any(path.rpartition("/")[2] in names for path in a.writes)] or writes

    def _probes(self) -> Iterator[Action]:
        """The edits that put a line in, such as a print for debugging, and those that take it out again."""
        for edits in self.links.writers.values():
            alone = [a for a in edits if a.command and a.command.programs.count("sed") == 1]
            for at, drop in enumerate(alone):
                if pattern := code_says.DROPS_LINES.search(drop.call.text):
                    holding = (a for a in alone[max(0, at - _PROBE_EDITS) : at] if pattern[1] in a.call.text)
                    if added := [a for a in holding if code_says.ADDS_A_LINE.search(a.call.text)]:
                        yield from (*added, drop)

    def _made_at(self, file: str) -> int:
        """The index of the call that made a file which the run had not heard of."""
        first = self.links.writers.get(file, [])[:1]
        return first[0].index if first and self.links.is_coined(file) else len(self.links.actions)

    def _find_surface(self) -> int | None:
        failure = self.links.run.failure
        if failure and failure.step in self.links.position_of:
            return self.links.position_of[failure.step]
        if self.failure_at and self.standing[-1].index >= self.actions[-1].index - 2 * _ENDING_ACTIONS:
            return max(self.failure_at)
        last = self.submission or self.answer or (self.nodes[-1] if self.nodes else None)
        return last.position if last else None


def _shown_at(action: Action) -> int:
    return action.position if action.result_position is None else action.result_position
