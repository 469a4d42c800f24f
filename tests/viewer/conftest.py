import os
from contextlib import contextmanager

import pytest

from tests.viewer.browsing import CHROMIUM, FIREFOX, chromium, firefox

VIEWPORT = {"width": 1400, "height": 900}


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, no other test could start an event loop."""
    if not (CHROMIUM or FIREFOX):
        reason = "there is no Chromium on PATH"
        (pytest.fail if os.environ.get("ROOTSTEP_REQUIRE_BROWSER") else pytest.skip)(reason)
    with firefox() if FIREFOX else chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def window(browser):
    """Tests share it, since a window costs more than most of them. Its first tab holds it open."""
    context = browser.new_context(viewport=VIEWPORT)
    context.new_page()
    return context


@pytest.fixture
def page(window):
    with watched(window) as page:
        yield page
    window.set_offline(False)


@pytest.fixture
def lone_page(browser):
    """For a test that sets the clock, which is its window's for good."""
    with browser.new_context(viewport=VIEWPORT) as context, watched(context) as page:
        yield page


@contextmanager
def watched(context):
    """A test fails if a script does, if the content policy is broken, or if a request leaves the machine."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    page, faults = context.new_page(), []

    def check(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(request.url)

    def note(message):
        # Pages look out for their server, which a test may have stopped.
        if message.type == "error" and not ("/news" in message.location["url"] and "net::" in message.text):
            faults.append(message.text)

    page.on("request", check)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", note)
    yield page
    for tab in context.pages[1:]:
        tab.close()
    assert faults == []
