"""A folder of the user's own for results. Nothing in it is lost but what curdnet wrote there."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from curdnet_cli.errors import CurdnetError
from curdnet_cli.storage import files

DOCUMENT = "metrics.json"


def listing(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@contextmanager
def results_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose files take the place of the earlier results in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise CurdnetError(f"--output takes a folder, and {folder} is a file.")
    with tempfile.TemporaryDirectory() as temporary:
        yield (scratch := Path(temporary))
        written, earlier = listing(scratch), _earlier_results(folder)
        if theirs := [n for n in written if n not in earlier and (folder / n).exists()]:
            raise CurdnetError(
                f"{folder} holds {', '.join(theirs)}, which curdnet did not write. Nothing was "
                "changed. Choose another --output."
            )
        # The list of files goes first, so that a call which is cut short can be repeated.
        for name in sorted(written, key=lambda name: name != DOCUMENT):
            with files.replacing(folder / name) as target:
                shutil.copyfile(scratch / name, target)
        for name in earlier.difference(written):
            (folder / name).unlink()


def _earlier_results(folder: Path) -> set[str]:
    with suppress(CurdnetError, OSError, KeyError, TypeError):
        named = set(files.read_json(folder / DOCUMENT)["files"])
        present = (path for pattern in ("*", "figures/*") for path in folder.glob(pattern))
        return named & {path.relative_to(folder).as_posix() for path in present}
    return set()
