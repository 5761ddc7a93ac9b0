import os
from pathlib import Path
from typing import Annotated

import typer

from curdnet_cli.commands.console import DEFAULT_RUN, JsonOption, RunOption, out, print_json
from curdnet_cli.commands.generate import bundle_path

EXAMPLE = "curdnet serve --port 8000"

ArchiveOption = Annotated[
    Path | None,
    typer.Option(
        envvar="CURDNET_ARCHIVE",
        help="The folder of saved cases.",
        show_default="in the user's data folder",
    ),
]


def command(
    run: RunOption = DEFAULT_RUN,
    model: Annotated[
        Path | None, typer.Option(help="Serve this bundle, not the run's model.")
    ] = None,
    archive: ArchiveOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs CURDNET_TOKEN.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(help="A name that browsers reach the server by. Needs CURDNET_TOKEN."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Open the reading room: a web page to draft, compare, sign and archive reports."""
    from curdnet_cli.archive.store import default_folder
    from curdnet_cli.commands.terminal import TerminalProgress
    from curdnet_cli.run.directory import Run
    from curdnet_cli.web.guards import Access
    from curdnet_cli.web.server import serve

    def announce(server: dict[str, str]) -> None:
        if as_json:
            return print_json(server)
        out.print(f"The reading room is at {server['url']}", soft_wrap=True)
        out.print(f"Cases are saved in {server['archive']}. Ctrl+C stops it.", soft_wrap=True)

    # No flag for the token, since other users of the machine can read a command line.
    access = Access(host, tuple(allow_host or ()), os.environ.get("CURDNET_TOKEN") or None)
    bundle, folder = bundle_path(run, model), archive or default_folder()
    serve(Run(run), bundle, folder, access, port, TerminalProgress(), announce)
