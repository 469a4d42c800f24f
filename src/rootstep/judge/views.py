"""Shows a run to a model within a token budget: whole if it fits, and else a stretch of it in context."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count, islice

from rootstep.coverage.gaps import find_gaps
from rootstep.judge.condensing import Condenser
from rootstep.judge.tokens import level, line, shorten, tokens
from rootstep.model import Evidence, Gap, Run

Passages = Mapping[int, Sequence[str]]
"""Positions, each with the passages to keep if its text has to be cut."""

_BRIEF_SHARE = 0.3
"""Of the budget, for the outcome, the task and the rules, where the run does not fit whole."""
_STRETCH_SHARE = 0.7
"""Of what those leave."""
_LEAST_RESULT_TOKENS = 2_000
"""To fit a run in one prompt, its longest results are cut, but to no less than this."""
_FAILURE_TOKENS = 2_000
_CITED_TOKENS = 1_500
_NEAR_TOKENS = 160
_LINE_TOKENS = 28
_OMISSION_TOKENS = 36
_OPENING_STEPS = 4
_GAPS_SHOWN = 3
_MARKERS = re.compile(r"§(?=(\d*)§)")


class Views:
    """The views of one run, which must be redacted. Steps are named by their positions."""

    def __init__(self, run: Run) -> None:
        self._steps = run.steps
        self._position = {step.number: at for at, step in enumerate(run.steps)}
        self._callers = {call.id: (call.name, step) for step in run.steps for call in step.calls}
        why = "why it failed" if run.outcome == "failed" else "notes on the outcome"
        given = {why: failure_text(run), "task": run.task, "instructions": run.instructions}
        self.marker = _unused_marker([*filter(None, given.values()), *(step.text for step in run.steps)])
        """Starts each of our own lines. The run does not contain it, so its text cannot pose as a step."""
        gaps = _gaps_by_position(run)
        self._opening = f"{self.marker} outcome: {run.outcome}{self._gap_lines(gaps.get(None, []))}"
        self._heads = [self._head(at) + self._gap_lines(gaps.get(at, [])) for at in range(len(run.steps))]
        self._pinned = self._find_pinned()
        pinned = "\n".join(run.steps[at].text for at in self._pinned)
        self._parts = {name: text for name, text in given.items() if text and text not in pinned}
        condenser = Condenser()
        for name, text in self._parts.items():
            condenser.add(f"the {name}", text)
        self._texts = [condenser.add(f"step {step.number}", step.text) for step in run.steps]
        self.judged = [at for at, s in enumerate(run.steps) if at not in self._pinned and not s.history]
        """The steps after the task and the rules."""

    def whole(self, budget: int) -> str | None:
        """Every step, with the longest results cut if need be. None if the run does not fit even so."""
        shown = dict(enumerate(self._texts))
        results = {at: tokens(text) for at, text in shown.items() if self.is_result(at)}
        over = tokens(self._render(self._parts, shown)) - budget
        if over > 0:
            cap = level(list(results.values()), sum(results.values()) - over - len(results))
            if cap < _LEAST_RESULT_TOKENS:
                return None
            shown |= {at: shorten(shown[at], cap) for at in results}
        return self._render(self._parts, shown)

    def stretches(self, budget: int) -> list[list[int]]:
        """The judged steps in consecutive stretches, each of which `around` can show whole."""
        room = int(self._brief(budget)[2] * _STRETCH_SHARE) - _OMISSION_TOKENS
        stretches: list[list[int]] = []
        used = room + 1
        for at in self.judged:
            cost = tokens(self._heads[at]) + tokens(self._texts[at]) + 2
            if used + cost > room:
                stretches.append([])
                used = 0
            stretches[-1].append(at)
            used += cost
        return stretches

    def around(self, stretch: Sequence[int], cited: Iterable[Evidence], budget: int) -> str:
        """The task and rules, a stretch, the cited passages, the run's end, and then what is near them."""
        parts, shown, left = self._brief(budget)
        passages: dict[int, list[str]] = {}
        for quote in cited:
            if quote.step is not None:
                passages.setdefault(self._position[quote.step], []).append(quote.quote)
        left -= self._show(shown, dict.fromkeys(stretch, ()), int(left * _STRETCH_SHARE), budget)
        left -= self._show(shown, passages, left * 2 // 3, _CITED_TOKENS)
        positions = range(len(self._steps))
        left -= self._show(shown, dict.fromkeys(positions[:-4:-1], ()), left // 3, _CITED_TOKENS)
        centre = (stretch[0] + stretch[-1]) // 2 if stretch else next(iter(passages), len(positions))
        near = sorted(positions, key=lambda at: abs(at - centre))
        self._show(shown, dict.fromkeys(near, ()), left, _NEAR_TOKENS)
        return self._render(parts, shown)

    def name(self, stretch: Sequence[int]) -> str:
        first, last = (self._steps[at].number for at in (stretch[0], stretch[-1]))
        return f"step {first}" if first == last else f"steps {first} to {last}"

    def _brief(self, budget: int) -> tuple[dict[str, str], dict[int, str], int]:
        """The task and the rules as parts and as steps, and the budget that they leave."""
        sizes = [*map(tokens, self._parts.values()), *(tokens(self._texts[at]) for at in self._pinned)]
        cap = level(sizes, int(budget * _BRIEF_SHARE))
        parts = {name: shorten(text, cap) for name, text in self._parts.items()}
        shown = {at: shorten(self._texts[at], cap) for at in self._pinned}
        return parts, shown, budget - tokens(self._render(parts, shown)) - _OMISSION_TOKENS

    def _show(self, shown: dict[int, str], wanted: Passages, budget: int, most: int) -> int:
        """Add as many steps as can have a line at least, cut the longest to fit, and return the cost."""
        sizes: dict[int, int] = {}
        overhead = least = 0
        for at in (at for at in wanted if at not in shown):
            size = min(tokens(self._texts[at]), most)
            # A step with no neighbour on show splits an omission in two, and each takes a line.
            head = tokens(self._heads[at]) + 2 + _OMISSION_TOKENS * (not {at - 1, at + 1} & shown.keys())
            least += head + min(size, _LINE_TOKENS)
            if least > budget:
                break
            overhead += head
            sizes[at], shown[at] = size, ""
        cap = level(list(sizes.values()), budget - overhead)
        for at, size in sizes.items():
            shown[at] = shorten(self._texts[at], min(size, cap), wanted[at])
        return overhead + sum(min(size, cap) for size in sizes.values())

    def _render(self, parts: Mapping[str, str], shown: Mapping[int, str]) -> str:
        blocks = [self._opening, *(f"{self.marker} {name}\n{text}" for name, text in parts.items())]
        expected = 0
        for at in (*sorted(shown), len(self._steps)):
            if at > expected:
                blocks.append(f"{self.marker} not shown: {self.name((expected, at - 1))}")
            if at in shown:
                blocks.append(f"{self._heads[at]}\n{shown[at]}")
            expected = at + 1
        return "\n".join(blocks)

    def is_result(self, at: int) -> bool:
        """Some agents are handed their tools' output as the user's words."""
        step = self._steps[at]
        return step.role == "tool" or (step.role == "user" and bool(step.results) and not step.calls)

    def _head(self, at: int) -> str:
        step = self._steps[at]
        who = ", ".join(filter(None, (step.role, step.agent)))
        if self.is_result(at):
            calls = (self._callers[result.call] for result in step.results if result.call in self._callers)
            tool, caller = next(calls, (step.agent, step))
            is_users = caller.role == "user" and bool(caller.calls)
            who = f"result of {tool or 'a tool'}" + ", for the user" * is_users
        flags: list[str] = [result.status for result in step.results if result.status in ("error", "refused")]
        flags += [f"exit code {result.exit_code}" for result in step.results if result.exit_code]
        stop = step.stop and f"cut short by {step.stop}"
        labels = (step.kind, *flags[:2], stop, "earlier request" if step.history else None)
        about = "".join(f", {line(label, 12)}" for label in labels if label)
        return f"{self.marker} step {step.number}: {line(who, 24)}{about}"

    def _gap_lines(self, gaps: list[Gap]) -> str:
        reasons = dict.fromkeys(line(f"{gap.kind.replace('_', ' ')}. {gap.reason}", 36) for gap in gaps)
        return "".join(f"\n{self.marker} gap: {reason}" for reason in islice(reasons, _GAPS_SHOWN))

    def _find_pinned(self) -> list[int]:
        """The steps that set the rules and the task."""
        rules = [at for at, step in enumerate(self._steps[:_OPENING_STEPS]) if step.role == "system"]
        first = ((at, s) for at, s in enumerate(self._steps) if not s.history and s.role != "system")
        return rules + [at for at, step in islice(first, 1) if step.role == "user" and not step.calls]


def failure_text(run: Run) -> str:
    """What is said of the failure: a grader's message, the failing tests or the right answer."""
    said = ": ".join(filter(None, (run.failure.code, run.failure.message) if run.failure else ()))
    expected = f"Expected: {run.expected}" if run.expected and run.outcome != "succeeded" else ""
    return "\n".join(shorten(text, _FAILURE_TOKENS) for text in (said, expected) if text)


def _unused_marker(texts: Iterable[str]) -> str:
    used = {digits for text in texts for digits in _MARKERS.findall(text)}
    return next(f"§{digits}§" for digits in chain([""], map(str, count(1))) if digits not in used)


def _gaps_by_position(run: Run) -> dict[int | None, list[Gap]]:
    """A gap at a step that is itself missing goes to the next step that is there."""
    numbers = [step.number for step in run.steps]
    placed: dict[int | None, list[Gap]] = {}
    for gap in find_gaps(run):
        if gap.hides:
            at = None if gap.step is None else min(bisect_left(numbers, gap.step), len(numbers) - 1)
            placed.setdefault(at, []).append(gap)
    return placed
