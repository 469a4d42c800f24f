"""The options that `patterns` and `compare` share: how causes are grouped, and how the report is printed."""

from collections.abc import Iterable
from functools import wraps
from typing import Any

import click

from rootstep.cli.options import Command, with_options
from rootstep.cli.output import Form, form_of, print_json, print_text
from rootstep.cli.progress import BAR
from rootstep.insights.embedding import DEFAULT_MODEL, Embedder
from rootstep.insights.grouping import share_words
from rootstep.reports.blocks import Block, as_markdown, as_terminal
from rootstep.reports.terminal import screen_width

_FORMS = (
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request or a coding agent."),
)
_OPTIONS = (
    click.option(
        "--top", type=click.IntRange(min=1), default=10, metavar="N", help="Rows in each list. [default: 10]"
    ),
    click.option("--semantic", is_flag=True, help="Group causes by meaning. Needs the `semantic` extra."),
    click.option(
        "--embedder",
        metavar="MODEL",
        help=f"For --semantic: a folder, or a Hugging Face repository. [default: {DEFAULT_MODEL}]",
    ),
)


def print_report(result: object, blocks: Iterable[Block], form: Form) -> None:
    BAR.close()
    if form == "json":
        print_json(result)
    else:
        print_text(as_markdown(blocks) if form == "markdown" else as_terminal(blocks, screen_width()), form)


def report_options(function: Command) -> Command:
    """Adds --json and --markdown, and passes the `form` for `print_report`."""

    @wraps(function)
    def command(*first: Any, as_json: bool, markdown: bool, **arguments: Any) -> None:
        function(*first, form=form_of(as_json, markdown), **arguments)

    return with_options(_FORMS, command)


def summary_options(function: Command) -> Command:
    """Adds the options, and passes `form`, `top`, and `alike`, which says what causes are one."""

    @wraps(function)
    def command(*first: Any, semantic: bool, embedder: str | None, **arguments: Any) -> None:
        alike = Embedder(embedder or DEFAULT_MODEL).alike if semantic or embedder else share_words
        function(*first, alike=alike, **arguments)

    return report_options(with_options(_OPTIONS, command))
