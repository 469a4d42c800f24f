"""Spans a second through `rootstep serve`, beside a bare decode and insert of the same requests."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from msgspec.structs import replace
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.measuring import children_cpu_seconds
from rootstep.store import Store
from rootstep.store.assembly import backlog
from rootstep.store.store import batched
from rootstep.workspace.workspace import Workspace
from tests.spans.traces import Trace
from tests.web.serving import PROTOBUF, as_protobuf, serving, wait_until

RUNS = 5000
SPANS_A_REQUEST = 512
"""As the stock exporters batch them."""
USAGE = {
    "gen_ai.request.model": "scripted",
    "gen_ai.usage.input_tokens": 410,
    "gen_ai.usage.output_tokens": 32,
}


def agent_run(number: int) -> list:
    """Ten spans, in the order in which they end: a root, five model requests and four tool calls."""
    trace = Trace(f"Refund order {70_000 + number}, and tell customer C-{number} when the money will arrive.")
    for tool in ("get_order", "get_policy", "get_payment", "refund"):
        answer = f"order {70_000 + number}: {tool} ok, amount {number % 90}.50, paid by card"
        answer += (
            ". Delivered to the front door on Monday, signed for, and returned unopened on Thursday." * 4
        )
        trace.act("", tool, {"order": 70_000 + number}, answer)
    root, *others = trace.say(f"I refunded {number % 90}.50.").spans
    return [*(replace(s, attributes=s.attributes | USAGE) if s.name == "chat" else s for s in others), root]


def bare(requests: list[bytes], path: Path) -> float:
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE spans (trace, span, body)")
        start = time.perf_counter()
        for request in requests:
            spans = TracesData.FromString(request).resource_spans[0].scope_spans[0].spans
            with database:
                rows = ((span.trace_id, span.span_id, span.SerializeToString()) for span in spans)
                database.executemany("INSERT INTO spans VALUES (?, ?, ?)", rows)
        return time.perf_counter() - start


def received(warm_up: bytes, requests: list[bytes], path: Path) -> dict[str, float]:
    with (
        serving(path) as server,
        httpx.Client(headers=PROTOBUF, trust_env=False) as client,
        Store(path) as store,
    ):
        client.post(f"{server.url}/v1/traces", content=warm_up).raise_for_status()
        wait_until(lambda: not backlog(store) and not Workspace(store).planner.stale(1))
        start = time.perf_counter()
        for request in requests:
            client.post(f"{server.url}/v1/traces", content=request).raise_for_status()
        seconds = {"on disk, where --store reads them": time.perf_counter() - start}
        wait_until(lambda: store.summaries.count() == RUNS + 1 and not backlog(store), 300)
        seconds["listed as runs"] = time.perf_counter() - start
        wait_until(lambda: not Workspace(store).planner.stale(1), 300)
        seconds["diagnosed"] = time.perf_counter() - start
    return seconds


def main() -> None:
    spans = [span for number in range(RUNS) for span in agent_run(number)]
    requests = [as_protobuf(batch) for batch in batched(spans, SPANS_A_REQUEST)]
    with TemporaryDirectory() as folder:
        baseline = bare(requests, Path(folder, "bare.db"))
        seconds = received(as_protobuf(agent_run(RUNS)), requests, Path(folder, "runs.db"))
    size = sum(map(len, requests)) // len(spans)
    print(
        f"{len(spans):,} spans of {size:,} bytes on {os.cpu_count()} cores, in spans a second of wall time:"
    )
    print(f"  bare decode and insert: {len(spans) / baseline:,.0f}")
    for stage, taken in seconds.items():
        print(f"  {stage}: {len(spans) / taken:,.0f} ({taken / baseline:.1f} times as long)")
    # Unlike wall time, this hardly depends on what else the machine is doing.
    server_s = children_cpu_seconds()
    print(f"The server and its workers used {server_s / len(spans) * 1e6:.0f} µs of CPU time a span in all.")


if __name__ == "__main__":
    main()
