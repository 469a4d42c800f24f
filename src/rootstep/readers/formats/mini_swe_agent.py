"""mini-swe-agent trajectories: version 1, version 2 in its three styles, and bare message lists."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from rootstep.messages import content_text, parse_message
from rootstep.model import Call, Failure, Json, Result, Run, Step
from rootstep.model.fields import as_dict, as_float, as_int, as_list, as_str, as_time, dig
from rootstep.readers.document import Document
from rootstep.readers.executions import as_answer, between, fenced_calls, parse_report
from rootstep.readers.swebench import is_report, with_report
from rootstep.readers.transcript import read_messages

NAME = "mini-swe-agent"

_FENCES = ("```bash", "```mswea_bash_command")
_SUBMIT = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT")
_TASK_SLOT = re.compile(r"\{\{\s*task\s*\}\}")
_TEMPLATE_TAG = re.compile(r"\{[{%]|[}%]\}")


def recognises(document: Document) -> bool:
    return document.any_entry(_is_trajectory) or _is_bare_list(document.first) or is_report(document.first)


def read(document: Document) -> Iterator[Run]:
    if is_report(document.first):
        return iter(())
    entries = [{"messages": document.first}] if _is_bare_list(document.first) else document.entries
    return document.read_each(entries, lambda entry, name: _run(as_dict(entry), name, document))


def _is_trajectory(value: Json) -> bool:
    return str(dig(value, "trajectory_format")).startswith(NAME) or bool(dig(value, "info", "mini_version"))


def _is_bare_list(value: Json) -> bool:
    texts = (dig(message, "content") for message in as_list(value)[:20])
    return any(content_text(text).startswith("<returncode>") for text in texts)


def _run(trajectory: dict[str, Json], fallback_id: str, document: Document) -> Run:
    info, instance = trajectory.get("info"), as_str(trajectory.get("instance_id"))
    ending = as_str(dig(info, "exit_status"))
    conversation = read_messages(trajectory.get("messages"), _step, partial(_normalise, ending))
    stopped = ending not in (None, "Submitted")
    last = conversation.steps[-1].number
    run = conversation.as_run(
        instance or fallback_id,
        document.source,
        outcome="failed" if stopped else "unknown",
        failure=Failure("The agent was stopped before it submitted.", ending, last) if stopped else None,
        task=_task(conversation.task, as_str(dig(info, "config", "agent", "instance_template"))),
        task_id=instance,
        agent=as_str(dig(info, "config", "model", "model_name")),
    )
    return with_report(run, document)


def _task(prompt: str | None, template: str | None) -> str | None:
    """The first prompt without the boilerplate that its template puts around the task."""
    parts = _TASK_SLOT.split(template or "", maxsplit=1)
    if prompt is None or len(parts) < 2:
        return prompt
    before, after = _TEMPLATE_TAG.split(parts[0])[-1], _TEMPLATE_TAG.split(parts[1])[0].rstrip()
    return between(prompt, before, after).strip() or prompt


def _step(message: dict[str, Json], step: Step) -> Step:
    extra = as_dict(message.get("extra"))
    if not extra:
        return step
    step = replace(step, time=as_time(extra.get("timestamp")))
    if message.get("role") == "exit":
        return replace(step, role="system", agent=None, kind="bookkeeping")
    if "returncode" in extra:
        return _observation(step, extra)
    if extra.get("interrupt_type") == "FormatError":
        return as_answer(step, _refusal(step.message))
    response = extra.get("response") or message
    reply = parse_message(response)
    return replace(
        reply if reply.role == "agent" else step,
        message=step.message,
        reasoning=step.reasoning or reply.reasoning,
        calls=step.calls or tuple(_action(step.message, action) for action in as_list(extra.get("actions"))),
        role=step.role,
        time=step.time,
        cost=as_float(extra.get("cost", dig(response, "usage", "cost"))),
    )


def _action(reply: str, action: Json) -> Call:
    """A command that version 2 found in the reply's text, by a pattern that the user may change."""
    command = content_text(dig(action, "command"))
    block = next((call for call in _commands(reply) if call.arguments["command"] == command), None)
    return block or Call("", "bash", {"command": command}, command if command in reply else None)


def _commands(reply: str) -> tuple[Call, ...]:
    return tuple(call for call in fenced_calls(reply) if call.text.startswith(_FENCES))


def _refusal(complaint: str) -> Result:
    return Result(complaint, status="error", error_code="format_error")


def _observation(step: Step, extra: dict[str, Json]) -> Step:
    """A result from the facts that version 2 keeps beside the text, whose template the user may change."""
    seen = step.results[0] if step.results else Result(step.message)
    result = replace(seen, exit_code=as_int(extra["returncode"]))
    output = content_text(extra.get("raw_output")).strip("\r\n")
    if extra.get("exception_info"):
        code = as_str(extra.get("exception_type"))
        result = replace(result, status="error", error_code="timeout" if code == "TimeoutExpired" else code)
    elif "raw_output" in extra and output in seen.text:
        result = replace(result, text=output)
    elif report := parse_report(seen.text):
        result = replace(result, text=report.text)
    return as_answer(replace(step, message=seen.text), result)


def _normalise(ending: str | None, steps: dict[int, Step]) -> None:
    """Turn the framework's answers, which have the user's role, into results of the replies that ran."""
    last = max(steps)
    for number, step in steps.items():
        reply = steps.get(number - 1)
        if reply is None or reply.role != "agent" or step.role == "agent" or step.results:
            continue
        calls = reply.calls or _commands(reply.message)
        asks_to_submit = any(_SUBMIT.search(call.text) for call in calls)
        submitted = number == last and (ending == "Submitted" if ending else asks_to_submit)
        steps[number] = answer = _answer(step, len(calls), submitted)
        if answer.results and answer.results[0].error_code != "format_error":
            steps[number - 1] = replace(reply, calls=reply.calls or calls[:1])
    if ending and steps[last].role == "user" and last > 1:
        steps[last] = replace(steps[last], role="system", kind="bookkeeping")


def _answer(step: Step, commands: int, submitted: bool) -> Step:
    text = step.message
    if report := parse_report(text):
        return as_answer(step, report)
    if submitted:
        return replace(as_answer(step, Result(text)), kind="submission")
    if step.role == "user" and commands != 1:
        return as_answer(step, _refusal(text))
    if step.role == "user" and "timed out" in text:
        return as_answer(step, Result(text, status="error", error_code="timeout"))
    return step
