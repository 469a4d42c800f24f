"""Each page's examples run, in order, in a folder that holds only the project's own example runs.

`sh`, `console` and `python` blocks are run. A `py` block is a fragment, and is only compiled. A `text`
block is a synopsis, which `test_references.py` checks, or else output, in which `...` stands for any text.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
import tomllib
from pathlib import Path

import pytest

from rootstep.redaction import Redactor
from rootstep.settings import RedactionSettings, load_settings
from tests.compatibility.calling import labelled_copies
from tests.docs.manual import PAGES, PROJECT, blocks
from tests.judge.scripted import ScriptedModel
from tests.robustness.samples import SAMPLES, encoded

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the examples are written for a POSIX shell")

EXAMPLES = "src/rootstep/examples"
NOT_RUN = re.compile(
    r"^(make|pip|export|dask|curl|llama-server|claude|codex|python -m (benchmarks|tests))\b|(?<!! )\bpytest\b"
    r"|^rootstep (pull|push)\b| --(cluster|semantic|embedder)\b| DATA/"
)
"""What installs something, or needs a service or other people's data."""
SERVER = re.compile(r"rootstep (view|serve)\b")
LOCAL_MODEL = "http://localhost:11434"


class Reader:
    """Someone who follows one page."""

    def __init__(self, folder, model_url):
        self.folder, self.model_url, self.seen = folder, model_url, ""
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self.env = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(folder / ".cache"), "COLUMNS": "200"}
        for name in [name for name in self.env if name.endswith("_API_KEY")]:
            del self.env[name]

    def call(self, *command, input=""):
        ended = subprocess.run(
            command, cwd=self.folder, env=self.env, input=input, capture_output=True, encoding="utf-8"
        )
        assert ended.returncode == 0, (command, ended.stderr)
        self.seen += ended.stdout
        return ended.stdout

    def python(self, code):
        self.call(sys.executable, "-W", "error::UserWarning", "-c", code.replace(LOCAL_MODEL, self.model_url))

    def type(self, line):
        if line.startswith("cd "):
            self.folder /= line.removeprefix("cd ")
        elif not NOT_RUN.search(line):
            line = re.sub(r" +# .*", "", line).replace(LOCAL_MODEL, self.model_url)
            if " --model " in line and " --base-url " not in line and "command:" not in line:
                line += f" --base-url {self.model_url}"
            self.start(line) if SERVER.match(line) else self.call("bash", "-c", line, input="q\n")

    def start(self, line):
        command = ["bash", "-c", f"exec {line} --port 0"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE) as server:
            try:
                assert b"http://127.0.0.1:" in server.stdout.readline(), line
            finally:
                server.terminate()

    def compare(self, sample):
        if re.search(r"\[\w+#\d]", sample):
            with_secret = re.sub(r"\[\w+#\d]", "Tr0ub4dor-3x", sample)
            assert Redactor(RedactionSettings()).text(with_secret) == sample
            return
        rest = " ".join((self.seen or self.call("bash", "-c", "rootstep demo")).split())
        for line in filter(None, (" ".join(line.split()) for line in sample.splitlines())):
            found = re.search(".{0,200}?".join(map(re.escape, line.split("..."))), rest)
            assert found, f"the page shows `{line}`, but the output goes on with `{rest[:1500]}`"
            rest = rest[found.end() :]


@pytest.fixture
def reader(tmp_path):
    for name in ("examples", EXAMPLES):
        shutil.copytree(PROJECT / name, tmp_path / name, ignore=shutil.ignore_patterns("runs"))
    with ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, args=(0.01,), daemon=True).start()
        yield Reader(tmp_path, model.url)
        model.shutdown()


def give_own_files(reader, code):
    """The files that a page takes its reader to have already."""
    folder = reader.folder
    for name in {"runs", *re.findall(r"\bruns/(?:main|branch)\b", code)}:
        shutil.copytree(PROJECT / EXAMPLES, folder / name, dirs_exist_ok=True)
    if "traces.jsonl" in code:
        records, *_ = next(sample for sample in SAMPLES if sample.format == "otlp").files.values()
        (folder / "traces.jsonl").write_bytes(encoded(records))
    if " labels.jsonl" in code:
        with contextlib.chdir(folder):
            Path(labelled_copies()).rename("labels.jsonl")
    if "--store runs.db" in code and "rootstep ingest" not in code:
        reader.call("bash", "-c", "rootstep ingest runs --store runs.db")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, reader):
    give_own_files(reader, "".join(block.code for block in blocks(page)))
    for block in blocks(page):
        if block.language in ("sh", "console"):
            for line in block.commands:
                reader.type(line)
        elif block.language == "python":
            reader.python(block.code)
        elif block.language == "py":
            compile(block.code, page.name, "exec")
        elif block.language == "json":
            json.loads(block.code)
        elif block.language == "toml" and "project" not in tomllib.loads(block.code):
            (reader.folder / "shown.toml").write_text(block.code, encoding="utf-8")
            Redactor(load_settings(reader.folder / "shown.toml").redaction)
            reader.call("bash", "-c", "rootstep diagnose runs --config shown.toml > /dev/null")
        elif block.language != "toml":
            assert block.language == "text"
            if not block.code.startswith(("rootstep ", "export ")):
                reader.compare(block.code)


def test_the_example_plugins_work_once_installed(reader):
    def example(page, word):
        return next(block.code for block in blocks(PROJECT / "docs" / page) if word in block.code)

    def entry_points(page):
        groups = tomllib.loads(example(page, "entry-points"))["project"]["entry-points"]
        ((group, entries),) = groups.items()
        return f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())

    call = {"id": "c", "function": {"name": "write_file", "arguments": '{"path": "orders_prod"}'}}
    files = {
        "site/acme/production_write.py": example("architecture.md", "class ProductionWrite"),
        "site/acme/reader.py": example("architecture.md", "def recognises"),
        "site/my_package/helpdesk.py": example("sources.md", "def recognises"),
        "site/acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n",
        "site/acme-1.dist-info/entry_points.txt": entry_points("architecture.md")
        + entry_points("sources.md")
        + "acme = acme.reader\n",
        "in/a.json": json.dumps({"acme_version": 1, "id": "a", "turns": [{"role": "user", "text": "Hi"}]}),
        "in/b.json": json.dumps({"ticket": 7, "thread": [{"role": "assistant", "tool_calls": [call]}]}),
    }
    for name, text in files.items():
        (reader.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (reader.folder / name).write_text(text, encoding="utf-8")
    printed = reader.call("bash", "-c", "PYTHONPATH=site rootstep diagnose in --outcome failed --json")
    first, second = map(json.loads, printed.splitlines())
    assert (first["run"], second["run"]) == ("a", "7")
    assert "production-write" in [error["kind"] for error in second["errors"]]
    assert "_prod" in reader.call("bash", "-c", "PYTHONPATH=site rootstep explain production-write")
