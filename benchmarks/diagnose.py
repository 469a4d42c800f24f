"""The whole `rootstep diagnose --json` process, beside agentdebugx and beside merely parsing the same JSON.

All three read the same files and print a line for each run. Rootstep has its defaults: redaction, twins and
every core. agentdebugx has no parallel mode, so the CPU times are given too.
"""

import json
import sys
from collections.abc import Iterable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import rootstep
from benchmarks import baselines
from benchmarks.measuring import Command, Cost, process_cost, rootstep_command, shared, skip
from benchmarks.shapes import long_run
from rootstep.replay.messages import as_messages
from rootstep.workspace.workers import all_cores

ROUNDS = 3


def as_chat_files(runs: Iterable[rootstep.Run], folder: Path) -> Path:
    """Plain chat is the format that both tools read."""
    folder.mkdir()
    for number, run in enumerate(runs):
        chat = {"id": run.id, "outcome": run.outcome, "messages": as_messages(run)}
        (folder / f"{number}.json").write_text(json.dumps(chat))
    return folder


def best_costs(commands: list[Command], rounds: int) -> list[Cost]:
    """They take turns, so that a busy moment weighs on all alike."""
    taken = [[process_cost(command) for command in commands] for _ in range(rounds)]
    return [min(costs) for costs in zip(*taken, strict=True)]


def compare(title: str, folder: Path, *, rounds: int = ROUNDS, memory: bool = False) -> None:
    commands = {
        "rootstep": rootstep_command("diagnose", folder, "--json"),
        "agentdebugx": [sys.executable, baselines.__file__, "agentdebugx", folder],
        "parsing alone": [sys.executable, baselines.__file__, "parse", folder],
    }
    ours, *_ = costs = best_costs(list(commands.values()), rounds)
    (runs,) = {cost.output.count(b"\n") for cost in costs}
    megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    print(f"{title}: {runs:,} in {megabytes:.1f} MB")
    for (name, command), cost in zip(commands.items(), costs, strict=True):
        line = f"  {name:14}{cost.wall_s:6.2f} s,{cost.cpu_s:6.2f} s of CPU"
        if memory:
            line += f",{process_cost(command, watch_memory=True).peak_mb:4.0f} MB at the peak"
        if cost is not ours:
            line += f"; rootstep takes {ours.wall_s / cost.wall_s:.2f}x the time"
            line += f" and {ours.cpu_s / cost.cpu_s:.2f}x the CPU"
        print(line)


def main() -> None:
    helping, python = best_costs([rootstep_command("--help"), [sys.executable, "-c", ""]], 10)
    print(f"rootstep --help: {helping.wall_s * 1000:.0f} ms (target: 150),", end=" ")
    print(f"of which Python's own start is {python.wall_s * 1000:.0f} ms")
    if find_spec("agentdebug") is None:
        skip("agentdebugx is not installed; `make bench` installs it")
    print(f"Beside agentdebugx {version('agentdebugx')}, on {all_cores()} cores:")
    with TemporaryDirectory() as temporary:
        longest = Path(temporary, "longest")
        longest.mkdir()
        (longest / "run.json").write_text(json.dumps({"outcome": "failed", "messages": long_run(10_000)}))
        compare("Generated runs of 10,000 steps", longest, memory=True)
        runs = [
            run for name in ("labelled", "coding-unlabelled") for run in rootstep.read(shared(f"runs/{name}"))
        ]
        middling = sorted(runs, key=lambda run: len(run.steps))[len(runs) // 2]
        compare("Real runs of the median length", as_chat_files([middling], Path(temporary, "one")))
        compare("Coding, web and other real runs", as_chat_files(runs, Path(temporary, "chat")))
    compare("tau2-bench runs, gzipped", shared("runs/tau2"), rounds=2)


if __name__ == "__main__":
    main()
