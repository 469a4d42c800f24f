"""What commands print and write."""

import re
from pathlib import Path
from typing import Literal

import click

from rootstep.cli.progress import BAR

Form = Literal["terminal", "markdown", "json"]

# JSON may hold these bare, but a terminal obeys them, and some split lines at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def form_of(as_json: bool, markdown: bool) -> Form:
    if as_json and markdown:
        raise click.UsageError("--json cannot be used with --markdown.")
    return "json" if as_json else "markdown" if markdown else "terminal"


def json_line(value: object) -> bytes:
    """A value, which may hold the model's structs, as one line of UTF-8 JSON."""
    import msgspec

    line = msgspec.json.encode(value) + b"\n"
    if line.isascii():
        return line
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line.decode()).encode()


def print_json(value: object) -> None:
    """One line on standard output, in UTF-8 whatever the terminal is."""
    click.echo(json_line(value), nl=False)


def print_text(text: str, form: Form) -> None:
    """Markdown is bound for a file or a page, so it is UTF-8 whatever the terminal is."""
    click.echo(text.encode(errors="backslashreplace") if form == "markdown" else text)


def warn(message: str) -> None:
    """A line on standard error. File names and causes are as untrusted as a run's text."""
    from rootstep.reports.text import plain

    BAR.close()
    click.echo(f"rootstep: {plain(message)}", err=True)


def say_wrote(path: str | Path, what: str | None = None) -> None:
    if str(path) != "-":
        warn(f"wrote {what} to {path}" if what else f"wrote {path}")
