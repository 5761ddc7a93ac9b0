"""Which DICOM objects are taken in, and the status that each other one gets (PS3.4 B.2.3)."""

from pathlib import Path

from pydicom import uid
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import register_uid

from curdnet_cli.archive.records import Header
from curdnet_cli.errors import CurdnetError
from curdnet_cli.hospital.headers import read_header
from curdnet_cli.imaging import dicom
from curdnet_cli.imaging.images import MAX_FILE_BYTES, frame_count
from curdnet_cli.imaging.pixels import MAX_FRAMES, MAX_PIXELS, LimitError
from curdnet_cli.imaging.structured_reports import MAX_REPORT_BYTES

NOT_SUPPORTED, OUT_OF_RESOURCES, MISMATCH, CANNOT_UNDERSTAND = 0x0122, 0xA700, 0xA900, 0xC000

# Scanners that are still in use send these.
_RETIRED = {
    "UltrasoundImageStorageRetired": "1.2.840.10008.5.1.4.1.1.6",
    "UltrasoundMultiFrameImageStorageRetired": "1.2.840.10008.5.1.4.1.1.3",
}
for _keyword, _uid in _RETIRED.items():
    register_uid(_uid, _keyword, StorageServiceClass)

IMAGE_CLASSES = (
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    *_RETIRED.values(),
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
REPORT_CLASSES = (
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
)
# Of those that a sender offers together, the first is chosen. So none is made to compress.
PLAIN_SYNTAXES: list[str] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
IMAGE_SYNTAXES: list[str] = [
    *PLAIN_SYNTAXES,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
]


class UnacceptableError(CurdnetError):
    """The message is sent as the Error Comment, which holds 64 ASCII characters."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def identify_object(path: Path, sop_class: str, charset: str | None) -> Header:
    """The header of an object of a kind that is taken in."""
    is_image = sop_class in IMAGE_CLASSES
    if not is_image and sop_class not in REPORT_CLASSES:
        raise UnacceptableError(NOT_SUPPORTED, "It is no ultrasound image or structured report.")
    identity = dicom.identify(path)
    try:
        header = read_header(path, charset)
    except CurdnetError as error:
        raise UnacceptableError(CANNOT_UNDERSTAND, str(error)) from error
    if identity is None:
        raise UnacceptableError(CANNOT_UNDERSTAND, "Its DICOM header cannot be read.")
    if not (header.study and header.uid) or header.sop_class != sop_class:
        raise UnacceptableError(MISMATCH, "Its study, instance or class UID is missing or wrong.")
    if identity.content != ("ultrasound" if is_image else "structured_report"):
        raise UnacceptableError(MISMATCH, "It is not marked as ultrasound.")
    return header


def check_whole(path: Path, is_image: bool) -> None:
    """That the object is within the limits and not cut short. No pixels are decoded."""
    limit = MAX_FILE_BYTES if is_image else MAX_REPORT_BYTES
    if path.stat().st_size > limit:
        raise UnacceptableError(OUT_OF_RESOURCES, f"It is over the limit of {limit >> 20} MiB.")
    try:
        if is_image:
            frame_count(path)
    except LimitError as error:
        limits = f"It is over {MAX_PIXELS:,} pixels or {MAX_FRAMES:,} frames."
        raise UnacceptableError(OUT_OF_RESOURCES, limits) from error
    except CurdnetError as error:
        message = "Its pixel data is missing, damaged or cut short."
        raise UnacceptableError(CANNOT_UNDERSTAND, message) from error
