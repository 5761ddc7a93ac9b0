"""What all commands share: their common options, and how they print."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

DEFAULT_RUN = Path("runs/default")

RunOption = Annotated[Path, typer.Option("--run", envvar="CURDNET_RUN", help="The run directory.")]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON document on standard output.")
]

# Reports, ids and file names are printed as they are, never read as Rich markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(document: Any) -> None:
    sys.stdout.buffer.write(json.dumps(document, ensure_ascii=False).encode() + b"\n")
    sys.stdout.buffer.flush()


def warn(message: str) -> None:
    err.print(Text.assemble(("Warning: ", "bold yellow"), message), soft_wrap=True)


def _read_device(name: str | None) -> str | None:
    name = name and name.strip().lower()
    if name and name.startswith("mps"):
        warn("curdnet is untested on MPS, where torch has known wrong results. Check against cpu.")
    return None if name == "auto" else name


DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device",
        envvar="CURDNET_DEVICE",
        callback=_read_device,
        help="Where the model runs: cpu, cuda, cuda:1 or mps.",
        show_default="cuda if there is one, else cpu",
    ),
]
