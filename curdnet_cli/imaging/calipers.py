"""The sonographer's marks on a frame: find the calipers, paint the marks out, and draw decoys."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from curdnet_cli.imaging.crosses import COLOURED, Cross, distance, find_crosses

PixelBox = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels. The right column and the bottom row lie outside."""

_LARGEST_SIDE = 1024  # a larger frame is reduced before the search
_INKS = ((255, 255, 255), (255, 255, 0), (0, 255, 0), (0, 255, 255), (235, 225, 130))


@dataclass(frozen=True)
class Marks:
    crosses: tuple[Cross, ...]
    boxes: tuple[PixelBox, ...]
    """What each set of two or more crosses measures."""
    ink: np.ndarray
    """(height, width), true on the crosses, their numbers and lines, and all that is in colour."""


def find_marks(frame: Image.Image) -> Marks:
    factor = math.ceil(max(frame.size) / _LARGEST_SIDE)
    pixels = np.asarray(frame.convert("RGB").reduce(factor))
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    colour = _colourfulness(pixels, grey)
    crosses = find_crosses(pixels, grey, colour, scan_box(grey))
    groups = _groups(crosses, max(grey.shape))
    ink = _ink(grey, colour, crosses, groups)
    if factor > 1:
        ink = cv2.resize(ink, frame.size, interpolation=cv2.INTER_NEAREST)
    return Marks(
        tuple(Cross(c.x * factor, c.y * factor, c.radius * factor, c.score) for c in crosses),
        tuple(_box(group, factor, frame.size) for group in groups),
        ink > 0,
    )


def paint_out(frame: Image.Image, ink: np.ndarray | None = None) -> Image.Image:
    """The frame with its marks, or the given pixels, filled in from the tissue around them."""
    ink = find_marks(frame).ink if ink is None else ink
    if not ink.any():
        return frame
    return Image.fromarray(cv2.inpaint(np.asarray(frame), ink.view(np.uint8), 2, cv2.INPAINT_NS))


def without_calipers(frame: Image.Image, marks: Marks) -> Image.Image:
    """The frame with its calipers painted out, and its labels and Doppler left as they are."""
    near = np.zeros(marks.ink.shape, np.uint8)
    for cross in marks.crosses:
        cv2.circle(near, (cross.x, cross.y), 3 * cross.radius + 2, 1, -1)
    for left, top, right, bottom in marks.boxes:
        near[top:bottom, left:right] = 1
    return paint_out(frame, marks.ink & (near > 0))


def draw_calipers(
    frame: Image.Image, rng: np.random.Generator, box: PixelBox | None = None
) -> Image.Image:
    """A copy with four crosses on the sides of `box`, or of a random stretch of tissue."""
    left, top, right, bottom = box or random_box(frame, rng)
    x, y = (left + right) // 2, (top + bottom) // 2
    lean = round(rng.uniform(-0.2, 0.2) * min(right - left, bottom - top))
    ends = [(left, y - lean), (right - 1, y + lean), (x + lean, top), (x - lean, bottom - 1)]
    arm = max(3, round(max(frame.size) * rng.uniform(0.009, 0.016)))
    strokes = [(arm, 0), (0, arm)] if rng.random() < 0.7 else [(arm, arm), (arm, -arm)]
    ink, width = _INKS[rng.integers(len(_INKS))], 1 + max(frame.size) // 700
    drawn = frame.convert("RGB")
    pen = ImageDraw.Draw(drawn)
    for x, y in ends:
        for dx, dy in strokes:
            pen.line((x - dx, y - dy, x + dx, y + dy), ink, width)
    return drawn.convert(frame.mode)


def random_box(frame: Image.Image, rng: np.random.Generator) -> PixelBox:
    """A box of a lesion's size, centred on a random point that has echoes."""
    grey = np.asarray(frame.convert("L"))
    left, top, right, bottom = scan_box(grey)
    width = max(4.0, (right - left) * rng.uniform(0.08, 0.3))
    height = max(4.0, min(width * rng.uniform(0.5, 0.9), (bottom - top) / 2))
    for _ in range(20):
        x = left + (right - left) * rng.uniform(0.2, 0.8)
        y = top + (bottom - top) * rng.uniform(0.2, 0.7)
        if grey[int(y), int(x)] > 30:
            break
    return _clipped((x - width / 2, y - height / 2, x + width / 2, y + height / 2), frame.size)


def scan_box(grey: np.ndarray) -> PixelBox:
    """Where the echoes are, without black margins and the text and scales that stand in them."""
    height, width = grey.shape
    step = max(1, max(height, width) // 128)
    sampled = np.ascontiguousarray(grey[::step, ::step])
    lit = cv2.morphologyEx((sampled > 8).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    parts = cv2.connectedComponentsWithStats(lit)[2][1:]  # (parts, [x, y, width, height, area])
    if not len(parts) or parts[:, 4].max() < 0.02 * lit.size:
        return 0, 0, width, height
    # A shadow or a second view can cut the scan in two.
    parts = parts[parts[:, 4] >= 0.15 * parts[:, 4].max()] * step
    corners = *parts[:, :2].min(axis=0), *(parts[:, :2] + parts[:, 2:4]).max(axis=0)
    return _clipped(corners, (width, height))


def _clipped(box: tuple[float, ...], size: tuple[int, int]) -> PixelBox:
    left, top, right, bottom = (int(min(max(v, 0), n)) for v, n in zip(box, size * 2, strict=True))
    return left, top, right, bottom


def _colourfulness(pixels: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """How far each pixel's colour is from the tint that the scanner gives to its grey level."""
    _, red, blue = (
        c.astype(np.float32) for c in cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    )
    level = np.minimum(grey, 100).astype(np.float32)  # tints grow with brightness, then level off
    lit = grey[::3, ::3] > 25
    for chroma in (red, blue):
        chroma -= 128
        if lit.any():
            tint = np.median(chroma[::3, ::3][lit] / level[::3, ::3][lit])
            # Anything between no tint and somewhat more than the usual one is tissue.
            low, high = sorted((0.0, 1.5 * float(tint)))
            chroma -= np.clip(chroma, low * level, high * level)
    return cv2.magnitude(red, blue)


def _groups(crosses: list[Cross], side: int) -> list[list[Cross]]:
    """The crosses that measure one thing. Up to four do, and more are split at the widest gaps."""
    groups = [[cross] for cross in crosses]
    pairs = [(a, b) for i, a in enumerate(crosses) for b in crosses[:i]]
    for one, other in sorted(pairs, key=lambda pair: distance(*pair)):
        first, second = (next(g for g in groups if cross in g) for cross in (one, other))
        gap = distance(one, other) / side
        if first is not second and gap < (0.7 if len(first) + len(second) <= 4 else 0.08):
            first.extend(second)
            groups.remove(second)
    return [group for group in groups if len(group) > 1]


def _box(group: list[Cross], factor: int, size: tuple[int, int]) -> PixelBox:
    """One measured line gives one extent only, so the box is widened to a plausible other."""
    points = np.array([(cross.x, cross.y) for cross in group]) * factor
    low, high = points.min(axis=0), points.max(axis=0) + 1
    half = np.maximum(high - low, (high - low)[::-1] * (0.8, 0.5 if len(group) < 4 else 0.2)) / 2
    return _clipped((*((low + high) / 2 - half), *((low + high) / 2 + half)), size)


def _ink(
    grey: np.ndarray, colour: np.ndarray, crosses: list[Cross], groups: list[list[Cross]]
) -> np.ndarray:
    ink = colour > COLOURED
    if crosses:
        near, on = np.zeros_like(grey), np.zeros_like(grey)
        for group in groups:  # the dotted lines that join the crosses
            for i, one in enumerate(group):
                for other in group[:i]:
                    cv2.line(near, (one.x, one.y), (other.x, other.y), 1, 3)
        for cross in crosses:
            cv2.circle(near, (cross.x, cross.y), 3 * cross.radius + 1, 1, -1)  # and their numbers
            cv2.circle(on, (cross.x, cross.y), cross.radius + 2, 1, -1)
        size = 2 * max(2, max(cross.radius for cross in crosses) // 2) + 3
        raised = grey.astype(np.int16) - cv2.medianBlur(grey, size)
        ink |= (near > 0) & ((raised > 45) | ((raised > 15) & (colour > COLOURED / 2)))
        ink |= (on > 0) & (raised > 18)
    # Compression smears each stroke over its neighbours.
    return cv2.dilate(ink.view(np.uint8), np.ones((3, 3), np.uint8))
