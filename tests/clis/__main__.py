"""Makes the logs in tests/clis/logs again, with the real CLIs. It needs Node 22.19 or newer."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.clis.model import serve
from tests.clis.programs import PROGRAMS
from tests.clis.running import run
from tests.clis.scenarios import ERRAND, FILES, FOLLOW_UP, TASK, scenarios
from tests.clis.scrubbing import Scrubber

LOGS = Path(__file__).parent / "logs"


def record(name, title, scenario, installed, home):
    program, folder = PROGRAMS[name], LOGS / name / title
    (home / "project").mkdir()
    for file, content in FILES.items():
        (home / "project" / file).write_text(content)
    with serve({TASK: scenario.replies, ERRAND: scenario.errand}) as server:
        waiting = home / "project/waiting" if title == "interrupt" else None
        stream = run(program, server, installed, home, TASK, scenario.flags, waiting)
        if scenario.follow_up:
            flags = scenario.follow_up.replace("$SESSION", re.search(r"[0-9a-f-]{36}", stream)[0])
            run(program, server, installed, home, FOLLOW_UP, f"{program.flags} {flags}")
    scrubber = Scrubber(home, installed, [body for _, body in server.requests])
    shutil.rmtree(folder, ignore_errors=True)
    base = home / program.logs.partition("*")[0]
    texts = {Path("session") / path.relative_to(base): path.read_text() for path in home.glob(program.logs)}
    assert texts, f"{name} wrote no log:\n{(home / 'stderr').read_text()}"
    if program.streams and not scenario.follow_up:
        texts[Path("stream.jsonl")] = stream
    for path, text in texts.items():
        kept = folder / scrubber.without_paths(str(path))
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(scrubber.log(text), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installed", type=Path, help="the folder that holds the CLIs' node_modules")
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--install", action="store_true", help="first install the newest of each from npm")
    options = parser.parse_args()
    installed = options.installed.absolute()
    if options.install:
        packages = [f"{PROGRAMS[name].package}@latest" for name in options.names]
        subprocess.run(["npm", "install", "--no-audit", "--prefix", installed, *packages], check=True)
    for name in options.names:
        for title, scenario in scenarios(name).items():
            print(name, title, flush=True)
            with tempfile.TemporaryDirectory() as home:
                record(name, title, scenario, installed, Path(home).resolve())
        package = json.loads(
            (installed / "node_modules" / PROGRAMS[name].package / "package.json").read_text()
        )
        (LOGS / name / "VERSION").write_text(package["version"] + "\n")


main()
