"""The Agent Trajectory Interchange Format (ATIF), with the verdict in Harbor's `result.json`."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.messages import content_text, token_counts, unread_fields
from rootstep.model import Call, Failure, Gap, Json, Result, Run, Step
from rootstep.model.fields import (
    as_dict,
    as_dicts,
    as_float,
    as_int,
    as_list,
    as_str,
    as_string,
    as_time,
    dig,
)
from rootstep.readers.document import Document
from rootstep.readers.logs.runs import whole_run
from rootstep.readers.logs.subagents import MAX_DEPTH
from rootstep.readers.logs.terminus import share_screen, task_in, written_calls
from rootstep.readers.logs.thread import LogEntry, Subagent, Thread, join_lines, quoted
from rootstep.readers.logs.tools import is_finish, make_call, make_result
from rootstep.readers.verdicts import score_outcome

NAME = "atif"

_COMPACTION = re.compile(r"context (?:summariz|summaris|compact)|conversation compacted", re.I)
_ERROR_FLAGS = ("is_error", "tool_result_is_error", "tool_use_is_error")
_FORMAT_COMPLAINT = "Previous response had parsing errors"
_GRADER_FAULTS = ("Verifier", "Reward")
_NEIGHBOURS_SEARCHED = 12
_STEP_FIELDS = ("message", "reasoning_content", "tool_calls", "observation", "metrics")
_HAND_OVER = "Here are the answers the other agent provided"


def recognises(document: Document) -> bool:
    return document.any_entry(_is_trajectory) or _is_trial_result(document.first)


def read(document: Document) -> Iterator[Run]:
    if _is_trial_result(document.first) or (not document.given and _is_referred_to(document)):
        return iter(())
    return document.read_each(document.entries, lambda entry, run_id: _run(document, entry, run_id))


def _is_trajectory(value: Json) -> bool:
    return as_string(dig(value, "schema_version")).startswith("ATIF-v")


def _is_trial_result(value: Json) -> bool:
    return {"trial_name", "task_name"} <= as_dict(value).keys() and "agent_info" in value


def _is_referred_to(document: Document) -> bool:
    """Whether another trajectory reads this one, as its subagent or its continuation."""
    own = Path(document.source).resolve()
    others = [*document.nearby("*.json"), *document.nearby("../*.json")]
    # A folder may hold thousands of unrelated trajectories. Harbor names companions after their parent.
    if len(others) > _NEIGHBOURS_SEARCHED:
        stem = own.name.partition(".")[0]
        others = [path for path in others if path.name.startswith((f"{stem}.json", f"{stem}.cont"))]
        others += (Path("trajectory.json"), Path("../trajectory.json"))
    for other in filter(None, map(document.open, others)):
        if b"trajectory_ref" in other.utf8 and own in _referred_files(other):
            # Of two files that refer to each other, one must still be read.
            there = Path(other.source).resolve()
            if there != own and (there not in _referred_files(document) or there < own):
                return True
    return False


def _referred_files(document: Document) -> set[Path]:
    trajectory = as_dict(document.first)
    refs = [ref for step in as_dicts(trajectory.get("steps")) for _, ref in _refs(step)]
    names = [trajectory.get("continued_trajectory_ref"), *(ref.get("trajectory_path") for ref in refs)]
    files = (document.open(as_string(name)) for name in names if name)
    return {Path(file.source).resolve() for file in files if file}


def _refs(step: dict[str, Json]) -> Iterator[tuple[str, dict[str, Json]]]:
    for result in as_dicts(dig(step, "observation", "results")):
        for ref in as_dicts(result.get("subagent_trajectory_ref")):
            yield as_string(result.get("source_call_id")), ref


def _run(document: Document, trajectory: Json, fallback_id: str) -> Run:
    if not as_dicts(dig(trajectory, "steps")):
        raise RootstepError("the trajectory has no steps")
    thread = _Trajectories(document).read(document, trajectory, 0)
    agent = as_dict(trajectory.get("agent"))
    header = Run(
        as_str(trajectory.get("trajectory_id")) or as_str(trajectory.get("session_id")) or fallback_id,
        document.source,
        (),
        agent=as_str(agent.get("model_name")) or as_str(agent.get("name")),
    )
    return _with_trial(whole_run(thread, header, subagents_at_end=True), document)


def _with_trial(run: Run, document: Document) -> Run:
    files = (document.open(path) for path in ("../result.json", "result.json"))
    trial = next((as_dict(file.first) for file in files if file and _is_trial(file.first)), None)
    if trial is None:
        return run
    rewards = as_dict(dig(trial, "verifier_result", "rewards"))
    scores = [score for value in rewards.values() if (score := as_float(value)) is not None]
    score = as_float(rewards["reward"]) if "reward" in rewards else min(scores, default=None)
    outcome = score_outcome(score)
    failure = run.failure
    if exception := as_dict(trial.get("exception_info")):
        code = as_string(exception.get("exception_type"))
        failure = Failure(as_str(exception.get("exception_message")), code or None)
        if score is None and not code.startswith(_GRADER_FAULTS):
            outcome = "failed"
    return replace(
        run,
        id=as_str(trial.get("trial_name")) or run.id,
        outcome=outcome,
        score=score,
        failure=None if outcome == "succeeded" else failure,
        task_id=as_str(trial.get("task_name")),
        suite=as_str(trial.get("source")),
    )


def _is_trial(value: Json) -> bool:
    return "verifier_result" in as_dict(value) or "exception_info" in as_dict(value)


class _Trajectories:
    """Follows the references from one trajectory, reading each other one once."""

    def __init__(self, root: Document) -> None:
        self._files = {Path(root.source).resolve()}
        self._attached: set[str] = set()
        self._said: set[str] = set()

    def read(self, document: Document, trajectory: dict[str, Json], depth: int) -> Thread:
        thread = Thread()
        self._read_steps(thread, document, trajectory, depth, is_root=depth == 0)
        while reference := as_string(trajectory.get("continued_trajectory_ref")):
            following = self._open(thread, document, reference, None)
            if following is None:
                break
            document, trajectory = following, following.first
            self._read_steps(thread, document, trajectory, depth, is_root=False)
        return thread

    def _open(self, thread: Thread, document: Document, path: str, call_id: str | None) -> Document | None:
        other = document.open(path)
        if other is None or not _is_trajectory(other.first):
            # What a summariser handed over is in the trajectory that goes on from it.
            summariser = call_id is not None and thread.last.kind == "compaction"
            thread.add_missing_file(call_id, f"the trajectory {quoted(path)}", hides=not summariser)
            return None
        if (file := Path(other.source).resolve()) in self._files:
            return None
        self._files.add(file)
        return other

    def _read_steps(
        self, thread: Thread, document: Document, trajectory: Json, depth: int, *, is_root: bool
    ) -> None:
        embedded = {
            as_string(child.get("trajectory_id")): child
            for child in as_dicts(trajectory.get("subagent_trajectories"))
        }
        for record in _in_order(thread, trajectory.get("steps"), keeps_numbers=is_root):
            if not record.get("is_copied_context"):
                step = _step(thread, record, as_str(dig(trajectory, "agent", "model_name")))
            elif is_root:
                step = replace(_step(thread, record, None), history=True)
            elif (text := content_text(record.get("message"))) not in self._said:
                # A hand-over or a prompt, which is a copy of nothing that the run holds.
                step = Step(0, "", "system", text, kind="bookkeeping")
            else:
                continue
            self._said |= {step.message, content_text(record.get("message"))}
            thread.waiting_gaps += unread_fields(record, _STEP_FIELDS, step)
            number = as_int(record.get("step_id")) if is_root else None
            request = task_in(step.message) if step.role == "user" else None
            entry = thread.add(step, number=number, request=request)
            if depth < MAX_DEPTH:
                for place, child in self._children(thread, document, record, embedded):
                    self._attach(thread, place, child, depth, entry)
        for child in embedded.values() if depth < MAX_DEPTH else ():
            self._attach(thread, document, child, depth, None)

    def _children(
        self, thread: Thread, document: Document, record: dict[str, Json], embedded: dict[str, Json]
    ) -> Iterator[tuple[Document, Json]]:
        """The trajectories that a step refers to, each with the file that holds it."""
        for call_id, ref in _refs(record):
            target = ref.get("trajectory_path") or ref.get("trajectory_id") or ref.get("session_id")
            if (child_id := as_string(ref.get("trajectory_id"))) in embedded:
                self._attached.add(child_id)
                yield document, embedded.pop(child_id)
            elif child_id and child_id in self._attached:
                continue
            elif file := self._open(thread, document, as_string(target), call_id):
                yield file, file.first

    def _attach(
        self, thread: Thread, document: Document, child: Json, depth: int, by: LogEntry | None
    ) -> None:
        name = as_str(dig(child, "agent", "name")) or "subagent"
        own = self.read(document, child, depth + 1)
        if by is not None and by.step.kind == "compaction":
            # A summariser takes no part in the work, though the agent goes on from what it wrote.
            for entry in own.entries:
                entry.amend(role="system", kind="bookkeeping")
        thread.subagents.append(Subagent(name, own, by))


def _in_order(thread: Thread, records: Json, *, keeps_numbers: bool) -> Iterator[dict[str, Json]]:
    """The steps by their numbers, each once. The format allows no holes, so a hole is a loss."""
    steps = as_list(records)
    numbers = [number for step in steps if (number := as_int(dig(step, "step_id"))) is not None]
    if len(numbers) < len(steps):
        yield from thread.objects(steps)
        return
    previous, expected = None, 1
    for number, step in sorted(zip(numbers, steps, strict=True), key=lambda pair: pair[0]):
        if number > expected:
            gap = Gap("missing_step", reason="the step numbers skip", size=number - expected, unit="steps")
            until = number - 1 if number - 1 > expected else None
            thread.add_gap(replace(gap, step=expected, until=until) if keeps_numbers else gap)
        if step != previous:
            yield step
        previous, expected = step, number + 1


def _step(thread: Thread, record: dict[str, Json], default_model: str | None) -> Step:
    role = as_string(record.get("source")).strip().lower()
    if role not in ("agent", "user", "system"):
        thread.add_unknown(role, {"content": role or "none"})
        role = "agent" if record.get("tool_calls") else "system"
    message = thread.text_of(record.get("message"))
    if role == "user" and message.startswith(_HAND_OVER):
        role = "system"
    observed = list(thread.objects(dig(record, "observation", "results")))
    rejected = any(as_string(result.get("content")).startswith(_FORMAT_COMPLAINT) for result in observed)
    calls = [
        make_call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
        for call in thread.objects(record.get("tool_calls"))
    ]
    if role == "agent" and observed and not calls and not rejected:
        calls = written_calls(message)
    calls = [
        call if call.id else replace(call, id=f"c{len(thread.callers) + n}") for n, call in enumerate(calls)
    ]
    results = _results(thread, record, observed, calls)
    if rejected:
        results = [replace(result, status="error", error_code="format_error") for result in results]
    kind = _kind(record, role, message, calls)
    if role != "agent" and not calls:
        message, results = join_lines(message, *(result.text for result in results)), []
    metrics = as_dict(record.get("metrics"))
    input_tokens, output_tokens = token_counts(metrics)
    return Step(
        0,
        "",
        role,
        message,
        content_text(record.get("reasoning_content")),
        tuple(calls),
        tuple(results),
        kind=kind,
        time=as_time(record.get("timestamp")),
        model=as_str(record.get("model_name")) or (default_model if role == "agent" else None),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=as_float(metrics.get("cost_usd")),
    )


def _kind(record: dict[str, Json], role: str, message: str, calls: list[Call]) -> str | None:
    if dig(record, "extra", "context_management") or (
        role == "system" and _COMPACTION.search(message, 0, 80)
    ):
        return "compaction"
    return "answer" if any(is_finish(call.name) for call in calls) else None


def _results(
    thread: Thread, record: Json, observed: list[dict[str, Json]], calls: list[Call]
) -> list[Result]:
    """A step's results. One without an id answers the next open call, or all if it is the only one."""
    tools = {call.id: call.name for call in calls}
    named = {as_string(result.get("source_call_id")) for result in observed}
    unanswered = [call for call in calls if call.id not in named]
    waiting = iter(unanswered)
    results: list[Result] = []
    for result in observed:
        # Harbor appends a second copy of Claude Code's output, and keeps the original aside.
        original = as_dict(dig(result, "extra", "tool_result_metadata", "raw_tool_result"))
        text = thread.text_of((original or result).get("content"))
        thread.waiting_gaps += unread_fields(
            result, ("content", "subagent_trajectory_ref"), Step(0, "", "", text)
        )
        call_id = as_string(result.get("source_call_id"))
        if not call_id and len(observed) == 1 and unanswered:
            parts = share_screen(text, unanswered)
        else:
            call = None if call_id else next(waiting, None)
            parts = [(call.id if call else call_id, text)]
        flags = [result.get("extra"), record.get("extra") if len(calls) == 1 else None]
        failed = any(dig(extra, flag) is True for extra in flags for flag in _ERROR_FLAGS)
        results += (make_result(tools.get(own, ""), own, part, failed=failed) for own, part in parts)
    return results
