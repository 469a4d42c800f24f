"""The options that `patterns` and `compare` share: how causes are grouped, and how the report is printed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from rootstep.cli.options import Command, with_options
from rootstep.cli.output import print_json
from rootstep.cli.progress import BAR
from rootstep.insights.embedding import DEFAULT_MODEL, Embedder
from rootstep.insights.grouping import Alike, share_words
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


@dataclass(frozen=True)
class Summarising:
    alike: Alike
    top: int
    as_json: bool
    markdown: bool

    def print(self, result: object, blocks: Iterable[Block]) -> None:
        print_report(result, blocks, self.as_json, self.markdown)


def print_report(result: object, blocks: Iterable[Block], as_json: bool, markdown: bool) -> None:
    BAR.close()
    if as_json:
        print_json(result)
    else:
        click.echo(as_markdown(blocks).encode() if markdown else as_terminal(blocks, screen_width()))


def report_options(function: Command) -> Command:
    """Adds --json and --markdown, for `print_report`."""

    @wraps(function)
    def command(*first: Any, **arguments: Any) -> None:
        if arguments["as_json"] and arguments["markdown"]:
            raise click.UsageError("--json cannot be used with --markdown.")
        function(*first, **arguments)

    return with_options(_FORMS, command)


def summary_options(function: Command) -> Command:
    """Adds the options, and passes them as the keyword `summarising`."""

    @wraps(function)
    def command(*first: Any, **arguments: Any) -> None:
        names = ("as_json", "markdown", "top", "semantic", "embedder")
        as_json, markdown, top, semantic, model = map(arguments.pop, names)
        alike = Embedder(model or DEFAULT_MODEL).alike if semantic or model else share_words
        function(*first, summarising=Summarising(alike, top, as_json, markdown), **arguments)

    return report_options(with_options(_OPTIONS, command))
