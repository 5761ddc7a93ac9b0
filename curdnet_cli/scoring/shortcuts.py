"""The shortcut check: does a model see lesions, or the calipers that were put on them?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from curdnet_cli.scoring.bootstrap import Tally, interval
from curdnet_cli.scoring.clinical import finding_statistic
from curdnet_cli.scoring.scorer import resampling_units
from curdnet_cli.scoring.split import Split


@dataclass(frozen=True)
class Trial:
    """Whether a lesion was stated for one exam, in each state of its calipers."""

    id: str
    as_is: bool
    painted_out: bool
    drawn: bool | None
    """With calipers drawn on it. None unless the exam is normal."""


def shortcut_scores(split: Split, organ: str, trials: Sequence[Trial]) -> dict[str, Any] | None:
    """None if no exam of the organ was tried, or its lexicon does not know lesions."""
    by_id, scorer = {trial.id: trial for trial in trials}, split.scorer(organ)
    cases = [case for case in split.organs[organ] if case.id in by_id]
    if not cases or "lesion" not in scorer.finding_names:
        return None
    true = scorer.findings([split.dataset.reference(case) for case in cases])
    tried = [(by_id[case.id], "lesion" in found) for case, found in zip(cases, true, strict=True)]
    units = resampling_units([case.patient for case in cases])

    def accuracy(stated: Sequence[bool]) -> dict[str, Any]:
        said = [{"lesion"} if lesion else set() for lesion in stated]
        tally = Tally([finding_statistic(["lesion"], said, true)], units)
        names = ("sensitivity", "specificity", "balanced_accuracy")
        scores = {name: tally.scores[f"lesion/{name}"] for name in names}
        ends = interval(tally.resampled["lesion/balanced_accuracy"])
        return {n: None if np.isnan(s) else s for n, s in scores.items()} | {"interval": ends}

    drawn = [t.as_is if lesion or t.drawn is None else t.drawn for t, lesion in tried]
    clear = [t.drawn for t, lesion in tried if not (lesion or t.as_is or t.drawn is None)]
    any_drawn = any(t.drawn is not None and not lesion for t, lesion in tried)
    return {
        "cases": len(cases),
        "as_is": accuracy([trial.as_is for trial, _ in tried]),
        "painted_out": accuracy([trial.painted_out for trial, _ in tried]),
        "drawn": accuracy(drawn) if any_drawn else None,
        "drafted_normal": len(clear),
        "gained_lesion": sum(clear) / len(clear) if clear else None,
    }
