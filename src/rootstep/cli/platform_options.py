"""What `pull` and `push` share: which platform, and where it is."""

from functools import partial
from pkgutil import resolve_name

import click

from rootstep.cli.options import with_options
from rootstep.platforms.platform import Platform

_CLIENTS = {"langfuse": "Langfuse", "langsmith": "LangSmith", "mlflow": "MLflow"}
_PARAMETERS = (
    click.argument("platform", type=click.Choice(list(_CLIENTS), case_sensitive=False)),
    click.option("--url", metavar="URL", help="The server. [default: the client's own setting]"),
    click.option(
        "--project", metavar="NAME", help="The LangSmith project, or MLflow experiment to pull from."
    ),
)
platform_options = partial(with_options, _PARAMETERS)


def platform_named(name: str, url: str | None, project: str | None) -> Platform:
    """A platform's client. Those of the others are not imported."""
    client: type[Platform] = resolve_name(f"rootstep.platforms.{name}:{_CLIENTS[name]}")
    return client(url, project)
