import numpy as np
import pytest

from curdnet_cli.model.calibration import calibrated, fit_curve


def test_an_overconfident_head_is_brought_back_to_the_true_rates():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=4000) * 2
    truth = rng.random(4000) < 1 / (1 + np.exp(-logits))
    fitted = fit_curve(1 / (1 + np.exp(-(2 * logits + 1))), truth)
    assert fitted[:2] == pytest.approx((0.5, -0.5), abs=0.08)
    scaled = calibrated({"a": 1 / (1 + np.exp(-1)), "b": 0.9}, {"a": fitted})
    assert scaled == pytest.approx({"a": 0.5, "b": 0.9}, abs=0.03)


def test_a_few_cases_move_it_little():
    slope, intercept, check_from = fit_curve(np.array([0.2, 0.9]), np.array([0, 1]))
    assert 1 <= slope < 1.2 and abs(intercept) < 0.2 and check_from == 0.3


def test_a_rare_finding_is_listed_far_below_one_half():
    rng = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(3.5 - 1.5 * rng.normal(size=4000)))
    truth = rng.random(4000) < chances
    listed = chances >= fit_curve(chances, truth).check_from
    assert listed[truth].mean() > 0.4 > (chances >= 0.3)[truth].mean()
    assert listed[~truth].mean() == pytest.approx(0.11, abs=0.03)
