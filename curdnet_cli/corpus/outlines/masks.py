"""Where the lesions of an outlined scan are, pixel by pixel."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.images import read_frames

_HIGHEST_LABEL = 31  # a label map numbers its lesions 1, 2, 3
_MOST_BLURRED = 0.2  # of the pixels: scaling and JPEG blur an outline's edge, and no more


def read_outline(path: Path) -> np.ndarray:
    """True on a lesion, which may be white, coloured or a label map's small number."""
    red, green, blue = map(np.asarray, read_frames(path)[0].split())
    values = np.maximum(np.maximum(red, green), blue)
    brightest = int(values.max())
    if brightest <= _HIGHEST_LABEL:
        return values > 0
    if np.mean((values > brightest // 8) & (values < brightest * 0.45)) > _MOST_BLURRED:
        raise CurdnetError(
            f"{path} is no outline. It must be white on lesions and black elsewhere."
        )
    return values > brightest * 0.45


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
