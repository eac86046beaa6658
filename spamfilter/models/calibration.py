"""Fitting a mailbox's probabilities to the margins of its own lessons, each held out in turn.

The threshold is the margin that counts as SURE. It is put past the good mail: about one message in
a thousand should reach it. Where nearly all spam scores higher still, it rises to just under that
spam, which costs little and spares good mail of kinds never seen.
"""

import numpy as np

from spamfilter.models.knowledge import Floats

SURE = 3.4761  # the log odds of 0.97
FEWEST = 5  # lessons of each kind
_TAIL_SHARE = 20  # the top twentieth of good mail is taken to fall off exponentially
_TAIL_LENGTHS = 3.8
_LOWEST = -0.2
_HIGHEST_FOR_HAM = 0.9  # any higher, and it is spam taught as ham that sets it
_HIGHEST_FOR_SPAM = 1.35
_SPAM_GIVEN_UP = 5  # per cent
_AMPLE_HAM = 200
_PLENTY_OF_SPAM = 100, 400
UNFITTED = 1.0
SLOPE, _EVEN = 5.0, 0.1  # the usual line from margin to log odds, fitted by logistic regression
_BEND = 0.2
_USUAL = _EVEN + SURE / SLOPE


def log_odds(margin: float, threshold: float) -> float:
    """The usual line, bent near the threshold to pass through it.

    Away from there it is the same for every fit, so scores from before and after one compare.
    """
    even, top = min(_EVEN, threshold - _BEND), max(threshold, _USUAL) + _BEND / 2
    usual = SLOPE * (margin - _EVEN)
    if margin <= even:
        return SLOPE * (margin - even)
    if margin >= top:
        return usual
    start = _USUAL - _BEND / 2 if threshold > _USUAL else even
    if margin <= start:
        return usual
    ends = SLOPE * (start - even), SURE, SLOPE * (top - _EVEN)
    return float(np.interp(margin, (start, threshold, top), ends))


def fit(ham: Floats, spam: Floats) -> float:
    tail = np.sort(ham)[-max(len(ham) // _TAIL_SHARE, FEWEST) :]
    past_ham = max(tail[0] + _TAIL_LENGTHS * (tail.mean() - tail[0]), _LOWEST)
    # A few lessons are more alike than the mail that will follow them, so few call for caution.
    past_ham += 10 / len(ham) ** 0.75
    scarcity = max(1 - len(ham) / min(len(spam), _AMPLE_HAM), 0)
    past_ham = min(past_ham, _HIGHEST_FOR_HAM + 2 / len(ham) + scarcity / 2)
    # A low threshold makes up for little spam. With plenty, the usual one catches nearly as much.
    past_ham += max(_USUAL - past_ham, 0) * float(np.interp(len(spam), _PLENTY_OF_SPAM, (0, 1)))
    under_spam = float(np.percentile(spam, _SPAM_GIVEN_UP)) - 0.03 + 7.5 / len(spam)
    return float(max(past_ham, min(under_spam, _HIGHEST_FOR_SPAM)))
