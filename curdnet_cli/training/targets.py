"""What a network learns to say: the cases' reports as words, findings and terms."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.model.candidate import Candidate
from curdnet_cli.model.vocabulary import Words, split_words
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.text.words import Segmenter


class ReportTargets:
    """Each distinct report of each organ, read once. Rows of training reports come first."""

    def __init__(
        self,
        dataset: Dataset,
        train: Sequence[Case],
        others: Sequence[Case],
        reader: FindingsReader,
        min_patients: int,
    ) -> None:
        self._min_patients = min_patients
        self.segmenter = Segmenter(dataset.language, dataset.dictionary)
        self.counts = Counter((case.organ, case.masked) for case in train)
        keys = dict.fromkeys([*self.counts, *((case.organ, case.masked) for case in others)])
        self._rows = {key: row for row, key in enumerate(keys)}
        self.organs = [organ for organ, _ in keys]
        self.candidates = [
            Candidate(split_words(text, self.segmenter), frozenset(reader.read(text, organ)))
            for organ, text in keys
        ]

        self._patients: dict[int, set[str]] = defaultdict(set)
        for case in train:
            self._patients[self.row(case)].add(case.patient or f"case {case.id}")
        self._rows_with: dict[str, set[int]] = defaultdict(set)
        for row in self._patients:
            for word in self.candidates[row].words:
                self._rows_with[_plain(word)].add(row)

    def is_shared(self, phrase: Sequence[str]) -> bool:
        """Whether enough training patients have these words in a row for them to tell of none."""
        words = [_plain(word) for word in phrase]
        rows = min((self._rows_with.get(word, set()) for word in words), key=len, default=set())
        patients: set[str] = set()
        for row in rows:
            report = "\0".join(["", *map(_plain, self.candidates[row].words), ""])
            if "\0".join(["", *words, ""]) in report:
                patients |= self._patients[row]
            if len(patients) >= self._min_patients:
                return True
        return False

    def row(self, case: Case) -> int:
        return self._rows[case.organ, case.masked]

    def candidate(self, case: Case) -> Candidate:
        return self.candidates[self.row(case)]


def _plain(word: str) -> str:
    return word.strip().lower()


def terms_of(words: Words) -> set[str]:
    plain = [_plain(word) for word in words]
    return {*plain, *map(" ".join, pairwise(plain))}


def common_terms(reports: Sequence[Words], limit: int) -> list[str]:
    counts: Counter[str] = Counter()
    for words, cases in Counter(reports).items():
        counts.update(dict.fromkeys(terms_of(words), cases))
    varying = (term for term, count in counts.items() if 5 <= count < len(reports))
    return sorted(varying, key=lambda term: (-counts[term], term))[:limit]


def indicator(rows: Sequence[set[str]], names: Sequence[str]) -> Tensor:
    """Which of `names` each row holds: (rows, names), bool."""
    columns = {name: column for column, name in enumerate(names)}
    table = torch.zeros(len(rows), len(names), dtype=torch.bool)
    for row, held in zip(table, rows, strict=True):
        row[[columns[name] for name in held if name in columns]] = True
    return table
