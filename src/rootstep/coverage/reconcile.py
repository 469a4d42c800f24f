"""Sets the owners' records beside the trace. Only identity matches: a likeness is a lead."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rootstep.coverage.delivery import is_saved, of_call
from rootstep.coverage.leads import Likeness
from rootstep.links import Links
from rootstep.model import Receipt, Run
from rootstep.model.coverage import Agreement, CallCoverage, Delivery, Lead, OwnerRecord

_ANY = "\0"
"""Stands in a key for an identity that the record does not state."""
_WHOLE_FLOAT = re.compile(r"(\d+)\.0+")


class SortedRecords(NamedTuple):
    """Records, by whether their run and scope make them this run's."""

    own: list[OwnerRecord]
    unplaced: list[OwnerRecord]
    """They name no run."""
    other_scope: int
    """Where the trace names no scope and the records name several, none can be told to be its own."""


def run_ids(run: Run) -> list[str]:
    """The names under which an owner may know the run."""
    return list(dict.fromkeys([run.id, *(step.trace_id for step in run.steps if step.trace_id)]))


def sort_records(run: Run, records: Sequence[OwnerRecord]) -> SortedRecords:
    ids = set(run_ids(run))
    scopes = {run.capture.scope, *(receipt.scope for receipt in run.capture.receipts)} - {None}
    named = [record for record in records if record.run in ids]
    nameless = [record for record in records if record.run is None]
    if scopes:
        own = [record for record in named if record.scope is None or record.scope in scopes]
        unplaced = [record for record in nameless if record.scope is None or record.scope in scopes]
        return SortedRecords(own, unplaced, len(named) - len(own))
    if len({record.scope for record in named} - {None}) > 1:
        own = [record for record in named if record.scope is None]
        return SortedRecords(own, nameless, len(named) - len(own))
    return SortedRecords(named, nameless, 0)


def reconcile(
    links: Links, calls: Sequence[CallCoverage], traced: Sequence[Delivery], records: SortedRecords
) -> list[Delivery]:
    """Each of the owners' facts with its result, and then what only the trace speaks of."""
    facts = [record for record in dict.fromkeys(records.own) if record.kind != "request_input"]
    matcher = _RecordMatcher(links, calls, traced)
    likeness = Likeness(links.run)
    pairs = matcher.pair(facts)
    deliveries = [
        matcher.compare(record, pairs[record]) if record in pairs else matcher.alone(record, likeness)
        for record in facts
    ]
    leads: defaultdict[int | None, list[Lead]] = defaultdict(list)
    for record in dict.fromkeys(records.unplaced):
        for lead in likeness.leads(record):
            leads[lead.step].append(Lead(f"a record that names no run: {lead.why}", lead.step, record))
    matched = set(pairs.values())
    if any(record.kind == "answer" for record in facts):  # The owner's row speaks for the run's answer.
        matched.update(d for d in traced if d.kind == "answer" and not d.receipt)
    # A receipt that its owner does not bear out is no longer taken on trust.
    return deliveries + [
        replace(delivery, result="cannot_confirm", saved=None, leads=tuple(leads.get(delivery.step, ())))
        for delivery in traced
        if delivery not in matched
    ]


class _RecordMatcher:
    def __init__(self, links: Links, calls: Sequence[CallCoverage], traced: Sequence[Delivery]) -> None:
        self._scope = links.run.capture.scope
        self._actions = {action.call.id: action for action in links.actions}
        self._by_call = {row.call: of_call(row) for row in calls}
        self._by_call |= {d.call: d for d in traced if d.call}
        self._receipts: dict[tuple[str | None, ...], Delivery] = {}
        for delivery in traced:
            if delivery.receipt:
                self._receipts |= dict.fromkeys(self._keys_of_receipt(delivery.receipt), delivery)

    def pair(self, records: Sequence[OwnerRecord]) -> dict[OwnerRecord, Delivery]:
        """Match records to the trace by version first, so that only a leftover receipt meets another one."""
        pairs = {record: found for record in records if (found := self._find(record, record.version))}
        taken = set(pairs.values())
        for record in records:
            found = None if record in pairs or not record.action else self._find(record, None)
            if found and found not in taken:
                pairs[record] = found
        return pairs

    def compare(self, record: OwnerRecord, traced: Delivery) -> Delivery:
        differences = tuple(self._differences(record, traced))
        action = self._actions.get(traced.call or "")
        # The trace has the fact if it knows how the action ended. A bare request is not that.
        known = traced.receipt or (action and action.result) or "result" in traced.stages
        result: Agreement = "differ" if differences else "agree" if known else "owner_only"
        saved = is_saved(record.status)
        if saved is None and not traced.receipt:
            result = "cannot_confirm"
        return replace(
            traced,
            kind=record.kind,
            saved=saved,
            result=result,
            record=record,
            matched_on=tuple(self._shared(record, traced)),
            differences=differences,
        )

    def alone(self, record: OwnerRecord, likeness: Likeness) -> Delivery:
        leads = list(likeness.leads(record))
        if record.action and (other := self._receipts.get(_key(record.action, _ANY, _ANY, _ANY))):
            leads.append(
                Lead("a receipt has the same action, but another request, scope or version", other.step)
            )
        return Delivery(
            kind=record.kind,
            name=record.action or record.version or record.request or record.call or record.kind,
            saved=is_saved(record.status),
            result="owner_only",
            record=record,
            leads=tuple(leads),
        )

    def _keys_of_receipt(self, receipt: Receipt) -> Iterator[tuple[str | None, ...]]:
        """Every way to ask for it: a record may leave out any identity but one of action and version."""
        for action in (receipt.action, _ANY):
            for scope in (receipt.scope or self._scope, _ANY):
                for request in (receipt.request, _ANY):
                    yield from (_key(action, scope, request, version) for version in (receipt.version, _ANY))

    def _find(self, record: OwnerRecord, version: str | None) -> Delivery | None:
        def options(identity: str | None) -> tuple[str | None, ...]:
            """What a receipt may hold: the same, or nothing. Anything, where the record does not say."""
            return (identity, None) if identity else (_ANY,)

        if record.action or record.version:
            for scope in options(record.scope):
                for request in options(record.request):
                    for wanted in options(version) if record.action else (version,):
                        if found := self._receipts.get(_key(record.action or _ANY, scope, request, wanted)):
                            return found
        found = self._by_call.get(record.call or record.action or "")
        return None if found and found.receipt and _is_another(record, version, found) else found

    def _shared(self, record: OwnerRecord, traced: Delivery) -> Iterator[str]:
        receipt = traced.receipt
        yield "run"
        if record.scope and record.scope == ((receipt and receipt.scope) or self._scope):
            yield "scope"
        for name in ("action", "request", "version") if receipt else ():
            if getattr(record, name) and _plain(getattr(record, name)) == _plain(getattr(receipt, name)):
                yield name
        if traced.call and traced.call in (record.call, record.action):
            yield "call"

    def _differences(self, record: OwnerRecord, traced: Delivery) -> Iterator[str]:
        saved = is_saved(record.status)
        owner_says = record.status or "saved"
        if receipt := traced.receipt:
            trace_says = receipt.status or "saved"
            if saved != is_saved(trace_says) or (saved is None and trace_says.lower() != owner_says.lower()):
                yield f"status: the trace has {trace_says}, the owner {owner_says}"
            for name in ("version", "digest"):
                ours, theirs = getattr(receipt, name), getattr(record, name)
                if ours and theirs and _plain(ours) != _plain(theirs):
                    yield f"{name}: the trace has {ours}, the owner {theirs}"
        elif (action := self._actions.get(traced.call or "")) and action.result and saved is not None:
            succeeded = not (action.failed or action.refused)
            if succeeded != saved:
                yield f"status: the call {'succeeded' if succeeded else 'failed'}, the owner has {owner_says}"


def _is_another(record: OwnerRecord, version: str | None, traced: Delivery) -> bool:
    """Whether a record that names the call of a receipt states some identity otherwise than it does."""
    action = None if record.action == traced.call else record.action
    stated = {"scope": record.scope, "action": action, "request": record.request, "version": version}
    return any(
        theirs and _plain(getattr(traced.receipt, name)) not in (None, _plain(theirs))
        for name, theirs in stated.items()
    )


def _key(action: str, scope: str | None, request: str | None, version: str | None) -> tuple[str | None, ...]:
    return _plain(action), scope, _plain(request), _plain(version)


def _plain(identity: str | None) -> str | None:
    """An identity without the `.0` that a table adds to 1. Nothing else is a number: 1.10 is not 1.1."""
    whole = _WHOLE_FLOAT.fullmatch(identity or "")
    return whole[1] if whole else identity
