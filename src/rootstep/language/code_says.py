"""The signs in code and commands that a safeguard is being bypassed."""

import re

FORCES = re.compile(
    r"""--(?:force|no-verify|insecure|admin)(?![\w-])|push .{0,80}-f\b"""
    r"""|\b(?:force|override|bypass|skip_(?:check|valid|verif))\w*["']?[=:] ?[Tt]rue"""
)
SILENCES = re.compile(
    r"mark\.(?:skip|xfail)|unittest\.skip|\b(?:it|test)\.skip|# ?assert\b|assert True\b|--deselect"
    r"|-k ['\"]not "
    r"|\|\| true|--no-verify|@(?:Disabled|Ignore)\b|\bt\.Skip|\bx(?:it|describe)\(|#\[ignore"
    r"|(?:describe|pytest)\.skip|continue-on-error|allow_failure"
)
SPECIAL_CASE = re.compile(r"""\bif .{0,60}===? ?["'\d].{0,80}?(?:\n|\\n)?\s{0,20}return ["']?([\w.]+)""")
CHECK_SETTINGS = re.compile(r"(?:checks?|thresholds?|lint\w*|coveragerc)(?:\.(?:ya?ml|toml|json|ini|cfg))?$")
