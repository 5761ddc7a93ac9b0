import math

import numpy as np
import pytest

from curdnet_cli.scoring.bootstrap import Tally
from curdnet_cli.scoring.draft_errors import calibration_statistic, error_statistic, finding_errors

UNSIDED = {"lesion"}
LEFT, RIGHT = {"lesion", "lesion_left"}, {"lesion", "lesion_right"}
BOTH = LEFT | RIGHT


def scores(statistic):
    return Tally([statistic], np.arange(len(statistic.rows))).scores


@pytest.mark.parametrize(
    ("said", "true", "missed", "invented", "wrong_side"),
    [
        (LEFT, LEFT, "", "", ""),
        (UNSIDED, LEFT, "", "", ""),
        (UNSIDED, BOTH, "", "", ""),
        (LEFT, UNSIDED, "", "", ""),
        (set(), {"postoperative"}, "", "", ""),
        ({"postoperative"}, set(), "", "", ""),
        (set(), LEFT, "lesion", "", ""),
        (LEFT, {"lymph_node"}, "lymph_node", "lesion", ""),
        (RIGHT, LEFT, "", "", "lesion_right"),
        (BOTH, LEFT, "", "", "lesion_right"),
        (LEFT, BOTH, "lesion_right", "", ""),
    ],
)
def test_what_counts_as_an_error(said, true, missed, invented, wrong_side):
    errors = finding_errors(said, true)
    found = [" ".join(kind) for kind in (errors.missed, errors.invented, errors.wrong_side)]
    assert found == [missed, invented, wrong_side]
    assert bool(errors) == any(found)


def test_shares_worked_out_by_hand():
    said, true = [LEFT, BOTH, UNSIDED, set(), LEFT, LEFT], [LEFT, LEFT, LEFT, LEFT, BOTH, BOTH]
    drafts = [""] * 5 + ["Another lies in the _Side_ breast."]
    expected = {"error_free": 3 / 6, "side_named": 2 / 4, "side_accuracy": 1 / 2}
    assert scores(error_statistic(drafts, said, true)) == expected


def test_calibration_worked_out_by_hand():
    probabilities = [0.1, 0.1, 0.5, 0.5, 0.8, 1.0, math.nan]
    truths = [False, False, True, False, True, False, True]
    error = scores(calibration_statistic(probabilities, truths))["lesion_calibration"]
    assert error == pytest.approx((0.2 + 0 + 0.8) / 6)
