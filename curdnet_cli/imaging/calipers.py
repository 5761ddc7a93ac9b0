"""The sonographer's marks on a frame: find the calipers, paint the marks out, and draw decoys.

A caliper is a small + or x at each end of a measured line. Ultrasound blurs sideways, so tissue
almost never holds thin upright or slanted lines that cross, and that is what gives one away.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw

PixelBox = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels. The right column and the bottom row lie outside."""

_LARGEST_SIDE = 1024  # a larger frame is reduced before the search
_TEMPLATE = 8  # half the side of the patch that is compared with ideal crosses
_FAINT, _CLEAR = 0.58, 0.7  # scores of a cross
_COLOURED = 22  # how far from the scan's own tint a pixel must be to count as ink
_MOST_CANDIDATES, _MOST_CROSSES = 100, 12
_INKS = ((255, 255, 255), (255, 255, 0), (0, 255, 0), (0, 255, 255), (235, 225, 130))


@dataclass(frozen=True)
class Cross:
    x: int
    y: int
    radius: int
    score: float
    """Its correlation with an ideal cross, and a little more for high contrast."""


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
    crosses = _find_crosses(pixels, grey, colour)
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


def _find_crosses(pixels: np.ndarray, grey: np.ndarray, colour: np.ndarray) -> list[Cross]:
    left, top, right, bottom = scan_box(grey)
    if min(right - left, bottom - top) < 16:
        return []
    window = np.s_[top:bottom, left:right]
    bright, tinted = grey[window] + colour[window], colour[window]
    found = []
    for step in (1, 2) if max(grey.shape) > 320 else (1,):  # thick crosses are thin at half size
        if step > 1:
            bright, tinted = _halved(bright), _halved(tinted)
        for x, y, radius, score in _verified(bright, *_crossings(bright, tinted)):
            x, y = left + x * step, top + y * step
            if not _is_doppler(pixels, grey, colour, x, y):
                found.append(Cross(x, y, radius * step, score))
    kept: list[Cross] = []
    for cross in sorted(found, key=lambda c: -c.score):
        gaps = [_distance(cross, other) for other in kept if other.score >= _CLEAR]
        # Calipers come in twos and fours, so a faint cross is believed where one is missing.
        missing = len(kept) % 4 and min(gaps) < 0.25 * max(grey.shape)
        believed = cross.score >= _CLEAR or missing
        if believed and all(_distance(cross, other) > other.radius + 2 for other in kept):
            kept.append(cross)
    return kept[:_MOST_CROSSES]


def _is_doppler(pixels: np.ndarray, grey: np.ndarray, colour: np.ndarray, x: int, y: int) -> bool:
    """Whether a point is red or blue blood, or lies on the unbroken edge of the box around it."""
    red, green, blue = pixels[y - 2 : y + 3, x - 2 : x + 3].mean(axis=(0, 1))
    for columns in slice(max(x - 24, 0), x), slice(x, x + 24):
        levels, tints = (plane[y - 1 : y + 2, columns].max(axis=0) for plane in (grey, colour))
        if len(levels) == 24 and tints.min() > _COLOURED and levels.min() > 0.7 * levels.max():
            return True
    return bool(red - green > 25 or blue - green > 45)


def _halved(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _crossings(bright: np.ndarray, colour: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The x, y and contrast of points from which four thin bright arms leave."""
    margin = 5
    padded = np.pad(bright, 2 * margin, "edge")

    def moved(plane: np.ndarray, dx: int, dy: int) -> np.ndarray:
        """A plane read at an offset, which uses up one margin."""
        height, width = plane.shape
        return plane[margin + dy : height - margin + dy, margin + dx : width - margin + dx]

    def ridge(dx: int, dy: int) -> np.ndarray:
        """How much brighter each pixel is than its neighbours to both sides."""
        one, other = moved(padded, dx, dy), moved(padded, -dx, -dy)
        return moved(padded, 0, 0) - 0.25 * (one + other) - 0.5 * np.maximum(one, other)

    def weaker_arm(plane: np.ndarray, dx: int, dy: int, steps: tuple[int, int]) -> np.ndarray:
        near, far = steps
        one = moved(plane, near * dx, near * dy) + moved(plane, far * dx, far * dy)
        other = moved(plane, -near * dx, -near * dy) + moved(plane, -far * dx, -far * dy)
        return np.maximum(np.minimum(one, other), 0)

    upright, level = np.maximum(ridge(1, 0), ridge(2, 0)), np.maximum(ridge(0, 1), ridge(0, 2))
    falling, rising = ridge(1, -1), ridge(1, 1)
    best = np.zeros_like(bright)
    for steps, weight in ((1, 2), 0.4), ((2, 3), 0.5), ((3, 4), 0.5):
        plus = weaker_arm(upright, 0, 1, steps), weaker_arm(level, 1, 0, steps)
        times = weaker_arm(falling, 1, 1, steps), weaker_arm(rising, 1, -1, steps)
        for one, other in plus, times:
            contrast = np.minimum(np.sqrt(one * other), 1.5 * np.minimum(one, other))
            np.maximum(best, weight * contrast, out=best)
    speckle = cv2.blur(np.minimum(np.abs(moved(upright, 0, 0)), 25), (17, 17))
    # Colour is a sign of ink by itself, so a coloured cross may be fainter than a white one.
    best /= (9 + 1.2 * speckle) * (1 - 0.5 * np.minimum(cv2.blur(colour, (3, 3)) / 12, 1))
    peaks = (best >= 1.25) & (best == cv2.dilate(best, np.ones((5, 5), np.uint8)))
    ys, xs = np.nonzero(peaks[3:-3, 4:-4])  # the scan's edge and its scale marks cross too
    xs, ys = xs + 4, ys + 3
    strongest = np.argsort(-best[ys, xs], kind="stable")[:_MOST_CANDIDATES]
    return xs[strongest], ys[strongest], best[ys, xs][strongest]


def _verified(
    bright: np.ndarray, xs: np.ndarray, ys: np.ndarray, contrasts: np.ndarray
) -> Iterator[tuple[int, int, int, float]]:
    """The x, y, radius and score of the crossings that have a caliper's shape and stand alone."""
    if not len(xs):
        return
    reach = 20
    padded = np.pad(bright, reach, "edge")
    windows = sliding_window_view(_fine_detail(padded), (2 * _TEMPLATE + 1,) * 2)
    nudges = reach - _TEMPLATE + np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    patches = windows[ys[:, None] + nudges[:, 0], xs[:, None] + nudges[:, 1]]
    patches = patches.reshape(len(xs) * len(nudges), -1)
    templates, supports, radii = _templates()
    energy = np.sqrt(np.square(patches) @ supports.T + 30)[:, radii - radii.min()]
    likeness = (patches @ templates.T / energy).reshape(len(xs), len(nudges), -1).max(axis=1)
    scores = likeness.max(axis=1) + 0.1 * np.log(np.minimum(contrasts, 6))
    strokes = cv2.morphologyEx(padded, cv2.MORPH_TOPHAT, np.ones((1, 7), np.uint8))
    for x, y, radius, score in zip(xs, ys, radii[likeness.argmax(axis=1)], scores, strict=True):
        around = strokes[y : y + 2 * reach + 1, x : x + 2 * reach + 1]
        if score >= _FAINT and _stands_alone(around, radius):
            yield int(x), int(y), int(radius) + 1, float(score)


def _stands_alone(strokes: np.ndarray, radius: int) -> bool:
    """Whether a crossing is no part of a long upright line, as a Doppler box has, or of a word."""
    centre = len(strokes) // 2
    own = slice(centre - radius, centre + radius + 1)
    column = strokes[:, centre - 1 : centre + 2].max(axis=1)
    ink = np.median(strokes[own, own].max(axis=1))
    for beyond in (column[: centre - 7], column[centre + 8 :]):
        if np.median(beyond) > 0.5 * ink and np.sort(beyond)[2] > 0.25 * ink:
            return False
    band = strokes[centre - 3 : centre + 4] > 0.55 * ink
    # A caliper's number or its dotted line fills fewer columns than the letters of a word do.
    lettered = band.sum(axis=0) >= 3
    lettered[own] = False
    return bool(lettered.sum() < 7)


def _fine_detail(plane: np.ndarray) -> np.ndarray:
    """Without its smooth part, a bright spot no longer resembles a small cross."""
    return plane - cv2.GaussianBlur(plane, (0, 0), 1.2)


@cache
def _templates() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Crosses of unit length in a row each, the window of each radius, and each cross's radius."""
    y, x = np.mgrid[-_TEMPLATE : _TEMPLATE + 1, -_TEMPLATE : _TEMPLATE + 1].astype(np.float32)
    supports = {radius: np.maximum(abs(x), abs(y)) <= radius + 2 for radius in range(2, 7)}
    templates, radii, offsets = [], [], (-0.4, 0, 0.4)
    for radius, slanted, stroke, hollow, dx, dy in product(
        (2, 3, 4, 6), (False, True), (0.5, 0.8), (False, True), offsets, offsets
    ):
        if radius == 2 and stroke > 0.5:  # that is a dot
            continue
        u, v = x - dx, y - dy
        along = np.maximum(abs(u), abs(v))
        across = (
            np.minimum(abs(u - v), abs(u + v)) / 2**0.5 if slanted else np.minimum(abs(u), abs(v))
        )
        cross = np.exp(-0.5 * (across / stroke) ** 2) * np.clip(radius + 1 - along, 0, 1)
        cross = _fine_detail(cross * np.clip(along - 0.5, 0, 1) if hollow else cross)
        cross = (cross * supports[radius]).ravel()
        templates.append(cross / np.linalg.norm(cross))
        radii.append(radius)
    windows = np.array([support.ravel() for support in supports.values()], np.float32)
    return np.array(templates, np.float32), windows, np.array(radii)


def _distance(one: Cross, other: Cross) -> float:
    return math.hypot(one.x - other.x, one.y - other.y)


def _groups(crosses: list[Cross], side: int) -> list[list[Cross]]:
    """The crosses that measure one thing. Up to four do, and more are split at the widest gaps."""
    groups = [[cross] for cross in crosses]
    pairs = [(a, b) for i, a in enumerate(crosses) for b in crosses[:i]]
    for one, other in sorted(pairs, key=lambda pair: _distance(*pair)):
        first, second = (next(g for g in groups if cross in g) for cross in (one, other))
        gap = _distance(one, other) / side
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
    ink = colour > _COLOURED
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
        ink |= (near > 0) & ((raised > 45) | ((raised > 15) & (colour > _COLOURED / 2)))
        ink |= (on > 0) & (raised > 18)
    # Compression smears each stroke over its neighbours.
    return cv2.dilate(ink.view(np.uint8), np.ones((3, 3), np.uint8))
