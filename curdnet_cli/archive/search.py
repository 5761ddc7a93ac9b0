"""Finding cases by text and by image embedding, in memory. Neither index is thread-safe."""

import re
import unicodedata
from array import array
from collections import defaultdict

import numpy as np

_LETTERS = re.compile(r"[^\W\d_]+")
_REMOVED, _UNSIGNED, _SIGNED = range(3)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class TextIndex:
    """Exact substring search. SQLite's own tokenizers miss two-character Chinese words.

    A run of letters is a word in English and a clause in Chinese. Reports repeat the same few
    thousand, so a query scans those and not the reports.
    """

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._keys: list[str] = []
        self._texts: list[str] = []
        self._states = bytearray()
        self._rows_with: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))

    def put(self, key: str, *fields: str | None, signed: bool = False) -> None:
        self.remove(key)
        text = _fold("\n".join(field for field in fields if field))
        row = self._rows[key] = len(self._keys)
        self._keys.append(key)
        self._texts.append(text)
        self._states.append(_SIGNED if signed else _UNSIGNED)
        for run in set(_LETTERS.findall(text)):
            self._rows_with[run].append(row)

    def remove(self, key: str) -> None:
        if (row := self._rows.pop(key, None)) is not None:
            self._states[row], self._texts[row] = _REMOVED, ""

    def find(self, query: str, page: slice, signed: bool | None = None) -> tuple[int, list[str]]:
        """How many texts hold every word of the query, and a page of their keys, newest first."""
        query = _fold(query)
        states = np.frombuffer(bytes(self._states), np.uint8)
        kept = (
            states != _REMOVED if signed is None else states == (_SIGNED if signed else _UNSIGNED)
        )
        for letters in set(_LETTERS.findall(query)):
            lists = [rows for run, rows in self._rows_with.items() if letters in run]
            has_letters = np.zeros_like(kept)
            has_letters[np.frombuffer(b"".join(lists), np.intc)] = True
            kept &= has_letters
        found, texts = np.flatnonzero(kept)[::-1].tolist(), self._texts
        # Digits and signs are not indexed, so words with them are checked against what is left.
        for word in sorted(set(query.split()), key=len, reverse=True):
            if not _LETTERS.fullmatch(word):
                found = [row for row in found if word in texts[row]]
        return len(found), [self._keys[row] for row in found[page]]


class VectorIndex:
    def __init__(self) -> None:
        self._keys: list[str] = []
        self._rows: dict[str, int] = {}
        self._matrix = np.empty((0, 0), np.float32)  # (capacity, width)

    def put(self, key: str, vector: np.ndarray) -> None:
        if key not in self._rows:
            count = len(self._keys)
            if count == len(self._matrix):
                grown = np.empty((max(2 * count, 16), len(vector)), np.float32)
                if count:
                    grown[:count] = self._matrix
                self._matrix = grown
            self._rows[key] = count
            self._keys.append(key)
        self._matrix[self._rows[key]] = vector

    def remove(self, key: str) -> None:
        row = self._rows.pop(key, None)
        if row is None:
            return
        last = self._keys.pop()
        if last != key:
            self._matrix[row] = self._matrix[len(self._keys)]
            self._keys[row], self._rows[last] = last, row

    def nearest(self, vector: np.ndarray, k: int) -> dict[str, float]:
        """The k keys of highest dot product, best first."""
        k = min(k, len(self._keys))
        if not k:
            return {}
        # einsum stays on this thread. BLAS would start a pool that fights the model for cores.
        scores = np.einsum("cw,w->c", self._matrix[: len(self._keys)], vector)
        best = np.argpartition(-scores, k - 1)[:k]
        return {self._keys[row]: float(scores[row]) for row in best[np.argsort(-scores[best])]}
