"""A secret in any field of any format reaches nothing that Rootstep prints, keeps or sends."""

import gzip
import html
import json
import re
import sqlite3
import threading
from contextlib import closing, suppress

import msgspec
import pytest
from click.testing import CliRunner
from starlette.testclient import TestClient

from rootstep.cli.main import main
from rootstep.store import Store
from rootstep.web.pages import Pages
from rootstep.web.viewer import viewer_app
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Workspace
from tests.judge.scripted import ScriptedModel
from tests.robustness.samples import SAMPLES, read, save

BODY = "Zq7xKw2Rj9Vb4Nf8Hs3Lm6Tc1Yd5Pg0Ue8Ai"
TOKEN = f"ghp_{BODY}"
PLANTINGS = {
    "alone": lambda text: TOKEN,
    "in a sentence": lambda text: f"{text} {TOKEN} was used",
    "by its name": lambda text: f"{text}\nDB_PASSWORD={BODY}",
    "wherever a cut may fall": lambda text: f"{text} " + f"{TOKEN} " * 120,
}


def leaks(content):
    """Any stretch of the secret counts, in any case: a reader may have cut or lowered it."""
    text = (content if isinstance(content, str) else content.decode("latin-1")).lower()
    return [part for at in range(0, len(BODY) - 5, 3) if (part := BODY[at : at + 6].lower()) in text]


def changed(value, change, key=None):
    """Each string, also in JSON that is itself a string, goes through `change` with its field's name."""
    if isinstance(value, dict):
        # In OTLP a value's name stands beside it.
        name = value.get("key") if isinstance(value.get("key"), str) else None
        name = name or (key if "stringValue" in value else None)
        return {k: changed(item, change, name if name and k != "key" else k) for k, item in value.items()}
    if isinstance(value, list):
        return [changed(item, change, key) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith(("{", "[")):
        with suppress(ValueError):
            return json.dumps(changed(json.loads(value), change, key))
    return change(value, key)


def fields_of(sample):
    names = set()
    changed(list(sample.files.values()), lambda text, key: names.add(key))
    return sorted(names, key=str)


def planted(sample, fields, plant):
    def change(text, key):
        return plant(text) if key in fields else text

    return {name: changed(records, change) for name, records in sample.files.items()}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_no_field_carries_a_secret_into_a_run_or_an_error(sample, tmp_path):
    replaced = 0
    for field in fields_of(sample):
        for way, plant in PLANTINGS.items():
            runs, errors = read(planted(sample, {field}, plant), tmp_path)
            content = msgspec.json.encode([runs, [str(error) for error in errors]])
            assert not leaks(content), (field, way)
            replaced += b"[token#1]" in content
    assert replaced


def with_secrets(sample):
    """In all the free text at once, so that the runs are still read as they were."""

    def change(text, _):
        return f"{text} {TOKEN}" if " " in text.strip() else text

    return {name: changed(records, change) for name, records in sample.files.items()}


@pytest.fixture
def model():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_no_output_holds_a_secret(tmp_path, monkeypatch, model, caplog):
    one_a_format = {sample.format: sample for sample in SAMPLES}.values()
    files = {f"{s.name}/{name}": records for s in one_a_format for name, records in with_secrets(s).items()}
    files["broken.jsonl"] = (
        f'{{"messages": [{{"role": "user", "content": "{TOKEN}"}}]}}\n{{{TOKEN}\n'.encode()
    )
    files["outcomes.csv"] = (
        f"file,outcome,message\nbroken.jsonl,failed,{TOKEN} expired\nx,{TOKEN},\n".encode()
    )
    files["records.jsonl"] = [
        {"run": "broken-1", "action": "a", "status": TOKEN, "text": TOKEN, "owner": TOKEN}
    ]
    save(files, tmp_path / "runs")
    (out := tmp_path / "out").mkdir()
    monkeypatch.chdir(out)
    monkeypatch.setenv("XDG_CACHE_HOME", str(out / "cache"))
    caplog.set_level("DEBUG")
    runs, sliced = "../runs --outcomes ../runs/outcomes.csv", "../runs/rootstep-slice-1"
    commands = [
        *(f"{command} {runs} --json" for command in ("show", "diagnose", "patterns", "guard", "fix")),
        f"show {runs} --full",
        f"diagnose {runs} --detail --html report.html",
        f"diagnose {runs} --detail --markdown",
        f"diagnose {sliced} --model compatible:scripted --base-url {model.url}/v1",
        f"coverage {runs} --full --records ../runs/records.jsonl --material {TOKEN}",
        f"coverage {runs} --json --records ../runs/records.jsonl",
        f"patterns {runs} --out patterns",
        f"compare {sliced} {sliced}",
        f"diff {sliced} ../runs/broken.jsonl --full",
        f"slice {sliced} -o slice.json",
        *(f"export {runs} --as {form} -o {form}.gz" for form in ("runs", "step-log", "otlp", "otlp-json")),
        f"ingest {runs} --store runs.db",
        f"label --store runs.db --run broken-1 --step 0 --note {TOKEN}",
        f"label ../runs/broken.jsonl --run broken-1 --step 0 --note {TOKEN}",
        "export --store runs.db --as labels",
    ]
    outputs = {}
    for command in commands:
        ended = CliRunner().invoke(main, command.split())
        assert ended.exit_code in (0, 3), (command, ended.stderr)
        outputs[command] = ended.output
    outputs |= {file: _unpacked(file) for file in out.rglob("*") if file.is_file()}
    outputs |= _pages(out / "runs.db")
    outputs |= {"log": caplog.text, "prompts": json.dumps([request.body for request in model.requests])}
    assert [name for name, content in outputs.items() if leaks(content)] == []
    assert all("[token#1]" in outputs[name] for name in (commands[0], "prompts"))
    assert any("cache" in file.parts for file in out.rglob("opinions.db"))
    assert leaks(CliRunner().invoke(main, [*commands[0].split(), "--no-redact"]).output)


def _unpacked(file):
    data = file.read_bytes()
    if file.suffix == ".gz":
        return gzip.decompress(data)
    if file.suffix != ".db" or file.name == "opinions.db":
        return data
    with Store(file) as store, closing(sqlite3.connect(file)) as connection:
        keys = [key for (key,) in connection.execute("SELECT key FROM runs")]
        return data + msgspec.json.encode(
            [(store.run(key), Workspace(store).diagnosed(key)[1]) for key in keys]
        )


def _pages(path):
    with Store(path) as store:
        client = TestClient(viewer_app(Pages(Review(Workspace(store)))))
        listing = client.get("/runs").text
        runs = {html.unescape(address) for address in re.findall(r'href="(/runs/[^"#?]*)', listing)}
        addresses = ["/runs", "/patterns", "/review", *runs, *(f"{run}/coverage" for run in runs)]
        assert len(runs) > 10
        return {address: client.get(address).raise_for_status().text for address in addresses}
