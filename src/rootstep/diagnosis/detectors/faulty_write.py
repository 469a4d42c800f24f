"""A write succeeded, and a later failure that is never repaired leads back to it.

Why it matters: this is the walk back from the symptom. The step that fails is often only the first
to look at what an earlier step did. The value written may even be a real one, from the wrong row of
a result.

Example: the agent writes the development port, 15432, into the production settings. Twenty steps
on, `db_connect` fails with "could not connect to db:15432".

When it is wrong: a failure can follow a write without being caused by it. So it counts as proof
only where the write's source offered another value that fits the request better or that the failure
names, where the failure names a value that the agent chose, or where the write gives a field of a
record that it has just read another value, unasked.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rootstep.diagnosis.derivation import Derivations, edits
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.diagnosis.detectors.failed_call import type_of_failure
from rootstep.diagnosis.rivals import Rival, ValueSource, shape_of
from rootstep.language import (
    COMMON,
    field_names,
    is_number,
    is_value,
    stem,
    stems_of,
    terms_of,
    tool_says,
    values_in,
    words_of,
)
from rootstep.links import OUTSIDE, Action, as_written, fields_in, fields_of
from rootstep.model import Finding

_LAST_FAILURES = 3
_LAST_WRITES = 30
_MOST_VALUES = 12
_PROSE_TERMS = 40
"""A write with more terms than this is a document, which quotes values without choosing among them."""
_RECENT_STEPS = 12
_RELATED = 1
_ENOUGH = 2
_CONVINCING = 3


class _Suspect(NamedTuple):
    weight: float
    write: Action
    value: str | None = None
    rival: Rival | None = None
    proven: bool = False
    source: int | None = None
    """Where the rival stands, if that is not where the value came from."""


class FaultyWrite(Detector):
    HINT = "check this write's values against their source, and verify right after the write"
    TRAITS = Traits(role="guess", repair="rewrite", lost_step="retry")

    def start(self) -> None:
        self._sources: dict[int, ValueSource] = {}
        self._derivations = Derivations(self.links)

    def on_end(self) -> Findings:
        links = self.links
        if links.submission():
            return  # Work on a patch is trial and error, and the patch is what is judged.
        standing = [action for action in links.actions if action.still_fails]
        for failure in standing[-_LAST_FAILURES:]:
            writes = self._writes_before(failure)
            upstream = links.upstream({failure.position, failure.result_position or 0}) if writes else set()
            suspects = [suspect for write in writes for suspect in self._suspects(write, failure, upstream)]
            best = max(suspects, key=lambda suspect: (suspect.weight, -suspect.write.index), default=None)
            if best and (best.proven or (best.weight >= _ENOUGH and self._blames_others(failure, best))):
                yield self._blame(best._replace(proven=False), failure)
                if best.proven:  # A gap may withhold the proof, and the lead above stays.
                    yield self._blame(best, failure)
                return

    def _writes_before(self, failure: Action) -> list[Action]:
        """The writes that could have caused a failure."""
        links = self.links
        if failure.by_user or type_of_failure(links, failure).FAULT == "user":
            return []
        if failure.command and any(action.changed_state for action in links.actions[failure.index + 1 :]):
            return []  # The agent went on working, so this was a stumble and not the symptom.
        # A cause comes before the first time that the complaint was heard.
        heard = next(
            a.position for a in links.actions if a.failure == failure.failure and a.tool == failure.tool
        )
        worked = (a for a in links.actions if not (a.failed or a.refused or a.by_user) and a.position < heard)
        changes = (a for a in worked if a.changed_state or (a.effect_unknown and len(a.terms) > 2))
        # A command that changes no file installs or starts something, and has no values to get wrong.
        writes = [a for a in changes if a.writes or not a.command or a.effect == "irreversible"]
        writes = [write for write in writes if not (write.undone_by or links.adds_a_test(write))]
        writes = [write for write in writes if not _is_other_business(write, failure)]
        # What the user has seen and answered since is theirs to judge, unless the failure names it.
        asked = max((node.position for node in links.nodes[:heard] if node.step.role == "user"), default=0)
        named = {term for term in terms_of(failure.failure or "") | failure.terms if is_value(term)}
        made_up = set(filter(links.is_coined, named))
        return [write for write in writes[-_LAST_WRITES:] if write.position > asked or made_up & write.terms]

    def _blames_others(self, failure: Action, suspect: _Suspect) -> bool:
        """Whether a failure needs an earlier cause, unlike an outage, a lack of access or a wrong call."""
        if _is_far_fetched(suspect.write, failure):
            return False
        words = {word for term in suspect.write.terms for word in words_of(term)}
        is_shut_out = not tool_says.NO_ACCESS.isdisjoint(
            failure.result_terms
        ) and field_names.GRANTS_ACCESS.isdisjoint(words)
        if type_of_failure(self.links, failure).FAULT == "environment" or is_shut_out:
            return suspect.value in failure.terms | failure.result_terms
        if failure.effect == "read":
            return True
        is_same_record = failure.target is not None and failure.target == suspect.write.target
        return failure.tool != suspect.write.tool and not is_same_record

    def _suspects(self, write: Action, failure: Action, upstream: set[int]) -> Iterator[_Suspect]:
        complaint = terms_of(failure.failure or "")
        chosen = [term for term in sorted(write.terms) if self._is_chosen(term, write, complaint)]
        weight = (
            (write.position in upstream)
            + (failure.effect == "read")
            + _is_spoken_of(write, complaint)
            + (write.effect == "irreversible") / 2
            + (0.5 if chosen else -0.5 if len(write.terms) < 2 else 0)
        )
        yield _Suspect(weight, write)
        for value in chosen[:_MOST_VALUES]:
            for bonus, rival, proven in self._grounds_against(value, write, failure, complaint):
                proven = proven and failure.tool != write.tool and weight + bonus >= _CONVINCING
                yield _Suspect(weight + bonus, write, value, rival, proven)
        if failure.tool != write.tool and weight >= _RELATED:
            for value, rival, source in self._changed_fields(write):
                yield _Suspect(weight + _CONVINCING, write, value, rival, True, source)

    def _changed_fields(self, write: Action) -> Iterator[tuple[str, Rival, int]]:
        """A recent short record has one field of the very same name, and the write makes up another value."""
        links = self.links
        if write.command or len(write.terms) >= _PROSE_TERMS:
            return
        recent = links.nodes[max(0, write.position - _RECENT_STEPS) : write.position]
        readers = (
            a for node in reversed(recent) for a in node.answered if len(a.result_terms) < _PROSE_TERMS
        )
        records = [a for a in readers if a.effect == "read" and not a.failed and not edits(write, a)]
        for field in fields_of(write):
            if not field.key or not links.is_coined(field.value) or self._derivations.explains(field.value):
                continue
            given = [
                (Rival(other.value, other.start, True), at)
                for at in dict.fromkeys(record.result_position or 0 for record in records)
                for other in fields_in(links.text_at(at))
                if other.key == field.key
            ]
            if (
                len(given) == 1
                and given[0][0].value not in write.terms
                and field.key.isdisjoint(field_names.GENERIC)
            ):
                yield field.value, *given[0]

    def _grounds_against(
        self, value: str, write: Action, failure: Action, complaint: frozenset[str]
    ) -> Iterator[tuple[float, Rival | None, bool]]:
        """What speaks against one value: how much, with which rival, and whether that would be proof."""
        links = self.links
        # A failing read tests what was written. A failing write may share a value and fail for other reasons.
        is_tested = failure.effect == "read" and (is_value(value) or len(write.terms) < _PROSE_TERMS)
        mentioned = value in complaint or (is_tested and value in failure.terms)
        if links.is_coined(value):
            named = mentioned and not write.command
            yield 0.5 + 2.5 * named, None, named and value not in write.writes
            return
        yield 0.5 + 1.5 * (value in complaint), None, value in complaint and value not in failure.terms
        if len(write.terms) < _PROSE_TERMS or mentioned:
            if (at := links.first[value]) not in self._sources:
                self._sources[at] = ValueSource(links.text_at(at))
            for rival in self._sources[at].rivals_of(value, _wanted(write, failure, links.task_terms)):
                expected = is_value(rival.value) and (rival.value in complaint | failure.terms)
                if rival.value not in write.terms:
                    bonus = 0.6 + 1.5 * mentioned + 2 * rival.fits_better + 2 * expected
                    yield bonus, rival, rival.fits_better or expected

    def _is_chosen(self, value: str, write: Action, complaint: frozenset[str]) -> bool:
        """Whether the agent picked or made up the value: it was not told it, or handed it by a write."""
        source = self.links.first[value]
        if not is_value(value) and not (is_number(value) and len(value) > 1):
            return False
        if source == OUTSIDE or (value in write.writes and "." in value):
            return False
        node = self.links.nodes[source]
        if value in node.coined:
            return not write.command or any(map(str.isdigit, value))
        return any(action.effect == "read" or value in complaint for action in node.answered)

    def _blame(self, suspect: _Suspect, failure: Action) -> Finding:
        links, (_, write, value, rival, proven, source) = self.links, suspect
        value = value if proven else None
        used = self.cite.call(write, "the write", suspect.value)
        quotes = [used, self.cite.result(failure, "the later failure")]
        headline = f"`{write.tool}` may be behind the later failure of `{failure.failing_tool}`"
        if value and rival:
            note = "what its source also offered" if source is None else "what the record says"
            quotes.insert(1, offered := self.cite.span(source or links.first[value], rival.span, note))
            headline = (
                f"`{write.tool}` took {as_written(used, value)} instead of {as_written(offered, rival.value)}"
            )
        elif value:
            wrote = f"`{write.tool}` wrote {as_written(used, value)}"
            headline = f"{wrote}, and `{failure.failing_tool}` later failed on it"
        return self.finding(
            write,
            headline,
            *quotes,
            subject=f"write:{write.call.id}",
            wrong=value or "",
            right=rival.value if rival else "",
            impact="semantic",
            proof=proven,
            absence=bool(value and links.is_coined(value)),
        )


@lru_cache(maxsize=1)  # Each value of a write asks in turn.
def _wanted(write: Action, failure: Action, task_terms: frozenset[str]) -> frozenset[str]:
    return terms_of(write.call.text).union(task_terms, failure.terms)


def _is_spoken_of(write: Action, complaint: frozenset[str]) -> bool:
    words = {stem(word) for word in (*write.terms, *terms_of(write.call.name), *words_of(write.tool))}
    return any(stem(word) in words for word in complaint - COMMON if len(word) > 2)


def _is_far_fetched(write: Action, failure: Action) -> bool:
    """Whether nothing but their order ties the two, where the order alone says little.

    It says little of a call that may have changed nothing, of a document, and of a failure that is about
    a value of its own call. What is not found may have been removed, though.
    """
    complaint = terms_of(failure.failure or "")
    if _is_spoken_of(write, complaint) or values_in(write.terms & (complaint | failure.terms)):
        return False
    is_missing = tool_says.NOT_FOUND.search((failure.failure or "").lower())
    is_own_fault = bool(values_in(failure.terms & complaint)) and not is_missing
    return is_own_fault or not write.changed_state or (len(write.terms) >= _PROSE_TERMS and not write.files)


def _is_other_business(write: Action, failure: Action) -> bool:
    """Whether a change to a like record was refused for reasons that name neither a record nor the write."""
    ours, theirs, complaint = write.target, failure.target, failure.failure or ""
    if not (ours and theirs and failure.may_write) or ours == theirs or shape_of(ours) != shape_of(theirs):
        return False
    misses_it = (stems_of(complaint) & stems_of(write.tool)) - stems_of(failure.tool)
    return not misses_it and not any(map(is_value, terms_of(complaint)))
