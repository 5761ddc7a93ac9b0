"""Finding the small + or x that stands at each end of a measured line.

Ultrasound blurs sideways, so tissue almost never holds thin upright or slanted lines that cross,
and that is what gives one away.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

COLOURED = 22  # how far from the scan's own tint a pixel must be to count as ink
_TEMPLATE = 8  # half the side of the patch that is compared with ideal crosses
_FAINT, _CLEAR = 0.58, 0.7  # scores of a cross
_MOST_CANDIDATES, _MOST_CROSSES = 100, 12


@dataclass(frozen=True)
class Cross:
    x: int
    y: int
    radius: int
    score: float
    """Its correlation with an ideal cross, and a little more for high contrast."""


def find_crosses(
    pixels: np.ndarray, grey: np.ndarray, colour: np.ndarray, scan: tuple[int, int, int, int]
) -> list[Cross]:
    """The crosses inside the `scan` box. `colour` is each pixel's distance from the tint."""
    left, top, right, bottom = scan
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
        gaps = [distance(cross, other) for other in kept if other.score >= _CLEAR]
        # Calipers come in twos and fours, so a faint cross is believed where one is missing.
        missing = len(kept) % 4 and min(gaps) < 0.25 * max(grey.shape)
        believed = cross.score >= _CLEAR or missing
        if believed and all(distance(cross, other) > other.radius + 2 for other in kept):
            kept.append(cross)
    return kept[:_MOST_CROSSES]


def _is_doppler(pixels: np.ndarray, grey: np.ndarray, colour: np.ndarray, x: int, y: int) -> bool:
    """Whether a point is red or blue blood, or lies on the unbroken edge of the box around it."""
    red, green, blue = pixels[y - 2 : y + 3, x - 2 : x + 3].mean(axis=(0, 1))
    for columns in slice(max(x - 24, 0), x), slice(x, x + 24):
        levels, tints = (plane[y - 1 : y + 2, columns].max(axis=0) for plane in (grey, colour))
        if len(levels) == 24 and tints.min() > COLOURED and levels.min() > 0.7 * levels.max():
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


def distance(one: Cross, other: Cross) -> float:
    return math.hypot(one.x - other.x, one.y - other.y)
