"""How the cost of a diagnosis grows: each shape at one size and at ten times that. The target is 12 times.

It is measured from the file's bytes to the diagnoses, as `rootstep diagnose --jobs 1` makes them.
"""

import json
import multiprocessing
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.shapes import AWKWARD, FORMATS, ORDINARY, acts
from rootstep.garbage import collect_rarely
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.workspace import Manner, Workspace
from tests.spans.traces import Trace, otlp_request

_TRIES = 4


def diagnose(path: Path) -> None:
    inputs = Inputs.of(path, outcome="failed")
    collect_rarely()  # As the command does.
    with Workspace.open(inputs, Manner(jobs=1)) as workspace:
        warnings = [warning for _, found in workspace.map(lambda _, d: d.warnings) for warning in found]
    if faults := warnings + inputs.tally.errors:
        raise RuntimeError(f"a run was not diagnosed in full, so its cost says nothing: {faults[0]}")


def seconds(path: Path) -> float:
    started = time.process_time()
    diagnose(path)
    return time.process_time() - started


def peak_megabytes(path: Path) -> float:
    tracemalloc.start()
    diagnose(path)
    return tracemalloc.get_traced_memory()[1] / 1e6


def afresh(measure: Callable[[Path], float], paths: list[Path], warm_up: Path) -> list[float]:
    """Each in a process of its own, so that no try finds its words remembered from the last."""
    with multiprocessing.Pool(None, diagnose, [warm_up], maxtasksperchild=1) as pool:
        return pool.map(measure, paths, chunksize=1)


def shapes() -> Iterator[tuple[str, list[list[object]]]]:
    """Each shape's name, and the lines of its file at both sizes."""
    for format, write in FORMATS.items():
        for name, runs in ORDINARY.items():
            yield f"{format}: {name}", [[*map(write, runs(scale))] for scale in (1, 10)]
    for name, messages in AWKWARD.items():
        yield f"chat: {name}", [[{"messages": messages(scale)}] for scale in (1, 10)]


def save(path: Path, lines: list[object]) -> Path:
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def otlp_folder(folder: Path, files: int) -> Path:
    folder.mkdir()
    for number in range(files):
        trace = Trace(f"Find order {number}.").act("", "find", {"order": number}, "sent").say("It was sent.")
        save(folder / f"{number}.json", [otlp_request(trace.spans)])
    return folder


def report(name: str, large: Path, small: Path, warm_up: Path) -> None:
    times = afresh(seconds, [large, small] * _TRIES, warm_up)
    large_s, small_s = min(times[::2]), min(times[1::2])
    large_mb, small_mb = afresh(peak_megabytes, [large, small], warm_up)
    size = sum(path.stat().st_size for path in (large.iterdir() if large.is_dir() else [large]))
    sizes = f"{size / 1e6:6.1f} MB{large_s:7.2f} s{large_mb:6.0f} MB"
    print(f"{name:40}{sizes}{large_s / small_s:9.1f}{large_mb / small_mb:10.1f}", flush=True)


def main() -> None:
    print(f"{'ten times the':40}{'file':>9}{'CPU':>9}{'memory':>9}{'CPU x':>9}{'memory x':>10}")
    with TemporaryDirectory() as folder:
        tiny = acts(10, 100, lambda n: [n])
        for format, write in FORMATS.items():
            diagnose(save(Path(folder, format), [write(tiny)]))
        warm_up = Path(folder, "chat")
        for name, (few, many) in shapes():
            report(name, save(Path(folder, "large"), many), save(Path(folder, "small"), few), warm_up)
        folders = otlp_folder(Path(folder, "4000"), 4000), otlp_folder(Path(folder, "400"), 400)
        report("otlp: files in a folder", *folders, otlp_folder(Path(folder, "2"), 2))


if __name__ == "__main__":
    main()
