"""Makes a detector of each check in `rootstep.toml`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from rootstep.conditions import Unverifiable, condition_of
from rootstep.diagnosis.detector import Detector, Findings, Kind, Traits
from rootstep.links import Action, Links, leaves
from rootstep.links.records import Record
from rootstep.model import Evidence, Json
from rootstep.settings import Check

_LOOKS_BACK = frozenset({"calls", "last", "seen", "user", "approved"})
"""With these, a step that the trace lost could change the answer."""
_MOST_FIELDS_QUOTED = 3
_TRAITS = Traits(holds="afresh", repair="retry")


def kind_of(check: Check) -> Kind:
    """A question has no detector: a model answers it."""
    page = f"Your own check: {check.says or check.question or check.require}"
    detector = partial(_Checking, check=check) if check.require else None
    return Kind(check.name, page, check.hint, "task", "agent", _TRAITS, detector)


class _Checking(Detector):
    def __init__(self, links: Links, check: Check) -> None:
        super().__init__(links)
        self._check, self._condition = check, condition_of(check.require or "")
        self._described: dict[int, dict[str, Json]] = {}

    def on_call(self, action: Action) -> Findings:
        if not action.by_user and any(_is_named(action, pattern) for pattern in self._check.tools):
            yield from self._test(action, self.links.actions[: action.index])

    def on_end(self) -> Findings:
        agents = [node for node in self.links.nodes if node.step.role == "agent"]
        if agents and not self._check.tools:
            yield from self._test(agents[-1].position, self.links.actions)

    def _test(self, at: Action | int, before: list[Action]) -> Findings:
        records: list[Record] = []

        def record(id: Json) -> Json:
            records.extend(filter(None, [found := self.links.records.get(id)]))
            return found.fields if found else {}

        def last(pattern: str) -> int:
            done = (a.index for a in reversed(before) if _went_through(a) and _is_named(a, pattern))
            return next(done, -1)

        functions = {"record": record, "seen": lambda id: bool(record(id)), "last": last}
        looks_back = not _LOOKS_BACK.isdisjoint(self._condition.uses)
        subject = f"`{at.tool}`" if isinstance(at, Action) else "the run"
        try:
            held = self._condition.holds(dict(self._values(at, before)), functions)
        except Unverifiable as why:
            headline, stands = f"{subject} cannot be held to the check, as {why}", "unverifiable"
        else:
            if held and not looks_back:
                return
            headline, stands = f"{subject} breaks the check", "if hidden" if held else "shown"
        says = self._check.says or self._check.require
        own = (
            self.cite.call(at, "the call")
            if isinstance(at, Action)
            else self.cite.span(at, (0, 0), "the end")
        )
        yield self.finding(
            at,
            f"{headline}: {says}",
            own,
            *self._fields(records),
            source="check",
            stands=stands,
            proof=stands == "shown",
            absence=looks_back,
            impact=None if isinstance(at, Action) else "semantic",
        )

    def _values(self, at: Action | int, before: list[Action]) -> Iterator[tuple[str, Any]]:
        """Only those that the condition uses and that the run has, so that any other is unverifiable."""
        links, uses = self.links, self._condition.uses
        if isinstance(at, Action):
            yield from (("tool", at.call.name), ("args", _arguments(at)))
        elif "answer" in uses:
            yield "answer", links.nodes[at].step.prose
        if "calls" in uses:
            yield "calls", list(map(self._describe, before))
        if "user" in uses:
            yield (
                "user",
                [node.step.prose for node in links.nodes if node.step.role == "user" and node.step.prose],
            )
        if "approved" in uses:
            yield "approved", links.dialogue.is_approved
        if links.run.task:
            yield "task", links.run.task
        if now := links.dialogue.now:
            yield "now", now.replace(tzinfo=UTC)

    def _describe(self, action: Action) -> dict[str, Json]:
        if known := self._described.get(action.index):
            return known
        described: dict[str, Json] = {"tool": action.call.name, "args": _arguments(action)}
        described |= {"ok": _went_through(action), "writes": action.may_write, "by_user": action.by_user}
        if action.result:
            described["result"] = described["text"] = action.output
            with suppress(ValueError, RecursionError):
                described["result"] = json.loads(action.output)
            self._described[action.index] = described
        return described

    def _fields(self, records: list[Record]) -> list[Evidence]:
        """Quotes of the records' fields that the condition names."""
        named = (
            self.cite.field(record, key, value)
            for record in records
            for key, value in leaves(record.fields)
            if f".{key}" in (self._check.require or "")
        )
        return list(dict.fromkeys(named))[:_MOST_FIELDS_QUOTED]


def _arguments(action: Action) -> Json:
    return {} if action.call.arguments is None else action.call.arguments


def _is_named(action: Action, pattern: str) -> bool:
    """A shell's call also goes by the program that it runs."""
    return fnmatchcase(action.call.name, pattern) or fnmatchcase(action.tool, pattern)


def _went_through(action: Action) -> bool:
    return action.result is not None and not action.failed and not action.refused
