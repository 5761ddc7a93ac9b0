"""The text on a frame, read by RapidOCR with the models in its package.

This text may name the patient. Only `labels.py` and `scan_region.py` call this module, and they
keep none of it.
"""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.calipers import PixelBox

# Text is looked for on a copy of bounded size, and read from the frame itself.
_LEAST_LONG_SIDE, _MOST_SHORT_SIDE, _MOST_LONG_SIDE = 384, 512, 1024
_MOST_LINES, _MOST_TRIES = 80, 6
_LONGEST_LINE = 40  # in its own heights
_STROKE = 30  # grey levels by which a letter's stroke stands out from what lies beside it
_AROUND_TEXT = 14  # rows that are searched above and below it
_SURE_LETTER, _SURE_LINE = 0.9, 0.97
_lock = threading.Lock()


@dataclass(frozen=True, repr=False)
class Line:
    text: str
    box: PixelBox
    score: float


def read_lines(frame: Image.Image, *, faint: bool = True) -> list[Line]:
    """Each stretch of text, from the top down. It is much quicker to pass over `faint` text."""
    lines = [_read(frame.crop(box), box) for box in _text_boxes(frame, faint)]
    factor = -(-max(frame.size) // _MOST_LONG_SIDE)
    pixels = np.asarray(frame.reduce(factor)).astype(np.int16)
    for line in lines:
        if line.score >= _SURE_LINE and len(line.text) > 2:  # no need to search there again
            left, top, right, bottom = (max(0, edge // factor) for edge in line.box)
            pixels[top:bottom, left:right] = 0
    for word in _coloured_words(frame, pixels, factor):
        around = [line for line in lines if _holds(line.box, word.box)]
        if all(line.score < word.score and len(line.text) <= len(word.text) for line in around):
            lines = [line for line in lines if line not in around] + [word]
    for letter in _lone_letters(frame, pixels, factor):
        around = [line for line in lines if _holds(line.box, letter.box)]
        if all(len(line.text) <= 2 and not line.text.isupper() for line in around):
            lines = [line for line in lines if line not in around] + [letter]
    return sorted((line for line in lines if line.text), key=lambda line: line.box[1::-1])


def read_again(frame: Image.Image, line: Line) -> str:
    """The line as it reads in the negative, as a check on digits that are easy to mistake."""
    return _read(ImageOps.invert(frame.crop(line.box)), line.box).text


def _text_boxes(frame: Image.Image, faint: bool) -> Iterator[PixelBox]:
    short, long = sorted(frame.size)
    scale = min(max(1, _LEAST_LONG_SIDE / long), _MOST_SHORT_SIDE / short, _MOST_LONG_SIDE / long)
    width, height = (max(32, round(side * scale / 32) * 32) for side in frame.size)
    pixels = np.asarray(frame.resize((width, height), Image.Resampling.BICUBIC))
    if not len(rows := np.arange(height) if faint else _rows_with_strokes(pixels)):
        return
    searched = np.pad(pixels[rows], ((0, -len(rows) % 32), (0, 0), (0, 0)))
    with _lock:
        corners = getattr(_engine()(Image.fromarray(searched)), "boxes", None)
    for quad in [] if corners is None else corners[:_MOST_LINES]:
        # A box keeps its height, even where it reaches across rows that were left out.
        middle = min(int(quad[:, 1].mean()), len(rows) - 1)
        points = np.add(quad, (0, rows[middle] - middle)) * np.divide(frame.size, (width, height))
        left, top = np.floor(points.min(axis=0)).astype(int).tolist()
        right, bottom = np.ceil(points.max(axis=0)).astype(int).tolist()
        if 0 < right - left < _LONGEST_LINE * (bottom - top):
            yield left, top, right, bottom


def _rows_with_strokes(pixels: np.ndarray) -> np.ndarray:
    """Echoes are smeared sideways, so a thin upright stroke is seldom tissue."""
    raised = cv2.morphologyEx(_brightness(pixels), cv2.MORPH_TOPHAT, np.ones((1, 7), np.uint8))
    ink = (raised > _STROKE).view(np.uint8)
    strokes = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((4, 1), np.uint8))
    rows = (strokes.sum(axis=1, keepdims=True) > 1).view(np.uint8)
    return np.flatnonzero(cv2.dilate(rows, np.ones((2 * _AROUND_TEXT + 1, 1), np.uint8)))


def _brightness(pixels: np.ndarray) -> np.ndarray:
    """Ink is brighter than the tissue around it, and often yellow or green too."""
    red, green, blue = cv2.split(pixels.astype(np.float32))
    return np.maximum(red, green) + np.maximum(green - blue, 0)


def _read(crop: Image.Image, box: PixelBox) -> Line:
    width = max(16, round(48 * crop.width / crop.height))
    bgr = np.asarray(crop.resize((width, 48), Image.Resampling.BICUBIC))[..., ::-1]
    with _lock:
        found = _engine().recognize_txt([np.ascontiguousarray(bgr)])
    return Line(found.txts[0].strip(), box, float(found.scores[0]))


def _coloured_words(frame: Image.Image, pixels: np.ndarray, factor: int) -> Iterator[Line]:
    """Small yellow or green words, which stand out from tissue by their colour alone."""
    tint = np.clip(pixels[..., 1] - pixels[..., 2], 0, None)
    side = max(tint.shape)
    joined = np.ones((1, max(4, side // 80)), np.uint8)
    ink = cv2.morphologyEx((tint > 40).view(np.uint8), cv2.MORPH_CLOSE, joined)
    words = [
        (x, y, width, height)
        for x, y, width, height, area in cv2.connectedComponentsWithStats(ink)[2][1:].tolist()
        if 4 <= height <= 0.06 * side and 1.8 <= width / height <= 15 and area > width * height / 2
    ]
    if not words:
        return
    weight = np.clip(cv2.blur(tint.astype(np.float32), (3, 3)) / 50, 0, 1)
    lit = Image.fromarray((pixels[..., 1] * weight).astype(np.uint8)).convert("RGB")
    for x, y, width, height in words[:_MOST_TRIES]:
        margin = max(1, height // 4)
        corners = (x - 2 * margin, y - margin, x + width + 2 * margin, y + height + margin)
        box = _scaled(corners, factor)
        yield _read(lit.crop(corners), box)


def _lone_letters(frame: Image.Image, pixels: np.ndarray, factor: int) -> Iterator[Line]:
    """A typed L or R that stands alone on tissue, which RapidOCR's detector passes over."""
    side = max(pixels.shape)
    bright, reach = _brightness(pixels), max(5, side // 80) | 1
    raised = cv2.morphologyEx(bright, cv2.MORPH_TOPHAT, np.ones((reach, reach), np.uint8))
    _, parts, stats, _ = cv2.connectedComponentsWithStats((raised > 75).view(np.uint8))
    tried = 0
    for part, (x, y, width, height, _) in enumerate(stats.tolist()):
        if not (part and 5 <= height <= 0.08 * side and 0.35 <= width / height <= 1.3):
            continue
        window = np.s_[y : y + height, x : x + width]
        ink = np.percentile(raised[window][parts[window] == part], 75)
        stem = (raised[window][:, : max(2, width // 3)] > 0.5 * ink).mean(axis=0).max()
        margin = max(2, height // 3)
        around = raised[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width]
        stray = (around > 0.5 * ink).sum() - (raised[window] > 0.5 * ink).sum()
        # The cursor may stand right after the letter, but no more of a word.
        after = raised[y : y + height, x + width + height // 2 : x + width + 3 * height // 2]
        stray += (after > 0.6 * ink).sum() // 2
        if stem < 0.8 or stray > 0.5 * height or tried == _MOST_TRIES:
            continue
        tried += 1
        corners = (x - margin, y - margin, x + width + margin, y + height + margin)
        box = _scaled(corners, factor)
        letter = _read(frame.crop(box), box)
        if letter.text[:1] in ("L", "R") and letter.score >= _SURE_LETTER:
            yield letter


def _scaled(box: PixelBox, factor: int) -> PixelBox:
    return box[0] * factor, box[1] * factor, box[2] * factor, box[3] * factor


def _holds(outer: PixelBox, inner: PixelBox) -> bool:
    x, y = (inner[0] + inner[2]) / 2, (inner[1] + inner[3]) / 2
    return outer[0] <= x <= outer[2] and outer[1] <= y <= outer[3]


@cache
def _engine() -> Any:
    # ONNX Runtime reports its use to Microsoft unless it is told not to before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import rapidocr

    onnxruntime.disable_telemetry_events()
    # RapidOCR downloads any model that it is not given a path to.
    folder = Path(rapidocr.__file__).parent / "models"
    models = {task: sorted(folder.glob(f"*_{task.lower()}_*.onnx")) for task in ("Det", "Rec")}
    if not all(models.values()):
        raise CurdnetError(
            f"RapidOCR's models are missing from {folder}, so labels cannot be read. "
            "Run: pip install --force-reinstall rapidocr"
        )
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return rapidocr.RapidOCR(
        params={
            **{f"{task}.model_path": str(paths[-1]) for task, paths in models.items()},
            "Global.log_level": "critical",
            "Global.use_cls": False,  # text on a scanner's screen is upright
            "Global.use_rec": False,
            "Global.use_vertical_padding": False,  # it would make a low strip tall again
            "Det.limit_type": "max",
            "Det.limit_side_len": _MOST_LONG_SIDE,
            "Det.thresh": 0.15,
            "Det.box_thresh": 0.25,
            "Rec.rec_img_shape": [3, 48, 48],  # by default, every word is padded to 320 pixels
            "EngineConfig.onnxruntime.intra_op_num_threads": int(threads)
            if threads.isdigit()
            else -1,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
        }
    )
