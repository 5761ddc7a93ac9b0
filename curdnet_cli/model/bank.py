"""The case bank: the training cases' reports and their places in the joint space."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from curdnet_cli.model.candidate import Candidate, product

_SHARPNESS = 20.0  # a case's vote falls by a factor of e with each 0.05 of cosine similarity


@dataclass(frozen=True)
class SimilarCase:
    id: str
    organ: str
    score: float
    """A cosine similarity."""
    report: str


@dataclass(frozen=True)
class SimilarLesion(SimilarCase):
    """A case, with the score and the place of its lesion."""

    image: int
    """Counted from 0, among the case's distinct images."""
    frame: int
    box: tuple[int, ...]


@dataclass(frozen=True)
class BankLesions:
    """The plainest lesion of some of the cases, as the bundle's finder found it."""

    places: np.ndarray  # (lesions, [case, image, frame, left, top, right, bottom])
    embeddings: np.ndarray  # (lesions, width)


@dataclass(frozen=True)
class DistinctReports:
    """Each distinct masked training report of each organ, which a draft may reuse."""

    candidates: list[Candidate]
    organs: list[str]
    counts: np.ndarray  # (reports,), how many cases have each
    embeddings: np.ndarray  # (reports, joint width)
    _rows: dict[str, np.ndarray] = field(default_factory=dict)

    def likeliest(
        self, query: np.ndarray, organ: str, count: int, votes: np.ndarray | None, share: float
    ) -> tuple[list[Candidate], np.ndarray]:
        """The matcher's belief about the report. `query` is the image's embedding over tau.

        A contrastive score estimates how much likelier the images make a report than it is
        anyway, so it is multiplied by how common the report is. `votes`, from `Bank.votes`, make
        up `share` of the belief.
        """
        if organ not in self._rows:
            self._rows[organ] = np.flatnonzero(np.array(self.organs) == organ)
        rows = self._rows[organ]
        scores = product(self.embeddings, query)[rows] + np.log(self.counts[rows])
        belief = _shares(np.exp(scores - scores.max(initial=-np.inf)))
        if votes is not None:
            belief = (1 - share) * belief + share * _shares(votes[rows])
        best = np.argsort(-belief, kind="stable")[:count]
        return [self.candidates[row] for row in rows[best]], _shares(belief[best])


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()


@dataclass(frozen=True)
class Bank:
    distinct: DistinctReports
    ids: list[str]
    reports: list[str]
    report_rows: list[int]
    embeddings: np.ndarray  # (cases, joint width), of the images
    lesions: BankLesions | None = None

    @cached_property
    def organs(self) -> list[str]:
        return [self.distinct.organs[row] for row in self.report_rows]

    def votes(self, images: np.ndarray) -> np.ndarray:
        """For each distinct report, how much its cases' images resemble these."""
        closeness = np.exp(_SHARPNESS * product(self.embeddings, images).astype(float))
        return np.bincount(self.report_rows, closeness, len(self.distinct.candidates))

    def nearest(self, query: np.ndarray, k: int) -> list[SimilarCase]:
        """The cases whose images lie closest to an image's or a text's embedding."""
        scores = product(self.embeddings, query)
        return [
            SimilarCase(self.ids[i], self.organs[i], float(scores[i]), self.reports[i])
            for i in np.argsort(-scores, kind="stable")[:k]
        ]

    def nearest_lesions(self, query: np.ndarray, organ: str) -> Iterator[SimilarLesion]:
        """Every lesion of this organ, the most like first."""
        if not self.lesions:
            return
        scores = np.einsum("lw,w->l", self.lesions.embeddings, query)
        for row in np.argsort(-scores, kind="stable"):
            case, image, frame, *box = self.lesions.places[row].tolist()
            if self.organs[case] == organ:
                about = self.ids[case], organ, float(scores[row]), self.reports[case]
                yield SimilarLesion(*about, image, frame, tuple(box))
