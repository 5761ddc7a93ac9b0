"""Platt scaling of the findings head, fitted on val cases."""

from collections.abc import Mapping

import numpy as np

Calibration = Mapping[str, tuple[float, float]]
"""For each `organ/finding`, the slope and the intercept on the head's logit."""

_IDENTITY = np.array([1.0, 0.0])
_PRIOR = np.diag([4.0, 1.0])  # holds a finding with few val cases near the head's own answer


def fit_platt(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    inputs = np.column_stack([_logit(probabilities), np.ones(len(truth))])
    # Steps by the bound on the Hessian always descend, where Newton's can overshoot.
    bound = np.linalg.inv(inputs.T @ inputs / 4 + _PRIOR)
    weights = _IDENTITY.copy()
    for _ in range(2000):
        errors = _sigmoid(inputs @ weights) - truth
        weights -= bound @ (inputs.T @ errors + _PRIOR @ (weights - _IDENTITY))
    return round(float(weights[0]), 4), round(float(weights[1]), 4)


def calibrated(probabilities: Mapping[str, float], calibration: Calibration) -> dict[str, float]:
    scaled = {}
    for name, probability in probabilities.items():
        slope, intercept = calibration.get(name, (1.0, 0.0))
        scaled[name] = float(_sigmoid(slope * _logit(np.array(probability)) + intercept))
    return scaled


def _logit(probabilities: np.ndarray) -> np.ndarray:
    bounded = probabilities.clip(1e-6, 1 - 1e-6)
    return np.log(bounded / (1 - bounded))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
