"""From the finder's map of a view to the few spots that may be lesions, each with an outline."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from curdnet_cli.imaging.images import Box

PEAK_CELLS = 4  # a score is the mean logit of so many of the highest cells
_MOST_PEAKS = 6
_LOWEST_PEAK = -2.5  # a logit below which only a map's highest peak is worth outlining
_FINE = 256  # outlines are traced on a grid of this width

Outliner = Callable[[np.ndarray], Iterable[np.ndarray]]
"""From (points, 2) places to a map for each, which is above 0 on the lesion at that place."""


@dataclass(frozen=True)
class Spot:
    outline: np.ndarray
    """(corners, 2): x and y, as fractions of the view's sides."""
    tissue: float
    """The score of the tissue alone."""
    calipers: bool = False
    found: bool = True
    """Whether the map has a peak here. If not, only the calipers point to it."""
    unevenness: float = 0.0
    """How far the map's mean inside the outline lies below its peak."""

    @property
    def rank(self) -> float:
        """Of several spots, the highest stands for them. Calipers lift one a little."""
        return self.tissue + self.calipers

    @property
    def box(self) -> Box:
        (left, top), (right, bottom) = (
            self.outline.min(axis=0).tolist(),
            self.outline.max(axis=0).tolist(),
        )
        return left, top, right, bottom


def find_spots(
    logits: np.ndarray, outliner: Outliner | None = None, at: np.ndarray | None = None
) -> list[Spot]:
    """A spot for each of the map's highest peaks, or else the one `at` a point.

    With no `outliner`, the map itself outlines them.
    """
    peaks = _peaks(logits)
    if at is not None:
        column, row = (at * logits.shape[::-1]).astype(int).tolist()
        peaks = [(float(logits[row, column]), (row, column))]
    points = (np.array([cell[::-1] for _, cell in peaks]) + 0.5) / logits.shape[::-1]
    # The edge is where the probability has fallen to two fifths of the peak's.
    edges = (-np.logaddexp(math.log(1.5), math.log(2.5) - score) for score, _ in peaks)
    maps = outliner(points) if outliner else (logits - edge for edge in edges)
    spots: list[Spot] = []
    for (score, _), point, inside in zip(peaks, points, maps, strict=True):
        outline = traced(inside, point)
        spot = Spot(outline, score, unevenness=max(score - _mean_inside(logits, outline), 0))
        # A second peak on one lesion is no second lesion.
        if all(overlap(spot.box, other.box, of_smaller=True) < 0.5 for other in spots):
            spots.append(spot)
    return spots


def with_calipers(spots: list[Spot], logits: np.ndarray, calipers: np.ndarray) -> list[Spot]:
    """Mark the spot that each of the (sets, 4) boxes of calipers measures, or add one for it."""
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = (1 + np.c_[np.cos(turns), np.sin(turns)]) / 2
    for box in calipers:
        inside = logits[cells_of(box, logits.shape)]
        # A lesion fills its calipers. A speck inside a measured lobe does not.
        filled = _highest(inside, max(PEAK_CELLS, inside.size // 4))
        measured = Spot(box[:2] + circle * (box[2:] - box[:2]), filled, found=False)
        same = [not s.calipers and overlap(s.box, measured.box) > 0.25 for s in spots]
        found = [spot for spot, is_same in zip(spots, same, strict=True) if is_same] or [measured]
        spots = [spot for spot, is_same in zip(spots, same, strict=True) if not is_same]
        spots.append(replace(found[0], tissue=max(filled, found[0].tissue), calipers=True))
    return spots


def traced(inside: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The outline of the part of a map that is above 0 and lies nearest to `point`."""
    size = _FINE, _FINE * inside.shape[0] // inside.shape[1]
    fine = cv2.resize(inside.astype(np.float32), size, interpolation=cv2.INTER_LINEAR)
    x, y = np.minimum(point * size, np.subtract(size, 1)).astype(int).tolist()
    lesion = (fine > min(0, fine.max() - 0.5)).view(np.uint8)
    contours = cv2.findContours(lesion, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    nearest = max(contours, key=lambda contour: cv2.pointPolygonTest(contour, (x, y), True))
    corners = cv2.approxPolyDP(nearest, 0.7, True)[:, 0]
    if len(corners) < 4 or cv2.contourArea(corners) < 9:
        corners = nearest[:, 0].mean(axis=0) + 3 * np.array([(-1, 0), (0, -1), (1, 0), (0, 1)])
    return ((corners + 0.5) / size).clip(0, 1)


def box_features(features: np.ndarray, box: Box) -> np.ndarray:
    """The mean of (rows, columns, channels) over a box, and over the middle of it."""
    left, top, right, bottom = box
    across, down = (right - left) / 4, (bottom - top) / 4
    middle = left + across, top + down, right - across, bottom - down
    means = [features[cells_of(part, features.shape)].mean(axis=(0, 1)) for part in (box, middle)]
    return np.concatenate(means)


def cells_of(box: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The cells of a grid that a box touches. There is always one."""
    rows, columns = shape[:2]
    top, left = min(int(box[1] * rows), rows - 1), min(int(box[0] * columns), columns - 1)
    return np.s_[top : int(box[3] * rows) + 1, left : int(box[2] * columns) + 1]


def overlap(one: Sequence[float], other: Sequence[float], of_smaller: bool = False) -> float:
    """The area in common, as a share of the union or of the smaller box."""
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = [(right - left) * (bottom - top) for left, top, right, bottom in (one, other)]
    return width * height / (min(areas) if of_smaller else sum(areas) - width * height)


def _peaks(logits: np.ndarray) -> list[tuple[float, tuple[int, int]]]:
    """The score, row and column of the highest local maxima, best first."""
    cells = np.argwhere(logits == cv2.dilate(logits, np.ones((5, 5), np.uint8)))
    highest = cells[np.argsort(-logits[*cells.T], kind="stable")[:_MOST_PEAKS]].tolist()
    around = (logits[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] for y, x in highest)
    scored = [
        (_highest(near, PEAK_CELLS), (y, x)) for near, (y, x) in zip(around, highest, strict=True)
    ]
    best, *others = sorted(scored, reverse=True)
    return [best, *(peak for peak in others if peak[0] > _LOWEST_PEAK)]


def _mean_inside(logits: np.ndarray, outline: np.ndarray) -> float:
    fine = cv2.resize(logits, None, fx=4, fy=4)
    corners = (
        (outline * fine.shape[::-1]).clip(0, np.subtract(fine.shape[::-1], 1)).astype(np.int32)
    )
    return cv2.mean(fine, cv2.fillPoly(np.zeros(fine.shape, np.uint8), [corners], (1,)))[0]


def _highest(values: np.ndarray, count: int) -> float:
    return float(np.sort(values, axis=None)[-count:].mean())
