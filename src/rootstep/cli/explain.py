"""`rootstep explain`: the detectors' manual pages."""

from difflib import get_close_matches

import click

from rootstep.diagnosis import kinds
from rootstep.errors import RootstepError
from rootstep.model.opinion import KINDS


@click.command("explain")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """Describe the detector NAME: what it finds, why that matters, and when it is wrong.

    Without a name, list them all.
    """
    by_model = {kind: f"Found by a language model (--model): {meaning}" for kind, meaning in KINDS.items()}
    pages = {k.name: k.page + (k.hint and f"\n\nWhat to try: {k.hint}.") for k in kinds().values()}
    manual = by_model | pages
    if name is None:
        formatter = click.HelpFormatter()
        formatter.write_dl([(kind, page.partition("\n")[0]) for kind, page in sorted(manual.items())])
        click.echo(formatter.getvalue(), nl=False)
        return
    kind = name.lower().replace("_", "-")
    if kind not in manual:
        guess = "".join(f" Did you mean {match}?" for match in get_close_matches(kind, manual, 1))
        raise RootstepError(f"no detector is named {name!r}.{guess} `rootstep explain` lists them.")
    click.echo(f"{click.style(kind, bold=True)}: {manual[kind]}")
