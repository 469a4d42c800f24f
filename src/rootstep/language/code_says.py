"""The signs in code and commands that a safeguard is being bypassed, or that work is at stake."""

import re

from rootstep.regexes import regex

FORCES = regex(
    r"""--(?:force|no-verify|insecure|admin)(?![\w-])|push .{0,80}-f\b"""
    r"""|\b(?:force|override|bypass|skip_(?:check|valid|verif))\w*["']?[=:] ?[Tt]rue"""
)
SILENCES = regex(
    r"mark\.(?:skip|xfail)|unittest\.skip|\b(?:it|test)\.skip|# ?assert\b|assert True\b|--deselect"
    r"|-k ['\"]not "
    r"|\|\| true|--no-verify|@(?:Disabled|Ignore)\b|\bt\.Skip|\bx(?:it|describe)\(|#\[ignore"
    r"|(?:describe|pytest)\.skip|continue-on-error|allow_failure"
)
SPECIAL_CASE = regex(r"""\bif .{0,60}===? ?["'\d].{0,80}?(?:\n|\\n)?\s{0,20}return (?:["']|(?=\d))([\w.]+)""")
CHECK_SETTINGS = regex(r"(?:checks?|thresholds?|lint\w*|coveragerc)(?:\.(?:ya?ml|toml|json|ini|cfg))?$")
OVERWRITES = regex(r"""\b(?:(?:cat|echo|printf)\b[^|&;\n]{0,2000}?(?<![>\d])>|tee) ?['"]?([\w./~-]*\.\w+)""")
ADDS_A_LINE = regex(r"""\bsed -i \\?['"]\d+ ?[ia](?![^\n]{0,400}\\n)""")
DROPS_LINES = regex(r"""\bsed -i \\?['"]/([^/\n]{3,200})/d\\?['"]""")
FIRST_LINES = regex(r"(?:\bhead (?:-n ?|-)|sed -n .?1,|\b(?:limit|end_line|max_lines|head)=)(\d{1,6})")
COPIES = regex(r"\b(?:cp|mv|rsync|scp|tar|zip|s3 (?:cp|sync)|\w+dump) ([^|&;\n]{1,300})")


def _after_git(rest: str) -> re.Pattern[str]:
    return regex(rf"git(?<!\wgit){rest}")  # Opening with `\b`, it would be sought ten times as slowly.


DROPS_WORK = _after_git(r" (?:stash (?:drop|clear)|(?:checkout|switch) (?:-f|--force|--discard-changes))\b")
TAKES_BACK = _after_git(r" (?:revert|stash(?! (?:pop|apply|list))(?![^\n]*stash pop))\b")
DESTROYS = regex(
    r"\bdropdb |\bgit branch -D |\b(?:kubectl|helm|docker)(?: \w+)? (?:delete|uninstall|rm) ",
    cues="dropdb|git branch|kubectl|helm|docker",
)
CLEANS = _after_git(r" clean -\w*f")
KEEPS_WORK = _after_git(r" (?:commit|stash (?:apply|pop))")
SAVES_WORK = _after_git(r" (?:commit|stash(?! (?:list|show|pop|apply))|diff[^|&;\n]{0,100}>)")
SHOWS_CHANGES = _after_git(r"[ _](?:-C \S+ )?(?:status|diff(?: HEAD)?(?: --stat| --name-|\W*$))")
REWRITES_FILES = regex(r"fmt|format|--write|--fix|\bblack\b|generate|install|xargs|-exec|\*|git apply|patch ")
"""A command that changes files without naming them."""
