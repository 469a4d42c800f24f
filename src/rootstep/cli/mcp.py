"""`rootstep mcp`: the server for coding agents."""

from importlib.resources import files

import click

from rootstep.errors import needs_extra


@click.command("mcp")
@click.argument("folders", metavar="[FOLDER]...", nargs=-1, type=click.Path(exists=True, file_okay=False))
@click.option("--store", type=click.Path(exists=True, dir_okay=False), help="The runs to read by default.")
@click.option("--skill", is_flag=True, help="Print the skill file that teaches an agent these tools.")
def command(folders: tuple[str, ...], store: str | None, skill: bool) -> None:
    """Serve a coding agent over MCP, on standard input and output.

    It reads only under each FOLDER, by default the working folder, and the coding CLIs' logs.
    """
    if skill:
        click.echo(files("rootstep.mcp").joinpath("SKILL.md").read_bytes(), nl=False)
        return
    with needs_extra("mcp"):
        from rootstep.mcp.server import RootstepServer
    from rootstep.mcp.sources import Sources

    RootstepServer(Sources(folders, store)).run()
