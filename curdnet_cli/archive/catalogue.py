"""The archive as the server searches it. Saves and deletions pass through here to keep it true."""

import threading
from typing import Any

import numpy as np

from curdnet_cli.archive.search import TextIndex, VectorIndex
from curdnet_cli.archive.store import Archive, Edit


class Catalogue:
    def __init__(self, archive: Archive, model_id: str) -> None:
        self._archive, self._model_id = archive, model_id
        self._lock = threading.Lock()
        self._texts, self._vectors = TextIndex(), VectorIndex()
        self._signed: set[str] = set()
        self._unembedded: dict[str, None] = {}
        embeddings = archive.embeddings(model_id)
        for row in archive.saved():
            self._enter(row["case_id"], row, embeddings.get(row["case_id"]))

    def save(self, case_id: str, version: int, edit: Edit) -> dict[str, Any]:
        with self._lock:
            case = self._archive.save(case_id, version, edit)
            self._forget(case_id)
            self._enter(case_id, case, self._archive.embedding(case_id, self._model_id))
        return case

    def delete(self, case_id: str, version: int, by: str, reason: str) -> None:
        with self._lock:
            self._archive.delete(case_id, version, by, reason)
            self._forget(case_id)

    def store_embedding(self, case_id: str, vector: np.ndarray) -> None:
        with self._lock:
            self._archive.store_embedding(case_id, self._model_id, vector)
            self._unembedded.pop(case_id, None)
            if case_id in self._signed:
                self._vectors.put(case_id, vector)

    def unembedded(self) -> list[str]:
        """Signed cases that this model has not seen, newest first."""
        with self._lock:
            return list(reversed(self._unembedded))

    def find(
        self, query: str, page: slice, signed: bool | None
    ) -> tuple[int, list[dict[str, Any]]]:
        with self._lock:
            total, case_ids = self._texts.find(query, page, signed)
            return total, self._archive.summaries(case_ids)

    def nearest(self, vector: np.ndarray, k: int) -> dict[str, float]:
        with self._lock:
            return self._vectors.nearest(vector, k)

    def _enter(self, case_id: str, case: Any, vector: np.ndarray | None) -> None:
        fields = ("report", "exam_id", "patient", "organ", "signer")
        self._texts.put(case_id, *(case[field] for field in fields), signed=bool(case["signer"]))
        if case["signer"]:
            self._signed.add(case_id)
            if vector is None:
                self._unembedded[case_id] = None
            else:
                self._vectors.put(case_id, vector)

    def _forget(self, case_id: str) -> None:
        self._texts.remove(case_id)
        self._vectors.remove(case_id)
        self._signed.discard(case_id)
        self._unembedded.pop(case_id, None)
