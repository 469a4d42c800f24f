"""SWE-agent's `.traj` files, with the verdict in `report.json`.

`trajectory` has each action's bare, whole output. `history` has the prompts, and the model's own calls.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from rootstep.errors import RootstepError
from rootstep.messages import content_text, parse_arguments, parse_message, unread_fields
from rootstep.model import Call, Failure, Json, Result, Run, Step
from rootstep.model.fields import as_dict, as_dicts, as_float, as_list, as_str, as_string, dig
from rootstep.readers.document import Document
from rootstep.readers.logs.runs import whole_run
from rootstep.readers.logs.thread import Thread
from rootstep.readers.swebench import with_report

NAME = "swe-agent"

_OWN_COMMANDS = frozenset(
    {"append", "create", "edit", "find_file", "goto", "insert", "open", "scroll_down", "scroll_up",
     "search_dir", "search_file", "str_replace_editor", "submit"}
)  # fmt: skip
_REJECTED = re.compile(
    r"\s*+(?:Your proposed edit has introduced new syntax error|Your edit was not applied"
    r"|No replacement was performed|Your bash command contained syntax errors|EXECUTION TIMED OUT"
    r"|(?:Interactive o|O)peration [^\n]{0,500}? is not supported by this environment"
    r"|The command [\s\S]{0,2000}? was cancelled because it took)"
)
_EXIT_REASON = re.compile(r"exit_\w+|early_exit")
_TURN_FIELDS = ("action", "observation", "response", "thought", "state", "query", "messages", "extra_info")
_TASK_MARKS = (("<pr_description>", "</pr_description>"), ("ISSUE:\n", "\nINSTRUCTIONS:"))


def recognises(document: Document) -> bool:
    return document.any_entry(_is_trajectory)


def read(document: Document) -> Iterator[Run]:
    return document.read_each(document.entries, lambda entry, run_id: _run(document, entry, run_id))


def _is_trajectory(value: Json) -> bool:
    turns, history = as_dicts(dig(value, "trajectory")), as_dicts(dig(value, "history"))
    return any({"action", "observation", "thought"} <= turn.keys() for turn in turns[:20]) or any(
        "role" in message and "agent" in message for message in history[:20]
    )


def _run(document: Document, record: dict[str, Json], fallback_id: str) -> Run:
    if "trajectory" not in record and "history" not in record:
        raise RootstepError("a run has no trajectory")
    thread = Thread()
    history = as_dicts(record.get("history")) or _first_prompt(record)
    start = next((n for n, message in enumerate(history) if _is_reply(message)), len(history))
    for message in history[:start]:
        _read_prompt(thread, message)
    _read_turns(thread, as_list(record.get("trajectory")) or _turns_in(history[start:]), history[start:])
    info = as_dict(record.get("info"))
    _add_submission(thread, as_string(info.get("submission")))
    config = as_dict(parse_arguments(record.get("replay_config")))
    instance = as_str(dig(config, "problem_statement", "id")) or as_str(record.get("instance_id"))
    status = as_string(info.get("exit_status"))
    gave_out = bool(status) and not status.startswith("submitted")
    reason = _EXIT_REASON.search(status)
    header = Run(
        instance or fallback_id,
        document.source,
        (),
        # Without a patch there is nothing that could be graded as right.
        outcome="failed" if gave_out and not info.get("submission") else "unknown",
        failure=Failure(f"Exit status: {status}", reason[0] if reason else status)
        if reason or gave_out
        else None,
        task=as_str(dig(config, "problem_statement", "text")),
        task_id=instance or (fallback_id if "__" in fallback_id else None),
        agent=as_str(dig(config, "agent", "model", "name")),
    )
    return with_report(whole_run(thread, header), document)


def _first_prompt(record: dict[str, Json]) -> list[dict[str, Json]]:
    turn = as_dict(dig(record, "trajectory", 0))
    return as_dicts(turn.get("query") or turn.get("messages"))


def _is_reply(message: dict[str, Json]) -> bool:
    return message.get("role") == "assistant" and not message.get("is_demo")


def _read_prompt(thread: Thread, message: dict[str, Json]) -> None:
    text = thread.text_of(message.get("content"))
    if message.get("is_demo"):
        thread.add_note("bookkeeping", text)
    elif message.get("role") == "user":
        thread.add_user(text, _task_in(text))
    else:
        thread.add(Step(0, "", "system", text))


def _task_in(prompt: str) -> str:
    for opening, closing in _TASK_MARKS:
        task, closed, _ = prompt.partition(opening)[2].partition(closing)
        if closed:
            return task.strip()
    return prompt


def _turns_in(history: list[dict[str, Json]]) -> list[Json]:
    """The turns of a file that has only the history, as demonstrations do."""
    turns: list[dict[str, Json]] = []
    for message in history:
        text = content_text(message.get("content"))
        if _is_reply(message):
            turns.append({"response": text, "action": message.get("action")})
        else:
            output = text.removeprefix("OBSERVATION:\n")
            turns[-1]["observation"] = output.rpartition("\n(Open file: ")[0] or output
    return turns


def _read_turns(thread: Thread, turns: list[Json], history: list[dict[str, Json]]) -> None:
    made: defaultdict[str, deque[Step]] = defaultdict(deque)
    for message in filter(_is_reply, history):
        made[as_string(message.get("action")).strip()].append(parse_message(message))
    for turn in thread.objects(turns):
        action = as_string(turn.get("action")).strip()
        text = thread.text_of(turn.get("response") or turn.get("thought"))
        reply = made[action].popleft() if made[action] else Step(0, "", "agent")
        if not action or (_EXIT_REASON.fullmatch(action) and action != "exit_forfeit"):
            # SWE-agent writes this turn itself, when it stops the run.
            thread.add_note("bookkeeping", text)
            continue
        call = reply.calls[0] if len(reply.calls) == 1 else _written_call(action, text)
        step = Step(0, "", "agent", text, reply.reasoning, (call,))
        thread.waiting_gaps += unread_fields(turn, _TURN_FIELDS, step)
        thread.add(step)
        if "observation" in turn:
            output = thread.text_of(turn["observation"])
            result = Result(output, call.id or None, "error" if _REJECTED.match(output) else None)
            thread.add_result(result).amend(duration_s=as_float(turn.get("execution_time")))


def _written_call(action: str, message: str) -> Call:
    command = action.split(maxsplit=1)[0]
    written = next((form for form in (f"```\n{action}\n```", action) if form in message), None)
    return Call("", command if command in _OWN_COMMANDS else "bash", {"command": action}, written)


def _add_submission(thread: Thread, patch: str) -> None:
    """Mark the last output as the submission if it is the patch, or else add the patch as a step."""
    output = thread.last.results[0].text.strip() if thread.last.results else ""
    if output.startswith("diff --git") and patch.strip() in output:
        thread.entries[-1].amend(kind="submission")
    elif patch.strip():
        thread.add(Step(0, "", "tool", patch, kind="submission"))
