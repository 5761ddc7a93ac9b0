"""The cases that the model was trained on, as past cases to compare with."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from curdnet_cli.archive.refusal import no_such_case
from curdnet_cli.archive.search import TextIndex
from curdnet_cli.corpus.cases import Dataset

if TYPE_CHECKING:
    from curdnet_cli.drafting.drafter import Drafter


@dataclass(frozen=True)
class PastCase:
    source: Literal["archive", "training"]
    id: str
    exam_id: str
    organ: str
    report: str
    image_count: int
    score: float | None = None


class TrainingCases:
    def __init__(self, drafter: "Drafter", dataset: Dataset | None) -> None:
        bank = drafter.bank
        rows = zip(bank.ids, bank.organs, bank.reports, strict=True) if bank else ()
        self._cases = {case_id: (organ, report) for case_id, organ, report in rows}
        self._texts = TextIndex()
        for case_id, (organ, report) in self._cases.items():
            self._texts.put(case_id, report, case_id, organ)
        # The data set may have been indexed again since training, with this id on another case.
        self._images = {
            case.id: list(dict.fromkeys(case.images))
            for case in (dataset.cases if dataset else ())
            if case.id in self._cases and self._cases[case.id][1] in (case.report, case.masked)
        }

    def find(self, query: str, page: slice) -> tuple[int, list[PastCase]]:
        total, case_ids = self._texts.find(query, page)
        return total, [self.summary(case_id) for case_id in case_ids]

    def image_paths(self, case_id: str) -> list[Path]:
        if case_id not in self._cases:
            raise no_such_case()
        return [path for path in map(Path, self._images.get(case_id, ())) if path.is_file()]

    def summary(self, case_id: str, score: float | None = None) -> PastCase:
        count = len(self.image_paths(case_id))
        return PastCase("training", case_id, case_id, *self._cases[case_id], count, score)
