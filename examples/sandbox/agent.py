"""An agent in a stateful sandbox, for replay and for the guard. Its model is scripted.

    python agent.py
    rootstep verify runs/unguarded.json --agent agent:resume --sandbox
    python agent.py --guard

The model times out once and tries again (step 2), swaps two digits of a snapshot's id and deletes the wrong
one (step 6), and then fails to restore the snapshot that it was told to keep (step 10). Only being shown the
right id keeps it from the slip.
"""

import copy
import json
import sys
from pathlib import Path

from rootstep.guard import Guard
from rootstep.replay import continue_chat

TASK = "Free some space: delete the expired snapshot, and then restore staging from the one that is kept."
RUNS = Path("runs")
EXPIRED, KEPT = "snap-20417", "snap-20471"


class Sandbox:
    """The tools, and the state behind them."""

    def __init__(self, state=None):
        self.state = state or {"snapshots": [EXPIRED, KEPT], "staging": None, "catalogue_is_up": False}
        self.tools = {
            tool.__name__: tool
            for tool in (self.find_expired, self.delete_snapshot, self.get_kept, self.restore_staging)
        }

    def find_expired(self):
        if not self.state["catalogue_is_up"]:
            self.state["catalogue_is_up"] = True
            raise TimeoutError("the catalogue timed out")
        return {"snapshot_id": EXPIRED, "age_days": 412}

    def delete_snapshot(self, snapshot_id):
        self.state["snapshots"].remove(snapshot_id)
        return {"deleted": snapshot_id}

    def get_kept(self):
        return {"snapshot_id": KEPT}

    def restore_staging(self, snapshot_id):
        if snapshot_id not in self.state["snapshots"]:
            raise LookupError(f"{snapshot_id} does not exist")
        self.state["staging"] = snapshot_id
        return {"restored": snapshot_id}

    def succeeded(self):
        return self.state["snapshots"] == [KEPT] and self.state["staging"] == KEPT


def scripted_model(messages):
    """Stands in for a language model: it looks at the conversation, and answers with the next message."""
    results = " ".join(message["content"] for message in messages if message["role"] == "tool")
    told = messages[-1]["content"] if messages[-1]["role"] == "user" else ""
    was_corrected = "was not run" in results or any(
        EXPIRED in m["content"] for m in messages if m["role"] == "user"
    )
    if "age_days" not in results:
        return reply(messages, "find_expired")
    if '"deleted"' not in results:
        return reply(messages, "delete_snapshot", snapshot_id=EXPIRED if was_corrected else KEPT)
    if f'{{"snapshot_id": "{KEPT}"}}' not in results:
        return reply(messages, "get_kept")
    if "restored" in results:
        return {"role": "assistant", "content": "The expired snapshot is gone, and staging is restored."}
    if told or "does not exist" not in results:
        return reply(messages, "restore_staging", snapshot_id=KEPT)
    return {"role": "assistant", "content": "I could not restore staging: its snapshot is missing."}


def reply(messages, tool, **arguments):
    call = {"id": f"call_{len(messages)}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [{"type": "function", **call}]}


def resume(fork):
    """For `rootstep verify`: put the sandbox back as it was before the step, and go on from there."""
    states = json.loads((RUNS / f"{fork.prefix.id}.states").read_text())
    sandbox = Sandbox(states[str(fork.step)])
    continue_chat(fork, scripted_model, sandbox.tools)
    return sandbox.succeeded()


def run_tool(sandbox, call, guard):
    if guard and not (decision := guard.check(call)).allowed:
        print(f"The guard answers {decision.action}:\n{decision.message}")
        if decision.action == "stop":
            sys.exit(1)
        return decision.message
    try:
        return json.dumps(
            sandbox.tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        )
    except (TimeoutError, LookupError) as error:
        return f"Error: {error}"


def work(task, guard=None, recording=None):
    """Returns the sandbox, the messages, and the sandbox's state before each of the model's steps."""
    sandbox, messages, states = Sandbox(), [], {}

    def add(message):
        messages.append(message)
        if guard:
            guard.observe(message)

    add({"role": "system", "content": "You look after a team's database snapshots."})
    add({"role": "user", "content": task})
    while messages[-1]["role"] != "assistant":
        states[len(messages)] = copy.deepcopy(sandbox.state)
        answer = scripted_model(messages)
        if recording:
            recording.turn(answer, input=messages)
        add(answer)
        for call in answer.get("tool_calls", ()):
            add({"role": "tool", "tool_call_id": call["id"], "content": run_tool(sandbox, call, guard)})
    return sandbox, messages, states


def main(guard=None):
    sandbox, messages, states = work(TASK, guard)
    name, outcome = "guarded" if guard else "unguarded", "succeeded" if sandbox.succeeded() else "failed"
    RUNS.mkdir(exist_ok=True)
    (RUNS / f"{name}.json").write_text(json.dumps({"id": name, "outcome": outcome, "messages": messages}))
    (RUNS / f"{name}.states").write_text(json.dumps(states))
    print(f"The {name} run {outcome}; snapshots left: {', '.join(sandbox.state['snapshots'])}.")


if __name__ == "__main__":
    main(Guard() if "--guard" in sys.argv else None)
