"""What the archive takes and gives. The typed dictionaries are also the API's JSON."""

from dataclasses import dataclass, field
from typing import Any, BinaryIO, NotRequired, TypedDict


@dataclass(frozen=True)
class Upload:
    name: str
    content: BinaryIO


class StoredFile(TypedDict):
    name: str
    """As uploaded. It is only ever shown, and never used as a path."""
    file: str


@dataclass(frozen=True)
class DraftedExam:
    """A case before anyone has saved it."""

    exam_id: str
    images: list[StoredFile]
    model_id: str
    draft: dict[str, Any]
    """Kept as JSON, since each release's drafts have fields of their own."""
    structured_reports: list[StoredFile] = field(default_factory=list)
    patient: str | None = None
    exam_date: str | None = None
    study: str | None = None
    options: dict[str, str] = field(default_factory=dict)


class LesionBox(TypedDict):
    image: int
    frame: int
    box: list[int]
    """Left, top, right and bottom in the image's pixels. Right and bottom lie just outside."""
    lesion: int | None
    """Which of the draft's lesions it began as. None for a box that the reader drew."""


@dataclass(frozen=True)
class Edit:
    """What a person saves. With a signer, it is a signed report."""

    exam_id: str
    organ: str
    report: str
    signer: str | None = None
    boxes: list[LesionBox] | None = None
    """None if nobody went through the boxes."""


class Version(TypedDict):
    version: int
    saved_at: str | None
    exam_id: str
    organ: str
    report: str
    signer: str | None
    boxes: NotRequired[list[LesionBox]]


class Summary(Version):
    id: str
    patient: str | None
    image_count: int
    signed_version: int | None
    """The last version that was signed."""


class Case(Version):
    """A case at its latest version. Before the first save, its text is the model's draft."""

    id: str
    patient: str | None
    created_at: str
    exam_date: str | None
    images: list[str]
    structured_reports: list[str]
    model_id: str
    options: dict[str, str]
    draft: dict[str, Any]
    versions: list[Version]
    signed_version: int | None
    duplicates: list[Summary]
    """Other saved cases of the same DICOM study, or with an image file in common."""
