"""An exam's files, gathered and checked. Every way of drafting or indexing starts here."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from pathlib import Path

from PIL import Image

from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.imaging.body_parts import BodyPart, other_body_part, read_body_parts
from curdnet_cli.imaging.dicom import Content, Identity, identify
from curdnet_cli.imaging.images import (
    FORMATS,
    MAX_IMAGES_PER_CASE,
    Box,
    files_under,
    is_broken_image,
    is_image,
    read_frames,
    sweep_frames,
)
from curdnet_cli.imaging.pixels import LimitError

_NAMED = 5
_SYSTEM_FILES = {"dicomdir", "thumbs.db", "desktop.ini"}


class MixedExamError(CurdnetError):
    """Files that are not one ultrasound exam.

    Programs match on `code`: `two_patients`, `two_studies` or `not_ultrasound`.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class ExamFiles:
    images: tuple[Path, ...]
    structured_reports: tuple[Path, ...] = ()
    exam_id: str | None = None
    """The accession number or else the study's UID, where DICOM headers give one."""
    patient: str | None = None
    study: str | None = None
    exam_date: str | None = None
    """As in 2026-03-14."""
    set_aside: tuple[Path, ...] = ()
    """Files that are no part of the exam. The notices say why."""
    notices: tuple[Notice, ...] = ()
    names: tuple[str, ...] = field(default=(), repr=False)
    """The patient's and the staff's names as DICOM writes them, to be kept out of any text."""
    unreadable: tuple[Path, ...] = ()
    """Images of the exam that cannot be decoded, and so are not among `images`."""
    body_parts: tuple[BodyPart, ...] = ()
    """What the DICOM tags say that the exam is of. Empty if they name nothing."""

    def other_body_part(self, organ: str) -> Notice | None:
        """Why this exam must not be drafted as `organ`, or None if it may be."""
        return other_body_part(self.body_parts, organ)


def gather_exam(paths: Iterable[str | PathLike[str]]) -> ExamFiles:
    """`paths` are one exam's files, or folders that hold them. No pixels are decoded."""
    given = [Path(path) for path in paths]
    if not given:
        raise CurdnetError("A case needs at least one image.")
    identities: dict[Path, Identity] = {}
    contents: dict[Path, Content] = {}
    count = 0
    for path in chain.from_iterable(files_under(p) if p.is_dir() else [p] for p in given):
        if path in contents:
            continue
        if identity := identify(path):
            identities[path] = identity
        contents[path] = identity.content if identity else _content_without_header(path)
        count += contents[path] in ("ultrasound", "capture")
        if count > MAX_IMAGES_PER_CASE:
            raise CurdnetError(
                f"With {path}, the case has more images than the limit of {MAX_IMAGES_PER_CASE}. "
                "Give the images of one exam only."
            )
    _check_one_patient(identities.values())

    # Beside the scanner's own files, an unmarked capture is more often a form than a scan.
    from_scanner = any(identity.content == "ultrasound" for identity in identities.values())
    kept = ("ultrasound",) if from_scanner else ("ultrasound", "capture")
    images = [path for path, content in contents.items() if content in kept]
    others = [p for p, c in contents.items() if c in ("capture", "other_image") and c not in kept]
    if not images:
        raise _nothing_to_draft(given[0], {path: identities[path] for path in others})
    reports = [path for path, content in contents.items() if content == "structured_report"]
    strays = [path for path, content in contents.items() if content == "no_image"]

    own = [identities[path] for path in images if path in identities]
    own = own or [identities[path] for path in reports]
    notices = _check_one_study(own)
    foreign = [path for path in reports if not _is_of_study(identities[path], own)]
    for code, left_out, why in (
        ("not_ultrasound", others, "not marked as ultrasound"),
        ("other_study", foreign, "a structured report of another study"),
        ("not_images", [path for path in strays if not _is_system_file(path)], "not an image"),
    ):
        if left_out:
            notices.append(Notice(code, f"Left out as {why}: {_names(left_out)}."))
    study = _first(identity.study for identity in own)
    return ExamFiles(
        images=tuple(images),
        structured_reports=tuple(path for path in reports if path not in foreign),
        exam_id=_first(identity.accession for identity in own) or study,
        patient=_first(identity.patient for identity in identities.values()),
        study=study,
        exam_date=_first(identity.date for identity in own),
        set_aside=(*others, *foreign, *strays),
        notices=tuple(notices),
        names=tuple(
            sorted({name for i in identities.values() for name in (i.name, *i.staff) if name})
        ),
        body_parts=read_body_parts(pair for found in own for pair in found.descriptions),
    )


def checked_frames(path: Path, mask: Box | None) -> list[Image.Image] | CurdnetError:
    """`read_frames`, or else why the file cannot be decoded, in any frame that a draft reads.

    It still raises for a path that does not exist, or a file past a limit.
    """
    try:
        if len(frames := read_frames(path, mask)) > 1:
            deque(sweep_frames(path), maxlen=0)
    except CurdnetError as error:
        if isinstance(error, LimitError) or not path.is_file():
            raise
        return error
    return frames


def without_unreadable(files: ExamFiles, errors: Mapping[Path, CurdnetError]) -> ExamFiles:
    """The exam without those images, and with a notice that names them. One must be left."""
    if not errors:
        return files
    if len(errors) == len(files.images):
        raise errors[files.images[0]]
    message = (
        f"The draft says nothing of what {_names(errors)} may show, since "
        f"{len(errors)} of the exam's {len(files.images)} image files cannot be read. "
        f"{next(iter(errors.values()))}"
    )
    return replace(
        files,
        images=tuple(path for path in files.images if path not in errors),
        unreadable=tuple(errors),
        notices=(*files.notices, Notice("unreadable_image", message)),
    )


def _content_without_header(path: Path) -> Content:
    """A missing or damaged image stays in its exam, so that reading it names the fault."""
    is_broken = is_broken_image(path) and not _is_system_file(path)
    return "ultrasound" if is_image(path) or is_broken or not path.is_file() else "no_image"


def _is_system_file(path: Path) -> bool:
    return path.name.startswith(".") or path.name.casefold() in _SYSTEM_FILES


def _check_one_patient(identities: Iterable[Identity]) -> None:
    people = {
        (found.patient, found.name.replace("^", " ").strip().casefold()) for found in identities
    }
    count = len({patient for patient, _ in people if patient})
    if any(not patient for patient, _ in people):
        count = max(count, len({name for _, name in people if name}))
    if count > 1:
        raise MixedExamError(
            "two_patients",
            f"These DICOM files belong to {count} different patients, so they cannot be "
            "one case. Choose the images of one patient.",
        )


def _check_one_study(own: list[Identity]) -> list[Notice]:
    studies = {found.study for found in own if found.study}
    orders = {found.accession for found in own if found.accession}
    days = {found.date for found in own if found.date}
    count = max(len(studies), len(orders), len(days))
    if count <= 1:
        return []
    # A scanner starts a new study when an exam is closed and then continued.
    if len(orders) == len(days) == 1 and all(found.accession and found.date for found in own):
        message = (
            f"These files are of {count} studies with one accession number and one date, "
            "and were taken as one exam."
        )
        return [Notice("continued_study", message)]
    differing = next((values for values in (days, orders) if len(values) > 1), studies)
    raise MixedExamError(
        "two_studies",
        f"These DICOM files belong to {count} different studies ({_some(sorted(differing))}), "
        "so they cannot be one case. Choose the images of one study.",
    )


def _is_of_study(report: Identity, own: list[Identity]) -> bool:
    studies = {found.study for found in own if found.study}
    if report.study and studies:
        return report.study in studies
    orders = {found.accession for found in own if found.accession}
    return not (report.accession and orders) or report.accession in orders


def _nothing_to_draft(first: Path, others: Mapping[Path, Identity]) -> CurdnetError:
    if others:
        kinds = {found.modality for found in others.values()} - {"US", "OT", "SC", ""}
        what = f"modality {_some(sorted(kinds))}" if kinds else "a scanned document"
        return MixedExamError(
            "not_ultrasound",
            f"There is no ultrasound image here, only {what}: {_names(others)}. "
            "Choose the images of an ultrasound exam.",
        )
    if not first.is_dir():
        read_frames(first)  # raises, and says what the file is
    return CurdnetError(f"{first} holds no {FORMATS}.")


def _first(values: Iterable[str]) -> str | None:
    return next(filter(None, values), None)


def _names(paths: Iterable[Path]) -> str:
    return _some([path.name for path in paths])


def _some(values: list[str]) -> str:
    more = f" and {len(values) - _NAMED:,} more" if len(values) > _NAMED else ""
    return ", ".join(values[:_NAMED]) + more
