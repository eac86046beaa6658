"""The default model's learner: Naive Bayes, corrected by an online discriminative step.

Each feature has a Naive Bayes log ratio, from the counts of spam and ham that had it. The size of
that ratio sets the feature's share in a vector of unit length, group by group. The margin is

    sum of share^2 * Bayes' vote  +  sum of share * learned weight

A lesson whose margin falls short moves the weights by a passive-aggressive step (Crammer et al.,
2006). The step is capped, so a wrong label does bounded harm.
"""

import math
from typing import NamedTuple

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.models.knowledge import Floats, Keys, Knowledge, Shape

_TABLE = Shape("features", 4, key_bits=32 - GROUP_BITS)
_HAM, _SPAM, _WEIGHT = range(3)  # numpy moves rows of four, with one spare, faster than of three
GROUPS = 1 << GROUP_BITS

GROUP_WEIGHTS = np.zeros(GROUPS)  # a retired group counts for nothing
GROUP_WEIGHTS[[Group.OPENING, Group.WORD, Group.SUBJECT, Group.LETTERS]] = 1.6, 1.6, 1.0, 2.0
GROUP_WEIGHTS[[Group.FIELD, Group.ROUTE, Group.HEADER_SHAPE]] = 0.85, 1.5, 0.7
GROUP_WEIGHTS[[Group.STRUCTURE, Group.TEXT_SHAPE, Group.LINKS, Group.DISGUISE]] = 0.8, 0.7, 0.5, 0.8
_SENDER = int(Group.SENDER)  # numpy is slow to take an enum
_NEWER = slice(Group.LINKS, None)  # the groups that lessons of the first recipe lack
_SMOOTHING = 0.35  # added to each count
_MOST_HAMMY = -2.5  # spammers borrow good words, so no feature vouches for more than this
_LEAST_SIZE = 0.5  # gives an unseen feature a share, so that a lesson can teach it
_GROUP_FLOOR = 30.0  # keeps a group with little to say from being scaled up to a full vote
_MESSAGE_FLOOR = 0.3  # does the same for a message with few features
_GROUP_POWER = 0.75  # above one half, a long group counts for less than a short one
_BAYES_IN_LEARNING, _BAYES_IN_SCORING = 1.0, 1.3  # counts mislead less on mail unlike the lessons
_LARGEST_STEP = 0.55
_SITE_HALVED_AT = 15  # a user's own lessons, of the kind that they have fewer of


class Reading(NamedTuple):
    """One entry for each feature."""

    groups: Keys
    shares: Floats
    weights: Floats  # learned
    votes: Floats  # Bayes' log ratio, times the scale of the feature's group
    rows: Floats
    energy: Floats  # for each group; 0 for one that is absent
    sender: list[int]  # one key; none without a From, or in a lesson from an older release

    def parts(self) -> Floats:
        """Each feature's contribution to the margin."""
        return self.shares * (self.weights + _BAYES_IN_SCORING * self.votes)

    def unknown(self) -> float:
        """The share of features that no lesson had."""
        known = int(np.count_nonzero(self.rows[:, _HAM] + self.rows[:, _SPAM]))
        return 1 - known / max(len(self.rows), 1)

    def in_spam(self) -> Floats:
        """For each feature, the number of spam lessons that had it."""
        return self.rows[:, _SPAM]


def learn(knowledge: Knowledge, keys: Keys, reading: Reading, is_spam: bool) -> None:
    sign, kind = (1, "spam") if is_spam else (-1, "ham")
    margin = float(reading.shares @ (reading.weights + _BAYES_IN_LEARNING * reading.votes))
    amounts = np.zeros((len(keys), _TABLE.columns), np.float32)
    amounts[:, _SPAM if is_spam else _HAM] = 1
    if sign * margin < 1:
        amounts[:, _WEIGHT] = sign * min(1 - sign * margin, _LARGEST_STEP) * reading.shares
    knowledge.add(_TABLE, keys >> GROUP_BITS, amounts)
    knowledge.raise_total(f"{kind} features", len(keys))
    knowledge.raise_total(f"{kind} lessons", 1)
    if not reading.energy[Group.LINKS]:
        knowledge.raise_total(f"older {kind} lessons", 1)


def read(knowledge: Knowledge, keys: Keys) -> Reading:
    groups = (keys & GROUPS - 1).astype(np.intp)
    rows = knowledge.read(_TABLE, keys >> GROUP_BITS, site_share(knowledge))
    ratios = _ratios(knowledge, rows)
    sizes = np.abs(ratios)
    sizes += _LEAST_SIZE
    energy: Floats = np.bincount(groups, sizes * sizes, GROUPS).astype(float, copy=False)
    scales = GROUP_WEIGHTS * (energy + _GROUP_FLOOR) ** -_GROUP_POWER
    if knowledge.total("older ham lessons") or knowledge.total("older spam lessons"):
        scales[_NEWER] *= _evenness(knowledge)
    scales /= math.sqrt(max(float((scales * scales) @ energy), _MESSAGE_FLOOR))
    each = scales.take(groups)
    sender = keys[groups == _SENDER].tolist()
    return Reading(groups, each * sizes, rows[:, _WEIGHT], each * ratios, rows, energy, sender)


def leanings(knowledge: Knowledge, keys: Keys) -> Floats:
    """Bayes' log ratio for each key."""
    return _ratios(knowledge, knowledge.read(_TABLE, keys >> GROUP_BITS, site_share(knowledge)))


def site_share(knowledge: Knowledge) -> float:
    """The weight of the site's model, which falls as a user teaches both spam and ham."""
    if knowledge.base is None:
        return 1
    return _SITE_HALVED_AT / (_SITE_HALVED_AT + fewer(knowledge))


def fewer(knowledge: Knowledge) -> float:
    """The user's lessons of the scarcer kind, not counting pooled mail that was left in place."""
    own = knowledge.totals.get
    spam = own("spam lessons", 0) - own("pooled spam lessons", 0)
    return min(spam, own("ham lessons", 0) - own("pooled ham lessons", 0))


def _ratios(knowledge: Knowledge, rows: Floats) -> Floats:
    """Log ratios, with both kinds scaled to the same number of features (multinomial Bayes)."""
    share = site_share(knowledge)
    ham, spam = knowledge.total("ham features", share), knowledge.total("spam features", share)
    balance = math.sqrt((ham + 1) / (spam + 1))
    ratios = rows[:, _SPAM] * balance + _SMOOTHING
    ratios /= rows[:, _HAM] / balance + _SMOOTHING
    found: Floats = np.maximum(np.log(ratios), _MOST_HAMMY, dtype=float)
    return found


def _evenness(knowledge: Knowledge) -> float:
    """Scale down newer groups if mostly one kind of lesson has them: that would leak the label."""
    newer = [
        1 - knowledge.total(f"older {kind} lessons") / max(knowledge.total(f"{kind} lessons"), 1)
        for kind in ("ham", "spam")
    ]
    return (min(newer) / max(*newer, 1e-9)) ** 2
