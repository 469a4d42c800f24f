"""The events of GitHub Copilot CLI, as it saves them or prints them with `--output-format json`."""

from collections import defaultdict
from collections.abc import Iterator

from rootstep.model import Json, Run, Step
from rootstep.model.fields import as_dict, as_dicts, as_list, as_string, dig
from rootstep.readers.document import Document
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.thread import Thread, lines_of

NAME = "copilot-cli"

_OF_THE_CLI = ("session.", "hook.", "permission.", "subagent.", "model.", "mcp.")
"""Events in these namespaces tell how the CLI is getting on, and are no part of the conversation."""


def recognises(document: Document) -> bool:
    kinds = ("session.start", "user.message", "assistant.message")
    return document.any_entry(lambda line: dig(line, "type") in kinds and isinstance(line.get("data"), dict))


def read(document: Document) -> Iterator[Run]:
    main, run_id = Thread(), ""
    threads: defaultdict[str, Thread] = defaultdict(Thread, {"": main})
    """By the call that started the agent."""
    started: dict[str, str] = {}
    names: dict[str, str] = {}
    for event in main.objects(lines_of(document), unique_by="id"):
        data, agent_id = as_dict(event.get("data")), as_string(event.get("agentId"))
        run_id = run_id or as_string(data.get("sessionId") or event.get("sessionId"))
        if event.get("type") == "subagent.started":
            started[agent_id or "?"] = call_id = as_string(data.get("toolCallId"))
            names[call_id] = as_string(data.get("agentName"))
        elif not event.get("ephemeral"):
            _read_event(threads[started.get(agent_id, as_string(data.get("parentToolCallId")))], event, data)
    for call_id, thread in list(threads.items())[1:]:
        main.add_subagent(names.get(call_id, ""), thread, call_id)
    yield session_of(main, document, run_id)


def _read_event(thread: Thread, event: dict[str, Json], data: dict[str, Json]) -> None:
    thread.at(event.get("id"), event.get("timestamp"))
    call_id, source = as_string(data.get("toolCallId")), as_string(data.get("source"))
    match kind := as_string(event.get("type")):
        case "user.message" if data.get("isAutopilotContinuation") or "skill" in source:
            thread.add_note("bookkeeping", thread.text_of(data.get("content")))
        case "user.message":
            # What the model saw has the attached files in it, and the request is what was typed.
            typed = thread.text_of(data.get("content"))
            images = [{"type": "image"} for each in as_list(data.get("attachments")) if dig(each, "mimeType")]
            seen = as_string(data.get("transformedContent"))
            text = thread.text_of([seen, *images] if typed in seen else [typed, seen, *images])
            thread.add_user(text, typed)
        case "assistant.message":
            calls = [
                {key: request.get(key) for key in ("toolCallId", "name", "arguments")}
                for request in as_dicts(data.get("toolRequests"))
            ]
            said = {
                "content": data.get("content"),
                "reasoning": data.get("reasoningText"),
                "tool_calls": calls,
            }
            thread.add_message(said | {"role": "assistant", "model": data.get("model")})
        case "tool.execution_start" | "tool.user_requested" if call_id not in thread.callers:
            thread.add_call(call_id, data.get("toolName"), data.get("arguments"))
        case "tool.execution_complete":
            error = as_dict(data.get("error"))
            text = thread.text_of(dig(data, "result", "content") or error.get("message") or data.get("error"))
            refused = error.get("code") in ("denied", "rejected")
            thread.add_output(call_id, text, failed=data.get("success") is False, refused=refused)
        case "abort":
            thread.add_interrupt(as_string(data.get("reason")))
        case "session.error":
            thread.add_provider_error(as_string(data.get("message")), as_string(data.get("errorType")))
        case "session.compaction_complete" if data.get("success") is not False:
            thread.add_compaction(as_string(data.get("summaryContent")))
        case "assistant.reasoning":
            thread.add_reply(Step(0, "", "agent", reasoning=as_string(data.get("content"))))
        case _ if data.get("content") and kind.startswith(("system.", "skill.", "session.")):
            thread.add_note("bookkeeping", thread.text_of(data["content"]))
        case _ if kind != "tool.execution_start" and not kind.startswith(_OF_THE_CLI):
            thread.add_unknown(kind, data)
