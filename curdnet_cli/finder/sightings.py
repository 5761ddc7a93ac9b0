"""What the lesion finder sees on one frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from curdnet_cli.finder.heads import for_outlining
from curdnet_cli.finder.marks import paint_out
from curdnet_cli.finder.measures import measure
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.opinion import SecondOpinion
from curdnet_cli.finder.spots import Spot, box_features, find_spots, with_calipers
from curdnet_cli.finder.tissue import Tissue, flare, read_tissue, resized, split_views
from curdnet_cli.imaging.calipers import Cross, PixelBox
from curdnet_cli.model.threads import map_in_threads

Frame = tuple[str, int, Image.Image]
"""A file's name, the frame's index in it, and the frame."""

_BATCH = 4  # frames through the backbone at once
_MOST_COLOUR = 0.5  # of a spot. Under more Doppler or elastogram than this, no tissue is seen.


@dataclass(frozen=True, eq=False)
class Sighting:
    """One spot on one frame."""

    spot: Spot
    window: PixelBox
    """Where its view lies in the frame. Some frames hold two views."""
    features: np.ndarray
    """The backbone's, pooled over the spot."""
    embedding: np.ndarray
    """The same, standardised and of unit length, for comparing it with other sightings."""
    measures: np.ndarray
    """Of its outline and its grey levels."""

    @property
    def inputs(self) -> np.ndarray:
        """What the descriptor heads are given."""
        return np.concatenate([self.measures, self.features])

    @property
    def is_plain(self) -> bool:
        """Whether the tissue itself shows a lesion. If not, its outline describes nothing."""
        return self.spot.found and self.spot.tissue > 0

    @cached_property
    def outline(self) -> np.ndarray:
        """(corners, 2), in the frame's pixels."""
        left, top, right, bottom = self.window
        return self.spot.outline * (right - left, bottom - top) + (left, top)

    @cached_property
    def box(self) -> PixelBox:
        corners = self.outline.min(axis=0), self.outline.max(axis=0)
        left, top, right, bottom = np.concatenate(corners).round().astype(int).tolist()
        return left, top, max(right, left + 1), max(bottom, top + 1)


@dataclass(frozen=True, eq=False)
class ScoredFrame:
    image: str
    index: int
    sightings: list[Sighting]
    appearance: np.ndarray
    opinion: float
    """CURDNet's logit for a lesion on the frame, or 0 if it was not asked."""
    embedding: np.ndarray
    """The `view_embedding` of its views, averaged."""
    flare: float
    crosses: tuple[Cross, ...]


def score_frames(
    finder: LesionFinder, frames: Iterable[Frame], organ: str, opinion: SecondOpinion | None
) -> list[ScoredFrame]:
    """In threads. No frame's score depends on the others, apart from rounding."""
    scored = map_in_threads(lambda some: score_batch(finder, some, organ, opinion), batched(frames))
    return list(chain.from_iterable(scored))


def batched(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """A short exam goes a frame at a time, so that every thread has work."""
    rest = iter(frames)
    first = list(islice(rest, 2 * _BATCH))
    size, rest = _BATCH if len(first) == 2 * _BATCH else 1, chain(first, rest)
    while batch := list(islice(rest, size)):
        yield batch


def score_batch(
    finder: LesionFinder, frames: Sequence[Frame], organ: str, opinion: SecondOpinion | None
) -> list[ScoredFrame]:
    tissues = [read_tissue(picture) for *_, picture in frames]
    views = [split_views(tissue) for tissue in tissues]
    pixels = np.stack([resized(view.pixels, finder.encoder.size) for view in chain(*views)])
    encoded, scored = zip(pixels, finder.encoder(torch.from_numpy(pixels)), strict=True), []
    for (name, index, picture), tissue, own in zip(frames, tissues, views, strict=True):
        marks, sightings, embeddings = tissue.marks, [], []
        for view, (grey, features) in zip(own, encoded, strict=False):
            embeddings.append(view_embedding(finder, features))
            for spot in spots_of(finder, features, grey, view.calipers):
                sighting = _sighting(finder, view, features, spot, picture.size)
                left, top, right, bottom = sighting.box
                if marks.colour[top:bottom, left:right].mean() <= _MOST_COLOUR:
                    sightings.append(sighting)
        logit = opinion(paint_out(picture, marks.calipers), organ) if opinion else 0.0
        whole = np.mean(embeddings, axis=0), flare(tissue.pixels), marks.crosses
        scored.append(ScoredFrame(name, index, sightings, tissue.appearance, logit, *whole))
    return scored


def score_point(finder: LesionFinder, frame: Frame, point: tuple[float, float]) -> ScoredFrame:
    """Its one sighting is what lies at the point, which is in the frame's pixels."""
    name, index, picture = frame
    tissue = read_tissue(picture)
    view, pixels, features = encode_view(finder, tissue, point[0])
    (spot,) = spots_of(finder, features, pixels, at=view.fractions(point).clip(0, 0.999))
    seen = [_sighting(finder, view, features, spot, picture.size)]
    whole = view_embedding(finder, features), flare(tissue.pixels), tissue.marks.crosses
    return ScoredFrame(name, index, seen, tissue.appearance, 0.0, *whole)


def encode_view(
    finder: LesionFinder, tissue: Tissue, x: float
) -> tuple[Tissue, np.ndarray, Tensor]:
    """The view that lies nearest to this column of the frame, its grey levels and its features."""
    *others, last = split_views(tissue)
    view = next((view for view in others if x < view.window[2]), last)
    pixels = resized(view.pixels, finder.encoder.size)
    return view, pixels, finder.encoder(torch.tensor(pixels)[None])[0]


def _sighting(
    finder: LesionFinder, view: Tissue, features: Tensor, spot: Spot, size: tuple[int, int]
) -> Sighting:
    pooled = box_features(features.cpu().numpy(), spot.box)
    standard = finder.head.standardise(torch.tensor(pooled).view(2, -1)).flatten()
    unit = (standard / standard.norm()).cpu().numpy()
    return Sighting(spot, view.window, pooled, unit, measure(view, spot, size))


def view_embedding(finder: LesionFinder, features: Tensor) -> np.ndarray:
    """The standardised features of a whole view, pooled near the skin, midway and at depth."""
    bands = finder.head.standardise(features).tensor_split(3)
    return torch.cat([band.mean(dim=(0, 1)) for band in bands]).cpu().numpy()


@torch.no_grad()
def spots_of(
    finder: LesionFinder,
    features: Tensor,
    pixels: np.ndarray,
    calipers: np.ndarray | None = None,
    at: np.ndarray | None = None,
) -> list[Spot]:
    """From one view's (rows, columns, channels) features, grey levels and boxes of calipers."""
    standard, outliner = finder.head.standardise(features)[None], finder.outliner
    logits = finder.head(standard)[0].cpu().numpy()

    def outline(points: np.ndarray) -> np.ndarray:
        assert outliner
        small = torch.from_numpy(for_outlining(pixels, finder.encoder.grid)).to(standard.device)
        many = standard.expand(len(points), -1, -1, -1), small.expand(len(points), -1, -1)
        return outliner(*many, standard.new_tensor(points)).cpu().numpy()

    spots = find_spots(logits, outline if outliner else None, at)
    return spots if calipers is None else with_calipers(spots, logits, calipers)
