from pathlib import Path
from typing import Annotated

import typer

from curdnet_cli.commands.console import JsonOption, out, print_json
from curdnet_cli.commands.serve import ArchiveOption

EXAMPLE = "curdnet export-archive data/signed"


def command(
    folder: Annotated[Path, typer.Argument(help="A new folder for the table and its images.")],
    archive: ArchiveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Export the reading room's signed cases as a table that index-dataset reads."""
    from curdnet_cli.archive.export import TABLE, export_folder
    from curdnet_cli.archive.store import default_folder
    from curdnet_cli.commands.terminal import TerminalProgress

    cases = export_folder(archive or default_folder(), folder, TerminalProgress())
    if as_json:
        print_json({"table": str(folder / TABLE), "cases": cases})
    else:
        out.print(f"Signed cases exported: {cases}", soft_wrap=True)
        out.print(f"Next: curdnet index-dataset {folder / TABLE}", soft_wrap=True)
