"""What the finder sees on a sample of the exams and outlined scans that it is fitted to."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from curdnet_cli.finder.labels import Example, LabelledExam, identity, organ_of, paths_of
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.opinion import SecondOpinion
from curdnet_cli.finder.search import sweep
from curdnet_cli.finder.sightings import Frame, ScoredFrame, batched, score_batch
from curdnet_cli.imaging.images import Box
from curdnet_cli.model.threads import map_in_threads
from curdnet_cli.progress import Progress
from curdnet_cli.storage.files import digest

_MOST_FRAMES, _MOST_OF_AN_EXAM = 2000, 60
_SUSPECTED = 4  # of 40 val frames, these held one of a lesion's two at least 8 times in 10


@dataclass(frozen=True)
class ScoredExam:
    example: Example
    frames: list[ScoredFrame]


def score_val(
    finder: LesionFinder,
    examples: Sequence[Example],
    mask: Box | None,
    opinion: SecondOpinion | None,
    progress: Progress,
) -> list[ScoredExam]:
    """As drafting would see them."""

    def score(example: Example) -> ScoredExam:
        asked = opinion if isinstance(example, LabelledExam) else None
        return _scored(finder, example, _frames(example, mask), asked)

    return _of_sample(score, examples, _MOST_OF_AN_EXAM, progress)


def score_suspected(
    finder: LesionFinder,
    exams: Sequence[Example],
    mask: Box | None,
    opinion: SecondOpinion,
    progress: Progress,
) -> list[ScoredExam]:
    """Only the few frames where CURDNet most suspects a lesion, so that many exams get a turn."""

    def score(exam: Example) -> ScoredExam:
        frames = heapq.nlargest(
            _SUSPECTED, _frames(exam, mask), key=lambda frame: opinion(frame[2], organ_of(exam))
        )
        return _scored(finder, exam, frames, None)

    return _of_sample(score, exams, _SUSPECTED, progress)


def _frames(example: Example, mask: Box | None) -> Iterable[Frame]:
    return islice(sweep([*map(Path, paths_of(example))], mask), _MOST_OF_AN_EXAM)


def _scored(
    finder: LesionFinder, example: Example, frames: Iterable[Frame], opinion: SecondOpinion | None
) -> ScoredExam:
    scored = (score_batch(finder, some, organ_of(example), opinion) for some in batched(frames))
    return ScoredExam(example, list(chain.from_iterable(scored)))


def _of_sample(
    score: Callable[[Example], ScoredExam],
    examples: Sequence[Example],
    frames_each: int,
    progress: Progress,
) -> list[ScoredExam]:
    """Of many examples, a sample is taken, with the exams first."""
    order = sorted(
        examples, key=lambda one: (not isinstance(one, LabelledExam), digest(identity(one)))
    )
    totals = np.cumsum([min(len(paths_of(example)), frames_each) for example in order])
    sample = order[: np.searchsorted(totals, _MOST_FRAMES) + 1]
    return list(progress.track(map_in_threads(score, sample), len(sample), "Looking for lesions"))
