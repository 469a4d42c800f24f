"""The events of OpenHands before its SDK: actions, and observations that name their `cause`."""

from msgspec.structs import replace

from rootstep.messages import content_text, parse_message
from rootstep.model import Call, Json, Result, Step
from rootstep.model.fields import as_dict, as_list, as_str, as_string, as_time, dig, strings_in
from rootstep.readers.logs.thread import Thread, join_lines
from rootstep.readers.logs.tools import make_call, terminal_result

_TOOLS = (
    *("run", "run_ipython", "read", "write", "edit", "browse", "browse_interactive", "call_tool_mcp"),
    *("think", "delegate", "task_tracking", "add_task", "modify_task"),
)
_TOOL_NAMES = {"run": "execute_bash", "run_ipython": "execute_ipython_cell"}
_SILENT_ACTIONS = ("null", "change_agent_state", "recall", "condensation_request", "loop_recovery")
_NOT_ARGUMENTS = ("thought", "hidden", "blocking", "confirmation_state", "impl_source", "security_risk")


def is_event(value: Json) -> bool:
    event = as_dict(value)
    acts = isinstance(event.get("action"), str) and "args" in event
    return "source" in event and (acts or (isinstance(event.get("observation"), str) and "extras" in event))


class ActionLog:
    """Reads actions and observations into a thread."""

    def __init__(self, events: list[Json]) -> None:
        self.thread = Thread()
        self.status = ""
        """The agent's last state."""
        self._call_of: dict[str, str] = {}
        """The call id of each action, by event id."""
        self._open_call = ""
        self._counted: set[str] = set()
        self._delegates: list[tuple[str, str]] = []
        """The name and the call of each delegate that is at work, innermost last."""
        for event in self.thread.objects(events, unique_by="id"):
            if "action" in event:
                self._read_action(event, as_dict(event.get("args")))
            else:
                self._read_observation(event, as_dict(event.get("extras")))

    def _add(self, event: Json, step: Step, request: str | None = None) -> None:
        agent = self._delegates[-1][0] if self._delegates else None
        step = replace(step, id=as_string(event.get("id")), time=as_time(event.get("timestamp")), agent=agent)
        self.thread.add(step, request=request)

    def _read_action(self, event: dict[str, Json], args: dict[str, Json]) -> None:
        action = as_string(event["action"])
        if action == "message" and event.get("source") == "user":
            images = [{"type": "image"} for _ in as_list(args.get("image_urls"))]
            text = self.thread.text_of([content_text(args.get("content")), *images])
            self._add(event, Step(0, "", "user", text), text)
        elif action == "message":
            self._add(event, self._reply(event, content_text(args.get("content"))))
        elif action == "system":
            self._add(event, Step(0, "", "system", content_text(args.get("content"))))
        elif action in ("finish", "reject"):
            said = dict.fromkeys(as_string(args.get(key)) for key in ("thought", "final_thought"))
            text = join_lines(*said, content_text(args.get("outputs") or None))
            kind = None if self._delegates else "answer"
            self._add(event, replace(self._reply(event, text or as_string(event.get("message"))), kind=kind))
        elif action == "condensation":
            self._add(event, Step(0, "", "system", as_string(args.get("summary")), kind="compaction"))
        elif action in _TOOLS or event.get("tool_call_metadata"):
            self._read_call(event, action, args)
        elif action not in _SILENT_ACTIONS:
            self.thread.add_unknown(action, event)

    def _reply(self, event: dict[str, Json], text: str) -> Step:
        response = as_dict(dig(event, "tool_call_metadata", "model_response"))
        # Parallel calls each embed the same response.
        if (response_id := as_string(response.get("id"))) in self._counted:
            return Step(0, "", "agent", text, model=as_str(response.get("model")))
        self._counted.add(response_id)
        return replace(parse_message(response), role="agent", kind=None, message=text, calls=(), results=())

    def _read_call(self, event: dict[str, Json], action: str, args: dict[str, Json]) -> None:
        call = _call(event, action, args)
        self._call_of[as_string(event.get("id"))] = self._open_call = call.id
        delegate = as_str(args.get("agent")) if action == "delegate" else None
        step = replace(self._reply(event, as_string(args.get("thought"))), calls=(call,), recipient=delegate)
        self._add(event, replace(step, role="user") if event.get("source") == "user" else step)
        if delegate:
            self._delegates.append((delegate, call.id))

    def _read_observation(self, event: dict[str, Json], extras: dict[str, Json]) -> None:
        kind, text = as_string(event.get("observation")), content_text(event.get("content"))
        call_id = self._call_of.get(as_string(event.get("cause")))
        call_id = call_id or as_str(dig(event, "tool_call_metadata", "tool_call_id"))
        if kind == "delegate" and self._delegates:
            call_id = self._delegates.pop()[1]
        if kind == "agent_state_changed":
            self._change_state(as_string(extras.get("agent_state")), as_string(extras.get("reason")))
        elif kind == "recall":
            self._add(event, Step(0, "", "system", join_lines(text, *strings_in(extras)), kind="bookkeeping"))
        elif kind == "condense":
            self._add(event, Step(0, "", "system", text, kind="compaction"))
        elif kind != "null" and (call_id or kind in _TOOLS or kind in ("error", "user_rejected")):
            call_id = call_id or (self._open_call if kind != "error" else None)
            self._open_call = ""
            self._add(event, Step(0, "", "tool", results=(_result(event, extras, call_id or None),)))
        elif kind != "null":
            self.thread.add_unknown(kind, event)

    def _change_state(self, state: str, reason: str) -> None:
        self.status = state
        if state == "error" and reason:
            self.thread.add_failure(reason, None)
        elif state == "stopped" and self._open_call:
            self.thread.add_note("interrupt", "The agent was stopped.")


def _call(event: dict[str, Json], action: str, args: dict[str, Json]) -> Call:
    """The call as the model made it, where its response was kept, or else as OpenHands ran it."""
    metadata = as_dict(event.get("tool_call_metadata"))
    call_id = as_str(metadata.get("tool_call_id")) or f"event-{as_string(event.get('id'))}"
    made = parse_message(dig(metadata, "model_response", "choices", 0, "message")).calls
    arguments = next((call.arguments for call in made if call.id == call_id), None)
    if arguments is None:
        arguments = {key: value for key, value in args.items() if key not in _NOT_ARGUMENTS and value}
    name = as_str(metadata.get("function_name")) or _TOOL_NAMES.get(action, action)
    return make_call(call_id, name, arguments)


def _result(event: dict[str, Json], extras: dict[str, Json], call_id: str | None) -> Result:
    kind = event.get("observation")
    text = content_text(extras.get("formatted_output_and_error") or event.get("content"))
    text = text or content_text(extras.get("outputs") or None)
    if kind == "user_rejected":
        return Result(text, call_id, "refused")
    failed = (
        kind == "error"
        or event.get("success") is False
        or extras.get("error") is True
        or (kind in ("read", "edit") and text.startswith("ERROR:"))
    )
    text = join_lines(text, as_string(extras.get("last_browser_action_error")))
    return terminal_result(Result(text, call_id, "error" if failed else None), extras)
