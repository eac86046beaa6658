"""The default model: Naive Bayes, corrected by an online discriminative learner.

Each feature has a Naive Bayes log ratio, from the counts of spam and ham that had it. The size of
that ratio sets the feature's share in a vector of unit length, group by group. The margin is then

    sum of share^2 * Bayes' vote  +  sum of share * learned weight

A lesson whose margin falls short moves the weights by a passive-aggressive step (Crammer et al.,
2006). The step is capped, so a wrong label does bounded harm. Every label but "spam" counts as ham
here; categories.py tells those apart.
"""

import math

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.models import categories
from spamfilter.models.memory import Floats, Keys, Memory, Shape

_TABLE = Shape("features", 3, key_bits=32 - GROUP_BITS)
_HAM, _SPAM, _WEIGHT = range(3)

GROUP_WEIGHTS = {
    Group.OPENING: 1.5,
    Group.WORD: 1.2,
    Group.SUBJECT: 1.0,
    Group.FIELD: 0.7,
    Group.ROUTE: 1.5,
    Group.HEADER_SHAPE: 1.0,
    Group.STRUCTURE: 0.7,
    Group.LINE_LENGTH: 0.7,
    Group.LETTERS: 2.0,
    Group.TEXT_SHAPE: 0.7,
}
_SMOOTHING = 0.35  # added to each count
_MOST_HAMMY = -2.5  # spammers borrow good words, so no feature vouches for more than this
_LEAST_SIZE = 0.4  # gives a new feature a share, so that a lesson can teach it
_GROUP_FLOOR = 30.0  # keeps a group with little to say from being scaled up to a full vote
_GROUP_POWER = 0.75  # above one half, a long group counts for less than a short one
_BAYES_IN_LEARNING, _BAYES_IN_SCORING = 1.2, 1.5  # the weights have had less time to settle
_LARGEST_STEP = 0.8
_LOG_ODDS_A_MARGIN = 6.0
_HALF_SURE_AT = 6  # lessons of the rarer kind


class DefaultModel:
    name = "default"
    parameters = "1"
    reads_stems = False

    def __init__(self) -> None:
        self._group_weights = np.zeros(1 << GROUP_BITS)  # a retired group counts for nothing
        self._group_weights[list(GROUP_WEIGHTS)] = list(GROUP_WEIGHTS.values())

    def learn(self, memory: Memory, features: Features, label: str) -> None:
        keys, rows, shares, votes = self._vector(memory, features)
        sign, side = (1, _SPAM) if label == "spam" else (-1, _HAM)
        margin = float(shares @ rows[:, _WEIGHT] + _BAYES_IN_LEARNING * (shares @ votes))
        amounts = np.zeros(rows.shape, np.float32)
        amounts[:, side] = 1
        if sign * margin < 1:
            amounts[:, _WEIGHT] = shares * (sign * min(1 - sign * margin, _LARGEST_STEP))
        if label != "spam":
            categories.learn(memory, features, label)
        memory.add(_TABLE, keys, amounts)
        memory.raise_total("spam features" if label == "spam" else "ham features", len(keys))
        memory.count_lesson(label)

    def score(self, memory: Memory, features: Features) -> tuple[float, str]:
        log_odds = float(self.weights(memory, features).sum(dtype=float))
        return log_odds, "spam" if log_odds > 0 else categories.best(memory, features)

    def weights(self, memory: Memory, features: Features) -> Floats:
        _, rows, shares, votes = self._vector(memory, features)
        lessons = memory.all_lessons()
        spam = lessons.get("spam", 0)
        rarer = min(spam, sum(lessons.values()) - spam)
        scale = _LOG_ODDS_A_MARGIN * rarer / (rarer + _HALF_SURE_AT)
        return (rows[:, _WEIGHT] + _BAYES_IN_SCORING * votes) * shares * scale

    def _vector(self, memory: Memory, features: Features) -> tuple[Keys, Floats, Floats, Floats]:
        """The features' keys, their rows, their shares, and Bayes' vote times the share."""
        keys = features.keys >> GROUP_BITS
        groups = (features.keys & (1 << GROUP_BITS) - 1).astype(np.intp)
        rows = memory.read(_TABLE, keys)
        # Both kinds are scaled to the same number of features, as in multinomial Naive Bayes.
        balance = math.sqrt(
            (memory.total("ham features") + 1) / (memory.total("spam features") + 1)
        )
        ratios = rows[:, _SPAM] * balance + _SMOOTHING
        ratios /= rows[:, _HAM] / balance + _SMOOTHING
        ratios = np.maximum(np.log(ratios), _MOST_HAMMY)
        sizes = np.abs(ratios) + _LEAST_SIZE
        energy = np.bincount(groups, sizes * sizes, len(self._group_weights))
        scales = self._group_weights * (energy + _GROUP_FLOOR) ** -_GROUP_POWER
        scales /= math.sqrt(energy @ (scales * scales)) or 1.0
        each = scales.astype(np.float32).take(groups)
        return keys, rows, sizes * each, ratios * each
