"""Runs that end badly with no call having failed."""

import re
from typing import Any

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import endings, first_line, is_value, stem, stems_of, terms_of, tool_names, tool_says
from rootstep.links import Node
from rootstep.model import Evidence, Finding

_STOCK_CHARS = 300
_END_CHARS = 1500
_AFTERWORD_CHARS = 80
_CUT_BY = {"length": "at the token limit", "refusal": "by a refusal or a content filter"}


class _Ending(Detector):
    CONFLICT = "task"
    TRAITS = Traits(role="harm", omission=True, feature="shows_harm")

    def last_word(self) -> Node | None:
        """The step that ends the run, if it is the lead agent's reply or its framework's error."""
        for node in reversed(self.links.nodes):
            step = node.step
            if step.role == "system" and (step.stop or step.kind == "error"):
                return node
            if step.kind not in ("bookkeeping", "correction"):
                return node if step.role == "agent" and not step.recipient else None
        return None

    def request(self) -> str:
        at = self.links.dialogue.user_spoke_at
        return (self.links.nodes[at].step.prose if at >= 0 else "") + f"\n{self.links.run.task or ''}"

    def written_call(self, text: str) -> re.Match[str] | None:
        """The first call that stands in a message as text."""
        links = self.links
        prompts = [node.step.text for node in links.nodes[:2] if node.step.role == "system"]
        tools = terms_of(" ".join((*prompts, *{action.call.name for action in links.actions})))
        bare = (
            m for m in endings.BARE_CALL.finditer(text) if m[2] or (m[1].lower() in tools and "_" in m[1])
        )
        return endings.CALL_AS_TEXT.search(text) or next(bare, None)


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
        text, request = node.step.prose.rstrip(), self.request()
        if call := self.written_call(text):
            after = re.split(r"[>}\])`]\s", text[call.end() :] + " ")[-1]
            is_shown = endings.ASKS_FOR_TEXT & terms_of(request) or len(after) > _AFTERWORD_CHARS
            if not is_shown and not endings.RESULT_AS_TEXT.search(text, call.end()):
                start = text.rfind("\n", 0, call.start()) + 1
                quote = text[max(start, call.start() - 20) :][:160]
                yield self.finding(
                    node.position,
                    "the last reply holds a tool call as plain text, so it never ran",
                    self.cite.text(node.position, quote, "text, not a call"),
                    hint="check that the server's tool parser and chat template suit the model",
                    impact="semantic",
                    proof=bool(self.links.actions) or call.re is endings.CALL_AS_TEXT,
                    absence=True,
                )
        elif not self._is_in_a_team(node) and (promise := _promise(text)):
            deed, sentence = promise
            yield self.finding(
                node.position,
                "the agent announced its next action, and the run ended without it",
                self.cite.text(node.position, sentence[:160], "no call follows"),
                impact="semantic",
                proof=bool(self.links.actions) and stem(deed) in stems_of(request[:_END_CHARS]),
                absence=True,
            )

    def _is_in_a_team(self, node: Node) -> bool:
        """There, saying what comes next is how an agent passes the turn."""
        return node.step.agent is not None and len({n.step.agent for n in self.links.agent_nodes()}) > 1


def _promise(reply: str) -> tuple[str, str] | None:
    """The verb and the sentence with which a reply ends by announcing a deed."""
    sentences = list(filter(None, endings.SENTENCE_END.split(reply[-_END_CHARS:])))
    for sentence in reversed(sentences[-3:]):
        if sentence.startswith("I") and endings.FILLER.fullmatch(sentence):
            continue
        if endings.NOT_YET.search(sentence):
            break
        if match := endings.PROMISE.search(sentence.partition("\n")[0]):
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
        step, text = node.step, node.step.prose.strip()
        stock = text if step.role != "agent" or (len(text) < _STOCK_CHARS and not node.actions) else ""
        said = self.cite.text(node.position, first_line(text or step.text), "ends the run")
        if step.stop in _CUT_BY:
            tail = self.cite.text(node.position, step.text.rstrip()[-100:].rpartition("\n")[2], "breaks off")
            hint = "raise the output limit, or have the loop continue a reply that was cut"
            headline = f"the last reply was cut {_CUT_BY[step.stop]}"
            yield self._ended(node, headline, tail, hint=hint if step.stop == "length" else self.HINT)
        elif endings.STEP_LIMIT.search(stock[:_STOCK_CHARS]) and not self._retells(node):
            hint = (
                "raise the limit if the steps were making progress, and report a run that hits it as failed"
            )
            yield self._ended(
                node, "the run used up its steps before it had an answer", said, False, hint=hint
            )
        elif step.stop == "error" or (
            endings.PROVIDER_ERROR.match(stock) and tool_says.OUTAGE.search(stock.lower())
        ):
            hint = "retry with back-off, or fall back to another model"
            headline = "the request to the model failed, which ended the run"
            yield self._ended(node, headline, said, hint=hint, fault="environment", conflict="environment")
        elif step.role == "agent" and not node.actions and endings.NO_WORDS.fullmatch(text[:_STOCK_CHARS]):
            yield from self._empty(node, said)

    def _empty(self, node: Node, said: Evidence) -> Findings:
        before = self.links.nodes[node.position - 1]
        calls, asks = before.answered, before.step.role == "user" and "?" in before.step.prose
        has_told = any(a.only_tells or a.hands_over or a.tool in tool_names.CLOSING_TOOLS for a in calls)
        is_sign = said.quote and not said.quote.isascii() and not node.step.reasoning  # Such as a tick.
        if (calls or asks or len(self.links.agent_nodes()) == 1) and not (has_told or is_sign):
            is_due = not any(action.changed_state for action in calls)
            headline = "the last reply is empty, so the user got no answer"
            yield self._ended(node, headline, said, is_due, absence=True)

    def _retells(self, node: Node) -> bool:
        """The limit is one that the run was about: the agent has heard of it."""
        words = node.prose_terms & {"limit", "maximum", "max", "budget"}
        return any(words & earlier.seen for earlier in self.links.nodes[:-1] if earlier.step.role != "system")

    def _ended(self, node: Node, headline: str, said: Evidence, proof: bool = True, **more: Any) -> Finding:
        if not said.quote and node.position:
            said = self.cite.span(node.position - 1, (0, 0), "nothing follows this")
        return self.finding(node.position, headline, said, proof=proof, impact="semantic", **more)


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
        step, text = node.step, node.step.prose
        if step.role != "agent":
            self._hears_results |= bool(step.results or endings.RESULT_AS_TEXT.match(text))
            self._is_prompted |= step.role == "system"
            return
        if self._found or step.results or step.kind == "bookkeeping" or not node.coined:
            return
        if not (self._hears_results or self._is_prompted) or not (
            mark := endings.RESULT_AS_TEXT.search(text)
        ):
            return
        call = self.written_call(text)
        mark = endings.RESULT_AS_TEXT.search(text, call.end()) if call else mark
        if (
            not mark
            or not (call or mark[0].startswith("<"))
            or endings.ASKS_FOR_TEXT & terms_of(self.request())
        ):
            return
        written = text[mark.end() :].strip()[:160].partition("\n\n")[0]
        if made_up := terms_of(written) & node.coined:
            self._found = True
            yield self.finding(
                node.position,
                "the model wrote a tool's result itself, and no tool ran",
                self.cite.text(node.position, written, "in the model's own reply"),
                values=tuple(sorted(filter(is_value, made_up))),
                impact=None if node.actions else "semantic",
                proof=self._hears_results and not node.actions,
                absence=True,
            )
