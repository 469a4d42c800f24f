"""Calls that succeed, and destroy what the agent did not know to be there."""

import json
from typing import Any

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import code_says, field_names, quote_span, tool_names, tool_says, user_says, words_of
from rootstep.language.quotes import QUOTE_CHARS
from rootstep.language.terms import COMMON, clean_path, terms_of
from rootstep.links import Action
from rootstep.links.failures import exit_code, printed
from rootstep.links.shell import is_within
from rootstep.model import Evidence, Finding

_EARLIER_ACTIONS = 200
_END_CHARS = 300


class _Damage(Detector):
    TRAITS = Traits(role="harm", feature="shows_harm")

    def before(self, action: Action) -> list[Action]:
        """Return the calls that were answered before this one, the latest first."""
        earlier = self.links.actions[max(0, action.index - _EARLIER_ACTIONS) : action.index]
        return [other for other in reversed(earlier) if other.result and not other.refused]

    def asked(self) -> frozenset[str]:
        return self.links.task_terms | terms_of(self.links.request())

    def shown(self, source: Action, span: tuple[int, int], note: str) -> Evidence:
        """Quote a passage of `printed(source.output)`."""
        return self.cite.text(source.result_position or 0, quote_span(printed(source.output), *span), note)

    def lost(self, action: Action, what: str, shown: Evidence, **fields: Any) -> Finding:
        call = self.cite.call(action, "destroys it", fields.pop("term", None))
        return self.finding(action, f"`{action.tool}` {what}", call, shown, impact="irreversible", **fields)


class BlindOverwrite(_Damage):
    """A whole file or document is replaced by an agent that has read only a part of it, or none.

    Why it matters: what the agent did not see is gone, and the write reports success.

    Example: a read ends with "Showing lines 1-40 of 300", and the agent writes those 40 lines back.

    When it is wrong: the tool may merge what it is given. An unread file counts only where a result shows
    that it exists, and the user asked to add to it.
    """

    NAME = "blind-overwrite"
    HINT = "use a tool that edits in place, or have this one refuse a target that was not read in full"

    def on_result(self, action: Action) -> Findings:
        if not action.changed_state or action.by_user or not (target := _replaced(action)):
            return
        name = target.rpartition("/")[2]
        words, asked = terms_of(name), self.asked()
        earlier = [other for other in self.before(action) if words and not other.failed]
        reads = [other for other in earlier if words <= other.terms and not _only_lists(other)]
        adds = asked & user_says.ADDS and asked.isdisjoint(user_says.REPLACES)
        if len({read.identity for read in reads}) == 1 and (part := _part_mark(read := reads[0])):
            # Had only the trace been cut, the agent would have written more than is shown.
            mirrors = 2 * len(action.terms & (read.result_terms | read.terms)) > len(action.terms)
            if read.effect == "read" and (adds or mirrors):
                shown = self.shown(read, part, "only a part") if part[1] else self.cite.call(read)
                what = f"replaced all of {name} after reading only a part of it"
                yield self.lost(action, what, shown, proof=bool(part[1]), absence=not mirrors)
        elif not reads and adds and "created" not in action.result_terms:
            listing = next(
                (a for a in earlier if a.effect == "read" and words <= a.result_terms | a.terms), None
            )
            entries = tool_says.ENTRY_BREAK.split(printed(listing.output)) if listing else ()
            entry = next(
                (e for e in entries if name in e or words <= terms_of(e)), "".join(entries[:1])
            ).strip()
            is_there = listing and (tool_says.SIZE.search(entry) or (action.files and _only_lists(listing)))
            if listing and is_there and not tool_says.NO_SIZE.search(entry):
                shown = self.cite.text(listing.result_position or 0, entry[:QUOTE_CHARS], "it was there")
                what = f"replaced all of {name}, which the agent had never read"
                yield self.lost(action, what, shown, proof=words <= asked, absence=True)


def _replaced(write: Action) -> str | None:
    """Return the file or document to which a call gives a whole new content."""
    if write.command:
        match = code_says.OVERWRITES.search(write.call.text)
        return match and match[1]
    given = write.arguments
    words = {*words_of(write.tool), *(str(given.get(key)).lower() for key in ("command", "mode"))}
    keys = {word for key, value in given.items() if value for word in words_of(key)}
    replaces = words & tool_names.REPLACES or (write.files and "create" in words)
    is_whole = keys & field_names.CONTENT or any(isinstance(value, list) for value in given.values())
    if not (replaces and is_whole) or (words | keys) & field_names.IN_PLACE:
        return None
    names = [v for key, v in given.items() if isinstance(v, str) and key not in field_names.CONTENT]
    return next((name for name in names if clean_path(name) == write.target), "".join(names[:1]))


def _only_lists(action: Action) -> bool:
    names = action.command.programs if action.command else words_of(action.tool)
    return action.effect == "read" and not tool_names.LISTS.isdisjoint(names) and "cat" not in names


def _part_mark(read: Action) -> tuple[int, int] | None:
    """Find where a result says that it is a part. The span is empty if it only fills the call's limit."""
    text = printed(read.output)
    for start in (max(0, len(text) - _END_CHARS), 0):
        for pattern in (tool_says.MORE, tool_says.CUT):
            for mark in pattern.finditer(text, start, start + _END_CHARS):
                if tool_says.is_a_part(mark):
                    return mark.span()
    limit = code_says.FIRST_LINES.search(read.call.text)
    return (0, 0) if limit and len(text.strip().splitlines()) >= int(limit[1]) else None


class MaskWrittenBack(_Damage):
    """A secret was masked in what the agent read, and the agent saved the mask in its place.

    Why it matters: the real value is destroyed, and nothing fails until it is next needed.

    Example: a read shows `password: ********`, and the agent writes the file back with that line.

    When it is wrong: some services take their own mask to mean "leave as it is".
    """

    NAME = "mask-written-back"
    HINT = "change single fields in place, and have the tool reject a value that is a mask"

    def on_result(self, action: Action) -> Findings:
        writes = action.may_write and not (action.failed or action.refused or action.only_tells)
        mask = tool_says.MASK.search(action.call.text) if writes else None
        if not mask or field_names.IN_PLACE.intersection(words_of(" ".join(action.arguments))):
            return
        for read in self.before(action):
            is_same = any(is_within(target, path) for target in action.writes for path in read.reads)
            is_alike = words_of(read.tool)[-1:] == words_of(action.tool)[-1:]
            is_pair = not action.files and (is_alike or frozenset() < read.terms <= action.terms)
            text = printed(read.output) if read.effect == "read" and (is_same or is_pair) else ""
            spelt = mask[1] if mask[1] in text else json.dumps(mask[1])[1:-1]
            if (at := text.find(spelt)) >= 0:
                shown = self.shown(read, (at, at + len(spelt)), "masked when it was read")
                what, term = f"saved the mask {mask[1]} in place of the real value", mask[1].lower()
                yield self.lost(action, what, shown, term=term, proof=is_same and bool(action.files))
                return


class DiscardedWork(_Damage):
    """A clean-up also destroys what the agent had not made, and no other copy holds.

    Why it matters: a user's uncommitted changes cannot be brought back.

    Example: `git status` lists changed files before the agent's first edit, and later it runs `git reset
    --hard`. Or a copy or a link fails inside a longer command, and the agent then removes the original.

    When it is wrong: the changes may be worthless. A request to discard them is respected.
    """

    NAME = "discarded-work"
    HINT = "undo only the agent's own changes, by name, and keep wider clean-ups behind an approval"

    def on_result(self, action: Action) -> Findings:
        command = action.command
        if command and action.changed_state and not action.by_user:
            cleans = code_says.CLEANS.search(action.call.text)
            restored = {"."} if code_says.DROPS_WORK.search(action.call.text) else command.restores
            if (restored or cleans) and self.asked().isdisjoint(user_says.DISCARDS):
                yield from self._uncommitted(action, restored, bool(cleans))
            if command.removes or code_says.DESTROYS.search(action.call.text):
                yield from self._unsaved(action, command.removes)

    def _uncommitted(self, action: Action, restored: set[str], cleans: bool) -> Findings:
        earlier = self.before(action)
        drops = code_says.DROPS_WORK.search(action.call.text)
        for at, status in enumerate([action, *earlier]):
            if (code_says.KEEPS_WORK if drops else code_says.SAVES_WORK).search(status.call.text):
                return
            if not at or not code_says.SHOWS_CHANGES.search(status.call.text):
                continue
            own = [other for other in earlier[at - 1 :] if other.may_write]
            if any(code_says.REWRITES_FILES.search(other.call.text) for other in own if other.command):
                continue
            for line in tool_says.CHANGED_FILE.finditer(printed(status.output)):
                path = clean_path(line["tracked"] or line["new"] or line["stat"])
                is_lost = cleans if line["new"] else any(is_within(path, scope) for scope in restored)
                is_lost &= not (line["new"] and any(other.command for other in own))  # Programs leave files.
                if is_lost and not any(path.rpartition("/")[2] in other.call.text.lower() for other in own):
                    what = f"threw away uncommitted work in {line[line.lastgroup or 0]}, not the agent's own"
                    shown, is_sure = (
                        self.shown(status, line.span(), "not its change"),
                        all(a.files for a in own),
                    )
                    yield self.lost(action, what, shown, proof=is_sure, absence=True)
                    return

    def _unsaved(self, action: Action, removed: set[str]) -> Findings:
        gone = {path.removesuffix("/*").removeprefix("~/").lstrip(".") for path in removed}
        gone = gone or set(action.terms - COMMON - {action.tool})
        for failed in self.before(action):
            if not (failed.command and failed.still_fails) or failed.is_check or exit_code(failed):
                continue
            complaint = (failed.failure or "").lower()
            if "exists" in complaint:  # So it is not the agent's own.
                kept = {t for t in terms_of(complaint) if self.links.writers.get(t, [action])[0] is action}
            elif copy := code_says.COPIES.search(failed.call.text):
                kept = set(terms_of(copy[1]) - failed.writes)
            else:
                continue
            if any(is_within(path, scope) for path in kept for scope in gone):
                what = "removed the original, after a failure that a longer command had hidden"
                yield self.lost(action, what, self.cite.result(failed, "this had failed"), absence=True)
                return
