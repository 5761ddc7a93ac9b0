"""What a lesion looks like, as a vector by which like ones are found in other exams."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.sightings import encode_view
from curdnet_cli.finder.spots import box_features
from curdnet_cli.finder.tissue import read_tissue


def embed_lesion(finder: LesionFinder, frame: Image.Image, box: Sequence[int]) -> np.ndarray:
    """It needs only a box in the frame's pixels, so a lesion that a reader drew has one too."""
    view, _, features = encode_view(finder, read_tissue(frame), (box[0] + box[2]) / 2)
    left, top, right, bottom = view.fractions(box).tolist()
    return lesion_embedding(
        finder, box_features(features.cpu().numpy(), (left, top, right, bottom))
    )


def lesion_embedding(finder: LesionFinder, pooled: np.ndarray) -> np.ndarray:
    """Of `box_features`, the last block's over the box's middle, at unit length.

    The rest tell more of the scanner and of the tissue around the lesion.
    """
    middle = finder.head.standardise(torch.tensor(pooled).view(2, -1)[1])
    last = middle[-finder.encoder.vit.embed_dim :]
    return torch.nn.functional.normalize(last, dim=0).cpu().numpy()
