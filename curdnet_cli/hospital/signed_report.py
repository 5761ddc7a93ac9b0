"""A signed report as it is sent. The same version always gives the same identifiers."""

import re
import uuid
from dataclasses import dataclass
from datetime import datetime

from curdnet_cli.archive.records import Details, Header

_UUID_ROOT = "2.25."  # PS3.5 B.2


@dataclass(frozen=True)
class Document:
    """One signed version of a case."""

    id: uuid.UUID
    version: int
    signed_at: datetime

    @property
    def uid(self) -> str:
        return f"{_UUID_ROOT}{self.id.int}"

    @property
    def control_id(self) -> str:
        """MSH-10 has room for 20 characters."""
        return self.id.hex[:20].upper()


@dataclass(frozen=True)
class SignedReport:
    document: Document
    replaces: Document | None
    case_id: str
    text: str
    signer: str
    account: str
    institution: str
    patient: str
    issuer: str
    study: str
    exam_date: str
    details: Details
    images: list[Header]
    """The DICOM images that the signer had."""

    @property
    def series_uid(self) -> str:
        return f"{_UUID_ROOT}{uuid.UUID(self.case_id).int}"


def document_id(uid: str) -> uuid.UUID | None:
    """The `Document.id` that would have this SOP Instance UID."""
    found = re.fullmatch(rf"{re.escape(_UUID_ROOT)}([0-9]{{1,39}})", uid)
    return uuid.UUID(int=int(found[1])) if found and int(found[1]) < 2**128 else None


def digits(date_or_time: str) -> str:
    """As DICOM and HL7 write a date or a time."""
    return re.sub("[-:]", "", date_or_time)
