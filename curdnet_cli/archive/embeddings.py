"""One model's embeddings of the archive's cases, and the signed cases nearest to an exam."""

import threading

import numpy as np

from curdnet_cli.archive.database import Database
from curdnet_cli.archive.store import Archive

_OF_SIGNED_CASES = """
    SELECT s.case_id, vector FROM last_signed s
    LEFT JOIN embeddings e ON e.case_id = s.case_id AND model_id = ? {} ORDER BY sequence
"""


def store_embedding(database: Database, case_id: str, key: str, values: np.ndarray) -> None:
    """Nothing is stored for a case that has been deleted meanwhile."""
    query = "REPLACE INTO embeddings SELECT id, ?, ? FROM cases WHERE id = ?"
    database.write(query, key, values.astype("<f4").tobytes(), case_id)


class Embeddings:
    """The signed cases' embeddings are also kept in memory, as the rows of one matrix."""

    def __init__(self, archive: Archive, model_id: str) -> None:
        self._database, self._model_id = archive.database, model_id
        self._lock = threading.Lock()
        self._matrix = np.empty((0, 0), np.float32)  # (capacity, width)
        self._case_ids: list[str] = []
        self._rows: dict[str, int] = {}
        self._missing: dict[str, None] = {}
        for case_id, vector in self._database.rows(_OF_SIGNED_CASES.format(""), model_id):
            self._add(case_id, vector)

    def of(self, case_id: str) -> np.ndarray | None:
        query = "SELECT vector FROM embeddings WHERE case_id = ? AND model_id = ?"
        found = self._database.column(query, case_id, self._model_id)
        return np.frombuffer(found[0], "<f4").copy() if found else None

    def store(self, case_id: str, vector: np.ndarray) -> None:
        store_embedding(self._database, case_id, self._model_id, vector)
        self.refresh(case_id)

    def refresh(self, case_id: str) -> None:
        """Take note that a case has been signed or deleted."""
        query = _OF_SIGNED_CASES.format("WHERE s.case_id = ?")
        with self._lock:
            self._remove(case_id)
            for _, vector in self._database.rows(query, self._model_id, case_id):
                self._add(case_id, vector)

    def missing(self) -> list[str]:
        """Signed cases that this model has not seen, newest first."""
        with self._lock:
            return list(reversed(self._missing))

    def nearest(self, vector: np.ndarray, k: int) -> dict[str, float]:
        """The k signed cases of highest dot product, best first."""
        with self._lock:
            if not (k := min(k, len(self._case_ids))):
                return {}
            # einsum stays on this thread. BLAS would start a pool that fights the model for cores.
            scores = np.einsum("cw,w->c", self._matrix[: len(self._case_ids)], vector)
            best = sorted(np.argpartition(-scores, k - 1)[:k], key=lambda row: -scores[row])
            return {self._case_ids[row]: float(scores[row]) for row in best}

    def _add(self, case_id: str, stored: bytes | None) -> None:
        if stored is None:
            self._missing[case_id] = None
            return
        vector, row = np.frombuffer(stored, "<f4"), len(self._case_ids)
        if row == len(self._matrix):
            self._matrix = np.resize(self._matrix, (2 * row + 16, len(vector)))
        self._matrix[row], self._rows[case_id] = vector, row
        self._case_ids.append(case_id)

    def _remove(self, case_id: str) -> None:
        """The last row takes the place of the one that goes."""
        self._missing.pop(case_id, None)
        if (row := self._rows.pop(case_id, None)) is None:
            return
        if (last := self._case_ids.pop()) != case_id:
            self._matrix[row] = self._matrix[len(self._case_ids)]
            self._case_ids[row], self._rows[last] = last, row
