"""Which finder a training keeps, on made-up scores whose distribution is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from curdnet_cli.corpus.cases import Case
from curdnet_cli.finder.calibration import Curve, Decision, FinderCalibration
from curdnet_cli.finder.growing import better_finder
from curdnet_cli.finder.labels import LabelledExam
from curdnet_cli.finder.scored_exams import ScoredExam
from tests.finder.test_decision import random_frames

SHIPPED = Decision(other_organs=(Curve(state_from=0.3), Curve(state_from=2)))


def finder(*organs):
    return SimpleNamespace(
        calibration=FinderCalibration(own_scanner=SHIPPED),
        describe=lambda *_: ({}, {}),
        organs=list(organs),
        knows=lambda organ: organ in organs,
    )


def grown(count, start_gap=3.5, trained_gap=3.5, shift=0, organs=("thyroid",), seed=0):
    """Lesions score a `gap` above normal tissue, and the start's scores are off by `shift`."""
    rng = np.random.default_rng(seed)
    exams = [
        LabelledExam(Case(str(n), organs[n % len(organs)], "", (), (), "", "", ""), n % 4 < 2)
        for n in range(count)
    ]

    def scored(examples, gap=start_gap, shift=shift):
        return [ScoredExam(e, random_frames(rng, 2, shift - 2 + gap * e.lesion)) for e in examples]

    def fit():
        return finder(*organs), scored(val, trained_gap, 0)

    train, val = exams[count // 8 :], exams[: count // 8]
    return better_finder(finder("thyroid"), train, val, fit, scored, "the start")


@pytest.mark.parametrize("seed", range(5))
def test_a_few_dozen_exams_do_not_replace_good_thresholds_with_noisy_ones(seed):
    kept = grown(32, seed=seed)
    assert kept.calibration.own_scanner == SHIPPED
    assert "On 32 held-out exams, training does not clearly beat the start" in str(kept.verdict)


def test_a_few_dozen_exams_mend_thresholds_that_are_wrong_for_the_scanner():
    kept = grown(32, shift=3)
    assert kept.verdict.kept == "thresholds" and kept.verdict.own > kept.verdict.start + 0.2
    assert kept.calibration.own_scanner.curve("thyroid", 2).state_from > 2


def test_a_handful_of_exams_shows_nothing():
    kept = grown(12, shift=3)
    assert kept.calibration.own_scanner == SHIPPED and "too few" in str(kept.verdict)


def test_trained_heads_are_kept_only_if_they_are_clearly_better():
    assert grown(400, start_gap=0.5).verdict.kept == "trained"
    assert grown(240, trained_gap=0.5).verdict.kept == "start"


def test_an_organ_that_the_start_does_not_know_counts_for_training_or_is_named():
    assert grown(400, organs=("thyroid", "liver")).verdict.kept == "trained"
    assert "does not know these organs: liver" in str(
        grown(32, organs=("thyroid", "liver")).verdict
    )
    assert grown(32, organs=("liver",)).organs == ["liver"]
