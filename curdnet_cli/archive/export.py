"""Signed cases as a table, their outlines and a folder of images, which `index-dataset` reads."""

import io
import json
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from curdnet_cli.archive.audit import COMMAND
from curdnet_cli.archive.database import require_archive
from curdnet_cli.archive.outlines import outlined_frames
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.store import Archive
from curdnet_cli.corpus.tables.rows import NO_VALUE
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.images import frame_count, read_frame
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.storage.files import replacing_folder
from curdnet_cli.storage.spreadsheet import write_csv

TABLE = "cases.csv"
OUTLINES = "outlines.csv"
_HEADERS = {
    TABLE: ("id", "organ", "images", "report", "patient"),
    OUTLINES: ("image", "organ", "patient", "x0", "y0", "x1", "y1"),
}


def begin_export(archive: Archive, by: str) -> list[sqlite3.Row]:
    """The cases to export, each of which goes into the audit log.

    Unsigned text may be the model's own, and a model must not learn from that.
    """
    cases = [case for case in archive.signed() if case["images_read"] != 0]
    if not cases:
        message = "The archive has no signed case yet, and only signed cases are exported."
        raise Refusal("nothing_to_export", message)
    with archive.database.transaction():
        for case in cases:
            archive.audit.record(by, "exported", case["case_id"], f"version {case['version']}")
    return cases


def require_new(target: Path) -> None:
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise CurdnetError(f"{target} already exists. Name a new or empty folder.")


def export_folder(source: Path, target: Path, progress: Progress = SILENT) -> int:
    """Write the tables and their images into the new folder `target`, and count the cases."""
    require_archive(source)
    require_new(target)
    with closing(Archive(source)) as archive:
        cases = begin_export(archive, COMMAND)
        with replacing_folder(target.resolve()) as folder:
            folder.chmod(0o700)
            (folder / "images").mkdir()
            tracked = progress.track(cases, len(cases), "Exporting")
            for name, path in _files(archive, tracked, folder, progress.warn):
                shutil.copyfile(path, folder / name)
    return len(cases)


def zip_chunks(archive: Archive, cases: list[sqlite3.Row]) -> Iterator[bytes]:
    """The same folder as a ZIP file, made as it is sent, one image at a time."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as zipped:
        for name, path in _files(archive, cases, archive.folder, SILENT.warn):
            zipped.write(path, name, zipfile.ZIP_DEFLATED if name in _HEADERS else None)
            yield pipe.drain()
    yield pipe.drain()


def _files(
    archive: Archive, cases: Iterable[sqlite3.Row], workspace: Path, warn: Callable[[str], None]
) -> Iterator[tuple[str, Path]]:
    """Each exported file's name, and where to read it before the next is asked for."""
    rows: dict[str, list[tuple[object, ...]]] = {TABLE: [], OUTLINES: []}
    with tempfile.TemporaryDirectory(dir=workspace, prefix=".export") as folder:
        scratch = Path(folder, "next")
        for case in cases:
            case_id, organ = case["case_id"], _literal(case["organ"])
            if not archive.summaries([case_id]):
                continue  # deleted since the export began
            # The report says nothing of images that came after it was signed.
            paths = archive.folders.locate(
                case_id, json.loads(case["images"])[: case["images_read"]]
            )
            names = [f"images/{case_id}-{path.name}" for path in paths]
            # With no DICOM patient id, the exam's id still keeps one exam's cases in one split.
            patient = case["patient"] or f"exam {case['exam_id']}"
            rows[TABLE].append((case_id, organ, ";".join(names), _literal(case["report"]), patient))
            for name, path in zip(names, paths, strict=True):
                if path.is_file():
                    yield name, path
                else:
                    # The table still names a lost image, so index-dataset reports it.
                    warn(f"{path}, an image of exam {case['exam_id']}, is missing.")
            for (image, frame), boxes in outlined_frames(archive, case).items():
                name = names[image]
                try:
                    if frame_count(paths[image]) > 1:
                        name = f"images/{case_id}-{paths[image].stem}-frame{frame}.png"
                        read_frame(paths[image], frame).save(scratch, "PNG")
                        yield name, scratch
                except CurdnetError as error:
                    warn(f"Exam {case['exam_id']} loses an outline. {error}")
                    continue
                rows[OUTLINES] += [(name, organ, patient, *box) for box in boxes] or [
                    (name, organ, patient, None, None, None, None)
                ]
        for name, header in _HEADERS.items():
            if name == TABLE or rows[name]:
                write_csv(scratch, header, rows[name])
                yield name, scratch


def _literal(text: str) -> str:
    """Without an apostrophe, a table's `None` or `N/A` is an empty cell."""
    return f"'{text}" if NO_VALUE.fullmatch(text) else text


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
