"""Pictures that a Python program holds, given to code that reads files."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.images import naming_damage, to_rgb
from curdnet_cli.imaging.pixels import to_8_bits

Picture = str | PathLike[str] | Image.Image | np.ndarray
Pictures = Picture | Iterable[Picture]


@contextmanager
def as_files(pictures: Pictures) -> Iterator[dict[str | PathLike[str], str]]:
    """Each picture's file, with the name to show for it: its path, or `<image 0>` by its place.

    PIL images and arrays are written without loss to a private folder, which is removed after.
    """
    is_one = isinstance(pictures, str | bytes | PathLike | np.ndarray)
    listed = list(pictures) if isinstance(pictures, Iterable) and not is_one else [pictures]
    with ExitStack() as stack:
        folder = None
        files: dict[str | PathLike[str], str] = {}
        for place, picture in enumerate(listed):
            if isinstance(picture, str | PathLike):
                files[picture] = str(picture)
                continue
            name = f"<image {place}>"
            folder = folder or stack.enter_context(tempfile.TemporaryDirectory(prefix="curdnet-"))
            path = Path(folder, f"image {place}.tif")
            with naming_damage(Path(name)):
                first, *rest = map(to_rgb, _frames(picture, name))
            first.save(path, save_all=True, append_images=rest)
            files[path] = name
        yield files


def _frames(picture: object, name: str) -> list[Image.Image]:
    if isinstance(picture, Image.Image):
        if picture.format == "TIFF" and getattr(picture, "n_frames", 1) > 1:
            raise CurdnetError(f"{name} has several pages. Give its path, so that all are read.")
        return [picture]
    if not isinstance(picture, np.ndarray):
        raise CurdnetError(
            f"{name} is of type {type(picture).__name__}. Give a path, a PIL image or an array."
        )
    is_still = picture.ndim == 2 or (picture.ndim == 3 and picture.shape[2] in (1, 3, 4))
    is_loop = picture.ndim == 4 and picture.shape[3] in (1, 3, 4)
    if not (is_still or is_loop) or not picture.size or picture.dtype.kind not in "uif":
        raise CurdnetError(
            f"{name} is an array of {picture.dtype} with shape {picture.shape}. Give numbers as "
            "(height, width), (height, width, channels) or (frames, height, width, channels)."
        )
    if not picture.min() >= 0:
        raise CurdnetError(f"{name} has negative or missing values. Give it before normalising.")
    if picture.dtype.kind == "f":
        picture = np.rint(picture * 255 if picture.max() <= 1 else picture)
    samples = picture if picture.dtype == np.uint8 else to_8_bits(picture.astype(np.int64))
    frames = samples if is_loop else [samples]
    return [Image.fromarray(f[..., 0] if f.shape[2:] == (1,) else f) for f in frames]
