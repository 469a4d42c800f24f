"""What the manual points to exists: files, headings, commands, flags, defaults and extras."""

import inspect
import re
import tomllib
from functools import cache

import pytest

from rootstep.cli.main import COMMANDS, main
from rootstep.judge import Judge
from rootstep.recording import Limits
from rootstep.settings import RedactionSettings
from tests.docs.manual import PAGES, PROJECT, blocks, inline_code, prose

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
OF_OTHER_PROGRAMS = {"--guard", "--mode", "--output-format", "--name", "--no-log-samples"}


@cache
def flags(command):
    options = main.get_command(None, command).params
    return {"-h", "--help", *(flag for option in options for flag in option.opts + option.secondary_opts)}


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def all_code(page):
    return [*inline_code(page), *(line for block in blocks(page) for line in block.commands)]


@every_page
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


@every_page
def test_commands_and_their_flags_exist(page):
    unknown = []
    for code in all_code(page):
        words = re.sub(r"\"[^\"]*\"| {2,}.*", "", code).split()
        if words[:1] == ["rootstep"] and re.fullmatch("[a-z]+", "".join(words[1:2])):
            words = words[1:]
            assert words[0] in COMMANDS, code
        if words and words[0] in COMMANDS:
            unknown += [(code, flag) for flag in FLAG.findall(" ".join(words)) if flag not in flags(words[0])]
    assert unknown == []


@every_page
def test_flags_that_are_named_alone_exist(page):
    named = {flag for code in inline_code(page) if code.startswith("--") for flag in FLAG.findall(code)}
    assert named - OF_OTHER_PROGRAMS - {"--version"}.union(*map(flags, COMMANDS)) == set()


@pytest.mark.parametrize(
    ("page", "owner"), [("judge.md", Judge), ("recording.md", Limits), ("redaction.md", RedactionSettings)]
)
def test_a_table_of_defaults_agrees_with_the_code(page, owner):
    def parsed(shown):
        number, _, unit = shown.strip("`").replace(",", "").partition(" ")
        words = {"": None, "the": None, "none": (), "true": True, "false": False}
        return int(number) << (20 if unit == "MB" else 0) if number.isdigit() else words.get(number, number)

    table = re.search(r"\| Default \|.*\n.*\n((?:\|.*\n)+)", prose(PROJECT / "docs" / page))[1]
    shown = {}
    for row in table.splitlines():
        _, names, values, *_ = map(str.strip, row.split("|"))
        names = [name.replace("-", "_") for name in re.findall(r"`-*([\w-]+)", names)]
        shown |= zip(names, map(parsed, values.split(", ")), strict=False)
    real = {name: one.default for name, one in inspect.signature(owner).parameters.items()}
    if owner is Judge:
        real |= {"model_timeout": real.pop("timeout_s"), "cache": None}
        del real["model"]
    assert shown == real


def test_extras_and_make_targets_exist():
    code = "\n".join(line for page in PAGES for line in all_code(page))
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = {name for names in re.findall(r"pip install '\.\[(.+)]'", code) for name in names.split(",")}
    assert extras and extras <= project["optional-dependencies"].keys()
    targets = re.findall(r"^(\w+):", (PROJECT / "Makefile").read_text(encoding="utf-8"), re.MULTILINE)
    assert {"demo", "test"} <= set(re.findall(r"^make (\w+)", code, re.MULTILINE)) <= set(targets)
