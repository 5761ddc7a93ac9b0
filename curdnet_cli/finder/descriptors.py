"""Fitting the heads that describe a lesion, and finding from which confidence they may be believed.

A head learns from the finder's own outlines, beside what an outlined set's columns or a report say.
Each of its values is written only from a confidence at which it was right 85 times in 100, in every
set that has enough cases, and on lesions that the head had not learned from.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.finder.labels import Example, has_lesion, organ_of, scan_key
from curdnet_cli.finder.measures import MEASURES
from curdnet_cli.finder.network import DescriptorHead, LesionFinder, linear
from curdnet_cli.finder.scored_exams import ScoredExam
from curdnet_cli.finder.sightings import Sighting
from curdnet_cli.finder.spots import overlap
from curdnet_cli.progress import Progress
from curdnet_cli.text.descriptors import LABELS, read_descriptors

_RIGHT = 0.85
_FEW = 10  # lesions, below which a share says nothing
_FOLDS = 5
_MEASURE_SCALE, _FEATURE_SCALE = 0.3, 0.04  # the many features are each trusted less
_BENIGN = {"regular", "circumscribed", "anechoic", "cystic"}
_MOST_CANCERS = 0.03  # that may be given such a value, whatever was said of them
_REASSURING = {*_BENIGN, "wider_than_tall", "absent"}
# For a value that alarms, and for one that reassures: the standard errors by which it must clear
# the bar, and the share of the lesions with another value that it may be written for. Without
# that limit, the commonest value would be written for every lesion.
_ERRORS, _MOST_OF_OTHERS = (1.0, 1.645), (0.5, 0.2)
_COMPOSITION = {"anechoic": "cystic", "hypoechoic": "solid", "isoechoic": "solid"}


@dataclass(frozen=True, eq=False)
class Described:
    """A lesion as the finder outlined it, and as its radiologist described it."""

    example: Example
    sighting: Sighting
    values: Mapping[str, str]

    @property
    def source(self) -> str:
        return self.example.source if isinstance(self.example, OutlinedScan) else ""

    @property
    def is_cancer(self) -> bool:
        columns = self.example.descriptors if isinstance(self.example, OutlinedScan) else {}
        return columns.get("diagnosis") == "malignant"

    @property
    def patient(self) -> str:
        one = self.example if isinstance(self.example, OutlinedScan) else self.example.case
        return one.patient or one.id


class Record(NamedTuple):
    """How one value fared on held-out lesions."""

    confidence: np.ndarray
    """0 where another value was likelier."""
    right: np.ndarray
    sources: np.ndarray
    cancers: np.ndarray
    """Its confidence for each proven cancer, described or not."""


@dataclass(frozen=True)
class _Trial:
    head: DescriptorHead
    weights: np.ndarray
    written: np.ndarray
    """For each lesion whose value is known, as is `right`."""
    right: np.ndarray


def fit_descriptors(
    finder: LesionFinder, train: Sequence[ScoredExam], val: Sequence[ScoredExam], progress: Progress
) -> None:
    """A head that the finder already has is replaced only by one that does better."""
    learned, held_out = list(described_lesions(train)), list(described_lesions(val))
    for organ in sorted({organ_of(lesion.example) for lesion in learned + held_out}):
        for name in LABELS:
            start = finder.descriptor(organ, name)
            tests = [
                lesion
                for lesion in learned + held_out
                if organ_of(lesion.example) == organ and (name in lesion.values or lesion.is_cancer)
                if not (start and _was_tuned_on(finder, lesion.example))
            ]
            # An organ whose lesions nobody described borrows from the others.
            own = [lesion for lesion in learned if organ_of(lesion.example) == organ]
            teachers = _teachers(own, name) or ([] if start else _teachers(learned, name))
            trials = []
            if start and tests:
                head, weights = start
                chances = softmax(linear(_inputs(tests), weights), axis=1)
                trials.append(_tried(head, weights, chances, tests))
            if teachers and (len(tests) >= 5 * _FEW or not start):
                trials.append(_refitted(organ, name, teachers, tests))
            if trials:
                best = max(trials, key=lambda trial: (trial.written.sum(), trial.right.sum()))
                finder.set_descriptor(best.head, torch.from_numpy(best.weights).float())
                progress.note(
                    f"{organ} {name}: written for {best.written.sum()} of {len(best.written)} "
                    f"held-out lesions, and right for {best.right[best.written].sum()} of those."
                )


def described_lesions(exams: Sequence[ScoredExam]) -> Iterator[Described]:
    """Each exam's plainest spot. In an outlined scan, it must lie on the largest lesion."""
    for exam in exams:
        if not (values := said_of(example := exam.example)):
            continue
        seen = [s for frame in exam.frames for s in frame.sightings if s.is_plain]
        if isinstance(example, OutlinedScan):
            seen = [s for s in seen if overlap(s.box, largest_box(example), of_smaller=True) > 0.5]
        if seen:
            yield Described(example, max(seen, key=lambda s: s.spot.tissue), values)


def said_of(example: Example) -> dict[str, str]:
    if not has_lesion(example):
        return {}
    if isinstance(example, OutlinedScan):
        left, top, right, bottom = largest_box(example)
        # BI-RADS counts "complex cystic and solid" among the echo patterns.
        cells = {"composition": example.descriptors.get("echogenicity", ""), **example.descriptors}
        upright = "taller_than_wide" if bottom - top > right - left else "wider_than_tall"
        said = {"orientation": upright, **read_descriptors(cells)}
    elif said := read_descriptors(example.case.masked):
        # Reports name these two only when they alarm. Calcification is seldom passed over.
        said.pop("orientation", None)
        said.setdefault("calcification", "absent")
    if implied := _COMPOSITION.get(said.get("echogenicity", "")):
        said.setdefault("composition", implied)
    return said


def largest_box(scan: OutlinedScan) -> tuple[int, int, int, int]:
    return max(scan.boxes, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))


def _was_tuned_on(finder: LesionFinder, example: Example) -> bool:
    return isinstance(example, OutlinedScan) and scan_key(example) in finder.tuned_on


def _inputs(lesions: Sequence[Described]) -> np.ndarray:
    return np.array([lesion.sighting.inputs for lesion in lesions], np.float64)


def _teachers(lesions: Sequence[Described], name: str) -> list[Described]:
    """Those whose value enough patients share, if there are two such values."""
    pairs = {(lesion.values[name], lesion.patient) for lesion in lesions if name in lesion.values}
    counts = Counter(value for value, _ in pairs)
    common = {value for value, count in counts.items() if count >= _FOLDS}
    return [one for one in lesions if one.values.get(name) in common] if len(common) > 1 else []


def _refitted(organ: str, name: str, teachers: list[Described], tests: list[Described]) -> _Trial:
    """A lesion that it learns from is judged by a head that was fitted without its patient."""
    inputs, truth = _inputs(teachers), np.array([lesion.values[name] for lesion in teachers])
    scale = np.where(np.arange(inputs.shape[1]) < MEASURES, _MEASURE_SCALE, _FEATURE_SCALE)
    if name == "orientation":
        scale = np.eye(1, len(scale))[0]
    values, weights = np.unique(truth).tolist(), _fit(inputs, truth, scale)
    # Dealt out in the order of their values, so that every fold's head learns every value.
    patients = dict.fromkeys(teachers[place].patient for place in np.argsort(truth, kind="stable"))
    folds = {patient: place % _FOLDS for place, patient in enumerate(patients)}
    chances = np.zeros((len(tests), len(values)))
    for fold in {folds.get(lesion.patient) for lesion in tests}:
        kept = np.array([folds[lesion.patient] != fold for lesion in teachers])
        judged = [i for i, lesion in enumerate(tests) if folds.get(lesion.patient) == fold]
        if len(set(truth[kept])) == len(values):
            without = _fit(inputs[kept], truth[kept], scale)
            chances[judged] = softmax(linear(_inputs([tests[i] for i in judged]), without), axis=1)
    return _tried(DescriptorHead(organ=organ, name=name, values=values), weights, chances, tests)


def _fit(inputs: np.ndarray, truth: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Weights for `linear`, with a column for each value in sorted order.

    Inputs are standardised to `scale`, so a small one keeps their weights small.
    """
    mean, factor = inputs.mean(axis=0), scale / (inputs.std(axis=0) + 1e-6)
    model = LogisticRegression(max_iter=500).fit((inputs - mean) * factor, truth)
    slopes = model.coef_ * factor
    weights = np.vstack([slopes.T, model.intercept_ - slopes @ mean])
    # Of two values, scikit-learn gives the second one's log odds alone.
    return np.hstack([np.zeros_like(weights), weights]) if len(slopes) == 1 else weights


def _tried(
    head: DescriptorHead, weights: np.ndarray, chances: np.ndarray, tests: Sequence[Described]
) -> _Trial:
    said, confidence = np.array(head.values)[chances.argmax(axis=1)], chances.max(axis=1)
    truth = np.array([lesion.values.get(head.name, "") for lesion in tests], str)
    known, cancers = truth != "", np.array([lesion.is_cancer for lesion in tests], bool)
    sources, limits = np.array([lesion.source for lesion in tests], str), {}
    for value in head.values:
        ranked = np.where(said == value, confidence, 0)
        record = Record(ranked[known], truth[known] == value, sources[known], ranked[cancers])
        if (limit := lowest_limit(value, record, head.written_from.get(value))) is not None:
            limits[value] = limit
    written = confidence >= np.array([limits.get(value, np.inf) for value in said])
    head = head.model_copy(update={"written_from": limits})
    return _Trial(head, weights, written[known], (said == truth)[known])


def lowest_limit(value: str, record: Record, before: float | None = None) -> float | None:
    """The confidence from which `value` may be written, if there is one.

    A limit from `before` was shown elsewhere, and stands unless these lesions speak against it.
    """
    confidence, right, sources, cancers = record
    errors, most = (pair[value in _REASSURING] for pair in (_ERRORS, _MOST_OF_OTHERS))

    def is_contradicted(limit: float) -> bool:
        written = confidence >= limit
        parts = [right[written], *(right[written & (sources == s)] for s in set(sources))]
        if value in _BENIGN and (cancers >= limit).sum() > _MOST_CANCERS * len(cancers):
            return True
        return any(len(part) >= _FEW and part.mean() < _RIGHT for part in parts)

    def is_shown(limit: float) -> bool:
        written = confidence >= limit
        bar = _RIGHT + errors * np.sqrt(_RIGHT * (1 - _RIGHT) / written.sum())
        return bool(
            written.sum() >= 2 * _FEW
            and (~right).sum() >= _FEW
            and right[written].mean() >= bar
            and written[~right].mean() <= most
        )

    shown = [limit for limit in np.unique(confidence[confidence > 0]).tolist() if is_shown(limit)]
    limits = shown if before is None else [*shown, before]
    return min((limit for limit in limits if not is_contradicted(limit)), default=None)
