"""Growing out of the built-in model: its finder is replaced only by one that is clearly better.

Trained heads are judged on val. Where they do not win, the starting heads get the hospital's own
thresholds. Those heads have seen none of its exams, so every exam can then be held out in turn.
"""

from collections.abc import Callable, Sequence
from copy import copy

import numpy as np

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.finder.calibrating import fit_decisions
from curdnet_cli.finder.labels import Example, LabelledExam, has_lesion, organ_of, scan_key
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.scored_exams import ScoredExam
from curdnet_cli.finder.search import decide
from curdnet_cli.finder.verdict import Kept, Verdict

Scorer = Callable[[Sequence[Example]], list[ScoredExam]]

_FEWEST = 8  # exams with a lesion, and exams without
_FOLDS = 3
_CLEARLY = 1.645  # standard errors: a finder that is no better wins one time in twenty


def better_finder(
    start: LesionFinder,
    train: Sequence[Example],
    val: Sequence[Example],
    fit: Callable[[], tuple[LesionFinder, list[ScoredExam]]],
    score: Scorer,
    rival: str,
) -> LesionFinder:
    """`fit` trains a finder and scores val with it, and `score` scores with `start`.

    Heads that val is too small to judge are not trained at all.
    """
    if not any(start.knows(organ_of(example)) for example in train):
        return fit()[0]
    verdict, known = None, list[ScoredExam]()
    if _enough([example for example in val if not _was_tuned_on(start, example)]):
        trained, scored = fit()
        scored = [exam for exam in scored if not _was_tuned_on(start, exam.example)]
        exams = [exam for exam in scored if isinstance(exam.example, LabelledExam)]
        # Outlined sets may come from anywhere, and exams are the hospital's own.
        scored = exams if _enough([exam.example for exam in exams]) else scored
        known = score([exam.example for exam in scored if start.knows(organ_of(exam.example))])
        right = {id(exam.example): _is_right(start, exam) for exam in known}
        # Of an organ that it does not know, it is as good as a coin.
        theirs = np.array([right.get(id(exam.example), 0.5) for exam in scored])
        trained.verdict = verdict = _judged(trained, scored, theirs, "trained", rival)
        if verdict.kept == "trained":
            return trained

    kept = copy(start)
    # CURDNet knows this hospital's scanners, so it alone warns of others.
    kept.calibration = start.calibration.model_copy(update={"unfamiliar_from": None})
    rest = train if verdict else [*train, *val]
    known += score([e for e in rest if isinstance(e, LabelledExam) and start.knows(organ_of(e))])
    if _enough([exam.example for exam in known]):
        theirs = np.array([_is_right(start, exam) for exam in known], float)
        verdict = _judged(kept, known, theirs, "thresholds", rival)
        kept = _with_thresholds(kept, known) if verdict.kept == "thresholds" else kept
    verdict = verdict or Verdict(kept="start", rival=rival, exams=len(known))
    unlearned = sorted(organ for organ in set(map(organ_of, train)) if not start.knows(organ))
    kept.verdict = verdict.model_copy(update={"unlearned": tuple(unlearned)})
    return kept


def _judged(
    finder: LesionFinder, exams: Sequence[ScoredExam], theirs: np.ndarray, winner: Kept, rival: str
) -> Verdict:
    """No exam is judged by thresholds that were fitted on it, or on its patient."""
    units: dict[str, int] = {}
    for exam in sorted(exams, key=lambda exam: has_lesion(exam.example)):
        units.setdefault(_patient(exam.example), len(units) % _FOLDS)
    folds, ours = np.array([units[_patient(exam.example)] for exam in exams]), np.zeros(len(exams))
    for fold in set(folds.tolist()):
        others = [exam for exam, own in zip(exams, folds, strict=True) if own != fold]
        fitted = _with_thresholds(finder, others) if others else finder
        places = np.flatnonzero(folds == fold).tolist()
        ours[places] = [_is_right(fitted, exams[place]) for place in places]
    lesion = np.array([has_lesion(exam.example) for exam in exams])
    weights = 0.5 / np.where(lesion, lesion.sum(), (~lesion).sum())
    gains = weights * (ours - theirs)
    return Verdict(
        kept=winner if gains.sum() > _CLEARLY * np.linalg.norm(gains) else "start",
        rival=rival,
        exams=len(exams),
        own=round(float(weights @ ours), 3),
        start=round(float(weights @ theirs), 3),
    )


def _with_thresholds(finder: LesionFinder, exams: Sequence[ScoredExam]) -> LesionFinder:
    own, new = fit_decisions(exams, np.random.default_rng(0))
    fitted = copy(finder)
    fitted.calibration = finder.calibration.model_copy(
        update={"own_scanner": own, "new_scanner": new}
    )
    return fitted


def _is_right(finder: LesionFinder, exam: ScoredExam) -> bool:
    stated = decide(finder, exam.frames, organ_of(exam.example)).lesions
    return bool(stated) == has_lesion(exam.example)


def _enough(examples: Sequence[Example]) -> bool:
    lesions = sum(map(has_lesion, examples))
    return min(lesions, len(examples) - lesions) >= _FEWEST


def _patient(example: Example) -> str:
    one = example.case if isinstance(example, LabelledExam) else example
    return one.patient or one.id


def _was_tuned_on(finder: LesionFinder, example: Example) -> bool:
    return isinstance(example, OutlinedScan) and scan_key(example) in finder.tuned_on
