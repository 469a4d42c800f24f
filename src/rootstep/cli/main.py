"""The `rootstep` command. Each subcommand is a module here with a `command`, loaded only when it runs."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from rootstep import __version__
from rootstep.cli.endings import clean_ending, ignore_repeated_interrupts
from rootstep.garbage import collect_rarely

GROUPS = {
    "Start here": {
        "diagnose": "Find the step that doomed each run.",
        "last": "Diagnose this project's newest coding-agent session.",
        "view": "Open runs in a local web page.",
        "mcp": "Let your coding agent read, judge and back-test runs.",
    },
    "Look closer": {
        "show": "Print runs as Rootstep read them.",
        "coverage": "Say what each trace did and did not capture.",
        "diff": "Show two runs side by side.",
        "explain": "Describe a detector, or list them all.",
        "demo": "Diagnose the example runs that come with Rootstep.",
    },
    "Many runs": {
        "patterns": "Group many failures by root cause.",
        "compare": "Show what changed between two versions of an agent.",
    },
    "Fix it": {
        "fix": "Write a brief for mending a cause, and draft a check.",
        "backtest": "Try your checks on past runs.",
        "guard": "Show what the live guard would have held up.",
        "verify": "Test a diagnosis by replaying the run with a correction.",
        "slice": "Write the smallest run that reproduces a diagnosis.",
    },
    "Keep and exchange runs": {
        "ingest": "Put runs and their diagnoses into a store.",
        "serve": "Receive OTLP traces, and view them as they arrive.",
        "pull": "Fetch traces from Langfuse, LangSmith or MLflow.",
        "push": "Attach diagnoses to their traces on a platform.",
        "export": "Write runs or labels out again.",
        "delete": "Remove runs from a store.",
    },
    "Teach it your runs": {
        "label": "Confirm or correct critical steps.",
        "eval": "Score the diagnosis on labelled runs.",
        "train": "Fit the ranking to your own labels.",
    },
}
COMMANDS = {name: summary for commands in GROUPS.values() for name, summary in commands.items()}


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole of a process, whose signals and garbage collector are therefore ours."""
        collect_rarely()
        atexit.register(gc.freeze)  # There is no use in looking for cycles on the way out.
        ignore_repeated_interrupts()
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"rootstep.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with clean_ending():  # --help and --version print from here.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with clean_ending():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rootstep")
def main() -> None:
    """Find the step that doomed an agent's run, and what its trace did not capture."""
