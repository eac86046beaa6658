"""The few numbers that a verdict is made of. fusion.py gives each its weight.

Each is positive where it suggests spam, and can be computed from a lesson's keys alone.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from spamfilter.models import margins
from spamfilter.models.knowledge import Floats, Keys, Knowledge, Shape
from spamfilter.models.margins import Reading
from spamfilter.models.world import FEW_WORDS, WORD, Opinion

_SENDERS = Shape("senders", 2)  # lessons of ham, and of spam
_FULL_CLAIM = 0.7  # in the starter's log odds
_WELL_KNOWN = 2.0  # the logarithm of a number of good lessons
_RAREST = 0.002  # the share of good mail that an unknown word is taken to be in
_PRIOR_LESSONS = 50
_JUNKED_SCALE = 4  # to about the size of the other terms
_DOUBTFUL = -0.35, 0.27  # between these two margins, the starter counts for more
_STRANGE = 0.35, 0.6  # shares of features that no lesson had, from familiar to wholly strange


class Term(IntEnum):
    """Starters and snapshots hold weights in this order."""

    BASELINE = 0
    WORDING = 1  # from the starter
    CONDUCT = 2
    CREDIT = 3  # from -1 to 0
    MARGIN_BELOW = 4  # the lessons' margin, split into three ranges that sum to it
    MARGIN_BETWEEN = 5
    MARGIN_ABOVE = 6
    JUNKED = 7
    FAMILIARITY = 8  # from -1 to 0
    STRANGENESS = 9  # from -1 to 0: unfamiliar mail lowers the score instead of raising it


MARGIN = slice(Term.MARGIN_BELOW, Term.MARGIN_ABOVE + 1)


class Measured(NamedTuple):
    values: list[float]  # by term
    opinion: Opinion
    reading: Reading
    parts: Floats  # each feature's contribution to the margin


def measure(knowledge: Knowledge, keys: Keys, opinion: Opinion) -> Measured:
    """Compute the terms. The margin is 0 until there are lessons of both kinds."""
    reading, has_both = margins.read(knowledge, keys), all(counts(knowledge))
    parts = reading.parts() if has_both else np.zeros(len(keys))
    wording, conduct, claims = opinion.sums
    strangeness = (reading.unknown() - _STRANGE[0]) / (_STRANGE[1] - _STRANGE[0])
    values = [
        1.0,
        wording,
        conduct,
        max(claims / _FULL_CLAIM, -1),
        *stretches(float(parts.sum())),
        _junked(knowledge, reading, opinion),
        _familiarity(knowledge, reading.sender),
        -min(max(strangeness, 0), has_both),
    ]
    return Measured(values, opinion, reading, parts)


def is_called_spam(knowledge: Knowledge, reading: Reading) -> bool:
    """Going by the margin alone."""
    return all(counts(knowledge)) and float(reading.parts().sum()) > _DOUBTFUL[1]


def stretches(margin: float) -> list[float]:
    low, high = _DOUBTFUL
    return [min(margin - low, 0), min(max(margin, low), high), max(margin - high, 0)]


def counts(knowledge: Knowledge) -> tuple[float, float]:
    """The numbers of spam and ham lessons. The site's are scaled by `margins.site_share`."""
    share = margins.site_share(knowledge)
    return knowledge.total("spam lessons", share), knowledge.total("ham lessons", share)


def learn(knowledge: Knowledge, keys: Keys, reading: Reading, is_spam: bool) -> None:
    margins.learn(knowledge, keys, reading, is_spam)
    for key in reading.sender:
        table = knowledge.sparse(_SENDERS, "u4")
        ((ham, spam),) = table.get([key])
        table.put([key], [ham + (not is_spam), spam + is_spam])


def _junked(knowledge: Knowledge, reading: Reading, opinion: Opinion) -> float:
    """How much commoner its words are in this mailbox's spam than in the starter's good mail.

    The margin needs lessons of both kinds, and most people only ever press Junk.
    """
    spam, _ = counts(knowledge)
    if not (spam and opinion.say):
        return 0.0
    rates = reading.in_spam().take(opinion.places) / (opinion.in_good_mail + _RAREST)
    ratios = np.log((rates + _PRIOR_LESSONS) / (spam + _PRIOR_LESSONS))
    leaning = float(ratios @ (opinion.kinds == WORD)) / (opinion.words + FEW_WORDS)
    return _JUNKED_SCALE * opinion.say * max(leaning, 0)


def _familiarity(knowledge: Knowledge, sender: list[int]) -> float:
    ham = spam = 0.0
    for table in knowledge.layers(_SENDERS) if sender else ():
        row = table.get(sender)[0]
        ham, spam = ham + row[0], spam + row[1]
    return 0.0 if spam or not ham else -min(math.log1p(ham) / _WELL_KNOWN, 1)
