"""One attempt to hand a signed report to a destination."""

import io
import os
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from curdnet_cli.archive.records import DeliveryState
from curdnet_cli.hospital.dicom_report import structured_report
from curdnet_cli.hospital.hl7_report import END, START, oru_message, read_acknowledgement
from curdnet_cli.hospital.settings import (
    Destination,
    DicomDestination,
    Hl7Destination,
    StowDestination,
)
from curdnet_cli.hospital.signed_report import SignedReport

TIMEOUT_SECONDS = 30

_MAX_ANSWER_BYTES = 2**16
_DUPLICATE, _OUT_OF_RESOURCES = 0x0111, range(0xA700, 0xA800)
_FAILURE_REASON = b"00081197"
# These say that the report is at fault. Any other error is the destination's, or its settings'.
_REFUSING_HTTP = (400, 409, 413, 415, 422)


@dataclass(frozen=True)
class Attempt:
    state: DeliveryState
    reason: str = ""


def send(report: SignedReport, to: Destination, own_ae_title: str) -> Attempt:
    """`waiting` means that a later attempt may go through, and `refused` that none will."""
    if isinstance(to, Hl7Destination) and not report.patient:
        return Attempt("refused", "The exam has no DICOM patient ID to file the report under.")
    if not isinstance(to, Hl7Destination) and not report.study:
        return Attempt("refused", "The exam has no DICOM study to file the report in.")
    try:
        if isinstance(to, DicomDestination):
            return _c_store(report, to, to.calling_ae_title or own_ae_title)
        return _mllp(report, to) if isinstance(to, Hl7Destination) else _stow(report, to)
    except (OSError, httpx.TransportError) as error:
        return Attempt("waiting", f"The connection failed: {error or type(error).__name__}.")


def _c_store(report: SignedReport, to: DicomDestination, title: str) -> Attempt:
    dataset, ae = structured_report(report), AE(title)
    ae.add_requested_context(
        ComprehensiveSRStorage, [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
    )
    ae.connection_timeout = ae.acse_timeout = ae.dimse_timeout = TIMEOUT_SECONDS
    tls = (to.tls_context(), to.host) if to.tls else None
    association = ae.associate(to.host, to.port, ae_title=to.ae_title, tls_args=tls)
    if association.is_rejected:
        why = association.acceptor.primitive.reason_str  # type: ignore[union-attr]
        return Attempt("waiting", f"{to.ae_title} rejected the association: {why}.")
    if association.rejected_contexts:
        return Attempt("refused", f"{to.ae_title} does not accept Comprehensive SR objects.")
    if not association.is_established:
        how = "over TLS " if to.tls else ""
        return Attempt("waiting", f"{to.ae_title} does not answer {how}at {to.host}:{to.port}.")
    answer = Dataset()
    try:
        answer = association.send_c_store(dataset)
    finally:
        # With no answer, a release would wait for one too.
        (association.release if answer else association.abort)()
    if "Status" not in answer:
        return Attempt("waiting", f"{to.ae_title} did not confirm that it has the report.")
    status = answer.Status
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", ""))[1]
    said = f"Status {status:04X}. {meaning} {answer.get('ErrorComment', '')}".strip()
    if status == _DUPLICATE or code_to_category(status) in ("Success", "Warning"):
        return Attempt("delivered", said if status else "")
    return Attempt("waiting" if status in _OUT_OF_RESOURCES else "refused", said)


def _stow(report: SignedReport, to: StowDestination) -> Attempt:
    """PS3.18 10.5."""
    file, boundary = io.BytesIO(), report.document.id.hex
    structured_report(report).save_as(file, enforce_file_format=True)
    start, end = (
        f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n",
        f"\r\n--{boundary}--\r\n",
    )
    headers = {
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        "Accept": "application/dicom+json",
    }
    secret = os.environ[to.secret_env] if to.secret_env else ""
    if secret and not to.username:
        headers["Authorization"] = f"Bearer {secret}"
    answer = httpx.post(
        str(to.url).rstrip("/").removesuffix("/studies") + "/studies",
        content=start.encode() + file.getvalue() + end.encode(),
        headers=headers,
        auth=(to.username, secret) if to.username else None,
        verify=to.tls_context(),
        timeout=TIMEOUT_SECONDS,
        trust_env=False,  # a proxy that the environment names is no destination of the user's
    )
    said = f"HTTP {answer.status_code} {answer.reason_phrase}."
    if answer.status_code in _REFUSING_HTTP or _FAILURE_REASON in answer.content:
        return Attempt("refused", f"{said} The destination did not store the report.")
    # A login page also comes with status 200.
    if answer.is_success and (not answer.content or report.document.uid.encode() in answer.content):
        return Attempt("delivered")
    return Attempt("waiting", f"{said} The answer does not confirm that the report is stored.")


def _mllp(report: SignedReport, to: Hl7Destination) -> Attempt:
    with ExitStack() as stack:
        line = stack.enter_context(socket.create_connection((to.host, to.port), TIMEOUT_SECONDS))
        if to.tls:
            line = stack.enter_context(to.tls_context().wrap_socket(line, server_hostname=to.host))
        line.sendall(START + oru_message(report, to) + END)
        answer, deadline = b"", time.monotonic() + TIMEOUT_SECONDS
        while END[:1] not in answer and len(answer) < _MAX_ANSWER_BYTES:
            if time.monotonic() > deadline or not (more := line.recv(4096)):
                break
            answer += more
    acknowledged = read_acknowledgement(answer)
    if acknowledged is None:
        return Attempt("waiting", "The receiver sent no HL7 acknowledgement.")
    said = f"The receiver answered {acknowledged.code}. {acknowledged.text}".strip()
    is_ours = acknowledged.control_id == report.document.control_id
    # A receiver that could not parse the message has no control ID to give back.
    if acknowledged.code in ("AE", "AR", "CR") and (is_ours or not acknowledged.control_id):
        return Attempt("refused", said)
    if not is_ours:
        return Attempt("waiting", "The receiver acknowledged another message than this one.")
    return Attempt("delivered") if acknowledged.code in ("AA", "CA") else Attempt("waiting", said)
