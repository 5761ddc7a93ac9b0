"""DICOM files: whose exam they are, and their frames. pydicom is imported on first use."""

import io
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from PIL import Image

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging import pixels
from curdnet_cli.imaging.decompress import decompress

if TYPE_CHECKING:
    from pydicom import Dataset

# Old scanners write no preamble, and start with an element of group 2 or 8.
SIGNATURE = re.compile(rb".{128}DICM|[\x02\x08]\0[\0-\x20]\0(?:[A-Z]{2}|.\0\0\0)", re.DOTALL)
SIGNATURE_BYTES = 132

_MAX_HEADER_READS = 500_000
_MAX_REGION_BYTES = 1024**2
_IDENTITY = ("PatientID", "AccessionNumber", "StudyInstanceUID")
_REGIONS, _PIXEL_DATA = 0x00186011, 0x7FE00010
_PALETTE = [*range(0x00281101, 0x00281104), *range(0x00281201, 0x00281224)]
_DISPLAY = ["WindowCenter", "WindowWidth", "RescaleSlope", "RescaleIntercept"]
_LAYOUT = [*range(0x00280002, 0x00280012), *range(0x00280100, 0x00280104), 0x7FE00001, 0x7FE00002]

# Scanners bend the standard all the time, and pydicom's remarks on that quote patient tags.
warnings.filterwarnings("ignore", module=r"pydicom\.")


@dataclass(frozen=True)
class Identity:
    """What joins a file to a row of a table. A tag that the file lacks is the empty string."""

    patient: str
    accession: str
    study: str


def identify(path: Path) -> Identity | None:
    """Read from the header alone. None if the file is no DICOM, or its header is damaged."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if not SIGNATURE.match(file.read(SIGNATURE_BYTES)):
                return None
        with _open(path, list(_IDENTITY), last_tag=0x0020000D) as (header, _):
            return Identity(*(str(header.get(tag) or "").strip() for tag in _IDENTITY))
    except Exception:  # pydicom raises all sorts on a damaged file
        return None


def holds_image(path: Path) -> bool:
    """A damaged file counts as an image, so that reading it reports the damage."""
    try:
        with _open(path, ["SOPClassUID", "Rows"], last_tag=0x00280010) as (header, _):
            return _is_image(header)
    except Exception:
        return True


def read_frames(path: Path) -> list[Image.Image]:
    """The chosen frames in RGB, black outside the ultrasound regions. No other is decoded."""
    with _open(path, ["SOPClassUID", _REGIONS, *_LAYOUT, *_PALETTE, *_DISPLAY]) as (header, stream):
        if not _is_image(header):
            raise CurdnetError(f"{path} is a DICOM file with no image in it.")
        pixel_vr = _enter_pixel_data(header, stream)
        pixels.check_pixels(path, header.Columns, header.Rows)
        chosen = pixels.choose_frames(path, _frame_count(header))
        inside = _inside_regions(header)
        frames = []
        for samples, photometric in _decode(path, header, stream, pixel_vr, chosen):
            shown = _for_display(samples, photometric, header)
            if inside is not None:
                shown[~inside] = 0
            frames.append(Image.fromarray(shown).convert("RGB"))
        return frames


class _HeaderStream:
    """Stops a header of millions of tiny elements, each of which would become an object."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._reads = stream, 0
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int = -1) -> bytes:
        self._reads += 1
        if self._reads > _MAX_HEADER_READS:
            raise ValueError("its header has too many elements")
        return self._stream.read(size)


@contextmanager
def _open(
    path: Path, tags: list[Any], last_tag: int = _PIXEL_DATA - 1
) -> Iterator[tuple["Dataset", BinaryIO]]:
    """The wanted tags, and the data set's stream at the first element after `last_tag`.

    `dcmread` would inflate a deflated file whatever its size, and gives no stream to go on with.
    """
    from pydicom import uid
    from pydicom.dataset import FileMetaDataset
    from pydicom.filereader import read_dataset, read_preamble
    from pydicom.tag import Tag

    with path.open("rb") as file:
        read_preamble(file, force=True)
        guarded = cast(BinaryIO, _HeaderStream(file))
        meta = read_dataset(guarded, False, True, stop_when=lambda tag, *_: tag.group != 2)
        syntax = meta.get("TransferSyntaxUID")
        deflated = syntax == uid.DeflatedExplicitVRLittleEndian
        stream = _inflate(file) if deflated else file
        header = read_dataset(
            cast(BinaryIO, _HeaderStream(stream)),
            is_implicit_VR=syntax == uid.ImplicitVRLittleEndian,  # pydicom corrects a wrong guess
            is_little_endian=syntax != uid.ExplicitVRBigEndian,
            stop_when=lambda tag, *_: tag > last_tag,
            specific_tags=[Tag(tag) for tag in ("SpecificCharacterSet", *tags)],
        )
        header.file_meta = FileMetaDataset(meta)
        if deflated or not syntax:
            header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        yield header, stream


def _inflate(file: BinaryIO) -> BinaryIO:
    inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), io.BytesIO()
    while not inflater.eof and (chunk := file.read(1 << 15)):
        inflated.write(inflater.decompress(chunk))
        if inflated.tell() > pixels.MAX_BYTES_READ_WHOLE:
            raise ValueError(
                f"it inflates past the limit of {pixels.MAX_BYTES_READ_WHOLE >> 20} MiB"
            )
    inflated.seek(0)
    return inflated


def _is_image(header: "Dataset") -> bool:
    """A file that was cut short before its rows is still known by its class."""
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    return "Rows" in header or not kind or "Image Storage" in kind.name


def _frame_count(header: "Dataset") -> int:
    return max(1, int(header.get("NumberOfFrames") or 1))


def _enter_pixel_data(header: "Dataset", stream: BinaryIO) -> str:
    """Move to the first byte of the pixels, and return their value representation."""
    implicit = header.original_encoding[0]
    element = stream.read(8 if implicit else 12)
    if element[:4] not in (b"\xe0\x7f\x10\0", b"\x7f\xe0\0\x10") or "Rows" not in header:
        raise ValueError("it ends before its pixels")
    return "OW" if implicit else element[4:6].decode()


def _decode(
    path: Path, header: "Dataset", stream: BinaryIO, pixel_vr: str, chosen: list[int]
) -> Iterator[tuple[np.ndarray, str]]:
    from pydicom import uid
    from pydicom.encaps import get_frame
    from pydicom.pixels import as_pixel_options, get_decoder
    from pydicom.pixels.utils import get_expected_length

    syntax = header.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise CurdnetError(
            f"{path} is stored as '{syntax.name}', which curdnet cannot decode. Export it "
            "uncompressed, or as JPEG, JPEG-LS, JPEG 2000 or RLE."
        ) from None
    count, start = _frame_count(header), stream.tell()
    options = as_pixel_options(header, number_of_frames=count, pixel_keyword="PixelData")
    options["pixel_vr"] = pixel_vr
    if options["samples_per_pixel"] not in (1, 3):
        raise ValueError(f"it has {options['samples_per_pixel']} samples to a pixel")
    offsets = options.pop("extended_offsets", None)
    if decoder.is_native and stream.seek(0, io.SEEK_END) - start < get_expected_length(header):
        raise ValueError("it is cut short")
    for index in chosen:
        stream.seek(start)
        if decoder.is_native:
            samples, found = decoder.as_array(stream, index=index, **options)
            yield samples, str(found["photometric_interpretation"])
            continue
        frame = get_frame(stream, index, number_of_frames=count, extended_offsets=offsets)
        if len(frame) > pixels.MAX_BYTES_READ_WHOLE:
            raise ValueError(
                f"a frame is past the limit of {pixels.MAX_BYTES_READ_WHOLE >> 20} MiB"
            )
        # Without its end marker, some codecs fill the rest of a frame in and say nothing.
        if syntax != uid.RLELossless and b"\xff\xd9" not in frame:
            raise ValueError("it is cut short")
        yield decompress(frame, syntax, options | {"number_of_frames": 1})


def _for_display(samples: np.ndarray, photometric: str, header: "Dataset") -> np.ndarray:
    """8-bit grey (rows, columns) or RGB (rows, columns, 3). pydicom has converted YBR already."""
    from pydicom.pixels import apply_color_lut

    if photometric == "PALETTE COLOR":
        return pixels.to_8_bits(apply_color_lut(samples, header))
    if photometric not in ("RGB", "MONOCHROME1", "MONOCHROME2"):
        raise ValueError(f"its colour model {photometric} is not supported")
    bits = header.BitsStored
    centre, width, slope, intercept = (_first(header, keyword) for keyword in _DISPLAY)
    # 8-bit samples are what the scanner showed, and equal its PNG export only with no window.
    if bits > 8 and photometric != "RGB" and centre is not None and width:
        values = samples * (slope or 1.0) + (intercept or 0.0)
        shown = np.floor(((values - centre) / width + 0.5) * 256).clip(0, 255).astype(np.uint8)
    else:
        shown = pixels.to_8_bits(samples, None if bits == 16 else bits)
    return 255 - shown if photometric == "MONOCHROME1" else shown


def _first(header: "Dataset", keyword: str) -> float | None:
    value = header.get(keyword)
    return None if value in (None, "") else float(np.ravel(value)[0])


def _inside_regions(header: "Dataset") -> np.ndarray | None:
    """Which pixels lie in an ultrasound region. None if the file marks no part of the picture."""
    if _REGIONS not in header:
        return None
    if getattr(header.get_item(_REGIONS), "length", 0) > _MAX_REGION_BYTES:
        raise ValueError("it lists too many ultrasound regions")
    inside = np.zeros((header.Rows, header.Columns), dtype=bool)
    for region in header[_REGIONS].value:
        box = [region.get(f"RegionLocation{end}") for end in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
        if None not in box and box[0] < box[2] and box[1] < box[3]:
            left, top, right, bottom = box
            # A picture that was scaled down often keeps its old regions, which would hide tissue.
            if right > 1.1 * header.Columns and bottom > 1.1 * header.Rows:
                return None
            inside[top : bottom + 1, left : right + 1] = True
    return inside if inside.any() else None
