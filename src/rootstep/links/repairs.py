"""Pairs each failed action with the later one that did what it was meant to do."""

import re
from collections import defaultdict, deque
from itertools import takewhile

from rootstep.language import COMMON, tool_names, tool_says, words_of
from rootstep.links.actions import Action
from rootstep.links.shell import is_within

_REMEMBERED = 16
"""Failures of one tool that a differently worded success is compared with."""
_SOON = 3
"""A success within this many actions is taken as the second try, however it is worded."""


class Repairs:
    def __init__(self) -> None:
        self.last_failed: Action | None = None
        self._by_identity: defaultdict[str, list[Action]] = defaultdict(list)
        self._by_tool: defaultdict[str, deque[Action]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def note(self, action: Action, *, is_retry: bool) -> None:
        """Take an action whose result has just arrived."""
        family = "check" if action.is_check else action.tool
        if action.failed:
            self.last_failed = action
            self._by_identity[action.identity].append(action)
            self._by_tool[family].append(action)
        elif self._by_identity and not action.refused:
            alike = (failed for failed in self._by_tool.get(family, ()) if _has_same_aim(failed, action))
            for failed in (*self._by_identity.pop(action.identity, ()), *alike):
                failed.repaired_by = failed.repaired_by or action
            for program in action.command.programs if action.command else ():  # It passes inside a chain.
                for failed in self._by_tool.get(program, ()):
                    if failed.terms <= action.terms:
                        failed.repaired_by = failed.repaired_by or action
            if (last := self.last_failed) and (is_retry or _takes_its_place(last, action)):
                last.repaired_by = last.repaired_by or action


def note_undone(writers: dict[str, list[Action]], command: Action, restored: set[str]) -> None:
    """Mark the earlier edits whose files a command has all put back."""

    def is_restored(file: str) -> bool:
        return any(is_within(file, path) for path in restored)

    for file in filter(is_restored, writers):
        for edit in takewhile(lambda edit: not edit.undone_by, reversed(writers[file])):
            if edit.files and all(map(is_restored, edit.files)):
                edit.undone_by = command


def reverses(later: Action, edit: Action) -> bool:
    """Whether a call is an editor's own undo, or an edit's very replacement the other way round."""
    if not edit.files or later.identity == edit.identity:
        return False
    if not later.command and words_of(str(later.arguments.get("command", later.tool)))[:1] == ("undo",):
        return True
    if len(later.identity) != len(edit.identity):
        return False
    ours, theirs = (sorted(re.split("[/\"']", action.call.text)) for action in (later, edit))
    return ours == theirs


def makes_what_was_missing(lookup: Action, write: Action) -> bool:
    """Whether it makes what was sought, as `create_team(name="qa")` after `search_teams(name="qa")`."""
    looked_for, made = ([word.removesuffix("s") for word in words_of(a.tool)[1:]] for a in (lookup, write))
    creates = write.is_named(tool_names.CREATES)
    is_same = creates and looked_for == made and bool(lookup.terms) and lookup.terms <= write.terms
    return is_same or not lookup.reads.isdisjoint(write.files)


def _takes_its_place(failed: Action, later: Action) -> bool:
    """Whether the very next call makes or finds what was missing, or asks a second source in an outage."""
    if later.index != failed.index + 1 or failed.effect != "read" or failed.is_check or not failed.terms:
        return False
    complaint = (failed.failure or "").lower()
    looks_for_file = (
        later.is_named(tool_names.SEARCHES)
        and later.result_terms
        and any("." in path for path in failed.reads)
    )
    if looks_for_file or makes_what_was_missing(failed, later):
        return tool_says.NOT_FOUND.search(complaint) is not None
    is_like = len(failed.terms) > 2 or words_of(failed.tool)[:2] == words_of(later.tool)[:2]
    return (
        later.effect == "read"
        and is_like
        and failed.terms == later.terms
        and bool(tool_says.DOWN.search(complaint))
    )


def _has_same_aim(failed: Action, later: Action) -> bool:
    if failed.repaired_by or failed.position == later.position:
        return False
    soon = later.index - failed.index <= _SOON
    if failed.is_check:
        if "not found" in (failed.failure or ""):
            return True  # It never ran, and now a check does.
        # Passing some other check does not mend this one.
        programs = (later.tool, *(later.command.programs if later.command else ()))
        return bool(failed.reads & later.reads) or (failed.tool in programs and _alike(failed, later))
    if (
        failed.writes
        and later.writes
        and (failed.target != later.target or failed.writes.isdisjoint(later.writes))
    ):
        # Another record is another job, unless the first one was the mistake.
        return soon and _alike(failed, later)
    return soon or _alike(failed, later)


def _alike(one: Action, other: Action) -> bool:
    ours, theirs = _parts(one), _parts(other)
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _parts(action: Action) -> set[str]:
    return {part for term in action.terms - COMMON for part in (term, *words_of(term))}
