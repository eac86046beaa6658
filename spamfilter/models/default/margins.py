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
GROUP_WEIGHTS[[Group.OPENING, Group.WORD, Group.SUBJECT, Group.LETTERS]] = 1.6, 2.0, 1.0, 2.0
GROUP_WEIGHTS[[Group.FIELD, Group.ROUTE, Group.HEADER_SHAPE]] = 1.1, 2.0, 0.9
GROUP_WEIGHTS[[Group.STRUCTURE, Group.TEXT_SHAPE, Group.LINKS, Group.DISGUISE]] = 0.8, 0.7, 0.5, 0.8
_SENDER = int(Group.SENDER)  # numpy is slow to take an enum
_NEWER = slice(Group.LINKS, None)  # the groups that lessons of the first recipe lack
_SMOOTHING = 0.2  # added to each count
_MOST_HAMMY = -6.0  # spammers borrow good words, so no feature vouches for more than this
_LEAST_SIZE = 0.5  # gives an unseen feature a share, so that a lesson can teach it
_GROUP_FLOOR = 70.0  # keeps a group with little to say from being scaled up to a full vote
_MESSAGE_FLOOR = 0.3  # does the same for a message with few features
_GROUP_POWER = 0.75  # above one half, a long group counts for less than a short one
_BAYES_IN_LEARNING, _BAYES_IN_SCORING = 1.0, 1.7  # counts mislead less on mail unlike the lessons
_SCARCITY_POWER, _MOST_SCARCE = 0.2, 16.0  # a lesson of the scarcer kind takes a longer step
_NO_LESSON = 200  # features that each kind starts with, or one kind alone would count for nothing
_FAMILIAR = -0.3  # for a sender of good mail and no spam; small, since anyone can claim to be one
_SITE_HALVED_AT = 15  # a user's own lessons, of the kind that they have fewer of


class Reading(NamedTuple):
    """One entry for each feature."""

    groups: Keys
    shares: Floats
    weights: Floats  # learned
    votes: Floats  # Bayes' log ratio, times the scale of the feature's group
    energy: Floats  # for each group; 0 for one that is absent
    sender: list[int]  # one key; none without a From, or in a lesson from an older release
    familiarity: float  # what the sender's record adds to the margin
    junked: float  # the sender's spam lessons

    def parts(self) -> Floats:
        """Each feature's contribution to the margin."""
        return self.shares * (self.weights + _BAYES_IN_SCORING * self.votes)

    def margin(self) -> float:
        return float(self.shares @ (self.weights + _BAYES_IN_SCORING * self.votes))


class _Teaching(NamedTuple):
    share: float  # of a lesson, in the counts
    step: float  # the longest
    margin: float  # that it aims for


_A_LESSON = _Teaching(1, 1, 1)
_THE_PANEL = _Teaching(0.2, 0.6, 0.7)  # more, and a mailbox's own language would lean to spam


def learn(knowledge: Knowledge, keys: Keys, reading: Reading, is_spam: bool) -> None:
    kind = "spam" if is_spam else "ham"
    _add(knowledge, keys, reading, is_spam, _A_LESSON)
    knowledge.raise_total(f"{kind} lessons", 1)
    if not reading.energy[Group.LINKS]:
        knowledge.raise_total(f"older {kind} lessons", 1)


def from_panel(spam: int, ham: int) -> int:
    """How many of its messages are taught. They must not outweigh the mailbox's own good mail."""
    return ham // 2 + spam // 10


def learn_from_panel(knowledge: Knowledge, keys: Keys) -> None:
    """Other people's good mail shows that HTML, or a shop's wording, is no sign of spam."""
    _add(knowledge, keys, read(knowledge, keys), False, _THE_PANEL)


def _add(knowledge: Knowledge, keys: Keys, reading: Reading, is_spam: bool, how: _Teaching) -> None:
    sign = 1 if is_spam else -1
    margin = float(reading.shares @ (reading.weights + _BAYES_IN_LEARNING * reading.votes))
    amounts = np.zeros((len(keys), _TABLE.columns), np.float32)
    amounts[:, _SPAM if is_spam else _HAM] = how.share
    if (short := how.margin - sign * margin) > 0:
        scarcity = min(max(_ham_to_spam(knowledge) ** sign, 1 / _MOST_SCARCE), _MOST_SCARCE)
        step = min(short, how.step * scarcity**_SCARCITY_POWER)
        amounts[:, _WEIGHT] = sign * step * reading.shares
    knowledge.add(_TABLE, keys >> GROUP_BITS, amounts)
    knowledge.raise_total("spam features" if is_spam else "ham features", how.share * len(keys))


def read(knowledge: Knowledge, keys: Keys) -> Reading:
    groups = (keys & GROUPS - 1).astype(np.intp)
    rows = _rows(knowledge, keys)
    ratios = _ratios(knowledge, rows)
    sizes = np.abs(ratios)
    sizes += _LEAST_SIZE
    energy: Floats = np.bincount(groups, sizes * sizes, GROUPS).astype(float, copy=False)
    scales = GROUP_WEIGHTS * (energy + _GROUP_FLOOR) ** -_GROUP_POWER
    if knowledge.total("older ham lessons") or knowledge.total("older spam lessons"):
        scales[_NEWER] *= _evenness(knowledge)
    scales /= math.sqrt(max(float((scales * scales) @ energy), _MESSAGE_FLOOR))
    each = scales.take(groups)
    (senders,) = (groups == _SENDER).nonzero()
    ham, spam, *_ = rows[senders[0]].tolist() if len(senders) else (0, 0)
    of_sender = keys[senders].tolist(), _FAMILIAR if ham and not spam else 0.0, spam
    return Reading(groups, each * sizes, rows[:, _WEIGHT], each * ratios, energy, *of_sender)


def sender_in(keys: Keys) -> list[int]:
    """As a `Reading` has it."""
    found: list[int] = keys.compress(keys & GROUPS - 1 == _SENDER).tolist()
    return found


def leanings(knowledge: Knowledge, keys: Keys) -> Floats:
    """Bayes' log ratio for each key."""
    return _ratios(knowledge, _rows(knowledge, keys))


def in_good_mail(knowledge: Knowledge, keys: Keys) -> Floats:
    """How many good lessons had each."""
    return _rows(knowledge, keys)[:, _HAM]


def in_spam(knowledge: Knowledge, keys: Keys) -> Floats:
    """For each key, how many spam lessons had it."""
    return _rows(knowledge, keys)[:, _SPAM]


def counts(knowledge: Knowledge) -> tuple[float, float]:
    """The numbers of spam and ham lessons. The site's are scaled by `site_share`."""
    share = site_share(knowledge)
    return knowledge.total("spam lessons", share), knowledge.total("ham lessons", share)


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


def _rows(knowledge: Knowledge, keys: Keys) -> Floats:
    return knowledge.read(_TABLE, keys >> GROUP_BITS, site_share(knowledge))


def _ratios(knowledge: Knowledge, rows: Floats) -> Floats:
    """Log ratios, with both kinds scaled to the same number of features (multinomial Bayes)."""
    balance = math.sqrt(_ham_to_spam(knowledge))
    ratios = rows[:, _SPAM] * balance + _SMOOTHING
    ratios /= rows[:, _HAM] / balance + _SMOOTHING
    found: Floats = np.maximum(np.log(ratios), _MOST_HAMMY, dtype=float)
    return found


def _ham_to_spam(knowledge: Knowledge) -> float:
    share = site_share(knowledge)
    ham, spam = knowledge.total("ham features", share), knowledge.total("spam features", share)
    return (ham + _NO_LESSON) / (spam + _NO_LESSON)


def _evenness(knowledge: Knowledge) -> float:
    """Scale down newer groups if mostly one kind of lesson has them: that would leak the label."""
    newer = [
        1 - knowledge.total(f"older {kind} lessons") / max(knowledge.total(f"{kind} lessons"), 1)
        for kind in ("ham", "spam")
    ]
    return (min(newer) / max(*newer, 1e-9)) ** 2
