"""Stored images as PNG frames that a browser can show, DICOM and cine loops included."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.images import Box, frame_count, frames_per_second, read_frame

# A frame can take much memory to decode, and a page asks for many at once.
_decoding = threading.BoundedSemaphore(2)


@dataclass(frozen=True)
class Loop:
    """A still is a loop of one frame."""

    frames: int
    frames_per_second: float


def describe_loop(path: Path) -> Loop:
    with _reading():
        return Loop(frame_count(path), frames_per_second(path))


def frame_size(path: Path, frame: int) -> tuple[int, int]:
    with _reading():
        return read_frame(path, frame).size


def own_picture(path: Path, frame: int) -> bytes:
    """The whole frame, since the reader needs the labels and read-outs around the scan."""
    return _png(path, frame, None, whole=True)


def past_picture(path: Path, frame: int, mask: Box | None) -> bytes:
    """Another patient's frame, black outside the scan and where the model's mask hides a name."""
    return _png(path, frame, mask, whole=False)


def _png(path: Path, frame: int, mask: Box | None, *, whole: bool) -> bytes:
    buffer = io.BytesIO()
    with _reading():
        read_frame(path, frame, mask, whole=whole).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with _decoding:
            yield
    except (CurdnetError, FileNotFoundError) as error:
        raise Refusal("not_found", "That image or frame is missing or unreadable.") from error
