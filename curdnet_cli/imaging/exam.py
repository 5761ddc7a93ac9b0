"""An exam's files, gathered and checked. Every way of drafting starts here."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.dicom import identify
from curdnet_cli.imaging.images import find_images, is_image


class MixedExamError(CurdnetError):
    """Files that cannot be one exam. Programs match on `code`."""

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


def gather_exam(paths: Iterable[str | PathLike[str]]) -> ExamFiles:
    """`paths` are one exam's files, or folders that hold them."""
    found = find_images(map(Path, paths))
    if not found:
        raise CurdnetError("A case needs at least one image.")
    identities = {path: identity for path in found if (identity := identify(path))}
    patients = {identity.patient for identity in identities.values() if identity.patient}
    if len(patients) > 1:
        raise MixedExamError(
            "two_patients",
            f"These DICOM files belong to {len(patients)} different patients, so they cannot be "
            "one case. Choose the images of one patient.",
        )
    # With nothing but reports, reading the first of them says what is wrong.
    images = [path for path in found if path not in identities or is_image(path)] or found
    exam_ids = [i.accession for i in identities.values()] + [i.study for i in identities.values()]
    return ExamFiles(
        tuple(images),
        tuple(path for path in found if path not in images),
        next(filter(None, exam_ids), None),
        next(iter(patients), None),
    )
