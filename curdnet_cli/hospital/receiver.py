"""The DICOM receiver: C-ECHO, and C-STORE of ultrasound (PS3.4 annexes A and B)."""

import logging
import os
import socket
import socketserver
import sqlite3
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from pydicom import Dataset
from pynetdicom import AE, AllStoragePresentationContexts, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from curdnet_cli.archive.arrivals import Arrivals, ExamFullError
from curdnet_cli.archive.store import Archive
from curdnet_cli.errors import CurdnetError
from curdnet_cli.hospital import objects
from curdnet_cli.hospital.network import Hosts, is_loopback
from curdnet_cli.hospital.settings import AE_TITLE, checked_ae_title
from curdnet_cli.hospital.signed_report import document_id

log = logging.getLogger(__name__)

MAX_ASSOCIATIONS = 16
_PDU_BYTES = 2**17
_PATIENCE_SECONDS = 120
_HEADER_BYTES = 2**20

# Objects go to a file as they come, so that a long loop takes no memory.
_config.STORE_RECV_CHUNKED_DATASET = True
_config.LOG_HANDLER_LEVEL = "none"


@dataclass(frozen=True)
class Listening:
    port: int
    host: str = "127.0.0.1"
    ae_title: str = AE_TITLE
    senders: Hosts = field(default_factory=Hosts)
    tls: ssl.SSLContext | None = None

    def __post_init__(self) -> None:
        try:
            checked_ae_title(self.ae_title)
        except ValueError as error:
            raise CurdnetError(f"--ae-title cannot be '{self.ae_title}': {error}.") from None
        if not self.senders and not is_loopback(self.host):
            raise CurdnetError(
                f"Other machines could send exams to {self.host}. Name each one that may with "
                "--allow-sender HOST."
            )


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 2 * MAX_ASSOCIATIONS
    listening: Listening
    on_stranger: Callable[[str], None]

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """A machine that is not listed is hung up on before anything that it sends is read."""
        host, senders = client_address[0], self.listening.senders
        if is_refused := bool(senders) and host not in senders:
            self.on_stranger(host)
        return not is_refused

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(_PATIENCE_SECONDS)
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # pynetdicom would shake hands in the accepting thread, where one silent caller stops all.
        if self.listening.tls:
            try:
                request = self.listening.tls.wrap_socket(request, server_side=True)
            except OSError as error:
                return log.warning("TLS with %s failed: %s", client_address[0], error)
        super().finish_request(request, client_address)


class Receiver:
    """Takes its port at once, and answers from `start` on."""

    def __init__(self, listening: Listening) -> None:
        ae = AE(listening.ae_title.strip())
        ae.require_called_aet, ae.maximum_associations = True, MAX_ASSOCIATIONS
        ae.maximum_pdu_size, ae.network_timeout = _PDU_BYTES, _PATIENCE_SECONDS
        ae.add_supported_context(Verification)
        # Other kinds are let in this far, so that their sender gets a status and a reason.
        for context in AllStoragePresentationContexts:
            ae.add_supported_context(str(context.abstract_syntax), objects.PLAIN_SYNTAXES)
        for sop_class in objects.IMAGE_CLASSES:
            ae.add_supported_context(sop_class, objects.IMAGE_SYNTAXES)
        handlers: list[Any] = [(evt.EVT_C_STORE, self._store), (evt.EVT_PDU_RECV, _cap_size)]
        handlers += [(evt.EVT_CONN_CLOSE, _drop_partial), (evt.EVT_REJECTED, self._rejected)]
        try:
            server = ae.make_server(
                (listening.host, listening.port), evt_handlers=handlers, server_class=_Server
            )
        except OSError as error:
            raise CurdnetError(
                f"Cannot listen for DICOM on {listening.host}, port {listening.port}: "
                f"{error.strerror}. Choose another --dicom-port or --dicom-host."
            ) from error
        self._server = cast(_Server, server)
        self._server.listening, self._server.on_stranger = listening, self._turned_away
        self.port: int = self._server.server_address[1]
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)

    def start(self, archive: Archive, charset: str | None, on_stored: Callable[[], None]) -> None:
        self._archive, self._charset, self._on_stored = archive, charset, on_stored
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            socketserver.BaseServer.shutdown(self._server)
        self._server.server_close()
        for association in self._server.active_associations:
            association.abort()

    def _store(self, event: evt.Event) -> Dataset:
        answer, sender = Dataset(), _sender(event)
        try:
            self._keep(event.dataset_path, str(event.request.AffectedSOPClassUID), sender)
            answer.Status = 0
            return answer
        except objects.UnacceptableError as error:
            answer.Status, why = error.status, str(error)
        except ExamFullError as error:
            answer.Status, why = objects.OUT_OF_RESOURCES, str(error)
        except (OSError, sqlite3.OperationalError) as error:
            log.error("An object could not be written to the archive: %s", error)
            answer.Status, why = objects.OUT_OF_RESOURCES, "The archive cannot be written."
        answer.ErrorComment = why[:64]
        self._note_refusal(sender, f"{answer.Status:04X}: {why}")
        return answer

    def _keep(self, path: Path, sop_class: str, sender: str) -> None:
        header = objects.identify_object(path, sop_class, self._charset)
        # A PACS that forwards everything sends our own reports back.
        if (own := document_id(header.uid)) and self._archive.outbox.holds(own):
            return
        arrivals, is_image = Arrivals(self._archive), sop_class in objects.IMAGE_CLASSES
        try:
            objects.check_whole(path, is_image)
            arrivals.store(path, header, is_image, sender)
        except CurdnetError:
            arrivals.note_refusal(header)
            raise
        self._on_stored()

    def _rejected(self, event: evt.Event) -> None:
        request: Any = event.assoc.requestor.primitive
        answer: Any = event.assoc.acceptor.primitive
        self._note_refusal(
            _sender(event), f"It called {request.called_ae_title}: {answer.reason_str}."
        )

    def _turned_away(self, host: str) -> None:
        self._note_refusal(host, "It is not listed with --allow-sender.")

    def _note_refusal(self, sender: str, why: str) -> None:
        log.warning("Refused DICOM from %s. %s", sender, why)
        self._archive.audit.note(f"({sender})", "not_received", detail=why)


def _sender(event: evt.Event) -> str:
    return f"{event.assoc.requestor.ae_title}@{event.assoc.requestor.address}"


def _partial_path(event: evt.Event) -> Path | None:
    """pynetdicom has no public name for the file of an object that is still coming."""
    return getattr(event.assoc.dimse.message, "_data_set_path", None)


def _cap_size(event: evt.Event) -> None:
    """A status can only follow the whole object. Past the limit its bytes are not kept."""
    if (path := _partial_path(event)) and (size := path.stat().st_size) > objects.MAX_FILE_BYTES:
        os.truncate(path, min(size, _HEADER_BYTES))
        os.truncate(path, size)


def _drop_partial(event: evt.Event) -> None:
    if path := _partial_path(event):
        with suppress(OSError):
            path.unlink()
