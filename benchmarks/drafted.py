"""Scores checks that a model drafted with `rootstep fix`, on tau2-bench runs that it never saw.

    python -m benchmarks.drafted                     score the checks in drafted/
    python -m benchmarks.drafted DOMAIN FOLDER       draft them anew, through the file relay in FOLDER

They are drafted from one agent's runs on the tasks with even ids. They are scored, with no model and no
twins, on the other agents' runs of the tasks with odd ids. Drafting is run again until every prompt has its
reply.
"""

import json
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import msgspec

import rootstep
from benchmarks.measuring import shared
from rootstep.guard import rehearse
from rootstep.readers.formats import exported
from rootstep.reports.fix import as_toml
from rootstep.settings import Check, Settings, load_settings

HERE = Path(__file__).parent
TEACHER, PATTERNS = "gpt41", 8


def runs_of(file: Path, parity: int) -> list[rootstep.Run]:
    return [run for run in rootstep.read(file) if int(run.task_id or 0) % 2 == parity]


def draft(domain: str, folder: Path) -> None:
    if not (runs := folder / "runs.jsonl").exists():
        taught = runs_of(shared("runs") / "tau2" / f"{domain}_{TEACHER}.json.gz", 0)
        runs.write_bytes(msgspec.json.Encoder().encode_lines(map(exported.write, taught)))
    relay = shlex.join([sys.executable, str(HERE / "relay.py"), str(folder)])
    command = [
        sys.executable,
        "-m",
        "rootstep",
        "fix",
        str(runs),
        "--json",
        "--top",
        str(PATTERNS),
        "-j",
        "1",
    ]
    printed = subprocess.run(
        [*command, "--model", f"command:{relay}"], stdout=subprocess.PIPE, check=True
    ).stdout
    drafts = filter(None, (json.loads(line)["draft"] for line in printed.splitlines()))
    checks = {tried["check"]["name"]: tried["check"] for one in drafts for tried in one["checks"]}
    tables = (as_toml(msgspec.convert(check, Check)) for check in checks.values())
    (HERE / "drafted").mkdir(exist_ok=True)
    (HERE / "drafted" / f"{domain}.toml").write_text("\n\n".join(tables) + "\n", encoding="utf-8")


def score(domain: str) -> None:
    settings = load_settings(HERE / "drafted" / f"{domain}.toml")
    names, counts = {check.name for check in settings.checks}, Counter[tuple[str, str]]()
    for file in sorted((shared("runs") / "tau2").glob(f"{domain}_*")):
        for run in runs_of(file, 1) if file.name != f"{domain}_{TEACHER}.json.gz" else ():
            diagnosis = rootstep.diagnose(run, settings=settings)
            fired = any(finding.kind in names for error in diagnosis.errors for finding in error.findings)
            open_ = not fired and any(held.kind in names for held in diagnosis.withheld)
            built_in = any(rehearse(run, Settings()))
            ways = {
                "runs": True,
                "built-in alone": built_in,
                "drafted alone": fired,
                "both": fired or built_in,
            }
            counts.update((way, run.outcome) for way, hit in (ways | {"unverifiable": open_}).items() if hit)
    failed, succeeded = counts["runs", "failed"], counts["runs", "succeeded"]
    print(f"{domain}, {len(names)} checks: of {failed} failures, and of {succeeded} successes")
    for way in ("built-in alone", "drafted alone", "both", "unverifiable"):
        caught, held = counts[way, "failed"], counts[way, "succeeded"]
        print(f"  {way:16}{caught:5} ({caught / failed:.1%}){held:5} ({held / succeeded:.1%})")


def main() -> None:
    if sys.argv[1:]:
        draft(sys.argv[1], Path(sys.argv[2]))
    else:
        for domain in ("airline", "retail"):
            score(domain)


if __name__ == "__main__":
    main()
