"""Cases from a table, as a reporting system exports it or a person types it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from curdnet_cli.corpus.cases import SPLITS, UNSPECIFIED_ORGAN
from curdnet_cli.corpus.entries import Entry, Problem, Source, counted, list_problems, some
from curdnet_cli.corpus.tables.dicom_tree import join_tree
from curdnet_cli.corpus.tables.locations import Locator
from curdnet_cli.corpus.tables.rows import Row, merge_rows, read_rows
from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.imaging.dicom import Identity, identify
from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE
from curdnet_cli.progress import SILENT, Progress

_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)


def read_table(
    path: Path,
    columns: Mapping[str, str] | None = None,
    images_dir: Path | None = None,
    progress: Progress = SILENT,
    *,
    reported: bool = True,
) -> Source:
    """A fault of the whole table raises. A fault of one row becomes one of the `problems`."""
    if images_dir is not None and not images_dir.is_dir():
        raise CurdnetError(f"--images {images_dir} is not a folder.")
    source = Source()
    try:
        rows = read_rows(path, columns or {}, images_dir is not None, reported, source)
    except CurdnetError as error:
        raise CurdnetError(f"{path}: {error}") from error
    rows = merge_rows(rows, source)
    beside = path.parent.resolve()
    identities: Mapping[Path, Identity | None] = {}
    if "image" in source.columns or "folder" in source.columns:
        locator = Locator([images_dir.resolve()] if images_dir else [beside, beside / "images"])
        tracked = progress.track(rows, len(rows), "Finding images")
        images = [_locate(row, locator, source) for row in tracked]
    else:
        images, identities = _join(rows, (images_dir or beside).resolve(), source, progress)
    # Cases of one exam are of one patient, whether or not the table says who that is.
    exams = Counter(row.fields["accession"] for row in rows)
    for fields in (row.fields for row in rows):
        if fields["accession"] and exams[fields["accession"]] > 1 and not fields["patient"]:
            fields["patient"] = f"exam {fields['accession']}"
    has_organs = reported and any(row.fields["organ"] for row in rows)
    source.entries = [
        _entry(row, found, has_organs, source) for row, found in zip(rows, images, strict=True)
    ]
    if reported and "patient" not in {*source.columns, *(columns or ())}:
        _take_dicom_patients(source, identities)
    return source


def read_unreported(
    path: Path, columns: Mapping[str, str] | None = None, images_dir: Path | None = None
) -> list[tuple[str, list[Path]]]:
    """The id and images of each case in a table that needs no reports."""
    source = read_table(path, columns, images_dir, reported=False)
    problems = source.problems + [
        Problem(entry.place, entry.id, f"{image} does not exist.")
        for entry in source.entries
        for image in entry.images
        if not image.is_file()
    ]
    problems += [
        Problem(entry.place, entry.id, f"has more images than the limit of {MAX_IMAGES_PER_CASE}.")
        for entry in source.entries
        if len(entry.images) > MAX_IMAGES_PER_CASE
    ]
    if problems or not source.entries:
        raise CurdnetError(list_problems(path, problems) if problems else f"{path} holds no cases.")
    return [(entry.id, list(entry.images)) for entry in source.entries]


def _locate(row: Row, locator: Locator, source: Source) -> list[Path]:
    images: list[Path] = []
    messages = []
    for cell, folder in row.image_cells:
        try:
            images += locator.images(cell, folder)
        except (CurdnetError, OSError) as error:
            messages.append(str(error))
    if not images and not messages:
        messages.append("has no images.")
    source.problems += [Problem(row.place, row.id, message) for message in messages]
    return list(dict.fromkeys(images))


def _join(
    rows: Sequence[Row], root: Path, source: Source, progress: Progress
) -> tuple[list[list[Path]], Mapping[Path, Identity | None]]:
    numbers = [row.fields["accession"] or row.id for row in rows]
    uses = Counter(filter(None, numbers))
    join = join_tree(root, uses, progress)
    source.notices += join.notices
    source.unmatched_files = join.unmatched
    images = [join.images.get(number, []) for number in numbers]
    for row, number, found in zip(rows, numbers, images, strict=True):
        identities = filter(None, map(join.identities.get, found[: MAX_IMAGES_PER_CASE + 1]))
        if not found:
            message = f"no image in {root} has the accession number or folder '{number}'."
        elif uses[number] > 1:
            message = f"shares accession number {number} with another case. Name their images."
        elif len({each.patient for each in identities} - {""}) > 1:
            message = f"the DICOM files of {number} are of several patients: {some(found)}."
        else:
            continue
        source.problems.append(Problem(row.place, row.id, message))
    return images, join.identities


def _entry(row: Row, images: Sequence[Path], has_organs: bool, source: Source) -> Entry:
    fields, messages = row.fields, []
    if not row.id and (row.image_cells or source.columns.keys() & {"id", "accession"}):
        messages.append("has no id.")
    for role, value in (("id", row.id), ("patient", fields["patient"])):
        if _ROUNDED.fullmatch(value):
            messages.append(
                f"its {role} is {value.upper()}, a number that a spreadsheet has rounded. "
                "Export the table again with that column as text."
            )
    if has_organs and not fields["organ"]:
        messages.append("has no organ.")
    if fields["split"] not in ("", *SPLITS):
        messages.append(f"its split is '{fields['split']}', not one of {', '.join(SPLITS)}.")
    source.problems += [Problem(row.place, row.id, message) for message in messages]
    return Entry(
        row.place,
        row.id,
        tuple(images),
        fields["report"],
        fields["organ"] or UNSPECIFIED_ORGAN,
        fields["split"] if fields["split"] in SPLITS else None,
        fields["patient"] or None,
    )


def _take_dicom_patients(source: Source, known: Mapping[Path, Identity | None]) -> None:
    """With no patient column, the files' own patient ids keep a patient in one split."""
    holders = defaultdict(list)
    for at, entry in enumerate(source.entries):
        found = (known[p] if p in known else identify(p) for p in entry.images[:2] if p.is_file())
        if patient := next((each.patient for each in found if each and each.patient), None):
            holders[patient].append(at)
    for patient, positions in holders.items():
        if len(positions) > max(2, len(source.entries) / 2):
            message = (
                f"The DICOM files of {counted(len(positions), 'case')} carry one patient id, as "
                "after de-identification. Add a patient column to keep patients in one split."
            )
            source.notices.append(Notice("no_patients", message))
            continue
        for at in positions:
            source.entries[at] = replace(source.entries[at], patient=patient)
