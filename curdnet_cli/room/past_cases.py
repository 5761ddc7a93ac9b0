"""Past cases to compare an exam with: signed ones, and those that the model was trained on."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from curdnet_cli.archive.embeddings import Embeddings
from curdnet_cli.archive.records import LesionBox, Summary
from curdnet_cli.archive.refusal import no_such_case
from curdnet_cli.archive.search import search_form, search_text
from curdnet_cli.archive.signed_lesions import SignedLesions
from curdnet_cli.archive.store import Archive
from curdnet_cli.corpus.cases import Dataset

if TYPE_CHECKING:
    from curdnet_cli.model.bank import Bank


@dataclass(frozen=True)
class PastCase:
    source: Literal["archive", "training"]
    id: str
    exam_id: str
    organ: str
    report: str
    image_count: int = 0
    score: float | None = None
    lesion: LesionBox | None = None
    """Where it is one of the case's lesions that is alike."""


class PastCases:
    def __init__(
        self, archive: Archive, embeddings: Embeddings, bank: "Bank | None", dataset: Dataset | None
    ) -> None:
        self._archive, self._embeddings, self._bank = archive, embeddings, bank
        # An exported case keeps its id in the next model's bank. The archive has the last word
        # on such a case: a newer text, or that it was deleted.
        archived = archive.ids_ever_saved()
        rows = zip(bank.ids, bank.organs, bank.reports, strict=True) if bank else ()
        self._trained = {
            case_id: PastCase("training", case_id, case_id, organ, report)
            for case_id, organ, report in rows
            if case_id not in archived
        }
        self._texts = {c.id: search_text(c.organ, c.report, c.id) for c in self._trained.values()}
        # The data set may have been indexed again since training, with this id on another case.
        self._images = {
            case.id: list(dict.fromkeys(case.images))
            for case in (dataset.cases if dataset else ())
            if (known := self._trained.get(case.id)) and known.report in (case.report, case.masked)
        }

    def nearest(self, embedding: np.ndarray, k: int) -> list[PastCase]:
        scores = self._embeddings.nearest(embedding, k)
        if self._bank:
            # Not Bank.nearest, since torch would start a pool of workers for this thread.
            products = np.einsum("cw,w->c", self._bank.embeddings, embedding).tolist()
            trained = zip(self._bank.ids, products, strict=True)
            scores |= {case_id: score for case_id, score in trained if case_id in self._trained}
        best = sorted(scores, key=lambda case_id: -scores[case_id])[:k]
        return [replace(case, score=scores[case.id]) for case in self.named(best)]

    def nearest_lesions(
        self, signed: SignedLesions, embedding: np.ndarray, organ: str, k: int
    ) -> list[PastCase]:
        found = signed.nearest(embedding, organ, k)
        trained = self._bank.nearest_lesions(embedding, organ) if self._bank else ()
        for one in islice((one for one in trained if one.id in self._trained), k):
            box = LesionBox(image=one.image, frame=one.frame, box=list(one.box), lesion=None)
            found.append((one.score, one.id, box))
        best = {key: (score, box) for score, key, box in sorted(found, key=lambda x: -x[0])[:k]}
        return [
            replace(case, score=best[case.id][0], lesion=best[case.id][1])
            for case in self.named([*best])
        ]

    def find(self, query: str, limit: int, offset: int) -> tuple[int, list[PastCase]]:
        """How many cases match, and a page of them: signed ones newest first, then training's."""
        signed, words = self._archive.find(query, True, limit, offset), search_form(query).split()
        trained = [key for key, text in self._texts.items() if all(w in text for w in words)]
        start = max(offset - signed["total"], 0)
        cases = [*map(_signed, signed["results"]), *map(self._training, trained[start:][:limit])]
        return signed["total"] + len(trained), cases[:limit]

    def named(self, case_ids: list[str]) -> list[PastCase]:
        """Those of the cases that still exist, in that order."""
        found = {one["id"]: _signed(one) for one in self._archive.summaries(case_ids, signed=True)}
        found |= {key: self._training(key) for key in case_ids if key in self._trained}
        return [found[key] for key in case_ids if key in found]

    def training_images(self, case_id: str) -> list[Path]:
        if case_id not in self._trained:
            raise no_such_case()
        return [path for path in map(Path, self._images.get(case_id, ())) if path.is_file()]

    def _training(self, case_id: str) -> PastCase:
        return replace(self._trained[case_id], image_count=len(self.training_images(case_id)))


def _signed(case: Summary) -> PastCase:
    about = case["id"], case["exam_id"], case["organ"], case["report"]
    return PastCase("archive", *about, case["image_count"])
