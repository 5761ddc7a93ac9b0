"""Where the lesions of an outlined scan are, pixel by pixel."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.imaging.images import read_frames

# Label maps number their lesions 1, 2, 3. JPEG's ringing on a black picture stays below white.
_HIGHEST_LABEL = 31


def read_outline(path: Path) -> np.ndarray:
    """True on a lesion, which may be white, coloured or a label map's small number."""
    red, green, blue = map(np.asarray, read_frames(path)[0].split())
    values = np.maximum(np.maximum(red, green), blue)
    brightest = int(values.max())
    return values > (brightest // 2 if brightest > _HIGHEST_LABEL else 0)


def lesion_mask(scan: OutlinedScan, size: Sequence[int]) -> np.ndarray:
    """True on every lesion, as (height, width). `size` is the picture's own width and height.

    Where the source gave only a box, the lesion is taken to be the ellipse that fills it.
    """
    if scan.outlines:
        return np.logical_or.reduce([read_outline(Path(path)) for path in scan.outlines])
    mask = Image.new("1", (size[0], size[1]))
    pen = ImageDraw.Draw(mask)
    for polygon in scan.polygons:
        pen.polygon(polygon, fill=1)
    for left, top, right, bottom in () if scan.polygons else scan.boxes:
        pen.ellipse((left, top, right - 1, bottom - 1), fill=1)
    return np.asarray(mask).astype(bool)
