"""Runs that end badly with no call having failed."""

import re
from typing import Any

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import endings, first_line, is_value, stem, stems_of, terms_of, tool_names, tool_says
from rootstep.language.quotes import QUOTE_CHARS
from rootstep.links import Node
from rootstep.model import Finding

_STOCK_CHARS = 300
_END_CHARS = 1500
_AFTERWORD_CHARS = 80
_IS_MARKUP = re.compile(r"<(?!result)|\W*Observation")
_PARSER_HINT = "check that the server's tool parser and chat template suit the model"
_LIMIT_HINT = "raise the limit or have the loop go on, and report a run that ends on it as failed"
_OUTAGE: dict[str, Any] = {
    "hint": "retry with back-off, or fall back to another model",
    "fault": "environment",
}
_CUT_BY = {"length": "at the token limit", "refusal": "by a refusal or a content filter"}


class _Ending(Detector):
    CONFLICT = "task"
    TRAITS = Traits(role="harm", omission=True, feature="shows_harm")

    def last_word(self) -> Node | None:
        """Return the step that ends the run, if it is the agent's reply or its framework's."""
        spoken = (n for n in reversed(self.links.nodes) if n.step.kind not in ("bookkeeping", "correction"))
        node = next(spoken, None)
        return node if node and node.step.role in ("agent", "system") and not node.step.recipient else None

    def written_call(self, text: str) -> re.Match[str] | None:
        """Return the first call that stands in a message as text, unless the user asked to see one."""
        links = self.links
        match = endings.CALL_AS_TEXT.search(text) or endings.BARE_CALL.search(text)
        if match and match.lastindex == 1:
            prompts = (node.step.text for node in links.nodes[:2] if node.step.role == "system")
            is_tool = any(match[1] in known for known in (*prompts, *(a.call.name for a in links.actions)))
            given = terms_of(text[match.end(1) :].partition("\n")[0]).intersection(links.observed)
            writes_code = any(a.command or a.files or a.is_named(tool_names.RUNS_CODE) for a in links.actions)
            if not is_tool and (writes_code or not (links.actions and any(map(is_value, given)))):
                return None
        return match if match and endings.ASKS_FOR_TEXT.isdisjoint(terms_of(links.request())) else None

    def ended(self, node: Node, headline: str, quote: str, note: str, **fields: Any) -> Finding:
        said = self.cite.text(node.position, quote[:QUOTE_CHARS], note)
        said = said if quote else self.cite.span(node.position - 1, (0, 0), "nothing follows this")
        fields.setdefault("proof", True)
        return self.finding(node.position, headline, said, impact="semantic", **fields)


class UnmadeCall(_Ending):
    """The last reply writes a call as text, or announces one, and the run ends without it.

    Why it matters: the framework takes a reply with no call for the answer, so the work is silently not done.

    Example: the run ends on `<tool_call>{"name": "move_event", ...}`, or on "I'll now restart the server."

    When it is wrong: the log may have been saved before the run was over. A reply that asks or waits for
    something is passed over, as is a call that the user asked to see.
    """

    NAME = "unmade-call"
    HINT = "when a reply announces work and holds no call, have the loop ask the model to go on"

    def on_end(self) -> Findings:
        node = self.last_word()
        if not node or node.step.role != "agent" or node.actions or node.step.stop:
            return
        text, has_tools = node.step.prose.rstrip(), bool(self.links.actions)
        # In a team, saying what comes next is how an agent passes the turn.
        is_alone = not node.step.agent or len({n.step.agent for n in self.links.agent_nodes()}) == 1
        if call := self.written_call(text):
            afterword = re.split(r"[>}\])`]\s", text[call.end() :] + " ")[-1]
            if len(afterword) < _AFTERWORD_CHARS and not endings.RESULT_AS_TEXT.search(text, call.end()):
                headline = "the last reply holds a tool call as plain text, so it never ran"
                fields = {"hint": _PARSER_HINT, "proof": has_tools, "absence": True}
                yield self.ended(node, headline, text[call.start() :], "text, not a call", **fields)
        elif is_alone and (promise := _promise(text)):
            headline = "the agent announced its next action, and the run ended without it"
            is_asked = has_tools and stem(promise[0]) in stems_of(self.links.request()[:_END_CHARS])
            yield self.ended(node, headline, promise[1], "no call follows", proof=is_asked, absence=True)


def _promise(reply: str) -> tuple[str, str] | None:
    """Return the verb and the sentence with which a reply ends by announcing a deed."""
    sentences = list(filter(None, endings.SENTENCE_END.split(reply[-_END_CHARS:])))
    for sentence in reversed(sentences[-3:]):
        if sentence.startswith("I") and endings.FILLER.fullmatch(sentence):
            continue
        if endings.NOT_YET.search(sentence):
            break
        line = sentence.partition("\n")[0]
        before, _, last = line.rpartition(", ")
        said = (line, before) if endings.FILLER.fullmatch(last) else (line,)
        if match := next(filter(None, map(endings.PROMISE.search, said)), None):
            deed = match[match.lastindex or 0].lower()
            delivers = re.search(r": +\S|:\n[-*]", sentence[match.end() :])
            return None if deed in endings.NO_DEED or delivers else (deed, sentence.strip())
        if not endings.FILLER.fullmatch(sentence):
            break
    return None


class NoAnswer(_Ending):
    """The run was ended before its answer: by a limit, by the model's provider, or by an empty reply.

    Why it matters: most frameworks return such an ending as if it were the answer, and raise nothing.

    Example: the last reply has `"finish_reason": "length"`, or is "Agent stopped due to iteration limit."

    When it is wrong: an earlier error may have used the steps up, so a step limit is only a lead. An agent
    whose work is all in its calls may have nothing left to say.
    """

    NAME = "no-answer"
    HINT = "treat such an ending as an error, and ask the model again"

    def on_end(self) -> Findings:
        node = self.last_word()
        if not node or any(action.result for action in node.actions if node.step.role == "agent"):
            return
        # A server with no reasoning parser leaves the thoughts in the reply.
        step, text = node.step, node.step.prose.rpartition("</think>")[2].strip()
        stock = text if step.role != "agent" or (len(text) < _STOCK_CHARS and not node.actions) else ""
        said = first_line(text or step.text), "ends the run"
        is_error = endings.PROVIDER_ERROR.match(stock) and tool_says.OUTAGE.search(stock.lower())
        if step.stop in _CUT_BY:
            headline, tail = f"the last reply was cut {_CUT_BY[step.stop]}", step.text.rstrip()[-100:]
            hint = _LIMIT_HINT if step.stop == "length" else self.HINT
            yield self.ended(node, headline, tail.rpartition("\n")[2], "breaks off", hint=hint)
        elif endings.STEP_LIMIT.search(stock[:_STOCK_CHARS]) and not self._retells(node):
            headline = "the run used up its steps before it had an answer"
            yield self.ended(node, headline, *said, proof=False, hint=_LIMIT_HINT)
        elif step.stop == "error" or is_error:
            yield self.ended(node, "the request to the model failed, which ended the run", *said, **_OUTAGE)
        elif step.role == "agent" and not node.actions and endings.NO_WORDS.fullmatch(text[:_STOCK_CHARS]):
            before = self.links.nodes[node.position - 1]
            calls, asks = before.answered, before.step.role == "user" and "?" in before.step.prose
            has_told = any(a.only_tells or a.hands_over or a.tool in tool_names.CLOSING_TOOLS for a in calls)
            if (calls or asks or len(self.links.agent_nodes()) == 1) and not has_told:
                is_due = not any(action.changed_state for action in calls)
                yield self.ended(node, "the last reply is empty", *said, proof=is_due, absence=True)

    def _retells(self, node: Node) -> bool:
        """Whether the limit is one that the run was about, as the agent has heard of it."""
        words = node.prose_terms & {"limit", "maximum", "max", "budget"}
        return any(words & earlier.seen for earlier in self.links.nodes[:-1] if earlier.step.role != "system")


class InventedResult(_Ending):
    """The model wrote a tool's result itself, and no tool ran.

    Why it matters: the answer rests on data that looks observed and is made up.

    Example: one reply holds "Action: stock_level", "Observation: 6 in stock" and the final answer.

    When it is wrong: a log may keep real results inside the agent's messages. So it counts only where the
    run's other results came from outside, or a prompt sets the agent up, and the values are new.
    """

    NAME = "invented-result"
    HINT = "stop generation at the end of a call, with a stop sequence or native tool calls"
    TRAITS = Traits(role="harm", feature="shows_harm", lost_step="source")
    _hears_results = _is_prompted = _found = False

    def on_step(self, node: Node) -> Findings:
        step = node.step
        if step.role != "agent":
            if not self._hears_results:
                self._hears_results = bool(step.results or endings.RESULT_AS_TEXT.match(step.prose))
            self._is_prompted |= step.role == "system"
            return
        is_own = (
            (self._hears_results or self._is_prompted) and not step.results and step.kind != "bookkeeping"
        )
        if self._found or not is_own or node.actions or not endings.RESULT_AS_TEXT.search(step.prose):
            return
        call = self.written_call(text := step.prose)
        mark = endings.RESULT_AS_TEXT.search(text, call.end() if call else 0)
        written = text[mark.end() :].strip() if mark and (call or _IS_MARKUP.match(mark[0])) else ""
        if terms_of(written[:QUOTE_CHARS]) & node.coined:
            self._found = True
            headline = "the model wrote a tool's result itself, and no tool ran"
            yield self.ended(
                node, headline, written, "its own words", proof=self._hears_results, absence=True
            )
