"""A run's text is untrusted: these keep it text in a terminal and in Markdown."""

import re

# C0 and C1 controls start escape sequences, and the bidirectional overrides reorder what is shown.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&@#!$]|(?<=:)/(?=/)|(?<=www)\.")


def plain(text: str) -> str:
    """The text with its control characters spelt out. Line breaks and tabs stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int | None = None) -> str:
    """Plain text on one line, cut to a number of characters."""
    line = plain(" ".join(text.split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def markdown(text: str) -> str:
    """One line that Markdown shows as it is: no markup, links, images or mentions."""
    # A backslash does not stop a forge from notifying `@name`; a zero-width space does.
    return _MARKUP.sub(r"\\\g<0>", one_line(text)).replace("@", "@\u200b")
