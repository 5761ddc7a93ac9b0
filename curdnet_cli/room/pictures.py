"""Stored images as PNG frames that a browser can show, DICOM and cine loops included."""

import io
import threading
from functools import lru_cache
from pathlib import Path

from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.images import read_frames

# Decoding a cine loop takes much memory, and a page asks for many pictures at once.
_decoding = threading.Lock()


def png_frames(path: Path) -> list[bytes]:
    try:
        changed = path.stat().st_mtime_ns
        with _decoding:
            return _encode(path, changed)
    except (CurdnetError, FileNotFoundError) as error:
        raise Refusal("not_found", "That image is missing or unreadable.") from error


@lru_cache(maxsize=32)
def _encode(path: Path, changed: int) -> list[bytes]:
    encoded = []
    for frame in read_frames(path):
        buffer = io.BytesIO()
        frame.save(buffer, "PNG", compress_level=1)
        encoded.append(buffer.getvalue())
    return encoded
