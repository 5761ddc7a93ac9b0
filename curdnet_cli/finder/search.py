"""The lesions of a whole exam: every still, a dense sweep of each loop, and one decision."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np

from curdnet_cli.finder.evidence import gather_evidence
from curdnet_cli.finder.lesion import Crosses, Lesion
from curdnet_cli.finder.network import LesionFinder, Reference
from curdnet_cli.finder.opinion import SecondOpinion
from curdnet_cli.finder.sightings import Frame, ScoredFrame, Sighting, score_frames, score_point
from curdnet_cli.imaging.images import Box, sweep_frames

MOST_ASKED = 3


@dataclass(frozen=True)
class LesionSearch:
    """An exam's answer. It is clear if nothing is stated and nothing is in doubt."""

    lesions: list[Lesion]
    """The stated ones, on each image that shows them, likeliest first."""
    asked: list[Lesion]
    """Candidates for the reader to accept or reject, likeliest first."""
    probability: float
    """That the exam has a lesion."""
    clear: bool
    unfamiliar: bool
    crosses: Crosses


def find_lesions(
    finder: LesionFinder,
    images: Sequence[Path],
    organ: str,
    mask: Box | None,
    opinion: SecondOpinion | None = None,
) -> LesionSearch:
    return search_frames(finder, sweep(images, mask), organ, opinion)


def sweep(images: Sequence[Path], mask: Box | None) -> Iterator[Frame]:
    for path in images:
        for index, frame in sweep_frames(path, mask):
            yield str(path), index, frame


def search_frames(
    finder: LesionFinder, frames: Iterable[Frame], organ: str, opinion: SecondOpinion | None = None
) -> LesionSearch:
    opinion = opinion if finder.calibration.own_scanner.weights.opinion else None
    return decide(finder, score_frames(finder, frames, organ, opinion), organ)


def decide(finder: LesionFinder, frames: Sequence[ScoredFrame], organ: str) -> LesionSearch:
    is_new, evidence = _is_from_new_scanner(finder, frames), gather_evidence(frames)
    decision = finder.calibration.new_scanner if is_new else finder.calibration.own_scanner
    curve, scores = decision.curve(organ, evidence.frames), evidence.scores(decision.weights)
    limit = finder.calibration.unfamiliar_from
    unfamiliar = limit is not None and exam_distance(finder, "all", frames) > limit

    def lesion(place: int, number: int | None) -> Lesion:
        found = _lesion(finder, *evidence.seen[place], organ, is_new)
        return replace(found, probability=curve.probability(scores[place]), number=number)

    ranked = np.argsort(-scores, kind="stable").tolist()
    likely = [place for place in ranked if scores[place] >= curve.ask_from]
    # A further view lends a lesion its side and size, so it must be plain enough to stand alone.
    alone = decision.curve(organ, 1).state_from
    plain = [place for place in likely if scores[place] >= alone]
    stated = [g for g in _grouped(plain, evidence.likeness) if scores[g[0]] >= curve.state_from]
    numbers = {place: number for number, group in enumerate(stated, 1) for place in group}
    asked = [place for place in likely if place not in numbers][:MOST_ASKED]
    return LesionSearch(
        [lesion(place, numbers[place]) for place in likely if place in numbers],
        [lesion(place, None) for place in asked],
        # If colour hides all the tissue, nothing speaks for a lesion or against one.
        curve.probability(scores.max() if len(scores) else curve.ask_from),
        clear=len(scores) > 0 and not likely,
        unfamiliar=unfamiliar,
        crosses=_crosses(frames),
    )


def outline_at(
    finder: LesionFinder, frame: Frame, point: tuple[float, float], organ: str
) -> LesionSearch:
    """States what the reader points to, however normal the finder takes its tissue to be."""
    scored = score_point(finder, frame, point)
    is_new = _is_from_new_scanner(finder, [scored])
    lesion = replace(_lesion(finder, scored, scored.sightings[0], organ, is_new), number=1)
    return LesionSearch([lesion], [], 1.0, False, False, _crosses([scored]))


def _lesion(
    finder: LesionFinder, frame: ScoredFrame, sighting: Sighting, organ: str, is_new_scanner: bool
) -> Lesion:
    written, choices = finder.describe(organ, sighting.inputs)
    if is_new_scanner:
        # What held on val's scanners need not hold on another, unless the outline alone tells it.
        written = {name: value for name, value in written.items() if name == "orientation"}
    return Lesion(
        frame.image,
        frame.index,
        sighting.box,
        1.0,
        outline=tuple((x, y) for x, y in sighting.outline.round(1).tolist()),
        descriptors=written if sighting.is_plain else {},
        choices=choices,
        calipers=sighting.spot.calipers,
    )


def _crosses(frames: Sequence[ScoredFrame]) -> Crosses:
    return {(frame.image, frame.index): frame.crosses for frame in frames}


def exam_distance(
    finder: LesionFinder, reference: Reference, frames: Sequence[ScoredFrame]
) -> float:
    """The middle file decides, since a long exam always holds some odd frame."""
    one_of_each = {frame.image: frame.appearance for frame in frames}
    return median(finder.distance(reference, appearance) for appearance in one_of_each.values())


def _is_from_new_scanner(finder: LesionFinder, frames: Sequence[ScoredFrame]) -> bool:
    limit = finder.calibration.new_scanner_from
    return limit is not None and exam_distance(finder, "exams", frames) > limit


def _grouped(places: Sequence[int], likeness: np.ndarray) -> list[list[int]]:
    """Each sighting, best first, joins the lesion that it is most like, or starts another."""
    groups: list[list[int]] = []
    for place in places:
        fits = [
            likeness[place, g].max() if likeness[place, g].min() > -np.inf else -1 for g in groups
        ]
        if max(fits, default=0) > 0:
            groups[int(np.argmax(fits))].append(place)
        else:
            groups.append([place])
    return groups
