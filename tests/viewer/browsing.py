"""A real `rootstep view` on loopback, and the system's Chromium, or Firefox, to look at it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import urlopen

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FIREFOX = os.environ.get("ROOTSTEP_FIREFOX")
"""The path of a Firefox in which to run the tests instead."""
RUN_LINKS = ".runs tbody .name:first-child a"
STEPS = ".step[data-number]:visible"
# Chromium would otherwise call home as it starts.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@contextmanager
def firefox():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # With no names to look up, it cannot call home.
        offline = {"network.dns.disabled": True}
        yield playwright.firefox.launch(
            channel="moz-firefox", executable_path=FIREFOX, firefox_user_prefs=offline
        )


@contextmanager
def viewing(*arguments, folder=None):
    command = [sys.executable, "-m", "rootstep", "view", "--port", "0", "--no-open", *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://[^/]+", process.stdout.readline())
            assert address, "the viewer did not start"
            yield address[0]
        finally:
            process.terminate()


def open_run(page, viewer, words):
    """Goes to the one run that a search finds."""
    with urlopen(f"{viewer}/runs?{urlencode({'q': words})}") as listed:
        [path] = re.findall(r'href="(/runs/[^"]+)', listed.read().decode())
    page.goto(viewer + path)


def step(page, number):
    return page.locator(f'.run:visible .step[data-number="{number}"]')


def answer(page, keys):
    """Types once the labelling bar takes answers."""
    page.wait_for_load_state()
    page.get_by_role("button", name="No fault").hover()
    page.keyboard.type(keys)
