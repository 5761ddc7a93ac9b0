"""Whether a picture is an ultrasound scan at all, whatever scanner it is from.

Every scan has speckle: a grain that fills its tissue evenly, and is finer along the beam than
across it. Text, drawings and most photographs have flat areas and edges instead, and noise has no
direction.
"""

import numpy as np
from PIL import Image

_SIDE, _BLOCK = 256, 16  # pixels: the picture's longer side, and the squares that are judged
_BLACK, _FLAT = 12, 0.7  # grey levels: a square's mean, and its mean step down a column
_EVEN = 0.66  # the mean step over its root mean square: 0.8 for a grain, far less beside an edge
_CONTRAST = 0.02  # the mean step over the brightness
_FINER = 1.15  # how much more the grey level bends along the beam than across it
_TINT = 40  # the most by which the channels of a grey screen's pixels differ


def is_scan(frame: Image.Image) -> bool:
    small = frame.convert("RGB")
    small.thumbnail((_SIDE, _SIDE), Image.Resampling.BOX)
    grey = np.asarray(small.convert("L"), dtype=np.float32)
    if min(grey.shape) < 3 * _BLOCK + 2:  # too few squares to judge by, unless it is blank
        return bool(grey.std() > _BLACK)
    tints = np.ptp(np.stack([*map(np.asarray, small.split())]), axis=0)[grey > _BLACK]
    on_screen = 0 < len(tints) < 0.75 * grey.size and np.median(tints) < _TINT
    # It may have been saved on its side.
    return any(_has_speckle(turned, bool(on_screen)) for turned in (grey, grey.T))


def _has_speckle(grey: np.ndarray, on_screen: bool) -> bool:
    """The beam runs down the columns. `on_screen` says that the picture is grey on black."""
    rows, columns = ((side - 2) // _BLOCK for side in grey.shape)

    def mean(values: np.ndarray) -> np.ndarray:
        squares = values[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
        return squares.mean(axis=(1, 3))

    down, across = (np.abs(np.diff(grey, axis=axis)) for axis in (0, 1))
    bend_down, bend_across = (mean(np.abs(np.diff(grey, 2, axis=axis))) for axis in (0, 1))
    textured = (mean(grey) > _BLACK) & (mean(down) > _FLAT)
    grainy = textured & (mean(down) > _CONTRAST * mean(grey))
    for steps in (down, across):
        grainy &= mean(steps) > _EVEN * np.sqrt(mean(steps**2))
    speckle = grainy & (bend_down > _FINER * bend_across)
    if speckle.mean() <= 0.015:
        return False
    if on_screen:  # where the grain of a deep fan may be too fine to show its direction
        return bool(grainy.sum() > 0.15 * textured.sum())
    return bool(speckle.sum() > max(0.2 * textured.sum(), 0.6 * grainy.sum()))
