"""Shows a run to a model within a token budget: whole if it fits, and else a stretch of it in context."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

from rootstep.coverage.gaps import find_gaps
from rootstep.judge.condensing import Condenser
from rootstep.judge.tokens import level, line, shorten, tokens
from rootstep.model import Evidence, Gap, Run, Step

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
_NEAR_STEPS = 8
_OPENING_STEPS = 4
_GAPS_SHOWN = 2
_MARKERS = re.compile(r"§(?=(\d*)§)")


class Views:
    """The views of one run, which must be redacted. Steps are named by their positions."""

    def __init__(self, run: Run) -> None:
        self._run, self._steps = run, run.steps
        self._position = {step.number: at for at, step in enumerate(run.steps)}
        self._callers = {call.id: (call.name, step) for step in run.steps for call in step.calls}
        given = {"why it failed": failure_text(run), "task": run.task, "instructions": run.instructions}
        self.marker = _unused_marker([*filter(None, given.values()), *(step.text for step in run.steps)])
        """Starts each of our own lines. The run does not contain it, so its text cannot pose as a step."""
        gaps = _gaps_by_position(run)
        self._opening = f"{self.marker} outcome: {run.outcome}{self._gap_lines(gaps.get(None, []))}"
        self._heads = [self._head(s) + self._gap_lines(gaps.get(at, [])) for at, s in enumerate(run.steps)]
        self._pinned = self._find_pinned()
        self._parts = {
            name: text
            for name, text in given.items()
            if text and not any(text in run.steps[at].text for at in self._pinned)
        }
        condenser = Condenser()
        for name, text in self._parts.items():
            condenser.add(f"the {name}", text)
        self._texts = [condenser.add(f"step {step.number}", step.text) for step in run.steps]
        self.judged = [at for at, s in enumerate(run.steps) if at not in self._pinned and not s.history]
        """The steps after the task and the rules."""

    def whole(self, budget: int) -> str | None:
        """Every step, with the longest results cut if need be. None if the run does not fit even so."""
        shown = dict(enumerate(self._texts))
        results = {at: tokens(text) for at, text in shown.items() if self._is_result(self._steps[at])}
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

    def turns(self) -> list[list[int]]:
        """Each judged step, together with the results that follow it."""
        turns: list[list[int]] = []
        for at in self.judged:
            if not turns or not self._is_result(self._steps[at]):
                turns.append([])
            turns[-1].append(at)
        return turns

    def around(self, stretch: Sequence[int], cited: Iterable[Evidence], budget: int) -> str:
        """The task and rules, a stretch, the cited passages, the run's end, and then what is near them."""
        parts, shown, left = self._brief(budget)
        passages: dict[int, list[str]] = {}
        for quote in cited:
            if quote.step is not None:
                passages.setdefault(self._position[quote.step], []).append(quote.quote)
        left -= self._show(shown, stretch, int(left * _STRETCH_SHARE), budget)
        left -= self._show(shown, passages, left * 2 // 3, _CITED_TOKENS, passages)
        last = len(self._steps) - 1
        left -= self._show(shown, range(last, max(-1, last - 3), -1), left // 3, _CITED_TOKENS)
        outward = [at for at in self._outward([*stretch, *passages] or [last]) if at not in shown]
        left -= self._show(shown, outward[:_NEAR_STEPS], left // 2, _NEAR_TOKENS)
        self._show(shown, outward, left, _NEAR_TOKENS)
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

    def _show(
        self,
        shown: dict[int, str],
        wanted: Iterable[int],
        budget: int,
        most: int,
        passages: Mapping[int, list[str]] | None = None,
    ) -> int:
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
            shown[at] = shorten(self._texts[at], min(size, cap), passages[at] if passages else ())
        return overhead + sum(min(size, cap) for size in sizes.values())

    def _outward(self, centres: list[int]) -> Iterator[int]:
        """The other positions, from the nearest to the farthest."""
        seen, edge = set(centres), centres
        while edge:
            beside = dict.fromkeys(at + way for at in edge for way in (-1, 1))
            edge = [at for at in beside if 0 <= at < len(self._steps) and at not in seen]
            seen.update(edge)
            yield from edge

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

    def _is_result(self, step: Step) -> bool:
        """Some agents are handed their tools' output as the user's words."""
        return step.role == "tool" or (step.role == "user" and bool(step.results) and not step.calls)

    def _head(self, step: Step) -> str:
        who = ", ".join(filter(None, (step.role, step.agent)))
        if self._is_result(step):
            calls = (self._callers[result.call] for result in step.results if result.call in self._callers)
            tool, caller = next(calls, (step.agent, step))
            who = f"result of {tool or 'a tool'}" + ", for the user" * (
                caller.role == "user" and bool(caller.calls)
            )
        flags: list[str] = [result.status for result in step.results if result.status in ("error", "refused")]
        flags += [f"exit code {result.exit_code}" for result in step.results if result.exit_code]
        stop = step.stop and f"cut short by {step.stop}"
        labels = (step.kind, *flags[:2], stop, "earlier request" if step.history else None)
        about = "".join(f", {line(label, 12)}" for label in labels if label)
        return f"{self.marker} step {step.number}: {line(who, 24)}{about}"

    def _gap_lines(self, gaps: list[Gap]) -> str:
        reasons = list(dict.fromkeys(map(_describe, gaps)))
        more = ["more of the same kind"] if len(reasons) > _GAPS_SHOWN else []
        return "".join(f"\n{self.marker} gap: {reason}" for reason in (*reasons[:_GAPS_SHOWN], *more))

    def _find_pinned(self) -> list[int]:
        """The steps that set the rules and the task."""
        steps = self._steps
        request = next((at for at, step in enumerate(steps) if not step.history), 0)
        asked = range(request, min(request + _OPENING_STEPS, len(steps)))
        rules = [at for at, step in enumerate(steps[:_OPENING_STEPS]) if step.role == "system"]
        spoke = next((at for at in asked if steps[at].role != "system"), None)
        is_task = spoke is not None and steps[spoke].role == "user" and not steps[spoke].calls
        return [*rules, spoke] if is_task and spoke is not None else rules


def failure_text(run: Run) -> str:
    """What is said of the failure: a grader's message, the failing tests or the right answer."""
    said = (run.failure.code, run.failure.message) if run.failure else ()
    return shorten(": ".join(filter(None, said)), _FAILURE_TOKENS)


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


def _describe(gap: Gap) -> str:
    place = "" if gap.step is None else f" at step {gap.step}"
    until = f" to {gap.until}" if place and gap.until is not None else ""
    return line(f"{gap.kind.replace('_', ' ')}{place}{until}. {gap.reason}", 36)
