"""The events of one Inspect sample, and the conversations that they hold.

`messages` is the conversation as it ended. Where that leaves out subagents or compacted turns, each agent's
conversation is put together again from the inputs and outputs of the model events.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from rootstep.messages import content_text
from rootstep.model import Json
from rootstep.model.fields import as_dict, as_dicts, as_int, as_list, as_str, as_string, dig
from rootstep.readers.logs.thread import join_lines

_ATTACHMENT = ("attachment://", "tc://")
_Identity = tuple[str, int]
_COMPACTION = {"role": "compaction", "content": ""}


@dataclass(frozen=True, eq=False)
class Actor:
    """The sample's own agent, or one run of a subagent."""

    name: str = ""
    parent: "Actor | None" = None
    call: str = ""


MAIN = Actor()


class SampleEvents:
    """Finds a sample's events by call and by reply, and rebuilds each agent's conversation."""

    def __init__(self, sample: dict[str, Json]) -> None:
        self._final = as_list(sample.get("messages"))
        self._attachments = as_dict(sample.get("attachments") or dig(sample, "transcript", "content"))
        self._pool = as_list(dig(sample, "events_data", "messages"))
        events = list(
            _solving_events(as_dicts(sample.get("events") or dig(sample, "transcript", "events")), MAIN)
        )
        self._turns = [(actor, event) for actor, event in events if event["event"] != "tool"]
        self.of_call = {as_string(event.get("id")): event for _, event in events if event["event"] == "tool"}
        self._of_reply = {self._key(_reply(event)): event for _, event in self._turns}
        self._callers = {
            as_string(call.get("id")): actor
            for actor, event in self._turns
            for call in as_dicts(_reply(event).get("tool_calls"))
        }
        self._contents: dict[int, str] = {}

    def of_reply(self, message: dict[str, Json]) -> dict[str, Json]:
        return self._of_reply.get(self._key(message), {})

    def resolved(self, value: Json) -> Json:
        """The value, with each reference to an attachment replaced by its text."""
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return self._attachments.get(value.partition("://")[2], value)
        if isinstance(value, list):
            return [self.resolved(each) for each in value]
        if isinstance(value, dict):
            return {key: self.resolved(each) for key, each in value.items()}
        return value

    def conversations(self) -> dict[Actor, list[Json]]:
        """Each agent's messages. One that several agents saw belongs to the first."""
        if self._final and all(actor is MAIN and event["event"] == "model" for actor, event in self._turns):
            return {MAIN: self._final}
        conversations: dict[Actor, list[Json]] = {MAIN: []}
        # After a hand-off, the subagent's tool outputs come back to its parent as the user's messages.
        outputs = (content_text(self.resolved(event.get("result"))) for event in self.of_call.values())
        seen: set[_Identity] = {(f"user:{output}", 1) for output in outputs}
        for actor, event in self._turns:
            own = conversations.setdefault(actor, [])
            if event["event"] == "compaction":
                own.append(_COMPACTION)
                continue
            given = as_dicts(self._input(event))
            own += self._unseen(actor, given, seen, has_begun=bool(own))
            if reply := _reply(event):
                seen.update(self._identities([*given, reply])[-1])
                own.append(reply)
        conversations[MAIN] += self._unseen(
            MAIN, as_dicts(self._final), seen, has_begun=bool(conversations[MAIN])
        )
        return conversations

    def _input(self, event: dict[str, Json]) -> list[Json]:
        ranges = [(as_int(dig(ref, 0)), as_int(dig(ref, 1))) for ref in as_list(event.get("input_refs"))]
        return as_list(event.get("input")) or [
            each for start, end in ranges for each in self._pool[start:end]
        ]

    def _unseen(
        self, actor: Actor, messages: list[Json], seen: set[_Identity], *, has_begun: bool
    ) -> Iterator[Json]:
        for message, identities in zip(messages, self._identities(messages), strict=True):
            if self._callers.get(as_string(message.get("tool_call_id")) or "?", actor) is not actor:
                continue
            # Once an agent is at work, a reply that no model event made is a rewritten copy of one.
            if seen.isdisjoint(identities) and not (has_begun and message.get("role") == "assistant"):
                yield message
            seen.update(identities)

    def _identities(self, messages: list[Json]) -> list[list[_Identity]]:
        """The keys by which each message is known again: its id, and its text, as old logs keep no ids."""
        counts: Counter[str] = Counter()
        identities = []
        for message in messages:
            if id(message) not in self._contents:
                self._contents[id(message)] = self._content(message)
            content = self._contents[id(message)]
            counts[content] += 1
            own_id = as_str(message.get("id"))
            identities.append([(content, counts[content]), *([(own_id, 0)] if own_id else ())])
        return identities

    def _content(self, message: dict[str, Json]) -> str:
        calls = (as_string(call.get("id")) for call in as_dicts(message.get("tool_calls")))
        call_ids = join_lines(*calls, as_string(message.get("tool_call_id")))
        return f"{message.get('role')}:{call_ids or content_text(self.resolved(message.get('content')))}"

    def _key(self, reply: dict[str, Json]) -> str:
        return as_str(reply.get("id")) or self._content(reply)


def _solving_events(events: list[dict[str, Json]], owner: Actor) -> Iterator[tuple[Actor, dict[str, Json]]]:
    """The model, tool and compaction events of the agents, without those of scorers and other helpers."""
    spans: dict[str, _OpenSpan] = {}
    outside = _OpenSpan(owner)
    calls: dict[Actor, str] = {}
    for event in events:
        kind = event.get("event")
        if kind == "span_begin":
            parent = spans.get(as_string(event.get("parent_id")), outside)
            spans[as_string(event.get("id"))] = parent.child(event, calls.get(parent.actor, ""))
        elif kind == "step" and event.get("type") == "scorer":
            return  # Before there were spans, scoring simply came last.
        span = spans.get(as_string(event.get("span_id")), outside)
        if span.scores:
            continue
        if kind == "tool":
            calls[span.actor] = call_id = as_string(event.get("id"))
            yield span.actor, event
            name = as_string(event.get("agent") or event.get("function"))
            yield from _solving_events(as_dicts(event.get("events")), Actor(name, span.actor, call_id))
        elif kind == "compaction" or (kind == "model" and _is_agent_turn(event, span)):
            yield span.actor, event


def _is_agent_turn(event: dict[str, Json], span: "_OpenSpan") -> bool:
    return event["origin"] == "agent" if event.get("origin") else span.inside != "tool"


@dataclass(frozen=True)
class _OpenSpan:
    """Says whose work the events inside one span are."""

    actor: Actor
    inside: str = ""
    """The type of the nearest tool or agent span around it."""
    scores: bool = False

    def child(self, event: dict[str, Json], latest_call: str) -> "_OpenSpan":
        kind = as_string(event.get("type"))
        actor = self.actor
        # The outermost agent is the sample's own. One that a tool or an agent starts is a subagent.
        if kind == "agent" and self.inside:
            actor = Actor(as_string(event.get("name")), actor, latest_call)
        inside = kind if kind in ("tool", "handoff", "agent") else self.inside
        return _OpenSpan(actor, inside, self.scores or kind in ("scorer", "scorers"))


def _reply(event: dict[str, Json]) -> dict[str, Json]:
    return {} if event.get("error") else as_dict(dig(event, "output", "choices", 0, "message"))
