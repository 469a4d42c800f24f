"""Who&When: logs of AutoGen group chats and of Magentic-One. The label fields are never read."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from rootstep.messages import content_text
from rootstep.model import Call, Gap, Json, Result, Run, Step
from rootstep.model.fields import as_dict, as_list, as_str
from rootstep.readers.document import Document
from rootstep.readers.executions import as_answer, join_executions
from rootstep.readers.transcript import read_messages
from rootstep.readers.verdicts import parse_outcome
from rootstep.regexes import regex

NAME = "who-and-when"

_EXECUTORS = ("computer_terminal", "computerterminal")
_PLANS = ("Initial plan:", "New plan:")
_ANSWER = regex(r"^FINAL ANSWER:", re.MULTILINE)
_PAGE = regex(r"^Here is a screenshot of \[", re.MULTILINE)
_FILE = regex(r"Address: ([^\r\n]+)\r?\n")
_ACTION = regex(r"I (\w+) ")
_BROWSER_TOOLS = {"typed": "type", "clicked": "click", "scrolled": "scroll"}


def recognises(document: Document) -> bool:
    return document.any_entry(
        lambda entry: "question" in as_dict(entry) and bool(as_list(entry.get("history")))
    )


def read(document: Document) -> Iterator[Run]:
    return document.read_each(document.entries, lambda log, name: _run(as_dict(log), name, document.source))


def _run(log: dict[str, Json], name: str, source: str) -> Run:
    conversation = read_messages(log.get("history"), _step, _normalise)
    conversation.gaps += (
        Gap("unreadable_content", step.number, reason="a screenshot was not saved", size=1, unit="blocks")
        for step in conversation.steps
        if step.results and "<Image>" in step.message
    )
    return conversation.as_run(
        name,
        source,
        # The set holds only failures, and says so under either of two names.
        outcome=parse_outcome(log.get("is_correct", log.get("is_corrected"))) or "failed",
        task=content_text(log.get("question")),
        task_id=as_str(log.get("question_ID")),
        suite=NAME,
        instructions=_instructions(log.get("system_prompt")),
    )


def _instructions(prompts: Json) -> str | None:
    if not isinstance(prompts, dict):
        return content_text(prompts) or None
    return "\n\n".join(f"# {agent}\n{content_text(prompt)}" for agent, prompt in prompts.items()) or None


def _step(message: dict[str, Json], said: Step) -> Step:
    text = said.text
    speaker = as_str(message.get("name")) or as_str(message.get("role")) or "agent"
    name, _, note = speaker.removesuffix(")").partition(" (")
    if name.lower() in ("human", "user"):
        return Step(0, "", "user", text)
    step = Step(0, "", "tool" if name.lower() in _EXECUTORS else "agent", text, agent=name)
    if note.startswith("->"):
        return replace(step, kind="handoff", recipient=note.removeprefix("->").strip())
    if note:
        kind = "plan" if text.startswith(_PLANS) else "answer" if _ANSWER.search(text) else "bookkeeping"
        return replace(step, kind=kind)
    if text.strip() == "TERMINATE":
        return replace(step, kind="bookkeeping")
    return _with_page(replace(step, kind="answer") if _ANSWER.search(text) else step)


def _with_page(step: Step) -> Step:
    """Split a browsing or file agent's message into its call and the page that it was shown."""
    text = step.message
    if page := _PAGE.search(text):
        action = text[: page.start()].strip()
        verb = _ACTION.match(action)
        tool = _BROWSER_TOOLS.get(verb[1] if verb else "", "view")
        call, start = Call("", f"browser_{tool}", {"action": action}, action), page.start()
    elif (file := _FILE.match(text)) and "\nViewport position:" in text:
        call, start = Call("", "open_file", {"address": file[1]}, file[0].rstrip()), file.end()
    else:
        return step
    # The console's last lines, with the team's answer, are glued to whichever message came last.
    answer = _ANSWER.search(text, start)
    return replace(step, calls=(call,), results=(Result(text[start : answer.start() if answer else None]),))


def _normalise(steps: dict[int, Step]) -> None:
    join_executions(steps)
    asked = None
    for number, step in steps.items():
        asked = step.recipient or asked
        if step.role == "tool" and not step.results:
            # The executor found no code. That is an error only where it was told to run some.
            complaint = Result(step.message, status="error", error_code="format_error")
            steps[number] = (
                as_answer(step, complaint) if asked == step.agent else replace(step, kind="bookkeeping")
            )
