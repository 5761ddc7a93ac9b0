"""What a DICOM header says of its patient and study (PS3.3 C.7.1.1 and C.7.2.1)."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import cast

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.multival import MultiValue

from curdnet_cli.archive.records import Details, Header
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.dicom import open_header

_TAGS = (
    "PatientID IssuerOfPatientID IssuerOfPatientIDQualifiersSequence PatientName PatientBirthDate "
    "PatientSex StudyInstanceUID StudyDate StudyTime StudyID StudyDescription AccessionNumber "
    "ReferringPhysicianName Manufacturer ManufacturerModelName StationName SeriesInstanceUID "
    "SOPClassUID SOPInstanceUID"
)
_LAST_TAG = 0x00200010
_LONGEST_VALUE = 200
# pydicom leaves the escape sequences of ISO 2022 IR 58, which is Chinese, in the text.
_CONTROLS = re.compile(r"\x1b\$\)A|\x1b\(B|[\x00-\x1f\x7f-\x9f]")


NO_DETAILS = cast(Details, dict.fromkeys(Details.__annotations__, ""))


def read_header(path: Path, charset: str | None = None) -> Header:
    """`charset` serves for an object that names none, or that names Latin-1 as a default."""
    try:
        with open_header(path, _TAGS.split(), _LAST_TAG) as (header, _):
            if charset and header.get("SpecificCharacterSet", "") in ("", None, "ISO_IR 100"):
                is_implicit, is_little = header.original_encoding
                header.set_original_encoding(is_implicit, is_little, convert_encodings(charset))
            return _read(header)
    except Exception as error:  # pydicom raises all sorts, and may quote the patient's tags
        raise CurdnetError("Its DICOM header cannot be read.") from error


def _read(header: Dataset) -> Header:
    scanner = ("Manufacturer", "ManufacturerModelName", "StationName")
    sex = _text(header, "PatientSex").upper()
    details = Details(
        name=_text(header, "PatientName"),
        birth_date=_date(_text(header, "PatientBirthDate")),
        sex=sex if sex in ("M", "F", "O") else "",
        accession=_text(header, "AccessionNumber"),
        study_id=_text(header, "StudyID"),
        study_time=_time(_text(header, "StudyTime")),
        description=_text(header, "StudyDescription"),
        referrer=_text(header, "ReferringPhysicianName"),
        scanner=" ".join(filter(None, (_text(header, keyword) for keyword in scanner))),
    )
    qualifiers = header.get("IssuerOfPatientIDQualifiersSequence") or [Dataset()]
    return Header(
        patient=_text(header, "PatientID"),
        issuer=_text(header, "IssuerOfPatientID") or _text(qualifiers[0], "UniversalEntityID"),
        study=_text(header, "StudyInstanceUID"),
        exam_date=_date(_text(header, "StudyDate")),
        details=details,
        series=_text(header, "SeriesInstanceUID"),
        sop_class=_text(header, "SOPClassUID"),
        uid=_text(header, "SOPInstanceUID"),
    )


def _text(header: Dataset, keyword: str) -> str:
    value = header.get(keyword) or ""
    text = "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
    return _CONTROLS.sub("", text).strip()[:_LONGEST_VALUE]


def _date(text: str) -> str:
    with suppress(ValueError):
        return date.fromisoformat(text.replace(".", "")).isoformat()
    return ""


def _time(text: str) -> str:
    found = re.match(r"([01]\d|2[0-3]):?([0-5]\d)?:?([0-5]\d)?", text)
    return ":".join(found.groups("00")) if found else ""
