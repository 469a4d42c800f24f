import re
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import given, strategies

import rootstep
from rootstep.regexes import regex


def test_a_deferred_pattern_matches_as_a_compiled_one_does():
    pattern = regex(r"(?P<word>b+)", re.I)
    assert pattern.search("aBbc")["word"] == "Bb"
    assert pattern.sub("-", "abcB") == "a-c-"


def all_patterns():
    root = Path(rootstep.__file__).parent
    files = (file for file in root.rglob("*.py") if "import regex\n" in file.read_text("utf-8"))
    modules = [import_module(".".join(file.relative_to(root.parent).with_suffix("").parts)) for file in files]
    named = (item for module in modules for item in vars(module).items())
    return {value: name for name, value in named if type(value) is type(regex(""))}


PATTERNS = all_patterns()


def test_every_deferred_pattern_compiles():
    assert len(PATTERNS) > 100
    assert all(pattern.groups >= 0 for pattern in PATTERNS)


def test_a_text_with_no_cue_is_not_searched():
    pattern = regex(r"\bcats?\b|dog", re.I, cues="cat")
    assert pattern.search("a dog") is None
    assert [match.span() for match in pattern.finditer("Cat, CATS", 1)] == [(5, 9)]


@pytest.mark.parametrize("pattern", [pattern for pattern in PATTERNS if pattern.cues], ids=PATTERNS.get)
@given(data=strategies.data())
def test_cues_miss_no_match(pattern, data):
    assert pattern.search(data.draw(strategies.from_regex(re.compile(pattern.pattern, pattern.flags))))
