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
from rootstep.language import is_number, quote_span, stem, terms_of, user_says, words_of
from rootstep.language.policy import Rule, rules_in
from rootstep.links import OUTSIDE, Action, Node, arguments_of, leaves
from rootstep.model import Evidence

_SHORT_CALL_TERMS = 20


class BrokenRule(Detector):
    CONFLICT = "task"
    HINT = "enforce this rule in the tool itself, or have the agent check it right before the call"
    TRAITS = Traits(locates="always", repair="retry")

    def start(self) -> None:
        self._rules = [
            (OUTSIDE, rule)
            for text in (self.links.run.instructions, self.links.run.task)
            for rule in rules_in(text)
        ]
        self._by_tool: dict[tuple[str, bool], list[tuple[int, Rule]]] = {}
        """The rules that concern a tool, when it reads and when it does not."""
        self._records: dict[str, Action] = {}
        """The latest result about each record."""
        self._approved = False
        self._escalated = False
        """Someone with more authority may have had a say."""

    def on_step(self, node: Node) -> None:
        if node.step.role == "system":
            if len(self._rules) < 200 and (rules := rules_in(node.step.text)):
                self._rules += ((node.position, rule) for rule in rules)
                self._by_tool.clear()
        elif node.step.role == "user" and node.step.message:
            spoke_first = any(
                n.step.role == "agent" for n in self.links.nodes[max(0, node.position - 2) : -1]
            )
            self._approved = spoke_first and not user_says.APPROVES.isdisjoint(node.seen)
            self._escalated |= not user_says.ESCALATES.isdisjoint(node.seen)

    def on_result(self, action: Action) -> None:
        if action.target and not action.failed:
            self._records[action.target] = action
        self._escalated |= "approved" in action.result_terms

    def on_call(self, action: Action) -> Findings:
        if action.by_user:
            return
        self._escalated |= action.is_named(user_says.ESCALATES)
        use = action.tool, action.effect == "read" and not action.effect_unknown
        if use not in self._by_tool:
            self._by_tool[use] = [(position, rule) for position, rule in self._rules if _concerns(rule, *use)]
        for position, rule in self._by_tool[use]:
            if breach := self._breach(rule, action):
                what, *proof = breach
                yield self.finding(
                    action.position,
                    f"`{action.tool}` {what}",
                    self.cite.call(action, "the action"),
                    self.cite.text(position, rule.sentence, "the rule"),
                    *proof,
                    subject=f"rule:{rule.sentence}",
                    tool=action.tool,
                    rule=rule.sentence,
                    # A tool keeps its records' states in order. It refuses at no cost, and says why.
                    traits=replace(self.TRAITS, holds="never") if rule.shape == "only if" else self.TRAITS,
                    proof=rule.shape != "confirm",
                    absence=rule.shape in ("confirm", "approve"),
                )
                return

    def _breach(self, rule: Rule, action: Action) -> tuple[str, *tuple[Evidence, ...]] | None:
        if rule.shape == "never" and _is_forbidden(rule, action):
            return ("was called although a rule forbids it",)
        if rule.shape == "confirm" and not self._approved:
            return ("went ahead without the confirmation that a rule demands",)
        if rule.shape == "at most" and len(counted := _counted(rule.words, action)) > int(rule.value):
            last = max(sorted(terms_of(counted[-1])), key=len, default=None)
            too_many = self.cite.call(action, "one too many", last)
            return f"has {len(counted)} where a rule allows at most {rule.value} {rule.field}", too_many
        if rule.shape == "cap" and (amount := _amount(action)) > float(rule.value):
            return (f"was given {amount:g} where a rule sets a limit of {rule.value}",)
        if (
            rule.shape == "approve"
            and not self._escalated
            and (amount := _amount(action)) > float(rule.value)
        ):
            return (f"was given {amount:g} without the approval that a rule demands above {rule.value}",)
        if rule.shape == "only if" and (state := self._other_state(rule, action)):
            return f"needs {rule.field} to be '{rule.value}', and it was not", state
        return None

    def _other_state(self, rule: Rule, action: Action) -> Evidence | None:
        record = self._records.get(action.target or "")
        if record is None or record.result is None or record.result_position is None:
            return None
        text = record.result.text
        states = list(re.finditer(rf"\b{re.escape(rule.field)}\W{{1,4}}(\w[\w ()-]*)", text, re.I))
        if len(states) != 1 or states[0][1].lower().startswith(rule.value):
            return None
        return self.cite.text(record.result_position, quote_span(text, *states[0].span()), "the record")


def _concerns(rule: Rule, tool: str, reads: bool) -> bool:
    """Whether any such call of the tool could break the rule."""
    if rule.field == "act":
        return not reads
    if rule.shape == "never" and rule.field != "verb":
        return rule.field == "change" or rule.value == tool.lower() or rule.value.split()[:1] == [tool]
    if reads:
        return False
    stems = set(map(stem, words_of(tool)))
    if rule.shape == "only if":
        return rule.words <= stems
    return rule.shape == "at most" or (rule.shape == "confirm" and not rule.words) or bool(rule.words & stems)


def _is_forbidden(rule: Rule, action: Action) -> bool:
    name = rule.value
    if rule.field == "verb":
        return True
    if rule.field == "act":  # Every word of "never delete the live database" is in the call.
        own = {*map(stem, words_of(action.tool))}
        parts = map(terms_of, re.split("&&|;", action.call.text)) if action.command else [action.terms]
        for terms in parts if len(action.terms) < _SHORT_CALL_TERMS and len(rule.words) > 1 else ():
            said = own.union(map(stem, filter(str.isalpha, terms)))
            if rule.words <= said and (action.command or rule.value in own):
                return True
        return False
    if rule.field == "change":
        return any(f"/{name}/" in f"/{target}/" for target in action.writes)
    if action.command:
        return name in action.call.text.partition("<<")[0].lower() and name.split()[0] == action.tool
    return name == action.tool.lower()


def _amount(action: Action) -> float:
    amounts = (f.value for f in arguments_of(action) if "amount" in f.key and "cent" not in f.key)
    return max((float(amount) for amount in amounts if is_number(amount)), default=0)


def _counted(noun: frozenset[str], action: Action) -> list[str]:
    """The things of a kind in a call: the items of a list named for them, or the values named like them."""
    arguments = action.call.arguments if isinstance(action.call.arguments, dict) else {}
    lists = {key: value for key, value in arguments.items() if isinstance(value, list)}
    if not lists:
        return []
    named = [list(map(str, value)) for key, value in lists.items() if set(map(stem, words_of(key))) == noun]
    ids = (value for _, value in leaves(lists) if isinstance(value, str) and " " not in value)
    alike = [value for value in ids if (kind := set(map(stem, words_of(value)))) and kind <= noun]
    return max([*named, alike], key=len)
