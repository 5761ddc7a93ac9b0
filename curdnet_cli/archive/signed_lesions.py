"""One model's embeddings of the lesions that signers confirmed, and those nearest to another."""

import heapq
import json
from collections.abc import Sequence

import numpy as np

from curdnet_cli.archive.embeddings import store_embedding
from curdnet_cli.archive.records import LesionBox
from curdnet_cli.archive.store import Archive

# The key ends in the signed version, so an amended case is embedded again.
_WITH_EMBEDDINGS = """
    SELECT s.case_id, version, boxes, vector FROM last_signed s
    LEFT JOIN embeddings e ON e.case_id = s.case_id AND model_id = ? || version
    WHERE boxes <> '[]' AND {} ORDER BY sequence DESC
"""


class SignedLesions:
    """A case's embeddings are one matrix, with a row for each of its signed boxes."""

    def __init__(self, archive: Archive, model_id: str) -> None:
        self._database, self._key = archive.database, f"{model_id} lesions "

    def missing(self) -> list[str]:
        """Signed cases whose lesions this model has not seen, newest first."""
        return self._database.column(_WITH_EMBEDDINGS.format("vector IS NULL"), self._key)

    def boxes(self, case_id: str) -> tuple[int, list[LesionBox]]:
        """The signed version, and its boxes."""
        rows = self._database.rows(_WITH_EMBEDDINGS.format("s.case_id = ?"), self._key, case_id)
        return (rows[0]["version"], json.loads(rows[0]["boxes"])) if rows else (0, [])

    def store(self, case_id: str, version: int, embeddings: Sequence[np.ndarray]) -> None:
        store_embedding(self._database, case_id, f"{self._key}{version}", np.array(embeddings))

    def nearest(
        self, embedding: np.ndarray, organ: str, k: int
    ) -> list[tuple[float, str, LesionBox]]:
        """The score, the case and the box of each case's most like lesion, best first."""
        query, found = _WITH_EMBEDDINGS.format("organ = ? AND length(vector)"), []
        for case_id, _, boxes, stored in self._database.rows(query, self._key, organ):
            scores = np.frombuffer(stored, "<f4").reshape(-1, len(embedding)) @ embedding
            found.append((float(scores.max()), case_id, boxes, int(scores.argmax())))
        best = heapq.nlargest(k, found)
        return [(score, key, json.loads(boxes)[place]) for score, key, boxes, place in best]
