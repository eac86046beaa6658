"""Logistic regression with a few weights, each held near a prior and above a floor."""

import numpy as np

from spamfilter.models.knowledge import Floats

_MOST_STEPS = 40
_CLOSE_ENOUGH = 1e-5


def probability(log_odds: Floats) -> Floats:
    found: Floats = (1 + np.tanh(log_odds / 2)) / 2
    return found


def fit(
    rows: Floats,
    is_spam: Floats,
    shares: Floats,
    *,
    prior: Floats,
    stiffness: float,
    floor: Floats,
) -> Floats:
    """Newton's method, on the weights not pressing on their floor. `shares` weigh the rows."""

    def loss(weights: Floats) -> float:
        odds = rows @ weights
        misfit = shares @ (np.logaddexp(0, odds) - is_spam * odds)
        return float(misfit + (stiffness * (weights - prior) ** 2).sum() / 2)

    weights = np.maximum(prior, floor)
    for _ in range(_MOST_STEPS):
        chances = probability(rows @ weights)
        slope = rows.T @ (shares * (chances - is_spam)) + stiffness * (weights - prior)
        bend = (rows.T * (shares * chances * (1 - chances))) @ rows
        bend += np.eye(len(prior)) * stiffness
        free = (slope < 0) | (weights > floor)
        step = np.zeros(len(prior))
        step[free] = np.linalg.solve(bend[free][:, free], slope[free])
        before = loss(weights)
        while loss(moved := np.maximum(weights - step, floor)) > before and step.any():
            step = step / 2 if abs(step).max() > _CLOSE_ENOUGH else np.zeros_like(step)
        weights = moved
        if abs(step).max() <= _CLOSE_ENOUGH:
            break
    return weights
