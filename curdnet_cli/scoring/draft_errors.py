"""The errors that matter to a clinician: missed, invented and wrong-sided findings.

A report is given as the set of findings that the findings reader takes from it.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np

from curdnet_cli.scoring.bootstrap import Scores, Statistic, ratio
from curdnet_cli.text.organs import SIDES

HISTORY = frozenset({"postoperative"})
"""What only the clinician can tell, so that a draft is not marked on it."""
CALIBRATION_BINS = 5


@dataclass(frozen=True)
class FindingErrors:
    missed: frozenset[str]
    invented: frozenset[str]
    wrong_side: frozenset[str]
    """Such as `lesion_left`, where the reference has the lesion on the right only."""

    def __bool__(self) -> bool:
        return bool(self.missed or self.invented or self.wrong_side)


def finding_errors(said: Set[str], true: Set[str], *, side_blank: bool = False) -> FindingErrors:
    """Sides are compared only where both reports name one, so a blank is no error.

    A draft that names one side of two has missed the other, unless it leaves a side blank too.
    """
    sided = {f"{finding}_{side}" for finding in said | true for side in SIDES}
    missed, invented = set(true - said - sided - HISTORY), set(said - true - sided - HISTORY)
    wrong: set[str] = set()
    for finding in (said & true) - HISTORY:
        ours, theirs = _sides(said, finding), _sides(true, finding)
        if ours and theirs:
            wrong |= ours - theirs
            if ours < theirs and not side_blank:
                missed |= theirs - ours
    return FindingErrors(frozenset(missed), frozenset(invented), frozenset(wrong))


def draft_errors(draft: str, said: Set[str], true: Set[str]) -> FindingErrors:
    return finding_errors(said, true, side_blank="_Side_" in draft)


def error_statistic(
    drafts: Sequence[str], said: Sequence[Set[str]], true: Sequence[Set[str]]
) -> Statistic:
    """`error_free` and, among one-sided lesions, `side_named` and the `side_accuracy` of those."""
    rows = []
    for draft, ours, theirs in zip(drafts, said, true, strict=True):
        clean = not draft_errors(draft, ours, theirs)
        named, side = _sides(ours, "lesion"), _sides(theirs, "lesion")
        one_sided = len(side) == 1
        rows.append([1, clean, one_sided, one_sided and bool(named), one_sided and named == side])

    def score(sums: np.ndarray) -> Scores:
        cases, clean, one_sided, named, right = sums.T
        return {
            "error_free": ratio(clean, cases),
            "side_named": ratio(named, one_sided),
            "side_accuracy": ratio(right, named),
        }

    return Statistic(np.array(rows, float), score)


def calibration_statistic(probabilities: Sequence[float], truths: Sequence[bool]) -> Statistic:
    """`lesion_calibration`: the gap between probability and frequency, in bins of equal width.

    Each bin counts by its cases. A case whose probability is NaN is left out.
    """
    rows = np.zeros((len(truths), 1 + CALIBRATION_BINS))  # whether it counts, then its bin's gap
    for row, probability, truth in zip(rows, probabilities, truths, strict=True):
        if not np.isnan(probability):
            place = min(int(probability * CALIBRATION_BINS), CALIBRATION_BINS - 1)
            row[0], row[1 + place] = 1, probability - truth
    return Statistic(
        rows, lambda sums: {"lesion_calibration": ratio(abs(sums[:, 1:]).sum(axis=1), sums[:, 0])}
    )


def _sides(findings: Set[str], finding: str) -> set[str]:
    return {name for side in SIDES if (name := f"{finding}_{side}") in findings}
