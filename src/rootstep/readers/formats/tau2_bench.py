"""tau2-bench result files. Scenarios and expected actions are the answer, so they stay out of the steps."""

from collections.abc import Iterator
from functools import partial

from rootstep.errors import InputError
from rootstep.messages import stop_of
from rootstep.model import Failure, Json, Run, as_text
from rootstep.model.fields import as_dict, as_float, as_list, as_str, dig
from rootstep.readers.document import Document
from rootstep.readers.transcript import read_messages
from rootstep.readers.verdicts import score_outcome

NAME = "tau2-bench"

_ORDINARY_ENDINGS = (None, "user_stop", "agent_stop")
_BOOKKEEPING = ("id", "turn_idx", "requestor", "raw_data")
_OF_THE_USER = (*_BOOKKEEPING, "usage", "cost")
"""What the simulated user spends is not the agent's."""


def recognises(document: Document) -> bool:
    results = as_dict(document.first)
    return isinstance(results.get("simulations"), list) and ("info" in results or "tasks" in results)


def read(document: Document) -> Iterator[Run]:
    for results in document.records:
        simulations = as_list(dig(results, "simulations"))
        if not simulations:
            raise InputError(document.source, "it holds no simulations")
        yield from document.read_each(simulations, partial(_run, results.get("info"), document.source))


def _run(info: Json, source: str, simulation: Json, fallback_id: str) -> Run:
    conversation = read_messages(list(map(_tidied, as_list(dig(simulation, "messages")))))
    score = as_float(dig(simulation, "reward_info", "reward"))
    ending = as_str(simulation.get("termination_reason"))
    failure = None
    if ending not in _ORDINARY_ENDINGS:
        failure = Failure("The simulation was stopped.", ending, conversation.steps[-1].number)
    checks = (
        check for listed in as_dict(simulation.get("reward_info")).values() for check in as_list(listed)
    )
    unmet = [check for check in map(as_dict, checks) if check.get("met", check.get("action_match")) is False]
    return conversation.as_run(
        as_str(simulation.get("id")) or fallback_id,
        source,
        outcome=score_outcome(score),
        score=score,
        failure=failure,
        task_id=as_str(simulation.get("task_id")),
        suite=as_str(dig(info, "environment_info", "domain_name")),
        agent=as_str(dig(info, "agent_info", "llm")),
        instructions=as_str(dig(info, "environment_info", "policy")),
        expected=as_text(unmet) if unmet else None,
    )


def _tidied(saved: Json) -> Json:
    """Return a message in the usual spelling, without the benchmark's bookkeeping."""
    if not isinstance(saved, dict):
        return saved
    role = saved.get("role")
    message = saved.copy()
    for key in _OF_THE_USER if role == "user" else _BOOKKEEPING:
        message.pop(key, None)
    if not message.get("error"):
        message.pop("error", None)
    if calls := as_list(message.get("tool_calls")):
        message["tool_calls"] = list(map(_without_requestor, calls))
    if role == "tool":
        message["tool_call_id"] = saved.get("id")
    elif role != "user" and stop_of(reason := dig(saved, "raw_data", "finish_reason")):
        message["finish_reason"] = reason
    return message


def _without_requestor(call: Json) -> Json:
    return {key: call[key] for key in call if key != "requestor"} if isinstance(call, dict) else call
