"""Stored images as PNG frames that a browser can show, DICOM and cine loops included."""

import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cachetools import TTLCache, cached
from PIL import Image, ImageDraw

from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.images import Box, frame_count, frames_per_second, read_frame
from curdnet_cli.imaging.scan_region import scan_only

# A frame can take much memory to decode, and a page asks for many at once.
_decoding = threading.BoundedSemaphore(2)
# Hiding text is slow, so it has a turn of its own and does not hold up the reader's own images.
_hiding = threading.Lock()


def frames_and_rate(path: Path) -> tuple[int, float]:
    """How many frames an image has, and how many play in a second. A still has one.

    So has an unreadable file, which must not keep the case's other images from being listed.
    """
    with suppress(Refusal), _reading():
        return frame_count(path), frames_per_second(path)
    return 1, 1.0


def frame_size(path: Path, frame: int) -> tuple[int, int]:
    with _reading():
        return read_frame(path, frame).size


def own_picture(path: Path, frame: int) -> bytes:
    """The whole frame, since the reader needs the labels and read-outs around the scan."""
    with _reading():
        return _png(read_frame(path, frame, whole=True))


def past_picture(path: Path, frame: int, mask: Box | None, box: Sequence[int] | None) -> bytes:
    """Another patient's frame, with the scan alone and no text that could name them.

    A `box` is drawn on it.
    """
    hidden = _without_text(path, frame, mask)
    if not box:
        return hidden
    picture = Image.open(io.BytesIO(hidden))
    width, (left, top, right, bottom) = 1 + max(picture.size) // 200, box
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    ImageDraw.Draw(picture).polygon(corners, outline="orange", width=width)
    return _png(picture)


@cached(TTLCache(maxsize=64 * 2**20, ttl=600, getsizeof=len), lock=threading.Lock())
def _without_text(path: Path, frame: int, mask: Box | None) -> bytes:
    with _hiding:
        with _reading():
            picture = read_frame(path, frame, mask)
        return _png(scan_only(picture))


def _png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with _decoding:
            yield
    except (CurdnetError, FileNotFoundError) as error:
        raise Refusal("not_found", "That image or frame is missing or unreadable.") from error
