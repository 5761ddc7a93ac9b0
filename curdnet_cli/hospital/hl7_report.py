"""A signed report as an HL7 v2.5.1 ORU^R01 message, and the answer to one."""

import re
from dataclasses import dataclass

from hl7apy.exceptions import HL7apyException
from hl7apy.parser import get_message_info

from curdnet_cli.hospital.settings import AE_TITLE, Hl7Destination
from curdnet_cli.hospital.signed_report import SignedReport, digits

START, END = b"\x0b", b"\x1c\r"
"""What MLLP puts around a message."""

_SERVICE = "18748-4^Diagnostic imaging study^LN"
_TIME = "%Y%m%d%H%M%S%z"
_ESCAPES = {"\\": "E", "|": "F", "^": "S", "&": "T", "~": "R"}


@dataclass(frozen=True)
class Acknowledgement:
    code: str
    control_id: str
    text: str


def escape(text: str) -> str:
    """HL7 v2.5.1, 2.7. hl7apy would let text that looks like an escape sequence act as one."""

    def sequence(found: re.Match[str]) -> str:
        return "\\" + _ESCAPES.get(found[0], f"X{ord(found[0]):02X}") + "\\"

    return re.sub(r"[\\|^&~\x00-\x1f\x7f]", sequence, text)


def oru_message(report: SignedReport, to: Hl7Destination) -> bytes:
    """The report is one OBX, so that a shorter correction leaves none of the old lines standing."""
    details, document = report.details, report.document
    signed_at, status = document.signed_at.strftime(_TIME), "C" if report.replaces else "F"
    examined_at = report.exam_date and digits(report.exam_date + details["study_time"])
    order = escape(details["accession"] or report.study or report.case_id)
    signer = [escape(part) for part in (report.account, *report.signer.split("^")[:3])]
    text = "\\.br\\".join(map(escape, re.split(r"\r\n|[\r\n]", report.text)))
    header = {2: AE_TITLE, 3: escape(report.institution), 4: escape(to.application)}
    header |= {5: escape(to.facility), 6: signed_at, 8: "ORU^R01^ORU_R01", 9: document.control_id}
    patient = {
        3: f"{escape(report.patient)}^^^{escape(report.issuer)}^MR",
        5: _name(details["name"]),
    }
    request = {3: order, 4: _SERVICE, 7: examined_at, 18: escape(details["accession"])}
    segments = [
        # The separator itself is MSH-1, so these numbers are one less than the standard's.
        _segment("MSH", header | {1: "^~\\&", 10: "P", 11: "2.5.1", 17: "UNICODE UTF-8"}),
        _segment("PID", patient | {1: "1", 7: digits(details["birth_date"]), 8: details["sex"]}),
        _segment(
            "OBR", request | {1: "1", 22: signed_at, 24: "US", 25: status, 32: "&".join(signer)}
        ),
    ]
    if old := report.replaces:
        note = f"Replaces the report signed {old.signed_at.isoformat()}, message {old.control_id}."
        segments.append(_segment("NTE", {1: "1", 3: note}))
    result = {1: "1", 2: "FT", 3: _SERVICE, 5: text, 11: status, 16: "^".join(signer)}
    return "".join([*segments, _segment("OBX", result)]).encode()


def _segment(name: str, fields: dict[int, str]) -> str:
    return (
        "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))]) + "\r"
    )


def _name(person: str) -> str:
    """Each way of writing a DICOM name is one repetition. HL7 has the suffix before the prefix."""
    groups = [pair for pair in zip(person.split("="), "AIP", strict=False) if pair[0].strip("^")]
    names = []
    for group, writing in groups:
        family, given, middle, prefix, suffix, *_ = map(escape, group.split("^") + [""] * 4)
        parts = [family, given, middle, suffix, prefix, "", "", writing if len(groups) > 1 else ""]
        names.append("^".join(parts).rstrip("^"))
    return "~".join(names) or '""'


def read_acknowledgement(answer: bytes) -> Acknowledgement | None:
    """None if the answer is no acknowledgement."""
    text = answer.strip(START + END + b"\n").decode(errors="replace").replace("\n", "\r")
    try:
        separator = get_message_info(text)[0]["FIELD"]
    except (HL7apyException, IndexError):
        return None
    segments = {line[:3]: [*line.split(separator), *[""] * 8] for line in text.split("\r")}
    if "MSA" not in segments:
        return None
    _, code, control_id, said, *_ = segments["MSA"]
    error = segments.get("ERR", [""] * 9)
    said = " ".join(filter(None, (said, error[8] or error[7] or error[3] or error[1])))
    return Acknowledgement(code.strip(), control_id.strip(), said)
