"""Where spam begins: at a score that the mailbox's good mail seldom reaches.

A score is the learner's margin plus the starter's opinion, times `starter_weight`. Two samples of
good mail are scored by a learner that has not seen them: the mailbox's newest lessons, each just
before it is learned, and the panel's strangers. The top of each sample is extended as an
exponential tail, to the share that may be lost, and the higher of the two scores is the threshold.

Log odds are linear in the score. The default `spam_threshold` lies at that threshold, and the
default `ham_threshold` where little good mail is left. So each step up loses a fraction of the good
mail that the step before it lost.

Below are the twelve tuned constants of the threshold. The learner has its own, as do the second
readings and near copies.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

MOST_HELD_OUT = 600  # of the newer half of the lessons; older mail says less about tomorrow's
_OWN_LOSS = 1 / 2_000  # later mail strays further than the lessons; this keeps it under 1 in 500
_LOSS_HALVED_AT = 100  # spam lessons; as spam is told apart better, less need be risked
_PANEL_LOSS = 1 / 110  # of good mail of kinds that the mailbox has never had, which is rare
_TAIL = 1 / 10  # the top of a sample that is taken to be exponential
_SUSPECT = 1 / 50  # the very top is not fitted, since some good lessons are really spam
_PANEL_WORTH = 25  # a tail of so many scores counts as much as the panel's, which steadies it
_FEW_GOOD = 6  # lessons; with few, what all of a mailbox's mail shares looks like a sign of spam
_STARTER_ALWAYS = 0.06  # conduct and wording still help with spam of a kind never taught
_STARTER_AT_FIRST = 1.0  # before any spam is taught, the margin shows only what is unfamiliar
_OPINION_RANGE = 3  # the starter's opinions range so many times as widely as margins
_WIDEST_UNSURE = 0.6  # in margins; wider, and plain good mail would not rank below doubtful spam

SPAM_ODDS, HAM_ODDS = math.log(0.97 / 0.03), math.log(0.2 / 0.8)  # the settings' defaults


class Scale(NamedTuple):
    """Two scores, and so the line from scores to log odds."""

    unsure: float
    spam: float

    @property
    def slope(self) -> float:
        return (SPAM_ODDS - HAM_ODDS) / (self.spam - self.unsure)

    def log_odds(self, score: float) -> float:
        return SPAM_ODDS + self.slope * (score - self.spam)


IDENTITY = Scale(HAM_ODDS, SPAM_ODDS)


def starter_weight(spam: float, ham: float) -> float:
    """With so many lessons. The first few spam teach the most, so the weight falls fast."""
    lack = 1 / (1 + spam) ** 2 + 1 / (2 + ham / _FEW_GOOD)
    return _STARTER_ALWAYS + _STARTER_AT_FIRST * lack


def plain_spam(weight: float) -> float:
    """The margin of 1 that the learner gives spam, as a score with this starter's weight."""
    return 1 + _OPINION_RANGE * (weight - _STARTER_ALWAYS)


def fit(
    strangers: Sequence[float], samples: Sequence[Sequence[float]], weight: float, spam: float
) -> Scale:
    """`samples` are of good mail: the mailbox's own, and that of any site that it builds on."""
    start, usual = tail(strangers)
    threshold = start + usual * math.log(_TAIL / _PANEL_LOSS)
    own_loss, plain = _OWN_LOSS / (1 + spam / _LOSS_HALVED_AT), plain_spam(weight)
    width = _WIDEST_UNSURE * plain
    for scores in filter(len, samples):
        start, spread = tail(scores)
        count = len(scores) * _TAIL
        spread = (count * spread + _PANEL_WORTH * usual) / (count + _PANEL_WORTH)
        seldom = max(start + spread * math.log(_TAIL / own_loss), threshold)
        # Unsure takes at most half of the tail. It has no width only if all scores are equal.
        width = min(width, seldom - start - spread * math.log(2)) or width
        # An untidy inbox must not put the threshold out of reach.
        threshold = max(threshold, min(seldom, plain))
    return Scale(threshold - width, threshold)


def tail(scores: Sequence[float]) -> tuple[float, float]:
    """Where the tail starts, and the rise in score over which it thins by a factor of e."""
    falling = sorted(scores, reverse=True)
    last, trusted = int(len(falling) * _TAIL), int(len(falling) * _SUSPECT)
    excess = sum(min(score, falling[trusted]) - falling[last] for score in falling[:last])
    return falling[last], excess / max(last - trusted, 1)
