"""Layer 5: do the values in the final answer have a source in the run, and did anything check the work?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from string import punctuation

from rootstep.counts import count, share
from rootstep.coverage.calls import closes_run
from rootstep.coverage.gaps import hiding
from rootstep.language import is_value, terms_of
from rootstep.links import OUTSIDE, Links, Node
from rootstep.model import Gap, Run
from rootstep.model.coverage import Conclusion, Layer, ResultCheck, Statement

_WORK = ("plan", "handoff", "verify", "retry", "compaction")


def conclude(links: Links, gaps: Sequence[Gap]) -> Conclusion:
    checks, last_change = tuple(_checks(links, gaps)), _last_change(links)
    answer = _final_answer(links, gaps)
    if answer is None:
        return Conclusion(checks=checks, last_change=last_change)
    hidden = hiding(gaps, None, answer.step.number) is not None
    values = _values(answer)
    tokens = answer.step.text.split() if values else ()
    written = {
        word.lower(): word for token in tokens if not token.isalpha() and (word := token.strip(punctuation))
    }
    statements = tuple(
        _statement(value, written.get(value, value), answer, links, hidden) for value in values
    )
    return Conclusion(answer.step.number, statements, checks, last_change)


def conclusion_layer(conclusion: Conclusion, run: Run, gaps: Sequence[Gap]) -> Layer:
    state, support = _support(conclusion)
    return Layer("conclusion", state, f"{support}; {_checking(conclusion, run, gaps)}")


def _final_answer(links: Links, gaps: Sequence[Gap]) -> Node | None:
    """The agent's last step, unless it was still at work or the trace stops early."""
    spoken = (node for node in reversed(links.nodes) if node.step.role == "agent")
    node = next((node for node in spoken if node.step.kind != "bookkeeping"), None)
    if node is None or node.step.kind == "answer":
        return node
    if (
        node.step.kind in _WORK
        or not node.step.text
        or any(gap.kind == "unfinished" and gap.hides for gap in gaps)
    ):
        return None
    return node if all(closes_run(node.step, call) for call in node.step.calls) else None


def _values(answer: Node) -> list[str]:
    """Each value once: `config/db.yml` also gives the term `db.yml`. And `and/or` is no path."""
    values = {term for term in answer.said if is_value(term) and not term.replace("/", "", 1).isalpha()}
    return sorted(values.difference(*(terms_of(value) - {value} for value in values)))


def _statement(term: str, value: str, answer: Node, links: Links, hidden: bool) -> Statement:
    seen = [form for form in terms_of(term) if links.observed.get(form, answer.position) < answer.position]
    if not seen:
        return Statement(value, "cannot_confirm" if hidden else "not_seen")
    echoed, position = min((links.is_coined(form), links.observed[form]) for form in seen)
    if echoed and hidden:
        return Statement(value, "cannot_confirm")
    step = None if position == OUTSIDE else links.nodes[position].step.number
    return Statement(value, "echoed" if echoed else "seen", step)


def _last_change(links: Links) -> int | None:
    for action in reversed(links.actions):
        step = links.nodes[action.position].step
        if action.changed_state and not (action.is_check or closes_run(step, action.call)):
            return step.number
    return None


def _checks(links: Links, gaps: Sequence[Gap]) -> Iterator[ResultCheck]:
    lost_spans = any(gap.kind == "missing_span" and gap.unit == "calls" for gap in gaps)
    for node in links.nodes:
        if node.step.history:
            continue
        if node.step.kind == "verify" and not node.actions:
            yield ResultCheck(node.step.number, None, None)
        for action in node.actions:
            if action.is_check and not action.refused:
                # A tool's own span may be all that says that it failed.
                is_known = action.failed or not lost_spans or "dispatched" in action.call.stages
                passed = not action.failed if action.result and is_known else None
                yield ResultCheck(node.step.number, action.tool, passed)


def _support(conclusion: Conclusion) -> tuple[str, str]:
    if conclusion.step is None:
        return "unknown", "the trace holds no final answer in words"
    if not conclusion.statements:
        return "unknown", "the answer states no value that can be followed"
    support = Counter(statement.support for statement in conclusion.statements)
    summary = (
        f"the run saw {share(support['seen'], len(conclusion.statements), 'value')} that the answer states"
    )
    if support["cannot_confirm"]:
        return "unknown", f"{summary}, and a gap may hide the rest"
    if support["seen"] == len(conclusion.statements):
        return "sourced", summary
    return "partial" if support["seen"] else "unsourced", summary


def _checking(conclusion: Conclusion, run: Run, gaps: Sequence[Gap]) -> str:
    since = conclusion.last_change
    checks = [check for check in conclusion.checks if since is None or check.step >= since]
    if checks:
        ending = {True: "passed", False: "failed", None: "has no known result"}[checks[-1].passed]
        text = f"{count(len(checks), 'check')} of the finished work (the last {ending})"
    elif hiding(gaps, since, None):
        text = "a gap may hide a check of the finished work"
    elif conclusion.checks:
        text = f"{count(len(conclusion.checks), 'check')}, none after the last change (step {since})"
    else:
        text = "no check is in the trace"
    return text if run.score is None else f"{text}; an evaluator scored it {run.score:g}"
