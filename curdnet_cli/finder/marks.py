"""The sonographer's marks on a frame: find the calipers, and paint the marks out."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from curdnet_cli.imaging.calipers import Cross, PixelBox, clipped, distance, scan_box

SHIPPED_CALIPERS = Path(__file__).with_name("weights") / "calipers.safetensors"
LARGEST_SIDE = 640  # a larger frame is reduced before the search
_COLOURED = 22  # how far from the scan's own tint a pixel must be to count as ink
_FAINT, _CLEAR = 0.2, 0.55  # probabilities of a cross
_MOST_CROSSES = 12
_MARGIN = 24  # pixels around the scan, in which a cross or its number may still lie


class CaliperDetector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = _layer(3, 16, 5, stride=2)
        self.coarse = nn.Sequential(
            _layer(16, 32, 3, stride=2), _layer(32, 32, 3), _layer(32, 32, 3, dilation=2)
        )
        self.up, self.out = nn.Conv2d(32, 4 * 16, 1), nn.Conv2d(16, 4 * 2, 3, padding=1)
        nn.init.constant_(self.out.bias, -4)  # type: ignore[arg-type]

    def forward(self, pixels: Tensor) -> Tensor:
        """(frames, height, width, 3) levels to (frames, 2, height, width) logits.

        The first map is for the centres of crosses, and the second for the calipers' ink.
        """
        height, width = pixels.shape[1:3]
        padded = F.pad(pixels, (0, 0, 0, -width % 4, 0, -height % 4))
        fine = self.fine(padded.permute(0, 3, 1, 2).float() / 128 - 0.5)
        both = F.relu(fine + F.pixel_shuffle(self.up(self.coarse(fine)), 2))
        return F.pixel_shuffle(self.out(both), 2)[..., :height, :width]


def _layer(inputs: int, outputs: int, side: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, stride, dilation * (side // 2), dilation)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


@cache
def shipped_detector() -> CaliperDetector:
    with torch.device("meta"):
        detector = CaliperDetector()
    detector.load_state_dict(load_file(SHIPPED_CALIPERS), assign=True)
    return detector.eval().requires_grad_(False)


@dataclass(frozen=True)
class Marks:
    crosses: tuple[Cross, ...]
    boxes: tuple[PixelBox, ...]
    """What each set of two or more crosses measures."""
    calipers: np.ndarray
    """(height, width), true on the crosses and on their numbers and lines."""
    colour: np.ndarray
    """(height, width), true on all that is in colour, such as Doppler or an elastogram."""

    @property
    def ink(self) -> np.ndarray:
        return self.calipers | self.colour


def find_marks(frame: Image.Image) -> Marks:
    factor = math.ceil(max(frame.size) / LARGEST_SIDE)
    pixels = np.array(frame.reduce(factor).convert("RGB"))
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scan = scan_box(grey)
    centres, strokes = _detected(pixels, scan)
    found = _crosses(centres, strokes > 0.5, scan)
    groups = _groups(found, max(grey.shape))
    # Bright specks elsewhere may be calcifications, so only ink by the calipers counts.
    near = np.zeros_like(grey)
    for group in groups:
        cv2.fillConvexPoly(near, cv2.convexHull(np.array([(c.x, c.y) for c in group])), 1)
    near = cv2.dilate(near, np.ones((5, 5), np.uint8))
    for cross in found:
        cv2.circle(near, (cross.x, cross.y), 4 * cross.radius + 3, 1, -1)

    def enlarged(ink: np.ndarray) -> np.ndarray:
        """Compression smears each stroke over its neighbours."""
        wider = cv2.dilate(ink.view(np.uint8), np.ones((3, 3), np.uint8))
        return cv2.resize(wider, frame.size, interpolation=cv2.INTER_NEAREST) > 0

    return Marks(
        tuple(Cross(c.x * factor, c.y * factor, c.radius * factor) for c in found),
        tuple(_box(group, factor, frame.size) for group in groups),
        enlarged((strokes > 0.3) & (near > 0)),
        enlarged(_colourfulness(pixels, grey) > _COLOURED),
    )


def paint_out(frame: Image.Image, ink: np.ndarray | None = None) -> Image.Image:
    """The frame with its marks, or the given pixels, filled in from the tissue around them."""
    ink = find_marks(frame).ink if ink is None else ink
    if not ink.any():
        return frame
    return Image.fromarray(cv2.inpaint(np.asarray(frame), ink.view(np.uint8), 2, cv2.INPAINT_NS))


def _detected(pixels: np.ndarray, scan: PixelBox) -> np.ndarray:
    """The detector's two maps as probabilities. Far from the scan, it is not run."""
    left, top = (max(edge - _MARGIN, 0) // 4 * 4 for edge in scan[:2])
    near = np.s_[top : scan[3] + _MARGIN, left : scan[2] + _MARGIN]
    maps = np.zeros((2, *pixels.shape[:2]), np.float32)
    with torch.no_grad():
        maps[:, *near] = shipped_detector()(torch.from_numpy(pixels[near])[None])[0].sigmoid()
    return maps


def _crosses(centres: np.ndarray, strokes: np.ndarray, scan: PixelBox) -> list[Cross]:
    left, top, right, bottom = scan
    ys, xs = np.nonzero((centres >= _FAINT) & (centres == cv2.dilate(centres, np.ones((5, 5)))))
    kept: list[Cross] = []
    for place in np.argsort(-centres[ys, xs], kind="stable")[: 2 * _MOST_CROSSES]:
        x, y = int(xs[place]), int(ys[place])
        area = strokes[max(y - 8, 0) : y + 9, max(x - 8, 0) : x + 9].sum()
        cross = Cross(x, y, int(np.clip(0.7 * math.sqrt(area), 2, 8)))
        gap = min((distance(cross, other) for other in kept), default=math.inf)
        # Calipers come in twos and fours, so a faint cross is believed where one is missing.
        believed = centres[y, x] >= _CLEAR or (len(kept) % 2 and gap < 0.4 * max(centres.shape))
        if believed and gap > 3 and left - 3 <= x < right + 3 and top - 3 <= y < bottom + 3:
            kept.append(cross)
    return kept[:_MOST_CROSSES]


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
    return clipped((*((low + high) / 2 - half), *((low + high) / 2 + half)), size)
