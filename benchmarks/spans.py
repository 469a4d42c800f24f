"""How fast spans are decoded, and how the time to build runs grows with the input."""

import json

from benchmarks.measuring import cpu_seconds
from rootstep.garbage import collect_rarely
from rootstep.readers.spans import Telemetry, build_runs, decode_json, decode_protobuf
from tests.spans.traces import Trace, booking, otlp_request
from tests.web.serving import as_protobuf


def many_runs(size: int):
    return [span for _ in range(size) for span in booking().spans]


def long_run(size: int):
    """Each request repeats a window of the history, so the input grows as the run does."""
    trace = Trace(dialect="langfuse")
    for row in range(size):
        trace.act("", "look", {"row": row % 7}, "full")
        del trace.history[2:-6]
    return trace.spans


def main() -> None:
    spans = many_runs(1000)
    text, binary = json.dumps(otlp_request(spans)), as_protobuf(spans)
    print(f"{len(spans)} spans of {len(text) // len(spans)} bytes, in spans per CPU second:")
    for name, work in {
        "json.loads alone": lambda: json.loads(text),
        "decode JSON": lambda: decode_json(json.loads(text)),
        "decode protobuf": lambda: decode_protobuf(binary),
        "build_runs": lambda: list(build_runs(Telemetry(spans), "")),
    }.items():
        print(f"  {name}: {len(spans) / cpu_seconds(work):,.0f}")
    for make in (many_runs, long_run):
        small, large = (
            cpu_seconds(lambda given=given: list(build_runs(Telemetry(given), "")))
            for given in (make(300), make(3000))
        )
        print(f"{make.__name__}: ten times the input takes {large / small:.1f} times as long")


if __name__ == "__main__":
    collect_rarely()  # As the command does.
    main()
