import numpy as np
import pytest

from curdnet_cli.model.calibration import calibrated, fit_platt


def test_an_overconfident_head_is_brought_back_to_the_true_rates():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=4000) * 2
    truth = rng.random(4000) < 1 / (1 + np.exp(-logits))
    fitted = fit_platt(1 / (1 + np.exp(-(2 * logits + 1))), truth)
    assert fitted == pytest.approx((0.5, -0.5), abs=0.08)
    scaled = calibrated({"a": 1 / (1 + np.exp(-1)), "b": 0.9}, {"a": fitted})
    assert scaled == pytest.approx({"a": 0.5, "b": 0.9}, abs=0.03)


def test_a_few_cases_move_it_little():
    slope, intercept = fit_platt(np.array([0.2, 0.9]), np.array([0, 1]))
    assert 1 <= slope < 1.2 and abs(intercept) < 0.2
