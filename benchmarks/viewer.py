"""How long pages take to open in Chromium: a 10,000-step run and a 100,000-run list, beside small ones."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any, NamedTuple

import uvicorn

from benchmarks.measuring import skip
from benchmarks.store import fill
from rootstep.reports.html.addresses import Served
from rootstep.store import Store
from rootstep.web.pages import Pages
from rootstep.web.security import Protected
from rootstep.web.server import listen
from rootstep.web.viewer import viewer_app
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Workspace
from tests.viewer.browsing import CHROMIUM, chromium
from tests.viewer.samples import long_payout

REPEATS = 5
SETTLE_MS = 500
PAINTED = "document.fonts.ready.then(() => new Promise((go) => requestAnimationFrame(() => setTimeout(go))))"


class Seconds(NamedTuple):
    clock: float
    server: float
    """CPU time."""
    browser: float
    """CPU time of all its processes. With the server's, it bounds the wait on an idle machine."""


@contextmanager
def serving(store: Store) -> Iterator[str]:
    """In this process, so that its CPU time can be read."""
    listener = listen("127.0.0.1", 0)
    server = uvicorn.Server(
        uvicorn.Config(
            Protected(viewer_app(Pages(Review(Workspace(store)))), listener.access), log_level="error"
        )
    )
    thread = threading.Thread(target=server.run, args=[[listener.socket]])
    thread.start()
    try:
        yield listener.url
    finally:
        server.should_exit = True
        thread.join()


class Tab:
    """One that is open already, so that the browser's own start is not counted. It caches nothing."""

    def __init__(self, browser: Any) -> None:
        self._system, self._page = browser.new_browser_cdp_session(), browser.new_page()
        session = self._page.context.new_cdp_session(self._page)
        session.send("Network.enable")
        session.send("Network.setCacheDisabled", {"cacheDisabled": True})

    def open(self, address: str) -> Seconds:
        """From the request to the painted page."""
        self._page.wait_for_timeout(SETTLE_MS)
        before, server, clock = self._cpu(), time.process_time(), time.perf_counter()
        assert self._page.goto(address).ok
        self._page.evaluate(PAINTED)
        clock, server = time.perf_counter() - clock, time.process_time() - server
        return Seconds(clock, server, sum(cpu - before.get(id, 0) for id, cpu in self._cpu().items()))

    def _cpu(self) -> dict[int, float]:
        processes = self._system.send("SystemInfo.getProcessInfo")["processInfo"]
        return {process["id"]: process["cpuTime"] for process in processes}


def measure(tab: Tab, runs: int, steps: int) -> dict[str, Seconds]:
    with Store(None) as store:
        fill(store, runs - 1)
        [key] = store.add([long_payout(steps)])
        Workspace(store).refresh()
        run = Served().of(store.summaries.get(key))
        paths = {
            "run": run,
            "run, searched": f"{run}?q=timesheets",
            "list": "/runs",
            "list, searched and sorted": "/runs?q=lamp+47&sort=id",
        }
        with serving(store) as viewer:
            tries = {name: [tab.open(viewer + p) for _ in range(REPEATS)] for name, p in paths.items()}
    return {name: Seconds(*map(median, zip(*each, strict=True))) for name, each in tries.items()}


def main() -> None:
    if CHROMIUM is None:
        skip("there is no Chromium on PATH")
    with chromium() as browser:
        tab = Tab(browser)
        small, large = measure(tab, 1000, 101), measure(tab, 100_000, 10_001)
    print(f"Opening pages of a 10,000-step run among 100,000 runs, median of {REPEATS}:")
    for name, (clock, server, browser) in large.items():
        ratio = (server + browser) / (small[name].server + small[name].browser)
        cpu = f"CPU {server:.2f} s in the server and {browser:.2f} s in the browser"
        print(f"  {name}: {clock:.2f} s on the clock; {cpu} ({ratio:.1f} times that at a hundredth the size)")


if __name__ == "__main__":
    main()
