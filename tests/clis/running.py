"""Runs a coding CLI with an empty environment and a home folder of its own, against the scripted model."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path


def run(program, server, installed, home, prompt, flags=None, interrupt_when=None):
    """The CLI's standard output. It works in `home`/project, and gets SIGINT once `interrupt_when` exists."""
    project = home / "project"
    project.mkdir(parents=True, exist_ok=True)
    for name, content in program.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (home / name).write_text(text.replace("$URL", server.url))
    folders = [installed / "node_modules/.bin", Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
    environment = {
        "PATH": os.pathsep.join(map(str, folders)),
        "HOME": str(home),
        "SHELL": "/bin/bash",
        "DO_NOT_TRACK": "1",
        # A request for any other host comes to the scripted server, which refuses it.
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), server.url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
        "PROMPT": prompt,
        "URL": server.url,
        "FLAGS": program.flags if flags is None else flags,
        **{name: value.replace("$URL", server.url) for name, value in program.environment.items()},
    }
    with (home / "stdout").open("w") as stdout, (home / "stderr").open("w") as stderr:
        process = subprocess.Popen(
            ["/bin/bash", "-c", program.command],
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        if interrupt_when:
            deadline = time.monotonic() + 120
            while not interrupt_when.exists() and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.5)
            os.killpg(process.pid, signal.SIGINT)
        process.wait(180)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return (home / "stdout").read_text()
