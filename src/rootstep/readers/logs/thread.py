"""One agent's log as it is being read: its steps in order, each with the losses and subagents found there."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from rootstep.messages import read_content, split_message
from rootstep.messages.unread import Unread
from rootstep.model import Failure, Gap, Json, Result, Step, as_text
from rootstep.model.fields import as_string, as_time
from rootstep.readers.document import Document
from rootstep.readers.logs.tools import make_call, unwrapped

_NAME_CHARACTERS = 300
UNFINISHED = Gap(
    "unfinished",
    reason="the log ends in the middle of a request",
    remedy="Read it once the CLI has exited.",
)
_NO_PROMPT = Gap(
    "missing_task",
    reason="the stream does not hold the prompt",
    remedy="Give the session's own log, which the CLI saves as well.",
)


@dataclass
class LogEntry:
    """A step that has no final number yet, and what will need that number."""

    step: Step
    number: int | None = None
    """The source's own number."""
    request: str | None = None
    """The request that this step opens, in the person's own words."""
    failure: Failure | None = None
    gaps: list[Gap] = field(default_factory=list)
    inherited: bool = False
    """It comes from the log that this one was forked from, and is only history here."""

    def amend(self, **fields: Json) -> None:
        self.step = replace(self.step, **fields)


@dataclass
class Subagent:
    name: str
    thread: "Thread"
    caller: LogEntry | None = None
    """The step that started it, where that is known."""


class Thread:
    """Collects one agent's steps, in the order of its log."""

    def __init__(self) -> None:
        self.entries: list[LogEntry] = []
        self.subagents: list[Subagent] = []
        self.callers: dict[str, LogEntry] = {}
        """The entry that made each call, by the source's call id."""
        self.waiting_gaps: list[Gap] = []
        """Losses that belong to the step being built."""
        self.awaits_prompt = False
        """A stream has begun a request. If the agent speaks first, the prompt is not in it."""
        self._id, self._time = "", as_time(None)

    @property
    def last(self) -> Step:
        """The latest step, or a blank one of no role before the first."""
        return self.entries[-1].step if self.entries else Step(0, "", "")

    def at(self, record_id: Json, timestamp: Json) -> None:
        """Begin a record. The steps that follow take its id and time, unless they have their own."""
        self._id, self._time = as_string(record_id), as_time(timestamp)

    def add(self, step: Step, *, number: int | None = None, request: str | None = None) -> LogEntry:
        if self.awaits_prompt and (request is not None or step.role == "agent" or step.kind == "error"):
            self.awaits_prompt = False
            self.waiting_gaps += [_NO_PROMPT] if request is None else []
            request = request or ""
        entry = LogEntry(replace(step, id=step.id or self._id, time=step.time or self._time), number, request)
        self.entries.append(entry)
        self._settle(entry, step)
        return entry

    def extend(self, entry: LogEntry, part: Step) -> None:
        """Join one more part of a model's reply, which the log spreads over several records."""
        whole = entry.step
        entry.amend(
            message=join_lines(whole.message, part.message),
            reasoning=join_lines(whole.reasoning, part.reasoning),
            calls=whole.calls + part.calls,
            results=whole.results + part.results,
            kind=whole.kind or part.kind,
            stop=part.stop,
            input_tokens=part.input_tokens or whole.input_tokens,
            output_tokens=part.output_tokens or whole.output_tokens,
        )
        self._settle(entry, part)

    def add_reply(self, part: Step) -> LogEntry:
        """Add a model's thought, text or call, to the reply in hand unless text follows its calls."""
        if self.awaits_prompt or self.last.role != "agent" or (self.last.calls and not part.calls):
            return self.add(part)
        self.extend(self.entries[-1], part)
        return self.entries[-1]

    def add_call(self, call_id: Json, tool: Json, arguments: Json) -> None:
        self.add_reply(Step(0, "", "agent", calls=(make_call(call_id, tool, arguments),)))

    def parse(self, message: Json) -> Iterator[Step]:
        """Yield the steps of a chat message. What cannot be read becomes a gap of the step being built."""
        for step, gaps in split_message(message, pair_by_name=True):
            self.waiting_gaps += gaps
            calls = tuple(make_call(call.id, call.name, call.arguments) for call in step.calls)
            yield replace(step, calls=calls) if calls else step

    def add_message(self, message: Json, *, is_request: bool = True) -> None:
        """Add a chat message, with each of its results as a step of its own."""
        for whole in self.parse(message):
            step = replace(whole, results=())
            if step.stop == "error" and not step.calls:
                self.add_provider_error(step.text, None)
            elif step.role == "agent":
                self.add(step)
            elif step.text and step.role == "user" and is_request:
                self.add(step, request=step.message)
            elif step.text:
                self.add(replace(step, role="system", kind="bookkeeping"))
            for result in whole.results:
                self.add_result(unwrapped(self.tool_of(result.call or ""), result))

    def _settle(self, entry: LogEntry, step: Step) -> None:
        self.callers.update((call.id, entry) for call in step.calls)
        entry.gaps += self.waiting_gaps
        self.waiting_gaps = []

    def add_result(self, result: Result) -> LogEntry:
        return self.add(Step(0, "", "tool", results=(result,)))

    def add_output(self, call_id: str, text: str, *, failed: bool = False, refused: bool = False) -> LogEntry:
        """Add what a call's tool answered, without the CLI's wrapping."""
        result = unwrapped(self.tool_of(call_id), Result(text, call_id or None, "error" if failed else None))
        return self.add_result(replace(result, status="refused") if refused else result)

    def add_user(self, text: str, request: str | None) -> None:
        """Add what the user said. `request` is their own words in it, if it opens one."""
        self.add(Step(0, "", "user", text), request=request)

    def add_subagent(self, name: str, thread: "Thread", call_id: str | None) -> None:
        self.subagents.append(Subagent(name or "subagent", thread, self.callers.get(call_id or "")))

    def add_note(self, kind: str, text: str) -> LogEntry:
        """Add what the framework says for itself: `bookkeeping`, a `compaction`, an `interrupt`."""
        return self.add(Step(0, "", "system", text, kind=kind))

    def add_compaction(self, summary: str) -> None:
        """Add a compaction. A log may mark it and then give its summary, and the two are one step."""
        if self.last.kind == "compaction":
            self.entries[-1].amend(message=summary or self.last.message)
        else:
            self.add_note("compaction", summary or "The context was compacted.")

    def add_failure(self, message: str, code: str | None) -> None:
        """Add a crash or a limit. It fails the run unless the agent goes on afterwards."""
        self.add_note("error", message).failure = Failure(message, code)

    def add_provider_error(self, message: str, code: str | None) -> None:
        """Add a failed request to the model. CLIs also report a reply cut at the token limit as one."""
        is_cut = "max_output_tokens" in f"{code} {message}"
        self.add_failure(message, code or (None if is_cut else "api_error"))
        for entry in self.entries[-2 if is_cut else -1 :]:
            if entry.step.role == "agent" or entry.failure:
                entry.amend(stop="length" if is_cut else "error")

    def add_error(self, message: str, code: str | None = None) -> None:
        """Add an error of which only the words tell whether it is the provider's."""
        (self.add_provider_error if "API Error" in message else self.add_failure)(message, code)

    def add_interrupt(self, text: str = "") -> None:
        self.add_note("interrupt", text or "The user interrupted the agent.")

    def add_hosted(self, kind: str, asked: Json, unseen: str | None) -> None:
        """Note a tool that the provider ran itself. `unseen` names it, if the log lacks its answer."""
        self.add_note("hosted_tool", f"{kind}: {as_text(asked)}")
        if unseen:
            self.add_gap(Gap("unreadable_content", reason=f"what the model got from its {unseen}"))

    def add_gap(self, gap: Gap) -> None:
        """Note a loss at the latest step."""
        (self.entries[-1].gaps if self.entries else self.waiting_gaps).append(gap)

    def add_unknown(self, record_type: str, record: dict[str, Json]) -> None:
        """Note a record of an unknown type, if it says anything: ids, numbers and settings hold no step."""
        unread = Unread()
        unread.left_over({"record": record | {"cwd": None}})
        if unread.gaps():
            reason = f"records of unknown type {quoted(record_type)}"
            self.add_gap(Gap("unknown_record", reason=reason, size=1, unit="records"))

    def add_damaged(self) -> None:
        self.add_gap(Gap("bad_record", reason="records that are cut or malformed", size=1, unit="records"))

    def add_missing_file(self, call: str | None, what: str, *, hides: bool = True) -> None:
        gap = replace(missing_file(what), hides=hides)
        if call in self.callers:
            self.callers[call].gaps.append(gap)
        else:
            self.add_gap(gap)

    def text_of(self, content: Json) -> str:
        """Return the text of a message's content. Media become gaps of the step being built."""
        text, gaps = read_content(content)
        self.waiting_gaps += gaps
        return "" if content == [] else text

    def objects(self, records: Json, unique_by: str = "") -> Iterator[dict[str, Json]]:
        """Go through a list of records, noting the place of each that is no object, and skipping repeats."""
        seen: dict[str, Json] = {}
        for record in records if isinstance(records, list) else [records] if records else ():
            if not isinstance(record, dict):
                self.add_damaged()
            elif not (key := as_string(record.get(unique_by))) or seen.get(key) != record:
                seen[key] = record
                yield record

    def tool_of(self, call_id: str) -> str:
        """Return the name of the tool that a call went to. Empty where the call is not in the log."""
        calls = self.callers[call_id].step.calls if call_id in self.callers else ()
        return next((call.name for call in calls if call.id == call_id), "")


def missing_file(what: str) -> Gap:
    remedy = "Give the folder that holds this log together with the files that it refers to."
    return Gap("missing_file", reason=f"{what} is not in the folder that was given", remedy=remedy)


def lines_of(document: Document) -> list[Json]:
    """Return a log's records, with None for each torn line, so that the loss is put where it is."""
    document.bad_lines_placed = True
    return document.in_place


def quoted(name: str) -> str:
    """Quote a name whole or not at all: a cut or an escape could hide a secret from redaction."""
    return f"'{name}'" if len(name) <= _NAME_CHARACTERS and name.isprintable() else "(not fit to show)"


def join_lines(*texts: str) -> str:
    return "\n".join(text for text in texts if text)
