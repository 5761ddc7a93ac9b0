"""Signed cases as a table and a folder of images that `index-dataset` reads."""

import io
import json
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from curdnet_cli.archive.database import FILE_NAME
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.store import Archive
from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.storage.files import replacing_folder
from curdnet_cli.storage.spreadsheet import write_csv

TABLE = "cases.csv"
_HEADER = ("id", "organ", "images", "report", "patient")


def signed_cases(archive: Archive) -> list[sqlite3.Row]:
    """Unsigned text may be the model's own, and a model must not learn from that."""
    cases = [case for case in archive.saved() if case["signer"]]
    if not cases:
        message = "The archive has no signed case yet, and only signed cases are exported."
        raise Refusal("nothing_to_export", message)
    return cases


def export_folder(source: Path, target: Path, progress: Progress = SILENT) -> int:
    """Write the table and its images into the new folder `target`, and count the cases."""
    if not (source / FILE_NAME).is_file():
        raise CurdnetError(f"There is no archive in {source}. Name one with --archive DIR.")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise CurdnetError(f"{target} already exists. Name a new or empty folder.")
    with closing(Archive(source)) as archive:
        cases = signed_cases(archive)
        with replacing_folder(target.resolve()) as folder:
            folder.chmod(0o700)
            (folder / "images").mkdir()
            for case in progress.track(cases, len(cases), "Exporting"):
                for name, path in _images(archive, case).items():
                    if path.is_file():
                        shutil.copyfile(path, folder / name)
                    else:
                        progress.warn(f"{path}, an image of exam {case['exam_id']}, is missing.")
            _write_table(folder / TABLE, archive, cases)
    return len(cases)


def zip_chunks(archive: Archive, cases: list[sqlite3.Row]) -> Iterator[bytes]:
    """The same folder as a ZIP file, made as it is sent, one image at a time."""
    pipe, sent = _Pipe(), []
    with zipfile.ZipFile(pipe, "w") as zipped:
        for case in cases:
            if not archive.summaries([case["case_id"]]):
                continue  # deleted since the download began
            for name, path in _images(archive, case).items():
                # The table still names a lost image, so index-dataset reports it.
                if path.is_file():
                    zipped.write(path, name)
                    yield pipe.drain()
            sent.append(case)
        with tempfile.TemporaryDirectory(dir=archive.folder, prefix=".export") as scratch:
            _write_table(Path(scratch, TABLE), archive, sent)
            zipped.write(Path(scratch, TABLE), TABLE, zipfile.ZIP_DEFLATED)
    yield pipe.drain()


def _images(archive: Archive, case: sqlite3.Row) -> dict[str, Path]:
    paths = archive.locate(case["case_id"], json.loads(case["images"]))
    return {f"images/{case['case_id']}-{path.name}": path for path in paths}


def _write_table(path: Path, archive: Archive, cases: list[sqlite3.Row]) -> None:
    rows = [
        # With no DICOM patient id, the exam's id still keeps one exam's cases in one split.
        (
            case["case_id"],
            case["organ"],
            ";".join(_images(archive, case)),
            case["report"],
            case["patient"] or f"exam {case['exam_id']}",
        )
        for case in cases
    ]
    write_csv(path, _HEADER, rows)


class _Pipe(io.RawIOBase):
    """A file that cannot seek, which makes zipfile write each byte once and in order."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
