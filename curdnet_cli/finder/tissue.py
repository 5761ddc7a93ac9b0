"""From a frame to the tissue that the lesion finder sees: grey, cropped, and with no marks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from curdnet_cli.finder.marks import Marks, find_marks, paint_out
from curdnet_cli.imaging.calipers import PixelBox, scan_box

_LARGEST_SIDE = 512  # marks are painted out at no more than this size, which bounds the time


@dataclass(frozen=True)
class Tissue:
    pixels: np.ndarray
    """(height, width) grey levels of the scan alone."""
    window: PixelBox
    """Where the scan lies in the frame."""
    calipers: np.ndarray
    """(sets, 4) boxes of what calipers measured, as fractions of the scan's sides."""
    appearance: np.ndarray
    """What a scanner and its export give to every frame, whatever the frame shows."""
    marks: Marks

    def fractions(self, places: Sequence[float]) -> np.ndarray:
        """The frame's x, y, x, y and so on, as fractions of the scan's sides."""
        corner, sides = self.window[:2], np.subtract(self.window[2:], self.window[:2])
        return ((np.reshape(places, (-1, 2)) - corner) / sides).clip(0, 1).ravel()


def read_tissue(frame: Image.Image) -> Tissue:
    marks, grey = find_marks(frame), frame.convert("L")
    window = left, top, right, bottom = scan_box(np.asarray(grey))
    scan, ink = grey.crop(window), marks.ink[top:bottom, left:right]
    if (factor := math.ceil(max(scan.size) / _LARGEST_SIDE)) > 1:
        scan = scan.reduce(factor)
        ink = np.asarray(Image.fromarray(ink.view(np.uint8) * 255).reduce(factor)) > 0
    pixels = np.asarray(paint_out(scan, ink))
    corners = np.array(marks.boxes, np.float32).reshape(-1, 4) - (left, top, left, top)
    calipers = (corners / ((right - left, bottom - top) * 2)).clip(0, 1).astype(np.float32)
    return Tissue(pixels, window, calipers, _appearance(frame, window, pixels), marks)


def split_views(tissue: Tissue) -> list[Tissue]:
    """The scan or, where it holds two views side by side, each of them."""
    if (seam := _seam(tissue.pixels)) is None:
        return [tissue]
    (left, top, right, bottom), width, views = tissue.window, tissue.pixels.shape[1], []
    for start, stop in (0, seam), (seam, width):
        low, high = start / width, stop / width
        middles = tissue.calipers[:, ::2].mean(axis=1)
        own = tissue.calipers[(low <= middles) & (middles < high)]
        calipers = ((own - (low, 0, low, 0)) / (high - low, 1, high - low, 1)).clip(0, 1)
        window = (
            left + round(low * (right - left)),
            top,
            left + round(high * (right - left)),
            bottom,
        )
        views.append(
            replace(tissue, pixels=tissue.pixels[:, start:stop], window=window, calipers=calipers)
        )
    return views


def _seam(pixels: np.ndarray) -> int | None:
    """The column near the middle at which a black gap or a straight edge cuts every layer."""
    height, width = pixels.shape
    if min(height, width) < 64:
        return None
    scan = cv2.resize(pixels, (min(width, 320), 128), interpolation=cv2.INTER_AREA).astype(
        np.float32
    )
    middle = np.arange(int(0.46 * scan.shape[1]), int(0.54 * scan.shape[1]) + 1)
    if len(black := middle[scan[:, middle].max(axis=0) <= 8]) and scan.max() > 8:
        return round(float(np.median(black + 0.5)) * width / scan.shape[1])
    steps = np.abs(np.diff(scan, axis=1)).mean(axis=0)
    edge = middle[steps[middle].argmax()]
    # A shadow has an edge too, but the layers above it run on.
    layers = (scan - cv2.blur(scan, (1, 9)))[4:80]
    layers /= np.linalg.norm(layers, axis=0) + 10
    continuity = (layers[:, 3:] * layers[:, :-3]).sum(axis=0)
    is_sharp = steps[edge] > 2.1 * (np.median(steps[edge - 10 : edge + 11]) + 0.3)
    is_cut = continuity[edge - 3 : edge + 2].min() < 0.6 * np.median(continuity)
    return round(int(edge + 1) * width / scan.shape[1]) if is_sharp and is_cut else None


def flare(pixels: np.ndarray) -> float:
    """How much narrower a scan is at the skin than at its widest: 0 unless the beams fan out."""
    lit = (resized(pixels, (96, 64)) > 6).view(np.uint8)
    echoes = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    skin, whole = (cv2.boundingRect(rows)[2] for rows in (echoes[:5], echoes))
    return 1 - skin / whole if skin else 0.0


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


def _appearance(frame: Image.Image, window: PixelBox, pixels: np.ndarray) -> np.ndarray:
    """The layout, the tint, the grey map, and the speckle's grain along and across the beam."""
    left, top, right, bottom = window
    layout = [
        *np.divide(window, frame.size * 2),
        math.log(frame.width / frame.height),
        math.log((right - left) / (bottom - top)),
    ]
    small = np.asarray(frame.convert("RGB").resize((32, 32), Image.Resampling.NEAREST, window))
    colours = small.reshape(-1, 3).astype(np.float32)
    tint = np.median((colours[:, ::2] - colours[:, 1:2]) / (colours[:, 1:2] + 20), axis=0)
    scan = resized(pixels, (192, 128)).astype(np.float32) / 255
    levels = np.quantile(scan[::4, ::4], (0.05, 0.25, 0.5, 0.75, 0.99))
    rim = [scan[:4].mean(), scan[-8:].mean(), scan[:24, :12].mean(), scan[:24, -12:].mean()]
    grain = []
    for plane in (pixels.astype(np.float32) / 255, scan, cv2.pyrDown(scan)):
        for dx, dy in (2, 0), (0, 2):
            bend = cv2.Sobel(plane, -1, dx, dy, ksize=1)
            grain.append(math.log((np.abs(bend).mean() + 1e-4) / (plane.std() + 1e-2)))
    return np.array([*layout, *tint, *levels, *rim, *grain], np.float32)
