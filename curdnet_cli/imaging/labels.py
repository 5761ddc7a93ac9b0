"""A frame's typed labels and caliper read-outs. Only sides, sites and numbers leave this module."""

import re
from dataclasses import dataclass
from hashlib import sha256
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image

from curdnet_cli.imaging import ocr
from curdnet_cli.imaging.calipers import PixelBox, scan_box
from curdnet_cli.imaging.label_words import Label, parse_label, parse_readout, resembles_readout

_LEGIBLE, _CLEAR, _SURE = 0.7, 0.85, 0.95  # the recogniser's scores
_BANNER = 0.1  # of the frame's height
_LETTER = re.compile(r"[0-9A-WYZa-wyz]")  # an x may be a caliper
_LENGTH = re.compile(r"mm\b|\d[ .]?cm", re.IGNORECASE)


@dataclass(frozen=True)
class FrameLabels:
    labels: tuple[tuple[Label, float], ...]
    """Each with the x of its centre."""
    readouts_mm: tuple[float, ...] | None
    """From the top down. None if they were not sought, or one could not be read for certain."""
    middle: float
    """The x that parts the scan's halves, or its two views."""
    has_two_views: bool
    words: tuple[PixelBox, ...]
    """Where there is text, whose letters can pass for calipers."""


def _key(frame: Image.Image, measured: bool = False) -> object:
    return frame.size, sha256(frame.tobytes()).digest(), measured


@cached(LRUCache(1024), key=_key, lock=Lock())
def read_labels(frame: Image.Image, measured: bool = False) -> FrameLabels:
    """Give an RGB frame at its full size. The same pixels are read only once.

    Read-outs are small and faint, so they are sought only on a frame that is `measured`.
    """
    grey = np.asarray(frame.convert("L"))
    scan = scan_box(grey)
    lines = ocr.read_lines(frame, faint=measured)
    labels = []
    for line in lines:
        label = parse_label(line.text, line.score >= _SURE) if line.score >= _LEGIBLE else None
        if label and _is_typed(label, line, lines, scan, frame.height):
            labels.append((label, (line.box[0] + line.box[2]) / 2))
    seam = _seam(grey, scan)
    middle = (scan[0] + scan[2]) / 2 if seam is None else seam
    words = tuple(x.box for x in lines if x.score >= _CLEAR and len(_LETTER.findall(x.text)) >= 3)
    readouts = _readouts(frame, lines) if measured else None
    return FrameLabels(tuple(labels), readouts, middle, seam is not None, words)


def _is_typed(
    label: Label, line: ocr.Line, lines: list[ocr.Line], scan: PixelBox, height: int
) -> bool:
    """Whether the words are a label, and no part of a name or of the scanner's settings."""
    left, top, right, bottom = line.box
    x, y = (left + right) / 2, (top + bottom) / 2
    in_banner = y < _BANNER * height or y < min(scan[1], 2 * _BANNER * height)
    reach = np.inf if in_banner and not label.site else 3 * (bottom - top)
    row = _in_row(line, lines, reach)
    beside_other_words = any(
        re.search(r"[^\W\d_]{2}|[\u4e00-\u9fff]", other.text)
        and other.score >= _LEGIBLE
        and not parse_label(f"RT {other.text}")
        and not parse_label(other.text)
        for other in row
    )
    if label.is_initial:
        on_scan = scan[0] <= x <= scan[2] and not in_banner
        names_a_figure = any(re.search(r"\d\.\d", other.text) for other in row)
        return on_scan and line.score >= _CLEAR and not (beside_other_words or names_a_figure)
    return not beside_other_words or (label.site is not None and not in_banner)


def _in_row(line: ocr.Line, lines: list[ocr.Line], reach: float) -> list[ocr.Line]:
    left, top, right, bottom = line.box
    return [
        other
        for other in lines
        if other is not line
        and top <= (other.box[1] + other.box[3]) / 2 <= bottom
        and max(other.box[0] - right, left - other.box[2]) < reach
    ]


def _readouts(frame: Image.Image, lines: list[ocr.Line]) -> tuple[float, ...] | None:
    values, is_cut = [], False
    for line in lines:
        if not _LENGTH.search(line.text):
            continue
        # A read-out's name often stands a little apart from its number.
        near = _in_row(line, lines, 4 * (line.box[3] - line.box[1]))
        before = [other for other in near if other.box[0] < line.box[0] and other.score >= _LEGIBLE]
        name = max(before, key=lambda other: other.box[0]).text if before else ""
        if _LENGTH.search(name) or not re.search(r"[^\W\d_]", name):
            name = ""
        value = parse_readout(f"{name} {line.text}")
        if value is None:
            if resembles_readout(f"{name} {line.text}"):
                return None
        elif line.score < _CLEAR or parse_readout(f"{name} {ocr.read_again(frame, line)}") != value:
            return None
        else:
            values.append(value)
            is_cut = line.box[0] <= 1 and line.text[0].isdigit()
    # At the picture's edge, 14.4 may have lost its 1, and one length has no other to check it by.
    return None if len(values) == 1 and is_cut else tuple(values)


def _seam(grey: np.ndarray, scan: PixelBox) -> float | None:
    """Where two views meet: near the middle, the picture breaks off all the way down."""
    left, top, right, bottom = scan
    third = (right - left) // 3
    part = grey[top : top + (bottom - top) * 2 // 3, left + third : right - third].astype(np.int16)
    if min(part.shape) < 16:
        return None
    steps = np.median(np.abs(part[:, 2:] - part[:, :-2]), axis=0)
    column = int(steps.argmax())
    return left + third + column + 1 if steps[column] > 2.5 * np.median(steps) + 4 else None
