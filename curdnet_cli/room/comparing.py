"""Finding the past cases that are like an exam, or like one of its lesions."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from curdnet_cli.archive.embeddings import Embeddings
from curdnet_cli.archive.records import LesionBox
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.archive.signed_lesions import SignedLesions
from curdnet_cli.archive.store import Archive
from curdnet_cli.errors import CurdnetError
from curdnet_cli.room.model_queue import ModelQueue
from curdnet_cli.room.past_cases import PastCase, PastCases
from curdnet_cli.room.pictures import past_picture

if TYPE_CHECKING:
    from curdnet_cli.drafting.drafter import Drafter

SIMILAR_CASES = 5
_PREPARED_IMAGES = 3  # of each past case, since the page loads the rest as they scroll into view
_UNREADABLE = "unreadable_images", "This case's images cannot be read."


@dataclass(frozen=True)
class Comparing:
    drafter: "Drafter"
    archive: Archive
    queue: ModelQueue
    past: PastCases
    embeddings: Embeddings
    signed_lesions: SignedLesions

    def cases(self, case_id: str, k: int = SIMILAR_CASES) -> list[PastCase]:
        """The signed cases and training cases whose images are most like this case's."""
        if not self.drafter.can_retrieve:
            message = "This model was trained without a matcher, so it cannot find similar cases."
            raise Refusal("no_matcher", message)
        embedding = self.embeddings.of(case_id)
        if embedding is None:
            with self.queue.place():
                embedding = self.embed(case_id)
        return [case for case in self.past.nearest(embedding, k + 1) if case.id != case_id][:k]

    def lesions(self, case_id: str, box: LesionBox, organ: str, k: int) -> list[PastCase]:
        """Those with a lesion like this one. The caller holds a place in the queue."""
        if not self.drafter.finder:
            raise Refusal(
                "no_finder", "This model has no lesion finder, so it compares no lesions."
            )
        embedding = self._embed_box(case_id, box)
        found = self.past.nearest_lesions(self.signed_lesions, embedding, organ, k + 1)
        return [case for case in found if case.id != case_id][:k]

    def prepare(self, case_id: str) -> None:
        """Do the slow part of opening a case, which is hiding the text on past cases' images."""
        for case in self.cases(case_id):
            is_signed = case.source == "archive"
            paths = (self.archive.image_paths if is_signed else self.past.training_images)(case.id)
            for path in paths[:_PREPARED_IMAGES]:
                with suppress(Refusal):
                    past_picture(path, 0, self.drafter.mask_box, None)

    def embed(self, case_id: str) -> np.ndarray:
        paths = self.archive.image_paths(case_id)
        try:
            embedding = self.queue.call(partial(self.drafter.examine, paths)).embedding
        except CurdnetError as error:
            raise Refusal(*_UNREADABLE) from error
        assert embedding is not None
        self.embeddings.store(case_id, embedding)
        return embedding

    def embed_signed_lesions(self, case_id: str) -> None:
        """A case whose images cannot be read is stored with none, so it is not tried again."""
        (version, boxes), embeddings = self.signed_lesions.boxes(case_id), []
        with suppress(Refusal):
            embeddings = [self._embed_box(case_id, box) for box in boxes]
        self.signed_lesions.store(case_id, version, embeddings)

    def _embed_box(self, case_id: str, box: LesionBox) -> np.ndarray:
        place = self.archive.image_paths(case_id)[box["image"]], box["frame"], box["box"]
        try:
            return self.queue.call(partial(self.drafter.embed_lesion, *place))
        except CurdnetError as error:
            raise Refusal(*_UNREADABLE) from error
