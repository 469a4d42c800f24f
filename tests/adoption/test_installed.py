"""Rootstep as a new user gets it: installed without extras, away from the checkout."""

import html
import json
import re
import shutil
import socket
import subprocess
import sysconfig
import tomllib
import zipfile
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest

from tests.docs.manual import blocks
from tests.robustness.samples import SAMPLES, save

PROJECT = Path(__file__).parents[2]
UV = shutil.which("uv", path=sysconfig.get_path("scripts"))
SCRIPTS = Path(sysconfig.get_path("scripts")).name
CORE_MB = 30

NEEDS = {
    "rootstep diagnose runs --model compatible:m --base-url http://127.0.0.1:PORT --no-cache": "judge",
    "rootstep eval labels.jsonl --model compatible:m --base-url http://127.0.0.1:PORT --no-cache": "judge",
    "rootstep backtest runs --config checks.toml": "checks",
    "rootstep fix runs --model command:false": "checks",
    "rootstep train labels.jsonl --out weights.json": "train",
    "rootstep eval labels.jsonl --cross-validate": "train",
    "rootstep mcp": "mcp",
    "rootstep patterns runs --semantic": "semantic",
    "rootstep compare runs runs --embedder runs": "semantic",
    "rootstep diagnose runs --cluster tcp://127.0.0.1:PORT": "cluster",
    **{
        f"rootstep {command} --url http://127.0.0.1:PORT": name
        for name in ("langfuse", "langsmith", "mlflow")
        for command in (f"pull {name} --store runs.db", f"push {name} {name}")
    },
    "python -m rootstep.recording.otel": "otel",
    "python -m rootstep.guard.langgraph": "langgraph",
    "python -m rootstep.replay.langgraph": "langgraph",
}


def call(*command, cwd=None):
    ended = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What a clone would hold, whether or not this copy has a history."""
    folder = tmp_path_factory.mktemp("repository")
    git = ("git", f"--git-dir={folder / '.git'}", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    call("git", "init", "-q", folder)
    call(*git, f"--work-tree={PROJECT}", "add", ".", cwd=PROJECT)
    call(*git, "commit", "-q", "--no-gpg-sign", "-m", "Everything", cwd=folder)
    call(*git, "checkout", "-q", ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, so that both are known to be whole."""
    folder = tmp_path_factory.mktemp("dist")
    call(UV, "build", "-q", "--out-dir", folder, repository)
    (built,) = folder.glob("*.whl")
    return built


def install(requirement, folder):
    call(UV, "venv", "-q", "--python", Path(UV).with_name("python"), folder)
    call(UV, "pip", "install", "-q", "-p", folder, "-c", PROJECT / "constraints.txt", requirement)
    return folder / SCRIPTS


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("from-wheel"))


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    return install(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("from-git"))


@pytest.fixture(params=["from_wheel", "from_git"])
def scripts(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "src" / "rootstep" / "examples", tmp_path / "runs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_wheel_holds_every_file_of_the_package(repository, wheel):
    source = repository / "src"
    files = {file.relative_to(source).as_posix() for file in source.rglob("*") if file.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files


def test_the_core_stays_small(from_wheel):
    files = (file for file in from_wheel.parent.rglob("*") if file.suffix != ".pyc")
    size_mb = sum(file.lstat().st_size for file in files if file.is_file()) / 1e6
    print(f"The core install takes {size_mb:.1f} MB.")
    assert size_mb < CORE_MB


def test_the_readmes_first_example_runs(scripts):
    typed, shown, *_ = blocks(PROJECT / "README.md")
    program, *arguments = typed.commands[-1].split()
    printed = call(scripts / program, *arguments)
    assert shown.code.split()[:12] == printed[printed.index("located") :].split()[:12]
    home = call(scripts / "python", "-c", "import rootstep; print(rootstep.__file__)")
    assert Path(home.strip()).is_relative_to(scripts.parent)


def test_the_viewer_serves_its_pages_and_all_that_they_load(scripts):
    command = [scripts / "rootstep", "view", "runs", "--port", "0", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            origin = re.search(r"http://127\.0\.0\.1:\d+", viewer.stdout.readline())[0]
            with httpx.Client(base_url=origin, follow_redirects=True, trust_env=False, timeout=60) as client:
                pages = crawl(client)
        finally:
            viewer.terminate()
    assert {"/runs", "/patterns", "/review"} <= pages.keys()
    assert {".css", ".js", ".svg", ".woff2"} <= {Path(path).suffix for path in pages}
    assert any("86.5" in text for path, text in pages.items() if path.startswith("/runs/payout"))


def crawl(client):
    pages, waiting = {}, ["/"]
    while waiting:
        if (path := waiting.pop()) not in pages:
            pages[path] = client.get(path).raise_for_status().text
            for link, query in re.findall(r'(?: href=| src=|url\()"([^"#?:]+)(?:["#]|([?]))', pages[path]):
                if "static" in link or not query:  # Filters and orders combine without end.
                    waiting.append(urljoin(path, html.unescape(link)))
    return pages


def test_every_command_starts_without_extras(from_wheel):
    script = """
from rootstep.cli.main import COMMANDS, main
for name in COMMANDS:
    main([name, "--help"], standalone_mode=False)
"""
    assert call(from_wheel / "python", "-c", script).count("Usage: ") > 20


@pytest.mark.parametrize("line", NEEDS)
def test_a_missing_extra_names_its_install_line(from_wheel, line, closed_port):
    Path("labels.jsonl").write_text(json.dumps({"file": "runs/payout.json", "step": 12}))
    Path("checks.toml").write_text('[[checks]]\nname = "a"\nrequire = "true"')
    for sample in SAMPLES:
        if f"push {sample.format} " in line:
            save(sample.files, Path(sample.format))
    program, *arguments = line.replace("PORT", str(closed_port)).split()
    ended = subprocess.run([from_wheel / program, *arguments], capture_output=True, text=True)
    assert f"pip install '.[{NEEDS[line]}]'" in ended.stderr.splitlines()[-1]
    assert program == "python" or (ended.returncode == 2 and "Traceback" not in ended.stderr)


@pytest.fixture
def closed_port():
    """Ours, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_every_extra_is_tried():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert set(NEEDS.values()) == project["optional-dependencies"].keys()
