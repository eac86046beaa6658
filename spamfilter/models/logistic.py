"""Logistic regression with a few weights, each held near a prior and within bounds."""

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
    stiffness: Floats | float,
    floor: Floats | float = -np.inf,
    ceiling: Floats | float = np.inf,
    offsets: Floats | float = 0,
) -> Floats:
    """`shares` say how much each row counts, and `offsets` are added to its log odds.

    Newton's method, on the weights that are not pressing on a bound.
    """

    def loss(weights: Floats) -> float:
        odds = offsets + rows @ weights
        misfit = shares @ (np.logaddexp(0, odds) - is_spam * odds)
        return float(misfit + (stiffness * (weights - prior) ** 2).sum() / 2)

    weights = np.clip(prior, floor, ceiling)
    for _ in range(_MOST_STEPS):
        chances = probability(offsets + rows @ weights)
        slope = rows.T @ (shares * (chances - is_spam)) + stiffness * (weights - prior)
        bend = (rows.T * (shares * chances * (1 - chances))) @ rows
        bend += np.eye(len(prior)) * stiffness
        free = np.where(slope < 0, weights < ceiling, weights > floor)
        step = np.zeros(len(prior))
        step[free] = np.linalg.solve(bend[free][:, free], slope[free])
        before = loss(weights)
        while loss(moved := np.clip(weights - step, floor, ceiling)) > before and step.any():
            step = step / 2 * (abs(step).max() > _CLOSE_ENOUGH)
        weights = moved
        if abs(step).max() <= _CLOSE_ENOUGH:
            break
    return weights
