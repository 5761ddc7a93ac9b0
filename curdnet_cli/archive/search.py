"""Finding cases by text and by image embedding, in memory. Neither index is thread-safe."""

import re
import unicodedata
from array import array
from collections import defaultdict

import numpy as np

_LETTERS = re.compile(r"[^\W\d_]+")

ORGAN_NAMES = {
    "mammary": ("Breast", "乳腺"),
    "thyroid": ("Thyroid", "甲状腺"),
    "liver": ("Liver", "肝脏"),
    "kidney": ("Kidney", "肾脏"),
    "gallbladder": ("Gallbladder", "胆囊"),
    "pancreas": ("Pancreas", "胰腺"),
    "spleen": ("Spleen", "脾脏"),
    "abdomen": ("Abdomen", "腹部"),
    "heart": ("Heart", "心脏"),
    "carotid": ("Carotid", "颈动脉"),
    "prostate": ("Prostate", "前列腺"),
    "bladder": ("Bladder", "膀胱"),
    "uterus": ("Uterus", "子宫"),
    "unspecified": ("Unspecified", "未指定"),
}
"""What the page calls each organ in English and Chinese. A search finds cases by these too."""


def organ_words(organ: str) -> str:
    return " ".join((organ, *ORGAN_NAMES.get(organ, ())))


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
        self._groups = bytearray()
        self._rows_with: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))

    def put(self, key: str, *fields: str | None, groups: int = 1) -> None:
        """`groups` has a bit for each of up to eight groups that the text is in."""
        self.remove(key)
        text = _fold("\n".join(field for field in fields if field))
        row = self._rows[key] = len(self._keys)
        self._keys.append(key)
        self._texts.append(text)
        self._groups.append(groups)
        for run in set(_LETTERS.findall(text)):
            self._rows_with[run].append(row)

    def remove(self, key: str) -> None:
        if (row := self._rows.pop(key, None)) is not None:
            self._groups[row], self._texts[row] = 0, ""

    def find(self, query: str, page: slice, group: int = 1) -> tuple[int, list[str]]:
        """How many texts hold every word of the query, and a page of their keys, newest first."""
        query = _fold(query)
        kept = np.frombuffer(bytes(self._groups), np.uint8) & group != 0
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
