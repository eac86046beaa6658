"""The weight of each term (terms.py) in the log odds.

A starter has weights for mailboxes with several numbers of spam and ham lessons, and those in
between are interpolated. Each replay then fits shifts to those weights, using the terms that the
mailbox's lessons had before they were learned. One mailbox's good mail is much alike, so the
starter's panel of other good mail is included in the fit.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spamfilter.models import logistic
from spamfilter.models.knowledge import Floats
from spamfilter.models.terms import Term

SPAM_KNOTS, HAM_KNOTS = (0, 2, 15, 150, 1_200), (0, 5, 20, 300, 2_500)
FEWEST = 5  # lessons of each kind, for a refit
_SPAM_SHARE, _HAM_SHARE, _PANEL_SHARE = 0.7, 0.3, 0.021
_MOST_FOR_THE_SCARCER = 5  # how many lessons one of the scarcer kind may count as
_IN_DOUBT = 2.0  # log odds, well within Unsure


class _Limits(NamedTuple):
    floor: float
    ceiling: float
    stiffness: float  # how strongly a refit holds the weight near its prior


# No weight may change sign, and none for something that a sender can claim may grow large. One
# mailbox's few senders say little about how far to trust the starter, so its weights are stiff.
_LIMITS = {
    Term.BASELINE: _Limits(-3.2, 3.3, 0.7),
    Term.WORDING: _Limits(0, math.inf, 500),
    Term.CONDUCT: _Limits(0, math.inf, 500),
    Term.CREDIT: _Limits(0, 2, 500),
    Term.MARGIN_BELOW: _Limits(1.1, math.inf, 0.1),
    Term.MARGIN_BETWEEN: _Limits(0.5, math.inf, 0.5),
    Term.MARGIN_ABOVE: _Limits(4, math.inf, 1.2),
    Term.JUNKED: _Limits(0, math.inf, 1.2),
    Term.FAMILIARITY: _Limits(0, 1.5, 500),
    Term.STRANGENESS: _Limits(0, math.inf, 0.01),
}
FLOOR, CEILING, _STIFFNESS = np.array([_LIMITS[term] for term in Term]).T


@lru_cache(maxsize=256)
def nearness(spam: float, ham: float) -> Floats:
    """The interpolation weight of each pair of knots, for so many lessons. They sum to 1."""
    return np.outer(_hats(spam, SPAM_KNOTS), _hats(ham, HAM_KNOTS)).ravel()


def within_limits(weights: Floats) -> Floats:
    found: Floats = np.minimum(np.maximum(weights, FLOOR), CEILING)
    return found


def amounts(weights: Floats, values: list[float]) -> list[float]:
    """What each term adds to the log odds. Strangeness can turn spam to Unsure, never to ham."""
    found: list[float] = (weights * values).tolist()
    others = sum(found) - found[Term.STRANGENESS]
    found[Term.STRANGENESS] = max(found[Term.STRANGENESS], min(_IN_DOUBT - others, 0))
    return found


def refit(lessons: Floats, is_spam: Floats, then: Floats, panel: Floats, now: Floats) -> Floats:
    """Fit the shifts. `then` has the weights at each lesson's time, and `now` the panel's."""
    spam = int(is_spam.sum())
    ham = len(lessons) - spam
    shares = np.append(
        np.where(is_spam, _SPAM_SHARE / spam, _HAM_SHARE / ham),
        np.full(len(panel), _PANEL_SHARE / len(panel)),
    )
    return logistic.fit(
        np.concatenate([lessons, panel]),
        np.append(is_spam, np.zeros(len(panel))),
        shares * 2 * min(math.sqrt(spam * ham), _MOST_FOR_THE_SCARCER * min(spam, ham)),
        prior=np.zeros(len(Term)),
        stiffness=_STIFFNESS,
        floor=FLOOR - now,
        ceiling=CEILING - now,
        offsets=np.append((lessons * then).sum(axis=1), panel @ now),
    )


def _hats(count: float, knots: tuple[int, ...]) -> list[float]:
    place = float(np.interp(math.log1p(count), np.log1p(knots), range(len(knots))))
    return [max(1 - abs(place - knot), 0) for knot in range(len(knots))]
