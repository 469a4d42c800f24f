"""An action that cannot be undone is done a second time.

Why it matters: the customer is charged, or the order is placed, twice. A time-out does not mean that
the first try had no effect.

Example: `charge_card` times out, and the agent calls it again without looking whether the first
charge went through.

When it is wrong: the first try may really have failed, or the tool may ignore a repeat. A call with
an idempotency key, or with anything but a wait since the first, is passed over. It is proof only where a
later listing shows both.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import COMMON, terms_of, tool_names, tool_says
from rootstep.links import Action, Node

_COMPLAINT_CHARS = 300
_LISTING_CHARS = 20_000


class RepeatedAction(Detector):
    CONFLICT = "self"
    HINT = "give this call an idempotency key, or look whether it took effect before trying again"
    _last: Action | None = None
    """The latest call, if it may have taken effect."""
    _blind: tuple[Action, Action] | None = None
    """A call that reported an error, and its repeat."""

    def on_user_step(self, node: Node) -> None:
        self._last = None

    def on_result(self, action: Action) -> Findings:
        first = self._last
        if first and (action.failed or not action.is_named(tool_names.WAITS)):
            self._last = None
        if self._blind and action.effect == "read" and (twice := _listed_twice(self._blind[1], action)):
            (tried, again), self._blind = self._blind, None
            yield self.finding(
                again.position,
                f"`{again.tool}` was done twice, as its first try had gone through in spite of its error",
                self.cite.call(again, "the repeat"),
                self.cite.result(tried, "the first try"),
                self.cite.result(action, "this lists it twice", twice),
                tool=again.tool,
                impact="irreversible",
                proof=True,
                traits=Traits(role="harm", holds="never", feature="shows_harm"),
            )
        if not action.may_write or action.is_check or action.files or "idempoten" in action.identity.lower():
            return
        repeats = first and first.identity == action.identity and first.position < action.position
        is_final = action.effect == "irreversible" and not action.command
        may_be_done = first and (not first.failed or tool_says.UNSURE.search(first.output[:_COMPLAINT_CHARS]))
        if first and repeats and first.failed and (may_be_done or not action.failed):
            self._blind = first, action
        if first and repeats and may_be_done and action.changed_state and is_final:
            yield self.finding(
                action.position,
                f"`{action.tool}` was done again, "
                + ("though its first try may have gone through" if first.failed else "and cannot be undone"),
                self.cite.call(action, "the repeat"),
                self.cite.result(first, "the first try"),
                tool=action.tool,
                # After a time-out it is only a risk, unless the run is known to have failed.
                impact="none" if first.failed and self.links.run.outcome != "failed" else "irreversible",
            )
        elif action.failed or (is_final and action.changed_state and not action.only_tells):
            self._last = action


def _listed_twice(write: Action, listing: Action) -> str | None:
    """Return a word of the write, if two entries hold all of its words that the listing has."""
    shared = (write.terms & listing.result_terms) - COMMON - listing.terms
    entries = tool_says.ENTRY_BREAK.split(listing.output[:_LISTING_CHARS])
    shared &= terms_of(" ".join(entries[1:]))  # The first also holds what is said of the whole list.
    is_twice = shared and not listing.failed and sum(shared <= terms_of(entry) for entry in entries) > 1
    return max(sorted(shared), key=len) if is_twice else None


class RepeatedPayment(Detector):
    """Money is moved a second time, to or for the same record.

    Why it matters: the second payment cannot be taken back.

    Example: `refund(invoice_id="INV-7")` succeeds, and a few steps later it is called for INV-7 again.

    When it is wrong: two payments may both be meant.
    """

    NAME = "repeated-payment"
    CONFLICT = "self"
    HINT = RepeatedAction.HINT
    TRAITS = Traits(holds="afresh", repair="retry")

    def on_write(self, action: Action) -> Findings:
        pays = (
            "amount" in action.arguments
            or action.is_named(tool_names.PAYS)
            or action.tool.lower().endswith("payment")
        )
        whom = action.arguments | {"amount": None}
        if not (pays and action.may_be_irreversible and len(whom) > 1) or action.command:
            return
        for done in self.links.answered_before(action):
            if done.tool == action.tool and not done.failed and done.arguments | {"amount": None} == whom:
                quotes = self.cite.call(done, "the earlier call"), self.cite.result(done, "its result")
                headline = f"`{action.tool}` pays for what was already paid once"
                yield self.finding(action, headline, self.cite.call(action, "the call"), *quotes)
                return
