"""The options of every command that diagnoses many runs."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import click

from rootstep.cli.inputs import account_for
from rootstep.cli.judging import Judging
from rootstep.cli.options import Command, jobs_option, weights_option, with_options
from rootstep.cli.progress import BAR
from rootstep.model import Diagnosis, Run
from rootstep.workspace.consulting import Consultant
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.workspace import Manner, Workspace

T = TypeVar("T")

_OPTIONS = (
    click.option("--no-twins", is_flag=True, help="Do not contrast runs with successful runs of their task."),
    jobs_option,
    click.option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
)


@dataclass(frozen=True)
class Batch:
    """What a command was asked to diagnose, and how."""

    inputs: Inputs
    manner: Manner
    judging: Judging | None = None

    def open(self, *, read: bool = True) -> AbstractContextManager[Workspace]:
        return Workspace.open(self.inputs, self.manner, read=read)

    @contextmanager
    def consultant(self, workspace: Workspace, keys: Collection[int]) -> Iterator[Consultant | None]:
        """The model, if one was named. A dry run ends the command here, with what these runs would cost."""
        if (judging := self.judging) is None:
            yield None
            return
        with Consultant(workspace, judging.judge, judging.opinions).keeping(
            create=not judging.dry_run
        ) as one:
            if judging.dry_run:
                judging.print_estimate(one.estimate(keys))
                account_for(self.inputs)
                raise click.exceptions.Exit(0)
            yield one

    def consult(self, workspace: Workspace, keys: Collection[int]) -> None:
        """Get the model's opinions on these runs, and its names for their causes."""
        with self.consultant(workspace, keys) as consultant:
            if consultant:
                consultant.consult(keys)

    def map(self, keep: Callable[[Run, Diagnosis], T]) -> Iterator[T]:
        """`keep(run, diagnosis)` for each of the command's runs, in order."""
        with self.open() as workspace:
            yield from self.shown(workspace, keep, workspace.chosen())

    def shown(
        self, workspace: Workspace, keep: Callable[[Run, Diagnosis], T], keys: Collection[int]
    ) -> Iterator[T]:
        """`map` for a caller that prints as it goes. With a model, each run comes with its answer."""
        with closing(BAR), self.consultant(workspace, keys) as consultant:
            groups = ([key] for key in consultant.each(keys)) if consultant else [keys]
            for _, result in (pair for group in groups for pair in workspace.map(keep, group)):
                BAR.make_way()
                yield result


def diagnoses_runs(function: Command) -> Command:
    """Adds the options, and passes a `Batch` first. It goes under `reads_runs` and `judging_options`."""
    return with_options(_OPTIONS, batch_of(function))


def batch_of(function: Command) -> Command:
    """Adds --weights, and passes a `Batch` first, with whichever other options the command adds itself."""

    @weights_option
    @wraps(function)
    def command(inputs: Inputs, weights: Any, **arguments: Any) -> None:
        no_twins, jobs, cluster = (arguments.pop(name, None) for name in ("no_twins", "jobs", "cluster"))
        judging = arguments.pop("judging", None)
        if jobs is not None and cluster is not None:
            raise click.UsageError("--jobs cannot be used with --cluster.")
        with closing(BAR):
            function(
                Batch(inputs, Manner(weights, not no_twins, jobs, cluster, BAR.update), judging), **arguments
            )

    return command
