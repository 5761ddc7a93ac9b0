"""Fitting the head that tells the finder's organs from each other and from everything else.

Each organ comes from its own scanners, so the head sees augmented views. It learns "neither" from
made-up pictures and from the flare of a curved probe. Other hospitals' scans set its limits.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from curdnet_cli.finder.augmentation import augment
from curdnet_cli.finder.labels import LabelledView, organ_of
from curdnet_cli.finder.network import LesionFinder, linear
from curdnet_cli.finder.organs import deepest, likeness, organ_inputs
from curdnet_cli.finder.scored_exams import ScoredExam
from curdnet_cli.finder.sightings import view_embedding
from curdnet_cli.finder.strangers import deep_scan, no_scan
from curdnet_cli.model.familiarity import conformal_limit
from curdnet_cli.progress import Progress

MOST_VIEWS, _MOST_ROUNDS = 800, 4  # of an organ, and of one scan
_DIRECTIONS, _RIDGE = 256, 0.1
_FLARE_WEIGHT = 1.0
_TURNED_AWAY = 0.015  # of val's exams
_FEW = 10


def fit_organ_head(
    finder: LesionFinder,
    views: Mapping[str, Sequence[LabelledView]],
    val: Sequence[ScoredExam],
    seed: int,
    progress: Progress,
) -> None:
    """`views` are each organ's."""
    organs, rng = sorted(views), np.random.default_rng(seed)
    pictures = list(_pictures([views[organ] for organ in organs], finder.encoder.size, rng))
    embeddings = [
        view_embedding(finder, finder.encoder(torch.tensor(pixels)[None])[0])
        for _, pixels in progress.track(pictures, len(pictures), "Learning the organs")
    ]
    finder.told_apart = organs
    _fit(finder, np.array(embeddings), np.array([label for label, _ in pictures]), val)


def _fit(
    finder: LesionFinder, embeddings: np.ndarray, labels: np.ndarray, val: Sequence[ScoredExam]
) -> None:
    """Kernel ridge regression, on the embeddings' main directions."""
    organs, rows = finder.told_apart, deepest(embeddings).astype(np.float64)
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-3
    standard = (rows - mean) / spread
    variances, directions = np.linalg.eigh(standard.T @ standard / len(rows))
    slopes = directions[:, -_DIRECTIONS:] / spread[:, None] / variances[-_DIRECTIONS:].sum() ** 0.5
    # They are stored in half precision, and the rest is fitted to what is stored.
    projection = np.vstack([slopes, -mean @ slopes]).astype(np.float16)
    views = linear(rows, projection).astype(np.float16).astype(np.float64)
    columns = np.eye(len(organs) + 1)
    votes = np.linalg.solve(likeness(views, views) + _RIDGE * np.eye(len(views)), columns[labels])
    weights = np.vstack([_FLARE_WEIGHT * columns[-1], votes, np.zeros(len(columns))])
    if len(val := [exam for exam in val if organ_of(exam.example) in organs]) >= _FEW:
        inputs = np.array([organ_inputs(e.frames, projection.astype(float), views) for e in val])
        truth = [organs.index(organ_of(exam.example)) for exam in val]
        weights[-1] = _offsets(linear(inputs, weights), truth)
    finder.fitted.register_buffer("organs_projection", torch.from_numpy(projection))
    finder.fitted.register_buffer("organs_views", torch.from_numpy(views).half())
    finder.fitted.register_buffer("organs_weights", torch.from_numpy(weights).float())


def _pictures(
    organs: Sequence[Sequence[LabelledView]], size: tuple[int, int], rng: np.random.Generator
) -> Iterator[tuple[int, np.ndarray]]:
    """Each with the place of its organ. The place after the last is for neither."""
    count = min(MOST_VIEWS, _MOST_ROUNDS * min(map(len, organs)))
    for label, views in enumerate(organs):
        for turn, place in enumerate(np.resize(rng.permutation(len(views)), count).tolist()):
            view = views[place]
            # Blacking out a banner often takes the skin with it.
            top = int(len(view.pixels) * rng.uniform(0.1, 0.4) * (rng.random() < 0.35))
            cut = LabelledView(view.pixels[top:], view.lesions[top:], view.weights[top:])
            yield label, augment(cut, size, rng, donor=view).pixels
            if turn % 6 == 0:
                other = deep_scan(view.pixels, rng) if turn % 18 else no_scan(rng)
                unmarked = LabelledView(other, np.zeros_like(other), np.zeros_like(other))
                yield len(organs), augment(unmarked, size, rng).pixels


def _offsets(scores: np.ndarray, truth: Sequence[int]) -> np.ndarray:
    """For each column of (exams, organs + 1): few wrong organs, and few exams turned away."""
    offsets, counts = np.zeros(scores.shape[1]), Counter(truth)
    share = np.array([1 / counts[organ] for organ in truth])
    # The smallest step that does best, so that an organ that is never mistaken moves nothing.
    steps = sorted(np.arange(-0.5, 0.51, 0.05), key=abs)
    for column in np.eye(len(offsets))[1:-1] if len(counts) == len(offsets) - 1 else ():
        tries = [offsets + step * column for step in steps]
        offsets = min(tries, key=lambda one: share @ ((scores + one)[:, :-1].argmax(1) != truth))
    strangeness = scores[:, -1] - (scores + offsets)[:, :-1].max(axis=1)
    offsets[-1] = -conformal_limit(strangeness.tolist(), _TURNED_AWAY) - 0.001
    return offsets
