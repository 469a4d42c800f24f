"""OTLP/HTTP for traces and logs. A request is acknowledged only once it is on disk."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from rootstep.store.inbox import Inbox
from rootstep.store.packing import StoreError
from rootstep.web.receiver_protocol import MAX_BYTES, SIGNALS, TOO_LARGE, Export, Refusal, Signal
from rootstep.web.receiver_upkeep import RunMaker
from rootstep.workspace.workspace import Workspace

_THREADS = 2
"""One decodes while the other waits for the disk."""
_MOST_HELD_BYTES = 2 * MAX_BYTES
_MOST_BACKLOG = 500_000
"""Spans and log records that are stored and in no run yet."""
_UPLOAD_S = 60
_QUEUE_S = 3
"""Stock exporters give up after ten seconds. They must hear that they should try again before that."""


class Receiver:
    """Its `routes` take spans. Within its `with` block, they become diagnosed runs in the background."""

    def __init__(self, workspace: Workspace, warn: Callable[[str], None]) -> None:
        self.routes = [
            Route(f"/v1/{name}", partial(self._export, name), methods=["POST"]) for name in SIGNALS
        ]
        self._inbox = Inbox(workspace.store)
        self._upkeep = RunMaker(workspace, self._inbox, warn)
        self._threads = ThreadPoolExecutor(_THREADS, "receiver")
        self._held_bytes = 0

    def __enter__(self) -> Self:
        self._upkeep.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown()
        self._upkeep.stop()

    async def _export(self, signal: Signal, request: Request) -> Response:
        export = Export(signal, request.headers)
        body = bytearray()
        try:
            await self._take_body(request, body)
            deadline = time.monotonic() + _QUEUE_S
            return await asyncio.wrap_future(self._threads.submit(self._keep, export, body, deadline))
        except Refusal as refusal:
            return export.refuse(refusal)
        finally:
            self._held_bytes -= len(body)

    async def _take_body(self, request: Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(_UPLOAD_S):
                async for chunk in request.stream():
                    body += chunk
                    self._held_bytes += len(chunk)
                    if len(body) > MAX_BYTES:
                        raise Refusal(413, TOO_LARGE)
                    if self._held_bytes > _MOST_HELD_BYTES:
                        raise Refusal(503, "too much is being sent at once")
        except (TimeoutError, ClientDisconnect) as error:
            raise Refusal(503, "the request did not arrive whole") from error

    def _keep(self, export: Export, body: bytearray, deadline: float) -> Response:
        if time.monotonic() > deadline or self._upkeep.backlog > _MOST_BACKLOG:
            raise Refusal(503, "spans are coming faster than they can be taken")
        telemetry = export.decode(bytes(body))
        try:
            self._inbox.receive(telemetry)
        except RecursionError as error:
            raise Refusal(400, "an attribute is nested too deeply") from error
        except StoreError as error:
            self._upkeep.complain(str(error))
            raise Refusal(503, error.cause) from error
        self._upkeep.wake()
        return export.accept(telemetry.rejected)
