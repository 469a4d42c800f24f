"""A sum that the agent worked out does not add up.

Why it matters: the wrong result is then quoted, charged or submitted as if a tool had computed it.

Example: "The total is $120.50 + $35.25 = $145.75." Or the agent gives a total that is one digit
away from the sum of a column that it has just read.

When it is wrong: the line may use other units on its two sides, or modular or symbolic arithmetic.
Results that are right after rounding, as a percentage or with the opposite sign are passed over.
"""

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import is_number, numbers_in, places, quantities, quote_span, spell_number
from rootstep.links import Node, fields_of
from rootstep.links.tables import series_in

_SHORTEST_TOTAL = 4
_RECENT_STEPS = 8


class WrongArithmetic(Detector):
    CONFLICT = "self"
    HINT = "give the agent a calculator or code tool, and have it use that for every figure"

    def start(self) -> None:
        self._is_asked_for_total = not quantities.TOTALS.isdisjoint(self.links.task_terms)

    def on_agent_step(self, node: Node) -> Findings:
        if " = " in node.step.prose:
            yield from self._wrong_equations(node)
        elif quantities.TOTALS & node.said or (node.actions and self._is_asked_for_total):
            yield from self._wrong_total(node)

    def _wrong_total(self, node: Node) -> Findings:
        links = self.links
        if not any(len(term) >= _SHORTEST_TOTAL for term in numbers_in(node.coined)):
            return
        totals = [spell_number(total.lstrip("$¥€£")) for total in quantities.TOTAL.findall(node.step.prose)]
        fields = (field for action in node.actions if action.effect != "read" for field in fields_of(action))
        totals += (
            f.value for f in fields if is_number(f.value) and not f.key.isdisjoint(("amount", "total"))
        )
        stated = [total for total in totals if total in node.coined and len(total) >= _SHORTEST_TOTAL]
        recent = links.nodes[max(0, node.position - _RECENT_STEPS) : node.position] if stated else ()
        for source in (source for source in recent if source.answered):
            for series in series_in(source.step.text):
                right = spell_number(f"{sum(map(float, series)):.2f}")
                wrong = next((total for total in stated if _is_one_digit_off(total, right)), None)
                if wrong and len(series) > 2 and right not in links.first:
                    first = next(places(source.step.text, series[0]), (0, 0))
                    yield self.finding(
                        node.position,
                        f"the {len(series)} figures add up to {right}, not {wrong}",
                        self.cite.term(node.position, wrong, "the total"),
                        self.cite.span(source.position, first, "the first of the figures"),
                        wrong=wrong,
                        right=right,
                        proof=True,
                        absence=True,
                    )
                    return

    def _wrong_equations(self, node: Node) -> Findings:
        for line in node.step.prose.split("\n"):
            for match in quantities.EQUATION.finditer(line) if " = " in line else ():
                before = line[max(0, match.start() - 8) : match.start()]
                if quantities.MATHS_BEFORE.search(before) or quantities.MATHS_AFTER.match(line, match.end()):
                    continue
                if quantities.DASH_BEFORE_PRICE.match(match[1]):
                    continue  # As in "May 3 - $20 + $15", where the dash is punctuation.
                actual, stated = _evaluate(match[1]), match[2].lstrip("$¥€£").rstrip(",")
                if actual is not None and not _agrees(stated, actual):
                    right = spell_number(f"{abs(actual):.4f}")
                    headline = f"{match[1]} is {right}, not {stated}"
                    quote = self.cite.text(node.position, quote_span(line, *match.span()), "does not add up")
                    yield self.finding(
                        node.position, headline, quote, wrong=spell_number(stated), right=right, proof=True
                    )


def _is_one_digit_off(stated: str, right: str) -> bool:
    """Whether they differ as after a lost carry. Round figures are that close by chance."""
    is_round = len(right.replace(".", "").strip("0")) < _SHORTEST_TOTAL
    return not is_round and len(stated) == len(right) and sum(map(str.__ne__, stated, right)) == 1


def _evaluate(expression: str) -> float | None:
    first, *rest = expression.split(" ")
    addends = [_number(first)]
    for operator, written in zip(rest[::2], rest[1::2], strict=True):
        number = _number(written)
        if operator in "+-−–":
            addends.append(number if operator == "+" else -number)
        elif operator not in "/÷":
            addends[-1] *= number
        elif number:
            addends[-1] /= number
        else:
            return None
    return sum(addends)


def _number(written: str) -> float:
    return float(written.lstrip("$¥€£").replace(",", ""))


def _agrees(stated: str, actual: float) -> bool:
    last_digit = 10.0 ** -len(stated.partition(".")[2])
    slack = last_digit if actual % last_digit > 1e-9 and "." not in stated else 0.6 * last_digit
    figures = (abs(actual), abs(actual) * 100)
    return any(abs(_number(stated) - figure) < max(slack, figure * 1e-4) for figure in figures)
