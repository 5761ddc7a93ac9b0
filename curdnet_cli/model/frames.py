"""From an image file to the frames that the backbone sees."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from curdnet_cli.imaging.images import read_frames
from curdnet_cli.model.settings import ImageSettings

_NOT_BLACK = [0] * 13 + [255] * 243  # JPEG leaves noise of a few grey levels in black margins


@dataclass(frozen=True)
class Frames:
    """Pixels or frozen features, with a key for each frame that depends on its pixels alone."""

    values: torch.Tensor  # (frames, height, width, channels)
    keys: tuple[int, ...]

    @classmethod
    def of_case(cls, files: Iterable["Frames"]) -> "Frames":
        """Each distinct frame once, in the order of the keys, so that file order cannot matter."""
        by_key = {key: value for f in files for key, value in zip(f.keys, f.values, strict=True)}
        keys = tuple(sorted(by_key))
        return cls(torch.stack([by_key[key] for key in keys]), keys)


def read_pixels(path: Path, settings: ImageSettings) -> Frames:
    return as_pixels(read_frames(path, settings.mask_box), settings)


def as_pixels(frames: Iterable[Image.Image], settings: ImageSettings) -> Frames:
    arrays = [_resized(frame, settings) for frame in frames]
    keys = (int.from_bytes(hashlib.sha256(array.tobytes()).digest()[:7]) for array in arrays)
    return Frames(torch.from_numpy(np.stack(arrays)), tuple(keys))


def _resized(frame: Image.Image, settings: ImageSettings) -> np.ndarray:
    if settings.crop_to_scan:
        frame = frame.crop(frame.convert("L").point(_NOT_BLACK).getbbox())
    size = settings.width, settings.height
    return np.asarray(frame.resize(size, Image.Resampling.BILINEAR))
