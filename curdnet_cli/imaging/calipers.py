"""Where the scan and the calipers lie on a frame."""

import math
from collections.abc import Sized
from dataclasses import dataclass

import cv2
import numpy as np

PixelBox = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels. The right column and the bottom row lie outside."""


@dataclass(frozen=True)
class Cross:
    """The small + or x that stands at each end of a measured line."""

    x: int
    y: int
    radius: int


def distance(a: Cross, b: Cross, spacing: tuple[float, float] = (1, 1)) -> float:
    return math.hypot((a.x - b.x) * spacing[0], (a.y - b.y) * spacing[1])


def is_measured(crosses: Sized) -> bool:
    return len(crosses) > 1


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
    return clipped(corners, (width, height))


def clipped(box: tuple[float, ...], size: tuple[int, int]) -> PixelBox:
    left, top, right, bottom = (int(min(max(v, 0), n)) for v, n in zip(box, size * 2, strict=True))
    return left, top, right, bottom
