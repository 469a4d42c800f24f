"""Rebuilds one conversation from model requests, each of which repeats the history before it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from rootstep.model import Call, Result, Step
from rootstep.readers.spans.entries import BEFORE, CODE_RUNNERS, REPLY, SHOWN, DraftStep, Place, Slot
from rootstep.readers.spans.marks import CUT, WITHHELD, better, is_whole, unmarked
from rootstep.readers.spans.operation import Messages, Operation


class Draft:
    """Takes requests in order, and adds only what each is the first to show."""

    def __init__(self) -> None:
        self.entries: list[DraftStep] = []
        self.requests: list[Operation] = []
        self.replies: dict[Operation, DraftStep] = {}
        self.slots_by_id: dict[str, Slot] = {}
        self._start = DraftStep("start", (), None)  # type: ignore[arg-type]  # Only its links are read.
        self._index: dict[Hashable, list[DraftStep]] = defaultdict(list)

    def add_request(self, request: Operation) -> None:
        last = self.add_history(request.prompt, request) if request.prompt else None
        position = len(self.requests)
        self.requests.append(request)
        if request.status and not request.replied:
            return
        entry = self.append(DraftStep("agent", (position, REPLY), request, request=request))
        entry.partial = request.reply is None or request.reply.cut
        self.replies[request] = entry
        if request.reply is None:
            self.index(entry, ("blank", request.agent))
        if last and request.prompt and not (request.prompt.cut and last.reply):
            last.follower = last.reply = entry
        for step in request.replied:
            if step.results:  # Of a tool that the provider runs itself.
                self._add_hosted_result(step.results[0], entry)
                continue
            if entry is not self.entries[-1]:  # What follows such a result may rest on it.
                entry = self.append(
                    DraftStep("agent", entry.place[:2], request, request=request, partial=entry.partial)
                )
                self.replies[request] = entry
            self.extend(entry, step, request.start_ns)

    def add_history(self, history: Messages, source: Operation) -> DraftStep | None:
        """Align a history with the draft. Returns the entry that it ends with."""
        walk = _Walk(self, history, source, self._start)
        for position, step in enumerate(history.steps):
            walk.visit(step, partial=history.cut and position == len(history.steps) - 1)
        return walk.previous if history.steps else None

    def append(self, entry: DraftStep) -> DraftStep:
        entry.place = (*entry.place, len(self.entries))
        self.entries.append(entry)
        return entry

    def place_at(self, time_ns: int) -> Place:
        """Places what has only a time among what the requests put in order."""
        return (bisect_left(self.requests, time_ns, key=lambda request: request.start_ns), BEFORE, time_ns)

    def extend(self, entry: DraftStep, step: Step, earliest_ns: int) -> None:
        """Add one more piece of a message. The Responses API gives a turn's text and calls apart."""
        entry.text = "\n".join(filter(None, (entry.text, step.message)))
        entry.reasoning = "\n".join(filter(None, (entry.reasoning, step.reasoning)))
        entry.agent, entry.kind = entry.agent or step.agent, entry.kind or step.kind
        self.index(entry, (entry.role, plain(step.message)), (entry.role, plain(entry.text)))
        for call in step.calls:
            self.add_call(entry, call, earliest_ns)

    def add_call(self, entry: DraftStep, call: Call, earliest_ns: int) -> Slot:
        slot = Slot(call, entry, earliest_ns)
        entry.slots.append(slot)
        self.slots_by_id[call.id] = slot
        self.index(entry, call_key(call))
        return slot

    def index(self, entry: DraftStep, *keys: Hashable) -> None:
        for key in keys:
            entries = self._index[key]
            if not entries or entries[-1].place[-1] < entry.place[-1]:
                entries.append(entry)

    def find(self, key: Hashable, after: int) -> DraftStep | None:
        """The first entry with this key that was added after the given one."""
        entries = self._index.get(key, [])
        position = bisect_right(entries, after, key=lambda entry: entry.place[-1])
        return entries[position] if position < len(entries) else None

    def _add_hosted_result(self, result: Result, reply: DraftStep) -> None:
        slot = self.slots_by_id.get(result.call or "")
        answer = self.append(DraftStep("tool", reply.place[:2], reply.source, result=result, answers=slot))
        if slot:
            slot.answer = answer


def plain(text: str) -> str:
    return unmarked(text).strip()


def call_key(call: Call) -> Hashable:
    # Identical retries differ by id. Calls without ids are told apart by their order alone.
    return ("call", call.name, call.id or call.text)


class _Walk:
    """One pass over one history, which matches each message to an entry or makes it a new one."""

    def __init__(self, draft: Draft, history: Messages, source: Operation, start: DraftStep) -> None:
        self.draft, self.source, self.previous = draft, source, start
        self.place: Place = (len(draft.requests), SHOWN)
        self.fresh = not history.cut and all(step.role in ("system", "user") for step in history.steps)
        self.known = len(draft.entries)
        self.cursor = -1
        """The position in the draft of the last entry that was matched."""
        self.seen: set[DraftStep] = set()
        self.earliest_ns = 0
        self.agent = source.agent
        self.added: list[DraftStep] = []
        """New entries since the last reply that has a request of its own."""
        self.open: deque[Slot] = deque()
        self.calls: dict[str, deque[Slot]] = {}

    def visit(self, step: Step, partial: bool) -> None:
        if step.role == "tool":
            entry = self._result(step.results[0])
        elif step.role == "agent":
            entry = self._reply(step, partial)
        else:
            entry = self._statement(step, partial)
        if entry is not None and entry is not self.previous:
            self.previous.follower = entry
            self._enter(entry)

    def _enter(self, entry: DraftStep) -> None:
        self.previous = entry
        self.seen.add(entry)
        if entry.place[-1] < self.known and entry.role != "system":
            self.cursor = entry.place[-1]
        if entry.request:
            self.earliest_ns, self.agent = entry.request.start_ns, entry.request.agent
            self.added = []

    def _new(self, role: str) -> DraftStep:
        self.added.append(self.draft.append(DraftStep(role, self.place, self.source)))
        return self.added[-1]

    def _move_before(self, reply: DraftStep) -> None:
        """Moves before a reply what its request's input was cut too short to show."""
        for entry in self.added:
            entry.place = (reply.place[0], SHOWN, entry.place[-1])
            if entry.answers:
                entry.answers.latest_ns = reply.source.start_ns

    def _unseen(self, entries: Iterable[DraftStep | None], role: str) -> list[DraftStep]:
        return [entry for entry in entries if entry and entry.role == role and entry not in self.seen]

    def _statement(self, step: Step, partial: bool) -> DraftStep | None:
        """Matches or adds a system or user message."""
        text = plain(step.message)
        follower = self.previous.follower
        in_scope = (self.source.actor, step.role, text)
        likely = [self.draft.find(in_scope, -1 if self.fresh else self.cursor)]
        # The same words that open another agent's work, or another trace, were said again.
        if not (self.fresh and step.role == "user"):
            likely.insert(0, follower if follower and agree(follower.text, step.message) else None)
            likely.append(self.draft.find((step.role, text), -1 if step.role == "system" else self.cursor))
        entry = next(iter(self._unseen(likely, step.role)), None)
        if entry is None:
            if not step.message or (partial and not text):
                return None
            entry = self._new(step.role)
            entry.agent = step.agent
            if step.role == "system" and self.known and not self.fresh:
                # A prompt that changes in mid-run comes after the results that it stands above.
                entry.place = (self.place[0], REPLY, entry.place[-1])
        entry.text = better(entry.text or None, step.message)
        self.draft.index(entry, (step.role, text), in_scope)
        return entry

    def _reply(self, step: Step, partial: bool) -> DraftStep | None:
        entry = self._known_reply(step)
        previous = self.previous
        if entry is None and previous.role == "agent" and _continues(previous, step):
            entry = previous
        if entry is None:
            if not (step.message or step.calls or step.reasoning) or (
                partial and not step.calls and previous.reply
            ):
                return None
            entry = self._new("agent")
            entry.partial = partial
        if entry is not previous:
            self.open = deque()
        request = entry.request
        if request and not entry.repeated and (request.prompt is None or request.prompt.cut):
            self._move_before(entry)
        entry.repeated = True
        entry.partial = entry.partial and partial
        entry.agent = entry.agent or step.agent
        entry.text = better(entry.text or None, step.message or None) or ""
        entry.reasoning = better(entry.reasoning or None, step.reasoning or None) or ""
        self.draft.index(entry, ("agent", plain(step.message)))
        self._merge_calls(entry, step.calls)
        return entry

    def _known_reply(self, step: Step) -> DraftStep | None:
        previous, draft = self.previous, self.draft
        if step.calls and previous.role == "agent" and _holds(previous, step):
            return previous
        expected = self._unseen((previous.follower, previous.reply), "agent")
        if entry := next((entry for entry in expected if _holds(entry, step)), None):
            return entry
        if step.calls:
            key = call_key(step.calls[0])
            found = [draft.find(key, self.cursor), draft.find(key, -1) if step.calls[0].id else None]
        else:
            found = [draft.find(("agent", text), self.cursor) if (text := plain(step.message)) else None]
        # An application may edit a reply before it shows it again, and a tracer may have lost the original.
        edited = [
            entry
            for entry in self._unseen([previous.reply], "agent")
            if not entry.repeated and (not step.calls or _may_gain_calls(entry, step))
        ]
        blank = draft.find(("blank", self.agent), self.cursor)
        unknown = [blank] if blank and blank.partial and not blank.repeated else []
        return next(iter(self._unseen(found, "agent") + edited + unknown), None)

    def _merge_calls(self, entry: DraftStep, calls: tuple[Call, ...]) -> None:
        known: dict[Hashable, deque[Slot]] = defaultdict(deque)
        for slot in entry.slots if calls else ():
            known[call_key(slot.call)].append(slot)
        for call in calls:
            if namesakes := known[call_key(call)]:
                slot = namesakes.popleft()
                if slot.call.arguments != call.arguments and not is_whole(slot.call.arguments):
                    slot.call = replace(slot.call, arguments=better(slot.call.arguments, call.arguments))
            else:
                earliest_ns = entry.request.start_ns if entry.request else self.earliest_ns
                rebuilt = call.name not in CODE_RUNNERS or entry.request is None
                slot = self.draft.add_call(entry, replace(call, rebuilt=rebuilt), earliest_ns)
            self.open.append(slot)
            waiting = self.calls.get(call.id)
            if not waiting or waiting[0].entry is not entry:
                waiting = self.calls[call.id] = deque()
            waiting.append(slot)

    def _result(self, result: Result) -> DraftStep | None:
        slot = self._slot_for(result)
        entry = slot.answer if slot else self._known_result(result)
        if entry is None:
            if slot is None and not plain(result.text):
                return None
            entry = self._new("tool")
            entry.result, entry.answers = result, slot
            self.draft.index(entry, ("tool", plain(result.text)))
            if slot:
                slot.answer, slot.latest_ns = entry, self.source.start_ns or slot.latest_ns
                slot.answer_is_guess = not result.call and len(slot.entry.slots) > 1
                if self.source.kind != "model":
                    slot.latest_ns = self.source.end_ns
        elif entry.result and entry.result != result:
            text = better(entry.result.text, result.text)
            entry.result = replace(entry.result, text=text, status=entry.result.status or result.status)
        return entry

    def _slot_for(self, result: Result) -> Slot | None:
        if result.call:
            waiting = self.calls.get(result.call)
            return waiting.popleft() if waiting else self.draft.slots_by_id.get(result.call)
        # smolagents leaves a call that failed out of the history, and shows only its error.
        skipped = self._unseen([self.previous.reply], "agent")
        if skipped and skipped[0].slots:
            skipped[0].repeated = True
            self._enter(skipped[0])
            self.open = deque(skipped[0].slots)
        elif not self.open and self.previous.role == "agent":
            self.open = deque(self.previous.slots)
        while self.open and self.open[0].answer in self.seen:
            self.open.popleft()
        return self.open.popleft() if self.open else None

    def _known_result(self, result: Result) -> DraftStep | None:
        follower = self.previous.follower
        agrees = follower and follower.result and agree(follower.result.text, result.text)
        likely = [follower if agrees else None, self.draft.find(("tool", plain(result.text)), self.cursor)]
        return next(iter(self._unseen(likely, "tool")), None)


def agree(first: str, second: str) -> bool:
    """Whether two texts can be copies of one."""
    if first == second or WITHHELD in (first, second):
        return True
    one, other = plain(first), plain(second)
    return (
        one == other or (CUT in first and other.startswith(one)) or (CUT in second and one.startswith(other))
    )


def _holds(entry: DraftStep, step: Step) -> bool:
    """Whether a message of a history is this reply, or a piece of it."""
    if step.calls:
        key = call_key(step.calls[0])
        return any(call_key(slot.call) == key for slot in entry.slots)
    if not step.message:
        return True
    return agree(entry.text, step.message) or plain(step.message) in entry.text


def _may_gain_calls(reply: DraftStep, step: Step) -> bool:
    return not reply.slots and (reply.partial or (bool(reply.text) and agree(reply.text, step.message)))


def _continues(previous: DraftStep, step: Step) -> bool:
    """Whether an agent's message is one more piece of the turn before it."""
    if not step.message or not (previous.text or previous.slots):
        return True
    return not step.calls and plain(step.message) in previous.text
