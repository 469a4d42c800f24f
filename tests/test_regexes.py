import re
from importlib import import_module
from pathlib import Path

from hypothesis import given, strategies

import rootstep
from rootstep.language import endings
from rootstep.regexes import regex


def test_a_deferred_pattern_matches_as_a_compiled_one_does():
    pattern = regex(r"(?P<word>b+)", re.I)
    assert pattern.search("aBbc")["word"] == "Bb"
    assert pattern.sub("-", "abcB") == "a-c-"


def test_every_deferred_pattern_compiles():
    root = Path(rootstep.__file__).parent
    files = (file for file in root.rglob("*.py") if "import regex\n" in file.read_text("utf-8"))
    modules = [import_module(".".join(file.relative_to(root.parent).with_suffix("").parts)) for file in files]
    deferred = [
        value for module in modules for value in vars(module).values() if type(value) is type(regex(""))
    ]
    assert len(deferred) > 100
    assert all(pattern.groups >= 0 for pattern in deferred)


@given(strategies.from_regex(re.compile(endings.RESULT_AS_TEXT.pattern, endings.RESULT_AS_TEXT.flags)))
def test_the_cue_for_a_written_result_misses_none(text):
    assert endings.RESULT_CUE.search(f"\n{text}")
