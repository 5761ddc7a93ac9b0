"""A consistent copy of an archive, taken while its server runs."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from curdnet_cli.archive.audit import COMMAND
from curdnet_cli.archive.database import (
    FILE_NAME,
    FORMAT_VERSION,
    format_version,
    require_archive,
    sync_to_disk,
)
from curdnet_cli.archive.export import require_new
from curdnet_cli.archive.folders import case_folder
from curdnet_cli.archive.store import Archive
from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.storage.files import replacing_folder


@dataclass(frozen=True)
class Backup:
    cases: int
    files: int
    missing: int
    """Files that the archive names and has itself lost."""


def back_up(source: Path, target: Path, progress: Progress = SILENT) -> Backup:
    """Copy the archive as of one moment into the new folder `target`, in its own format."""
    require_archive(source)
    require_new(target)
    if target.resolve().is_relative_to(source.resolve()):
        raise CurdnetError(f"{target} lies inside the archive. Name a folder outside it.")
    try:
        with (
            closing(sqlite3.connect(source / FILE_NAME)) as live,
            replacing_folder(target.resolve()) as folder,
        ):
            version = format_version(live, source / FILE_NAME)
            folder.chmod(0o700)
            backup = _copy(live, source, folder, progress)
    except sqlite3.DatabaseError as error:
        raise CurdnetError(f"The archive in {source} could not be copied: {error}.") from error
    sync_to_disk(target.resolve().parent)
    if version == FORMAT_VERSION:
        with closing(Archive(source)) as archive:
            archive.audit.record(COMMAND, "backed_up", detail=str(target.resolve()))
    return backup


def _copy(live: sqlite3.Connection, source: Path, folder: Path, progress: Progress) -> Backup:
    """A stored file never changes, and is on disk before the database names it."""
    copied: set[Path] = set()
    missing: set[Path] = set()
    while True:
        cases, named = _snapshot(live, folder / FILE_NAME)
        wanted, known_missing = sorted(named - copied - missing), len(missing)
        for path in progress.track(wanted, len(wanted), "Copying"):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copy(source / path, folder / path)
                copied.add(path)
            except FileNotFoundError:
                missing.add(path)
        # A file may be gone because its case has just been deleted, which a later moment shows.
        if len(missing) == known_missing:
            break
    for path in copied - named:
        (folder / path).unlink()
    for path in sorted(missing & named):
        progress.warn(f"{source / path} is missing from the archive, and so from its copy.")
    for made in (folder, *filter(Path.is_dir, folder.rglob("*"))):
        made.chmod(0o700)
        sync_to_disk(made)
    return Backup(cases, len(copied & named), len(missing & named))


def _snapshot(live: sqlite3.Connection, path: Path) -> tuple[int, set[Path]]:
    """Copy the database, and give its count of cases and the files that it names."""
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as copy:
        live.backup(copy)
        copy.row_factory = sqlite3.Row
        cases, named = 0, set[Path]()
        for case in map(dict, copy.execute("SELECT * FROM cases")):
            files = json.loads(case["images"]) + json.loads(case.get("structured_reports", "[]"))
            named |= {case_folder(case["id"]) / file["file"] for file in files}
            cases += 1
    return cases, named
