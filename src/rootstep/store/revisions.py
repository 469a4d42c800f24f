"""Stores a run whose name is taken: as the same run if it is one, and else beside the other.

A file that is rotated or written over gives its names to other runs. And what the user once said of a run,
its outcome and what to hide in it, must outlast an ingestion that says nothing.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count

import msgspec
from msgspec.structs import replace

from rootstep.model import Run, Step
from rootstep.readers.document import stem_of
from rootstep.redaction import Redactor, redact_run
from rootstep.redaction.redactor import PLACEHOLDERS
from rootstep.settings import RedactionSettings
from rootstep.store.anchors import step_digest
from rootstep.store.records import EARLIEST_TIME, Given, ReadyRun, run_record
from rootstep.store.replays import with_replays
from rootstep.store.store import Arrival, Head, Store

_PLACEHOLDER = re.compile(PLACEHOLDERS.pattern.decode())
_PERSONAL = frozenset({"email", "card", "iban", "national-id", "phone"})
_STEPS_AN_EDIT = 20
_MOST_EDITS = 50
_LONGEST_PATTERN = 2000


def put_revision(
    store: Store,
    record: ReadyRun,
    origin: str | None,
    *,
    same_bytes: bool = False,
    unredacted: Callable[[ReadyRun], Run | None] = lambda _: None,
) -> tuple[int, Arrival]:
    """`same_bytes` says that the file is as it was, so that its runs are too, however they read now."""
    origin = origin or store.origin_of(record.id, record.source) or record.source
    taken: list[Head] = []
    for number in count(1):
        id = record.id if number == 1 else f"{record.id}~{number}"
        if (head := store.head_at(origin, id)) is None:
            break
        taken.append(head)
    for head in taken:
        if head.digest == record.columns["digest"]:
            return store.put(replace(record, id=head.id), origin)
    for head in reversed(taken):
        old, new = store.run(head.key), replace(record.open(), id=head.id)
        alike = redact_run(old, store.settings.redaction)
        # A later step can give away a secret in an earlier one. Only the file says if it is the stored one.
        differs = any(_hidden(*pair) is None for pair in _texts(alike, new, _in_place(alike, new)))
        said = (differs and _placeholders(new) and unredacted(record)) or new
        pairs = dict(_aligned(alike, said))
        if same_bytes or _is_edited(alike, pairs) or _is_continued(alike, said, pairs):
            new = _as_redacted(store, alike, new, said, pairs)
            given = record.columns["given"]
            if given != "overrules" and _outlasts(head.given, new):
                new = replace(new, outcome=old.outcome, score=old.score, failure=alike.failure)
                given = head.given
            _move_labels(store, head.key, old, new, pairs)
            _hide_beside(store, head, origin, _texts(old, new, pairs))
            return store.put(run_record(new, given), origin)  # type: ignore[arg-type]
    return store.put(replace(record, id=id), origin)


def _outlasts(given: Given, new: Run) -> bool:
    return given == "overrules" or (given == "fills" and new.outcome == "unknown")


def _aligned(old: Run, new: Run) -> Iterator[tuple[int, int]]:
    """The positions of the old steps in the new run, until too many are missing."""
    start, spare = 0, min(len(old.steps) // _STEPS_AN_EDIT, _MOST_EDITS)
    for position, step in enumerate(old.steps):
        later = ((at, new.steps[at]) for at in range(start, len(new.steps)))
        fits = (at for at, other in later if step.role == other.role and _is_alike(step.text, other.text))
        if (found := next(fits, None)) is not None:
            start = found + 1
            yield position, found
        elif (spare := spare - 1) < 0:
            return


def _is_edited(old: Run, pairs: dict[int, int]) -> bool:
    """Whether a run with an id of its own still has nearly all of its steps."""
    missing = len(old.steps) - len(pairs)
    is_numbered = re.fullmatch(rf"{re.escape(stem_of(old.source))}(-\d+)?(~\d+)?", old.id)
    return not is_numbered and 0 < missing <= len(old.steps) // _STEPS_AN_EDIT


def _is_continued(old: Run, new: Run, pairs: dict[int, int]) -> bool:
    """Whether all that the old run said is still there. A trace's id, or a clock, settles it sooner."""
    if old.task_id != new.task_id or (old.task and not _is_alike(old.task, new.task or "")):
        return False
    marks = zip(_marks(old), _marks(new), strict=True)
    if len(pairs) == len(old.steps) or any(mark and mark == other for mark, other in marks):
        return True
    # The last step may have been written in part.
    last, after = old.steps[-1], new.steps[max(pairs.values(), default=-1) + 1 :]
    return (
        pairs.keys() == set(range(len(old.steps) - 1)) and bool(after) and after[0].text.startswith(last.text)
    )


def _marks(run: Run) -> tuple[object, ...]:
    """The trace, and the exact moment at which it began. Round times are made up, and tell nothing."""
    times = (step.time for step in run.steps if step.time and step.time > EARLIEST_TIME and step.time % 1)
    return next((step.trace_id for step in run.steps if step.trace_id), None), next(times, None)


def _is_alike(one: str, other: str) -> bool:
    """Either may hide more: a recorder rewrites its earlier steps when it recognises a secret."""
    return _hidden(one, other) is not None or _hidden(other, one) is not None


def _hidden(old: str, new: str) -> list[str] | None:
    """What stands in the new text where the old has placeholders, or None if they differ elsewhere."""
    if old == new:
        return []
    first, *rest = _PLACEHOLDER.split(old)[:: _PLACEHOLDER.groups + 1]
    if not rest or not new.startswith(first) or not new.endswith(rest[-1]):
        return None
    hidden, start, end = [], len(first), len(new) - len(rest[-1])
    for part in rest[:-1]:
        if (found := new.find(part, start + 1, end)) < 0:
            return None
        hidden.append(new[start:found])
        start = found + len(part)
    return [*hidden, new[start:end]] if start < end else None


def _as_redacted(store: Store, old: Run, new: Run, said: Run, pairs: dict[int, int]) -> Run:
    """The new run, with all hidden that the old one hides. `said` is the new one as its file has it."""
    kinds = _placeholders(old)
    if _PERSONAL.intersection(kinds):
        new = redact_run(new, replace(store.settings.redaction, enabled=True, personal_data=True))
    texts = zip(_texts(old, new, pairs), _texts(old, said, pairs), strict=True)
    clear = {
        part
        for (before, after), in_file in texts
        for part in _hidden(before, after) or _hidden(*in_file) or ()
        if part in after
    }
    new = redact_run(new, _hiding(store, clear))
    is_looser = len(new.steps) <= len(old.steps) and len(_placeholders(new)) < len(kinds)
    return replace(old, outcome=new.outcome, score=new.score) if is_looser else new


def _texts(old: Run, new: Run, pairs: dict[int, int]) -> list[tuple[str, str]]:
    texts = [(old.task or "", new.task or ""), (old.instructions or "", new.instructions or "")]
    return texts + [(old.steps[before].text, new.steps[after].text) for before, after in pairs.items()]


def _in_place(old: Run, new: Run) -> dict[int, int]:
    return {at: at for at in range(min(len(old.steps), len(new.steps)))}


def _hiding(store: Store, values: Iterable[str]) -> RedactionSettings:
    """Settings that hide these values, and that are off if there are none."""
    clear = sorted({value for value in values if not _PLACEHOLDER.fullmatch(value)})
    patterns = tuple(re.escape(value[:_LONGEST_PATTERN]) for value in clear)
    return replace(store.settings.redaction, enabled=bool(patterns), patterns=patterns)


def _hide_beside(store: Store, head: Head, origin: str, texts: list[tuple[str, str]]) -> None:
    """Takes what a run now hides, and showed before, out of its replays and its labels' notes."""
    hiding = _hiding(store, (part for before, after in texts for part in _hidden(after, before) or ()))
    if not hiding.enabled:
        return
    for row in with_replays(store, store.summaries.find(head.id, origin)):
        for label in store.labels(row.key):
            sql = "UPDATE labels SET note = ? WHERE key = ? AND labeller = ?"
            store.database.change(sql, Redactor(hiding).text(label.note), row.key, label.labeller)
        if row.key != head.key:
            new = redact_run(old := store.run(row.key), hiding)
            _move_labels(store, row.key, old, new, _in_place(old, new))
            store.put(run_record(new), origin)


def _placeholders(run: Run) -> list[str]:
    return [match[1].decode() for match in PLACEHOLDERS.finditer(msgspec.json.encode(run))]


def _move_labels(store: Store, key: int, old: Run, new: Run, pairs: dict[int, int]) -> None:
    """Further redaction changes what a step says, by which its label knows it."""
    moved: dict[str, Step] = {old.steps[before].id: new.steps[after] for before, after in pairs.items()}
    for label in store.labels(key):
        if (before := label.step_in(old)) and (step := moved.get(before.id)):
            store.database.change(
                "UPDATE labels SET step_id = ?, step_digest = ? WHERE key = ? AND labeller = ?",
                *(step.id, step_digest(new, step), key, label.labeller),
            )
