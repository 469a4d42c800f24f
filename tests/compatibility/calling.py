"""Calls of the command, in the working folder."""

import json
import shlex
import shutil
from pathlib import Path

from click.testing import CliRunner

from rootstep.cli.demo import EXAMPLES
from rootstep.cli.main import main

PROJECT = Path(__file__).parents[2]
WRITTEN = Path(__file__).with_name("written")
READINGS = {
    "store": "show --store runs.db --json",
    "store-labels": "export --store runs.db --as labels",
    "recording": "show recording.jsonl --json",
    "export": "show export.jsonl --json",
    "slice": "show slice.json --json",
}
"""What each release printed for these is kept beside its files."""
HEADLINE, SOURCE, PATTERN = "it chose another size", "https://traces.example", r"ACME-\d+"
"""Of the opinion and the redaction that a store keeps, from 0.2.0 on."""


def call(command):
    ended = CliRunner().invoke(main, shlex.split(command))
    assert ended.exit_code == 0, (command, ended.stderr)
    return ended.stdout


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def labelled_copies():
    """A labels file with enough tasks to train on."""
    Path("copies").mkdir()
    rows = []
    for copy in range(3):
        for name, step in (("payout.json", 12), ("exchange-trial-1.json", 8)):
            file = shutil.copy(EXAMPLES / name, f"copies/{copy}-{name}")
            rows.append(json.dumps({"file": file, "step": step, "task": file}))
    Path("labels-of-copies.jsonl").write_text("\n".join(rows), encoding="utf-8")
    return "labels-of-copies.jsonl"
