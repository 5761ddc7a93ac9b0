"""The evidence for each sighting of an exam, and which sightings show one lesion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curdnet_cli.finder.calibration import Weights
from curdnet_cli.finder.measures import suspicion
from curdnet_cli.finder.sightings import ScoredFrame, Sighting
from curdnet_cli.finder.spots import overlap
from curdnet_cli.imaging.pixels import SWEPT_PER_SECOND

# CURDNet's logit is held within these, so that tissue that is plainly a lesion is always stated.
_LOWEST_OPINION, _HIGHEST_OPINION = -3.0, 4.0
_FURTHER_SPOT = 1.0  # how much plainer a view's second lesion must be than its first
_LONGEST_GAP = 2 * SWEPT_PER_SECOND  # swept frames for which a lesion may fade and stay the same
_SHARED_DEPTH, _ALIKE = 0.3, 0.5


@dataclass(frozen=True)
class ExamEvidence:
    """It has a row for each sighting. One that is followed through a loop counts once."""

    seen: list[tuple[ScoredFrame, Sighting]]
    tissue: np.ndarray
    others: np.ndarray
    """(sightings, kinds), in the order of `Weights`."""
    likeness: np.ndarray
    """(sightings, sightings): above 0 where two may show one lesion."""
    frames: float
    """A loop's frames repeat one another, so each second of it counts as one still."""

    def scores(self, weights: Weights) -> np.ndarray:
        return self.tissue + self.others @ weights


def gather_evidence(frames: Sequence[ScoredFrame]) -> ExamEvidence:
    files: dict[str, list[ScoredFrame]] = {}
    for frame in frames:
        files.setdefault(frame.image, []).append(frame)
    length = sum(max(1, len(own) / SWEPT_PER_SECOND) for own in files.values())
    seen = [best for own in files.values() for best in _followed(own)]
    if not seen:
        return ExamEvidence(
            [], np.empty(0), np.empty((0, len(Weights()))), np.empty((0, 0)), length
        )
    tissue = np.array([sighting.spot.tissue for _, sighting in seen])
    first = np.array([_is_first(frame, sighting) for frame, sighting in seen])
    likeness = _likeness(seen)
    # A false alarm is usually seen once. Two sightings are believed as far as the weaker one.
    again = np.where(likeness > 0, np.minimum(tissue, tissue[:, None]), -np.inf).max(axis=1)
    # CURDNet judges a whole frame, so what it says for a lesion goes to the best spot alone.
    opinions = np.clip(
        [frame.opinion for frame, _ in seen], _LOWEST_OPINION, _HIGHEST_OPINION * first
    )
    others = [
        np.array([sighting.spot.calipers for _, sighting in seen]),
        (again + 1).clip(0, 3),
        opinions,
        np.array([suspicion(sighting.measures) for _, sighting in seen]),
        # A lesion is one all over. A false alarm is often a peak in an outline of normal tissue.
        np.array([-sighting.spot.unevenness for _, sighting in seen]),
    ]
    return ExamEvidence(
        seen, tissue - _FURTHER_SPOT * ~first, np.transpose(others), likeness, length
    )


def _is_first(frame: ScoredFrame, sighting: Sighting) -> bool:
    rivals = (other for other in frame.sightings if other.window == sighting.window)
    return sighting is max(rivals, key=lambda one: one.spot.rank)


def _likeness(seen: Sequence[tuple[ScoredFrame, Sighting]]) -> np.ndarray:
    """Any two planes through a lesion show it at the same depth, and with the same tissue."""
    tops, bottoms = np.array([sighting.spot.box[1::2] for _, sighting in seen]).T
    shared = np.minimum(bottoms, bottoms[:, None]) - np.maximum(tops, tops[:, None])
    spanned = np.maximum(bottoms, bottoms[:, None]) - np.minimum(tops, tops[:, None])
    embeddings = np.array([sighting.embedding for _, sighting in seen])
    alike = np.minimum(
        shared / (spanned + 1e-6) - _SHARED_DEPTH, embeddings @ embeddings.T - _ALIKE
    )
    # Two sightings in one view are two lesions, and so are two that a loop kept apart.
    views = np.array(
        [
            f"{frame.image} {sighting.window[0] > 0.3 * sighting.window[2]}"
            for frame, sighting in seen
        ]
    )
    return np.where(views == views[:, None], -np.inf, alike)


def _followed(frames: Sequence[ScoredFrame]) -> list[tuple[ScoredFrame, Sighting]]:
    """Follow each sighting through a file's frames, and keep the frame that shows it best."""
    tracks: list[list[tuple[int, Sighting]]] = []
    for place, frame in enumerate(frames):
        recent = [track for track in tracks if place - track[-1][0] <= _LONGEST_GAP]
        for sighting in sorted(frame.sightings, key=lambda one: -one.spot.tissue):
            shares = [overlap(sighting.box, track[-1][1].box) for track in recent]
            if max(shares, default=0) > 0.15:
                recent.pop(int(np.argmax(shares))).append((place, sighting))
            else:
                tracks.append([(place, sighting)])
    best = (max(track, key=lambda step: step[1].spot.rank) for track in tracks)
    return [(frames[place], sighting) for place, sighting in best]
