"""An action breaks a rule in the system prompt, the instructions or the task.

Why it matters: tools rarely enforce a policy, so the call succeeds and nothing in the trace
complains.

Example: the prompt says "Never call `drop_table`", "Never issue refunds", "A ticket can only be
closed if its status is 'solved'", "Use at most one coupon", "Refunds over $100 need a manager's
approval" or "Get the user's confirmation before any change", and a later call does otherwise.

When it is wrong: only a few shapes of rule are understood, in English and in simple Chinese,
and an exception stated in another sentence is not. A language model (`--model`) reads the rest.
"""

import re

from msgspec.structs import replace

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import (
    is_number,
    longest_term,
    quote_span,
    stem,
    stems_of,
    terms_of,
    user_says,
    words_of,
)
from rootstep.language.policy import Clause
from rootstep.links import Action, Node, arguments_of, leaves
from rootstep.model import Evidence

_SHORT_CALL_TERMS = 20


class BrokenRule(Detector):
    CONFLICT = "task"
    HINT = "enforce this rule in the tool itself, or have the agent check it right before the call"
    TRAITS = Traits(repair="retry")
    _escalated = False
    """Someone with more authority may have had a say."""

    def on_user_step(self, node: Node) -> None:
        self._escalated |= bool(user_says.ESCALATES & node.seen)

    def on_result(self, action: Action) -> None:
        self._escalated |= "approved" in action.result_terms

    def on_call(self, action: Action) -> Findings:
        self._escalated |= action.is_named(user_says.ESCALATES)
        writes = action.effect != "read" or action.effect_unknown
        verbs = set(map(stem, words_of(action.tool)))
        for position, rule in () if action.by_user else self.links.dialogue.rules:
            applies = writes or rule.shape == "never call"
            if applies and (breach := self._breach(rule, action, not verbs.isdisjoint(rule.words))):
                what, *facts = breach
                quotes = (
                    self.cite.call(action, "the action"),
                    self.cite.text(position, rule.sentence, "the rule"),
                )
                yield self.finding(
                    action,
                    f"`{action.tool}` {what}",
                    *quotes,
                    *facts,
                    subject=f"rule:{rule.sentence}",
                    rule=rule.sentence,
                    # A tool keeps its records' states in order. It refuses at no cost, and says why.
                    traits=replace(self.TRAITS, holds="never", locates="never")
                    if rule.shape == "only if"
                    else self.TRAITS,
                    proof=rule.shape != "confirm",
                    absence=rule.shape in ("confirm", "approve"),
                )
                if rule.shape != "confirm":  # A missing confirmation must not hide a proven breach.
                    return

    def _breach(
        self, rule: Clause, action: Action, governs: bool
    ) -> tuple[str, *tuple[Evidence, ...]] | None:
        match rule.shape:
            case "never change" | "never call" | "never act" | "never do" if _is_forbidden(
                rule, action, governs
            ):
                return ("was called although a rule forbids it",)
            case "confirm" if (governs or not rule.words) and not self.links.dialogue.is_approved:
                return ("went ahead without the confirmation that a rule demands",)
            case "at most" if len(counted := _counted(rule.words, action)) > int(rule.value):
                too_many = self.cite.call(action, "one too many", longest_term(counted[-1]))
                return f"has {len(counted)} where a rule allows at most {rule.value} {rule.field}", too_many
            case "cap" if governs and (amount := _amount(action)) > float(rule.value):
                return (f"was given {amount:g} where a rule sets a limit of {rule.value}",)
            case "approve" if (
                governs and not self._escalated and (amount := _amount(action)) > float(rule.value)
            ):
                return (f"was given {amount:g} without the approval that a rule demands above {rule.value}",)
            case "only if" if governs and (state := self._other_state(rule, action)):
                return f"needs {rule.field} to be '{rule.value}', and it was not", state
        return None

    def _other_state(self, rule: Clause, action: Action) -> Evidence | None:
        """The quote that shows the record in a state that the rule does not allow."""
        records = self.links.records
        if answer := records.answer_about(action.target):
            pattern = rf"\b{re.escape(rule.field)}\W{{1,4}}(\w[\w ()-]*)"
            states = list(re.finditer(pattern, answer.output, re.I))
            if len(states) == 1 and not states[0][1].lower().startswith(rule.value):
                quote = quote_span(answer.output, *states[0].span())
                return self.cite.text(answer.result_position or 0, quote, "the record")
        elif (listed := records.get(action.target)) and isinstance(
            state := listed.fields.get(rule.field), str
        ):
            return (
                None
                if stems_of(rule.value) <= stems_of(state)
                else self.cite.field(listed, rule.field, state)
            )
        return None


def _is_forbidden(rule: Clause, action: Action, governs: bool) -> bool:
    if rule.shape == "never do":
        return governs
    if rule.shape == "never change":
        return any(f"/{rule.value}/" in f"/{target}/" for target in action.writes)
    if rule.shape == "never call":
        in_line = action.command and rule.value in action.call.text.partition("<<")[0].lower()
        return rule.value.split()[:1] == [action.tool] if in_line else rule.value == action.tool.lower()
    # Every word of "never delete the live database" is in the call.
    own = {*map(stem, words_of(action.tool))}
    if (
        len(action.terms) >= _SHORT_CALL_TERMS
        or len(rule.words) < 2
        or not (action.command or rule.value in own)
    ):
        return False
    parts = map(terms_of, re.split("&&|;", action.call.text)) if action.command else [action.terms]
    return any(rule.words <= own.union(map(stem, filter(str.isalpha, terms))) for terms in parts)


def _amount(action: Action) -> float:
    amounts = (f.value for f in arguments_of(action) if "amount" in f.key and "cent" not in f.key)
    return max((float(amount) for amount in amounts if is_number(amount)), default=0)


def _counted(noun: frozenset[str], action: Action) -> list[str]:
    """The things of a kind in a call: the items of a list named for them, or the values named like them."""
    lists = {key: value for key, value in action.arguments.items() if isinstance(value, list)}
    if not lists:
        return []
    named = [list(map(str, value)) for key, value in lists.items() if set(map(stem, words_of(key))) == noun]
    ids = (value for _, value in leaves(lists) if isinstance(value, str) and " " not in value)
    alike = [value for value in ids if (kind := set(map(stem, words_of(value)))) and kind <= noun]
    return max([*named, alike], key=len)
