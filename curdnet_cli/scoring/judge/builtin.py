"""The judge for when there is no language model: the same organ and the same findings."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.text.findings import FindingsReader


class FindingsJudge:
    def __init__(self, dataset: Dataset, cases: Sequence[Case], lexicon: Path | None) -> None:
        reader = FindingsReader(dataset.language, lexicon)
        self.unread = sorted({case.organ for case in cases if not reader.names(case.organ)})
        """Organs with no lexicon. For them, only the very same report is known to be relevant."""

        def condition(case: Case) -> Hashable:
            if case.organ in self.unread:
                return dataset.reference(case)
            found = reader.read(dataset.reference(case), case.organ)
            # A nodule is the same condition on either side.
            return frozenset(found - {f"{f}_{side}" for f in found for side in ("left", "right")})

        self._conditions = {case.id: (case.organ, condition(case)) for case in cases}

    def judge(self, pairs: Sequence[tuple[str, str]]) -> list[bool | None]:
        """Whether each pair of case ids is relevant."""
        return [self._conditions[a] == self._conditions[b] for a, b in pairs]
