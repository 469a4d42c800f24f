"""Layer 4: which actions, answers and files did their owner confirm as saved?

A tool's own "ok" confirms nothing: only a receipt in the trace, or the owner's record, does.
"""

from collections import Counter
from collections.abc import Sequence

from rootstep.counts import count
from rootstep.language import tool_says
from rootstep.links import Links
from rootstep.model import Receipt
from rootstep.model.coverage import CallCoverage, Delivery, Layer, Traced


def is_saved(status: str | None) -> bool | None:
    """Whether a status says saved, as an absent one does. None for `pending` or an unknown word."""
    word = "saved" if status is None else status.strip().lower()
    return True if word in tool_says.SAVED else False if word in tool_says.NOT_SAVED else None


def traced_deliveries(links: Links, calls: Sequence[CallCoverage], answer: int | None) -> list[Delivery]:
    """What the trace says was handed over: its receipts, and the changes and the answer that have none."""
    rows = {row.call: row for row in calls}
    row_at_step = {row.step: row for row in calls}
    deliveries = [
        _of_receipt(r, rows.get(r.call or r.action) or (None if r.step is None else row_at_step.get(r.step)))
        for r in links.run.capture.receipts
    ]
    receipted = {delivery.call for delivery in deliveries}
    deliveries += (
        of_call(rows[action.call.id], min(action.writes, default=None))
        for action in links.actions
        if action.effect != "read"
        and not (action.by_user or action.refused or links.nodes[action.position].step.history)
        and action.call.id not in receipted
    )
    if answer is not None and not any(delivery.kind == "answer" for delivery in deliveries):
        deliveries.append(Delivery(kind="answer", name="final answer", step=answer, traced="other_events"))
    return deliveries


def of_call(row: CallCoverage, target: str | None = None) -> Delivery:
    stages = _seen(row)
    return Delivery(
        kind="action",
        name=f"{row.tool} {target}" if target else row.tool or row.call,
        traced=_traced(row),
        stages=stages,
        step=row.step,
        call=row.call,
    )


def delivery_layer(deliveries: Sequence[Delivery]) -> Layer:
    if not deliveries:
        return Layer("delivery", "unknown", "the trace holds no change, answer or receipt")
    saved = Counter(delivery.saved for delivery in deliveries)
    items = count(len(deliveries), "item")
    if saved[None] == len(deliveries):
        return Layer("delivery", "unknown", f"cannot confirm: no owner's word on {items}")
    differing = sum(delivery.result == "differ" for delivery in deliveries)
    parts = {
        "confirmed as saved": saved[True],
        "reported as not saved": saved[False],
        "that cannot be confirmed": saved[None],
        "where trace and owner differ": differing,
    }
    summary = ", ".join(f"{number:,} {words}" for words, number in parts.items() if number)
    state = "complete" if saved[True] == len(deliveries) and not differing else "partial"
    return Layer("delivery", state, f"of {items}, {summary}")


def _of_receipt(receipt: Receipt, row: CallCoverage | None) -> Delivery:
    return Delivery(
        kind=receipt.kind,
        name=receipt.action,
        saved=is_saved(receipt.status),
        traced=_traced(row) if row else "other_events",
        stages=_seen(row) if row else (),
        step=row.step if row and receipt.step is None else receipt.step,
        call=row.call if row else receipt.call,
        receipt=receipt,
    )


def _seen(row: CallCoverage) -> tuple[str, ...]:
    return tuple(stage for stage, mark in row.stages.items() if mark == "seen")


def _traced(row: CallCoverage) -> Traced:
    # Where a source never records dispatches, the call itself is all that there can be of one.
    dispatched = row.stages["dispatched"] == "seen" or (row.tool and row.stages["dispatched"] == "unrecorded")
    return "dispatch_and_result" if dispatched and row.stages["result"] == "seen" else "other_events"
