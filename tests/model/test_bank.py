"""A bank small enough to work out by hand: which reports vote in a consensus, and how much."""

import numpy as np
import pytest

from curdnet_cli.model.bank import Bank, DistinctReports
from curdnet_cli.model.candidate import Candidate

COMMON, RARE, OTHER_ORGAN = (Candidate((word,), frozenset()) for word in "abc")
ACROSS, UP = np.eye(2, dtype=np.float32)
REPORTS = DistinctReports(
    [COMMON, RARE, OTHER_ORGAN],
    ["liver", "liver", "thyroid"],
    np.array([3, 1, 1]),
    np.array([ACROSS, UP, UP]),
)
BANK = Bank(
    REPORTS, list("12345"), list("aaabc"), [0, 0, 0, 1, 2], np.array([ACROSS] * 3 + [UP] * 2)
)


def test_a_report_counts_by_its_score_and_by_how_common_it_is():
    reports, weights = REPORTS.likeliest(UP * np.float32(np.log(9)), "liver", 5, None, 0)
    assert reports == [RARE, COMMON]
    assert weights == pytest.approx([9 / 12, 3 / 12])


def test_similar_cases_of_the_same_organ_take_their_share_of_the_vote():
    undecided = np.zeros(2, dtype=np.float32)
    reports, weights = REPORTS.likeliest(undecided, "liver", 5, BANK.votes(UP), 0.4)
    assert reports == [RARE, COMMON]
    assert weights == pytest.approx([0.6 / 4 + 0.4, 0.6 * 3 / 4])


def test_the_reports_that_are_kept_share_the_whole_vote():
    reports, weights = REPORTS.likeliest(ACROSS, "liver", 1, BANK.votes(ACROSS), 0.4)
    assert (reports, weights.tolist()) == ([COMMON], [1])


def test_an_organ_with_no_training_report_has_no_neighbours():
    reports, weights = REPORTS.likeliest(UP, "kidney", 5, BANK.votes(UP), 0.4)
    assert (reports, len(weights)) == ([], 0)
