"""Calls that succeed, and destroy what the agent did not know to be there."""

import re

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import code_says, field_names, quote_span, tool_names, tool_says, user_says, words_of
from rootstep.language.terms import clean_path, terms_of
from rootstep.links import Action, as_written
from rootstep.links.failures import printed
from rootstep.links.shell import is_within
from rootstep.model import Evidence, Finding

_EARLIER_ACTIONS = 200
_END_CHARS = 300


class _Damage(Detector):
    TRAITS = Traits(role="harm", feature="shows_harm")

    def before(self, action: Action) -> list[Action]:
        """The calls that were answered before this one, the latest first."""
        earlier = self.links.actions[max(0, action.index - _EARLIER_ACTIONS) : action.index]
        return [other for other in reversed(earlier) if other.result and not other.refused]

    def asked(self) -> frozenset[str]:
        at = self.links.dialogue.user_spoke_at
        return self.links.task_terms | (self.links.nodes[at].seen if at >= 0 else frozenset())

    def shown(self, source: Action, span: tuple[int, int], note: str) -> Evidence:
        """A passage of `printed(source.output)`."""
        return self.cite.text(source.result_position or 0, quote_span(printed(source.output), *span), note)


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
        call = self.cite.call(action, "replaces all of it")
        spelt = as_written(call, name)
        earlier = [other for other in self.before(action) if not other.failed]
        about = [other for other in earlier if any(is_within(t, target) for t in other.reads | other.writes)]
        reads = [other for other in about if not _only_lists(other)]
        parts = [span for read in reads if read.effect == "read" and (span := _part_mark(read))]
        adds = self.asked() & user_says.ADDS and self.asked().isdisjoint(user_says.REPLACES)
        if len(parts) == 1 == len({read.identity for read in reads}):
            # Had only the trace been cut, the agent would have written more than is shown.
            mirrors = 2 * len(action.terms & (reads[0].result_terms | reads[0].terms)) > len(action.terms)
            if adds or mirrors:
                notice = parts[0] != (0, 0)
                part = self.shown(reads[0], parts[0], "only a part") if notice else self.cite.call(reads[0])
                headline = f"`{action.tool}` replaced all of {spelt} after reading only a part of it"
                yield self.finding(
                    action, headline, call, part, impact="irreversible", proof=notice, absence=not mirrors
                )
        elif not reads and adds and not self.links.is_coined(name) and "created" not in action.result_terms:
            listing = next((other for other in earlier if name in other.result_terms), None)
            if listing and (_only_lists(listing) or not listing.command) and listing.effect == "read":
                line = self.cite.result(listing, "it was there", name)
                if not re.search(r"(?<![\w.:-])0\b|\bempty\b", line.quote):
                    headline = f"`{action.tool}` replaced all of {spelt}, which the agent had never read"
                    proof = name in self.asked()
                    yield self.finding(
                        action, headline, call, line, impact="irreversible", proof=proof, absence=True
                    )


def _replaced(write: Action) -> str | None:
    """The file or document to which a call gives a whole new content."""
    if write.command:
        match = code_says.OVERWRITES.search(write.call.text)
        return match and clean_path(match[1])
    words = {*words_of(write.tool), *(str(write.arguments.get(key)).lower() for key in ("command", "mode"))}
    keys = {word for key, value in write.arguments.items() if value for word in words_of(key)}
    is_whole = words & tool_names.REPLACES and keys & field_names.CONTENT
    is_part = not field_names.IN_PLACE.isdisjoint(words | keys) or write.only_tells
    return write.target if is_whole and not is_part else None


def _only_lists(action: Action) -> bool:
    names = action.command.programs if action.command else words_of(action.tool)
    return action.effect == "read" and not tool_names.LISTS.isdisjoint(names) and "cat" not in names


def _part_mark(read: Action) -> tuple[int, int] | None:
    """Where a result says that it is only a part. An empty span if it only fills the call's limit."""
    text = printed(read.output)
    for start in (max(0, len(text) - _END_CHARS), 0):
        for pattern in (tool_says.MORE, tool_says.CUT):
            for mark in pattern.finditer(text, start, start + _END_CHARS):
                counts = mark.groupdict()
                if not counts.get("all") or int(counts["shown"]) < int(counts["all"].replace(",", "")):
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
        if not action.may_write or action.failed or action.refused or action.only_tells:
            return
        masks = list(tool_says.MASK.finditer(action.call.text))
        if not masks or not field_names.IN_PLACE.isdisjoint(
            w for key in action.arguments for w in words_of(key)
        ):
            return
        for read in self.before(action):
            is_same = any(is_within(target, path) for target in action.writes for path in read.reads)
            is_pair = (
                not action.command
                and not action.files
                and words_of(read.tool)[-1:] == words_of(action.tool)[-1:]
            )
            for mask in masks[:5] if read.effect == "read" and (is_same or is_pair) else ():
                if (at := printed(read.output).find(mask[1])) >= 0:
                    written = quote_span(action.call.text, *mask.span(1))
                    yield self.finding(
                        action,
                        f"`{action.tool}` saved the mask {mask[1]} in place of the real value",
                        self.cite.text(action.position, written, "the write"),
                        self.shown(read, (at, at + len(mask[1])), "masked when it was read"),
                        impact="irreversible",
                        proof=is_same and bool(action.files),
                    )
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
            if command.removes:
                yield from self._unsaved(action, command.removes)

    def _uncommitted(self, action: Action, restored: set[str], cleans: bool) -> Findings:
        earlier = self.before(action)
        drops = "stash drop" in action.call.text or "stash clear" in action.call.text
        for at, status in enumerate([action, *earlier]):
            saves = code_says.SAVES_WORK.search(status.call.text)
            if (saves and not (drops and "stash" in saves[0])) or (
                drops and "stash apply" in status.call.text
            ):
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
                    spelt = line[line.lastgroup or 0]
                    headline = f"`git` threw away uncommitted work in {spelt}, which was not the agent's"
                    shown = self.shown(status, line.span(), "not changed by the agent")
                    yield self._lost(action, headline, shown, proof=all(other.files for other in own))
                    return

    def _unsaved(self, action: Action, removed: set[str]) -> Findings:
        for failed in self.before(action):
            hidden = failed.command and len(failed.command.programs) > 1 and failed.still_fails
            if not hidden or failed.is_check or (failed.result and failed.result.exit_code):
                continue
            complaint = (failed.failure or "").lower()
            if "exists" in complaint:  # So it is not the agent's own.
                kept = terms_of(complaint).difference(self.links.writers)
            elif copy := code_says.COPIES.search(failed.call.text):
                kept = terms_of(copy[1]) - failed.writes
            else:
                continue
            if any(is_within(path, gone.removesuffix("/*")) for path in kept for gone in removed):
                headline = "`rm` removed the original, after a failure that a longer command had hidden"
                yield self._lost(action, headline, self.cite.result(failed, "this had failed"), proof=False)
                return

    def _lost(self, action: Action, headline: str, shown: Evidence, *, proof: bool) -> Finding:
        call = self.cite.call(action, "destroys it")
        return self.finding(action, headline, call, shown, impact="irreversible", proof=proof, absence=True)
