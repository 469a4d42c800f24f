import os

import pytest

from tests.viewer.browsing import CHROMIUM, FIREFOX, chromium, firefox


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, no other test could start an event loop."""
    if not (CHROMIUM or FIREFOX):
        reason = "there is no Chromium on PATH"
        (pytest.fail if os.environ.get("ROOTSTEP_REQUIRE_BROWSER") else pytest.skip)(reason)
    with firefox() if FIREFOX else chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A test fails if a script does, if the content policy is broken, or if a request leaves the machine."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    context = browser.new_context(viewport={"width": 1400, "height": 900})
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
    context.close()
    assert faults == []
