"""The default model: Naive Bayes, corrected by an online discriminative learner.

Each feature has a Naive Bayes log ratio, from the counts of spam and ham that had it. The size of
that ratio sets the feature's share in a vector of unit length, group by group. The margin is

    sum of share^2 * Bayes' vote  +  sum of share * learned weight

A lesson whose margin falls short moves the weights by a passive-aggressive step (Crammer et al.,
2006). The step is capped, so a wrong label does bounded harm, and so does a long run of one label.

A message is read twice: whole, and without the words after its opening. The second reading wins if
it is clearly the more damning, so that spam cannot hide behind pages of innocent text.

Every label but "spam" counts as ham here; categories.py tells those apart.
"""

import math
from typing import NamedTuple

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.models import categories, corrections
from spamfilter.models.knowledge import Floats, Keys, Knowledge, Shape

_TABLE = Shape("features", 4, key_bits=32 - GROUP_BITS)
_HAM, _SPAM, _WEIGHT = range(3)  # numpy moves rows of four, with one spare, faster than of three
_GROUPS = 1 << GROUP_BITS

GROUP_WEIGHTS = {
    Group.OPENING: 1.6,
    Group.WORD: 1.6,
    Group.SUBJECT: 1.0,
    Group.FIELD: 0.7,
    Group.ROUTE: 1.5,
    Group.HEADER_SHAPE: 0.7,
    Group.STRUCTURE: 0.8,
    Group.LETTERS: 2.0,
    Group.TEXT_SHAPE: 0.7,
}
_SMOOTHING = 0.35  # added to each count
_MOST_HAMMY = -2.5  # spammers borrow good words, so no feature vouches for more than this
_LEAST_SIZE = 0.5  # gives a new feature a share, so that a lesson can teach it
_GROUP_FLOOR = 30.0  # keeps a group with little to say from being scaled up to a full vote
_MESSAGE_FLOOR = 0.3  # and likewise a message with little in it
_GROUP_POWER = 0.75  # above one half, a long group counts for less than a short one
_BAYES_IN_LEARNING, _BAYES_IN_SCORING = 1.0, 1.3  # counts mislead less on mail unlike the lessons
_LARGEST_STEP = 0.55
_SITE_HALVED_AT = 15  # a user's own lessons, of the kind that they have fewer of
_FULL_STEPS = 12  # in a row, toward one label
_HANDICAPS = np.array([0.0, 0.15])  # of the whole reading, and of the opening alone
_SLOPE, _BASELINE = 5.0, -0.5  # margin to log odds, fitted by logistic regression
_BEYOND_A_STEP = -0.1  # a lesson with a margin below this may still be misjudged afterwards
_CORRECTED_TO_SPAM, _CORRECTED_TO_HAM = 4.0, 0.0  # the least and the most log odds of a copy


class _Reading(NamedTuple):
    """One entry for each feature, and in `scales` a row for each reading and a column a group."""

    keys: Keys
    groups: Keys
    sizes: Floats
    learned: Floats  # size times weight
    votes: Floats  # size times log ratio
    scales: Floats


class DefaultModel:
    name = "default"
    parameters = "1"
    reads_stems = False

    def __init__(self) -> None:
        self._group_weights = np.zeros((2, _GROUPS))  # a retired group counts for nothing
        self._group_weights[:, list(GROUP_WEIGHTS)] = list(GROUP_WEIGHTS.values())
        self._group_weights[1, Group.WORD] = 0

    def learn(self, knowledge: Knowledge, features: Features, label: str) -> None:
        reading = self._read(knowledge, features)
        sign, side = (1, _SPAM) if label == "spam" else (-1, _HAM)
        scales = reading.scales[0].take(reading.groups)
        margin = scales @ (reading.learned + _BAYES_IN_LEARNING * scales * reading.votes)
        amounts = np.zeros((len(scales), _TABLE.columns), np.float32)
        amounts[:, side] = 1
        if sign * margin < 1:
            step = sign * min(1 - sign * margin, _LARGEST_STEP) * _damping(knowledge, sign)
            amounts[:, _WEIGHT] = step * scales * reading.sizes
        corrections.note(knowledge, features, sign, is_needed=sign * margin < _BEYOND_A_STEP)
        if label != "spam":
            categories.learn(knowledge, features, label)
        knowledge.add(_TABLE, reading.keys, amounts)
        knowledge.raise_total("spam features" if label == "spam" else "ham features", len(scales))
        knowledge.count_lesson(label)

    def score(self, knowledge: Knowledge, features: Features) -> tuple[float, str]:
        if not knowledge.all_lessons():
            return 0.0, "ham"
        margin = float(_margins(self._read(knowledge, features)).max())
        log_odds = _SLOPE * margin + _BASELINE
        log_odds += _correction(knowledge, features, log_odds)
        return log_odds, "spam" if log_odds > 0 else categories.best(knowledge, features)

    def weights(self, knowledge: Knowledge, features: Features) -> tuple[Floats, dict[str, float]]:
        if not knowledge.all_lessons():
            return np.zeros(len(features.keys)), {}
        reading = self._read(knowledge, features)
        margins = _margins(reading)
        scales = reading.scales[margins.argmax()].take(reading.groups)
        weights = _SLOPE * scales * (reading.learned + _BAYES_IN_SCORING * scales * reading.votes)
        log_odds = _SLOPE * float(margins.max()) + _BASELINE
        return weights, {
            "baseline: before any evidence": _BASELINE,
            "baseline: judged by its opening alone": -_SLOPE * float(_HANDICAPS[margins.argmax()]),
            "correction: you corrected a near copy": _correction(knowledge, features, log_odds),
        }

    def _read(self, knowledge: Knowledge, features: Features) -> _Reading:
        keys = features.keys >> GROUP_BITS
        groups = (features.keys & _GROUPS - 1).astype(np.intp)
        site_share = _site_share(knowledge)
        rows = knowledge.read(_TABLE, keys, site_share)
        # Both kinds are scaled to the same number of features, as in multinomial Naive Bayes.
        ham, spam = (knowledge.total(f"{kind} features", site_share) for kind in ("ham", "spam"))
        balance = math.sqrt((ham + 1) / (spam + 1))
        ratios = rows[:, _SPAM] * balance + _SMOOTHING
        ratios /= rows[:, _HAM] / balance + _SMOOTHING
        ratios = np.maximum(np.log(ratios), _MOST_HAMMY, dtype=float)
        sizes = np.abs(ratios) + _LEAST_SIZE
        energy = np.bincount(groups, sizes * sizes, _GROUPS)
        scales = self._group_weights * (energy + _GROUP_FLOOR) ** -_GROUP_POWER
        scales /= np.sqrt(np.maximum((scales * scales) @ energy, _MESSAGE_FLOOR))[:, None]
        return _Reading(keys, groups, sizes, sizes * rows[:, _WEIGHT], sizes * ratios, scales)


def _margins(reading: _Reading) -> Floats:
    learned = np.bincount(reading.groups, reading.learned, _GROUPS)
    votes = np.bincount(reading.groups, reading.votes, _GROUPS)
    scales = reading.scales
    margins: Floats = scales @ learned + _BAYES_IN_SCORING * ((scales * scales) @ votes)
    margins -= _HANDICAPS
    return margins


def _correction(knowledge: Knowledge, features: Features, log_odds: float) -> float:
    taught = corrections.recall(knowledge, features)
    if taught > 0:
        return max(_CORRECTED_TO_SPAM - log_odds, 0.0)
    return min(_CORRECTED_TO_HAM - log_odds, 0.0) if taught else 0.0


def _damping(knowledge: Knowledge, sign: int) -> float:
    """Steps shrink while all go one way, or a run of spam would make every message look like it."""
    before = knowledge.totals.get("run", 0)
    run = max(sign * before, 0) + 1
    knowledge.raise_total("run", sign * run - before)
    return min(_FULL_STEPS / run, 1) ** 2


def _site_share(knowledge: Knowledge) -> float:
    """A user's own lessons come to outweigh the site's, once they have taught both kinds."""
    spam = knowledge.lessons.get("spam", 0)
    return _SITE_HALVED_AT / (_SITE_HALVED_AT + min(spam, sum(knowledge.lessons.values()) - spam))
