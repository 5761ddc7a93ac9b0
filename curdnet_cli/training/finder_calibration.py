"""Setting the lesion finder's probabilities, thresholds and sense of the familiar on val."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from curdnet_cli.model.finder import LesionFinder
from curdnet_cli.model.finder_calibration import Calibration, Curve
from curdnet_cli.model.finder_spots import Spot, find_spots
from curdnet_cli.progress import Progress
from curdnet_cli.training.finder_views import Bag, LabelledExam

_BONUSES = (4.0, 3.0, 2.5, 2.0, 1.5, 1.0, 0.5, 0.0)
_DECOY_ALARMS = 0.04  # of normal exams, that calipers on a random spot may turn into a lesion
_UNFAMILIAR_ALARMS = 0.03
_LONG_EXAM = 6  # times the usual number of frames
_KEPT = 0.965  # of the stated lesions, that must survive in such an exam
_MOST_KNOWN = 6000  # training frames whose appearance is kept
_FEW = 10


@dataclass(frozen=True)
class Scored:
    """A val exam or outlined scan."""

    organ: str
    lesion: bool
    is_exam: bool
    frames: int
    spots: list[Spot]
    decoyed: list[Spot]
    """The spots that one frame has with calipers in a random place."""
    strangeness: float

    def score(self, bonus: float) -> float:
        return max(spot.score(bonus) for spot in self.spots)


def calibrate(
    finder: LesionFinder, train: Sequence[Bag], val: Iterable[Bag], seed: int, progress: Progress
) -> None:
    _remember_appearance(finder, train)
    rng = np.random.default_rng(seed)
    scored = [_score(finder, bag, rng) for bag in val]
    lesions = sum(item.lesion for item in scored)
    if min(lesions, len(scored) - lesions) < _FEW:
        progress.warn(
            f"Val has {lesions} cases with a lesion and {len(scored) - lesions} without. With "
            f"fewer than {_FEW} of either, the finder's probabilities and threshold are rough."
        )
    finder.calibration = fit_calibration(scored)


def fit_calibration(scored: Sequence[Scored]) -> Calibration:
    if not scored:
        return Calibration()
    # Outlined sets are gathered for their lesions, so only exams show how common lesions are.
    exams = [item for item in scored if item.is_exam]
    if len({item.lesion for item in exams}) < 2:
        exams = list(scored)
    normal = [item for item in exams if not item.lesion]
    # A few normal exams cannot show that a large bonus is safe.
    for bonus in _BONUSES if len(normal) >= 5 * _FEW else _BONUSES[-3:]:
        calibration = _fit_curves(exams, bonus)
        fooled = sum(
            item.score(bonus)
            < calibration.curve(item.organ).threshold
            <= max(spot.score(bonus) for spot in item.decoyed)
            for item in normal
        )
        if fooled <= _DECOY_ALARMS * len(normal):
            break
    margins = [item.score(bonus) - calibration.curve(item.organ).threshold for item in exams]
    stated = [m for m, item in zip(margins, exams, strict=True) if item.lesion and m >= 0]
    affordable = min(float(np.quantile(stated, 1 - _KEPT)), 1.0) if stated else 0.0
    distances = sorted(item.strangeness for item in scored)
    rank = math.ceil((len(distances) + 1) * (1 - _UNFAMILIAR_ALARMS))
    rest = {
        "usual_frames": float(median(item.frames for item in exams)),
        "frame_penalty": affordable / math.log(_LONG_EXAM),
        "strangeness_limit": distances[min(rank, len(distances)) - 1],
    }
    return calibration.model_copy(update=rest)


def _fit_curves(exams: Sequence[Scored], bonus: float) -> Calibration:
    overall = _fit_curve(exams, bonus, Curve())
    organs = {}
    for organ in sorted({item.organ for item in exams}):
        own = [item for item in exams if item.organ == organ]
        if len({item.lesion for item in own}) == 2:
            organs[organ] = _fit_curve(own, bonus, overall)
    return Calibration(organs=organs, other_organs=overall, caliper_bonus=bonus)


def _fit_curve(exams: Sequence[Scored], bonus: float, prior: Curve) -> Curve:
    """Platt scaling, drawn towards `prior` where there are few exams."""
    scores = np.array([item.score(bonus) for item in exams])
    labels = np.array([item.lesion for item in exams], float)
    start = np.array([prior.slope, prior.offset])

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits, moved = line[0] * scores + line[1], line - start
        errors = expit(logits) - labels
        loss = (np.logaddexp(0, logits) - labels * logits).sum() + moved @ moved
        return loss, np.array([errors @ scores, errors.sum()]) + 2 * moved

    slope, offset = minimize(cost, start, jac=True, bounds=[(0.05, None), (None, None)]).x.tolist()
    # Sensitivity plus specificity is highest where the probability equals the prevalence.
    prevalence = (labels.sum() + 1) / (len(labels) + 2)
    threshold = (math.log(prevalence / (1 - prevalence)) - offset) / slope
    return Curve(slope=slope, offset=offset, threshold=threshold)


def _score(finder: LesionFinder, bag: Bag, rng: np.random.Generator) -> Scored:
    maps, calipers = finder.maps(bag.features()).numpy(), bag.calipers.numpy()
    spots = [
        spot
        for view, logits in enumerate(maps)
        for spot in find_spots(logits, calipers[calipers[:, 0] == view, 1:])
    ]
    centre, half = rng.uniform((0.2, 0.2), (0.8, 0.7)), rng.uniform((0.04, 0.05), (0.15, 0.17))
    decoyed = [] if bag.lesion else find_spots(maps[0], np.r_[centre - half, centre + half][None])
    strangeness = median(finder.strangeness(bag.appearance).tolist())
    is_exam = isinstance(bag.example, LabelledExam)
    return Scored(bag.organ, bag.lesion, is_exam, len(maps), spots, decoyed, strangeness)


def _remember_appearance(finder: LesionFinder, train: Sequence[Bag]) -> None:
    rows = torch.cat([bag.appearance for bag in train]).unique(dim=0).double()
    rows = rows[:: math.ceil(len(rows) / _MOST_KNOWN)]
    # What never varied in training, such as the tint, still gets a finite scale.
    spread = rows.std(dim=0, correction=0).clamp(min=0.01)
    standard = (rows - rows.mean(dim=0)) / spread
    variances, axes = torch.linalg.eigh(standard.T @ standard / len(rows))
    whitening = axes / (variances + 0.1).sqrt() / spread[:, None]
    finder.fitted.register_buffer("whitening", whitening.float())
    finder.fitted.register_buffer("known", (rows @ whitening).float())
