"""Setting the lesion finder's weights of evidence, probabilities and thresholds on val.

Archives often keep two frames of an exam that had twenty, and a false alarm is ten times likelier
in twenty. So val's frames are put together into exams of both lengths, and each gets its curve.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from statistics import NormalDist, median

import numpy as np

from curdnet_cli.finder.calibration import LONG_EXAM, Curve, Decision, FinderCalibration, Weights
from curdnet_cli.finder.evidence import gather_evidence
from curdnet_cli.finder.labels import LabelledExam, has_lesion, organ_of
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.scored_exams import ScoredExam
from curdnet_cli.finder.search import exam_distance
from curdnet_cli.model.calibration import fit_platt
from curdnet_cli.model.familiarity import conformal_limit
from curdnet_cli.progress import Progress

# The values to try for the first three `Weights`. A real exam also shows normal tissue twice,
# which val's put-together exams do not, so being seen again must count for little.
_CHOICES = (0, 0.5, 1, 1.5), (0, 0.25), (0, 0.25, 0.5, 1)
# What the outline tells keeps cancers stated, and a val holds too few cancers to weigh it.
_OF_OUTLINES = {"suspicion": 1.0, "evenness": 0.5}
_STATED_ALARMS = 0.08, 0.12  # of long normal exams, on val's own scanners and for a new one
_ASKED_ALARMS = 0.22, 0.36  # of short and long normal exams, those that are stated included
_MISSED = 0.13  # of val's lesions, the most that may be called clear. Some show on no frame.
_LEAST_ASKED = 0.05  # the probability below which nothing is asked, however clear the rest are
_DECOY_ALARMS = 0.2  # of normal exams, that calipers on their most suspect spot may turn
_UNFAMILIAR_ALARMS = 0.03
_SIMILAR_FRAMES = 5  # times an exam's length: the normal frames that it is filled up from
_FEW = 10


@dataclass(frozen=True)
class _Exams:
    """Exams of one organ and one length, each padded to the same number of sightings."""

    tissue: np.ndarray
    others: np.ndarray
    lesion: np.ndarray
    frames: int

    def scores(self, weights: Weights) -> np.ndarray:
        return (self.tissue + self.others @ weights).max(axis=1)


def calibrate(
    finder: LesionFinder, val: Sequence[ScoredExam], seed: int, progress: Progress
) -> None:
    lesions = sum(has_lesion(exam.example) for exam in val)
    if min(lesions, len(val) - lesions) < _FEW:
        progress.warn(
            f"Val has {lesions} cases with a lesion and {len(val) - lesions} without. With "
            f"fewer than {_FEW} of either, the finder's probabilities and thresholds are rough."
        )
    if not val:
        return
    # Outlined sets are gathered for their lesions, so only exams show how common lesions are.
    exams = [exam for exam in val if isinstance(exam.example, LabelledExam)]
    at_home = [exam_distance(finder, "exams", exam.frames) for exam in exams]
    anywhere = [exam_distance(finder, "all", exam.frames) for exam in val]
    both_kinds = len({has_lesion(exam.example) for exam in exams}) == 2
    own, new = fit_decisions(
        exams if both_kinds else val, np.random.default_rng(seed), bool(finder.outliner)
    )
    finder.calibration = FinderCalibration(
        own_scanner=own,
        new_scanner=new,
        new_scanner_from=conformal_limit(at_home, _UNFAMILIAR_ALARMS) if at_home else None,
        unfamiliar_from=conformal_limit(anywhere, _UNFAMILIAR_ALARMS),
    )


def fit_decisions(
    val: Sequence[ScoredExam], rng: np.random.Generator, outlines: bool = True
) -> tuple[Decision, Decision]:
    """The best decision, and the best for a new scanner, where CURDNet is not heard.

    `outlines` says whether the finder has a head that draws them.
    """
    lengths = 2, max(LONG_EXAM, round(median(len(exam.frames) for exam in val)))
    organs = {}
    for organ in sorted({organ_of(exam.example) for exam in val}):
        own = [exam for exam in val if organ_of(exam.example) == organ]
        organs[organ] = [_of_length(own, length, rng) for length in lengths]
    pooled = [_joined([both[place] for both in organs.values()]) for place in (0, 1)]
    tested = {organ: both for organ, both in organs.items() if 0 < both[0].lesion.mean() < 1}

    def fitted(weights: Weights, alarms: float = _STATED_ALARMS[0]) -> Decision:
        overall = _fit_curves(pooled, weights, alarms, (Curve(), Curve()))
        own = {organ: _fit_curves(both, weights, alarms, overall) for organ, both in tested.items()}
        return Decision(weights=weights, frames=lengths, organs=own, other_organs=overall)

    def loss(decision: Decision) -> float:
        """The log loss, unless calipers alone could make a lesion of normal tissue."""
        total = fooled = 0.0
        for organ, both in tested.items():
            for exams, curve in zip(both, decision.organs[organ], strict=True):
                logits = curve.slope * exams.scores(decision.weights) + curve.offset
                total += float((np.logaddexp(0, logits) - exams.lesion * logits).sum())
            short = decision.organs[organ][0].state_from - both[0].scores(decision.weights)
            fooled += np.sum(~both[0].lesion & (short > 0) & (short <= decision.weights.calipers))
        return total if fooled <= _DECOY_ALARMS * normal else math.inf

    # A few normal exams cannot show which evidence can be trusted.
    normal = int((~pooled[0].lesion).sum())
    choices = islice(product(*_CHOICES), None if normal >= 5 * _FEW else 1)
    fixed = _OF_OUTLINES if outlines else {}
    ranked = sorted((fitted(Weights(*weights)._replace(**fixed)) for weights in choices), key=loss)
    alone = next(one.weights for one in ranked if not one.weights.opinion)
    return ranked[0], fitted(alone, _STATED_ALARMS[1])


def _fit_curves(
    both: Sequence[_Exams], weights: Weights, alarms: float, priors: tuple[Curve, Curve]
) -> tuple[Curve, Curve]:
    """Platt scaling for short and for long exams, drawn towards `priors` where there are few."""
    short, curves = both[0].scores(weights), list[Curve]()
    normal, lesions = short[~both[0].lesion], short[both[0].lesion]
    for exams, prior, asked in zip(both, priors, _ASKED_ALARMS, strict=True):
        scores, lesion, times = exams.scores(weights), exams.lesion, exams.frames / both[0].frames
        slope, offset = fit_platt(scores, lesion.astype(float), prior[:2], (2, 2), least_slope=0.05)
        # Sensitivity plus specificity is highest where the probability equals the prevalence.
        prevalence = (lesion.sum() + 1) / (len(lesion) + 2)
        state_from, ask_from = (
            (math.log(p / (1 - p)) - offset) / slope for p in (prevalence, _LEAST_ASKED)
        )
        if len(normal) and len(lesions):
            # A lesion that is called clear is worse than a question, so that limit comes first.
            ask_from = min(
                max(ask_from, _reached_by(asked, normal, times)),
                float(np.quantile(lesions, _MISSED)),
            )
            if curves:
                # Val's own long exams may raise the limit, but one odd frame only so far.
                least, most = (_reached_by(alarms / n, normal, times) for n in (1, 2.5))
                seen = np.quantile(scores[~lesion], 1 - alarms)
                state_from = max(curves[0].state_from, float(np.clip(seen, least, most)))
        curves.append(Curve(slope, offset, state_from, min(ask_from, state_from)))
    return curves[0], curves[1]


def _reached_by(share: float, normal: np.ndarray, times: float) -> float:
    """The score that this share of normal exams would reach, were they so many `times` as long.

    Val's own highest scores would leave that to one or two frames, which may well show a lymph
    node. So a normal curve is laid through the upper half of the scores, and read further out.
    """
    quantiles, deviate = np.linspace(0.5, 0.96, 12), NormalDist().inv_cdf
    line = np.polyfit([*map(deviate, quantiles)], np.quantile(normal, quantiles), 1)
    return float(np.polyval(line, deviate((1 - share) ** (1 / times))))


def _of_length(val: Sequence[ScoredExam], length: int, rng: np.random.Generator) -> _Exams:
    normal = [frame for exam in val if not has_lesion(exam.example) for frame in exam.frames]
    looks = np.array([frame.appearance for frame in normal or val[0].frames])
    spread, parts = looks.std(axis=0) + 0.01, []
    for exam in val:
        frames, lesion = list(exam.frames), has_lesion(exam.example)
        if len(frames) > length:
            # The frames that an archive keeps of a lesion are those that show it best.
            rng.shuffle(frames)
            frames.sort(
                key=lambda f: -lesion * max((s.spot.tissue for s in f.sightings), default=-99)
            )
        # The rest come from other patients, on the scanner that looks most like this exam's.
        nearest = np.argsort(np.abs((looks - frames[0].appearance) / spread).sum(axis=1))
        others = [normal[i] for i in nearest[: min(_SIMILAR_FRAMES * length, len(normal))]]
        frames += [others[i] for i in rng.permutation(len(others)) if others[i] not in exam.frames]
        evidence = gather_evidence(frames[:length])
        if evidence.seen:
            parts.append(
                _Exams(evidence.tissue[None], evidence.others[None], np.array([lesion]), length)
            )
    return _joined(parts)


def _joined(parts: Sequence[_Exams]) -> _Exams:
    """A sighting that is repeated changes no maximum, so it serves as padding."""
    most = max(part.tissue.shape[1] for part in parts)
    padded = [(part, np.arange(most) % part.tissue.shape[1]) for part in parts]
    return _Exams(
        np.concatenate([part.tissue[:, places] for part, places in padded]),
        np.concatenate([part.others[:, places] for part, places in padded]),
        np.concatenate([part.lesion for part in parts]),
        parts[0].frames,
    )
