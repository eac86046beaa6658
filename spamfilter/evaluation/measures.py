"""The TREC spam track's measures (Cormack and Lynam, 2005)."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.verdict import log_odds

Floats = NDArray[np.float64]
_BANDS = (0, 0.01, 0.2, 0.5, 0.9, 0.97, 0.999, 1)
_ENOUGH_HAM, _ENOUGH_SPAM = 1_000, 100
_WIDEST_THRESHOLD = 20  # log odds; a probability further out cannot be written in a few digits


class Result(NamedTuple):
    name: str
    is_spam: bool
    verdict: str
    score: float
    sender: str = ""
    subject: str = ""
    is_warm_up: bool = False  # too little was learned for a verdict

    def line(self) -> str:
        judged = "spam" if self.is_spam else "ham"
        called = "spam" if self.verdict == "spam" else "ham"
        return f"{self.name} judge={judged} class={called} score={self.score!r}\n"


class Summary(NamedTuple):
    ham: int
    spam: int
    ham_lost: int
    ham_unsure: int
    spam_missed: int
    spam_unsure: int
    roca: float  # the percentage of (spam, ham) pairs that are ranked the wrong way round
    missed_at_01: float  # the percentage of spam missed where 0.1% of ham is lost
    warm_ham: int  # how many of the unsure ham came during the warm-up
    warm_spam: int


class Band(NamedTuple):
    """The messages with a probability in one range."""

    low: float
    high: float
    size: int
    said: float  # their mean probability
    found: float  # the share of them that was spam


class Cost(NamedTuple):
    ham_above: int
    spam_below: int


def after_warm_up(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if not result.is_warm_up]


def scores_of(results: Sequence[Result]) -> tuple[Floats, Floats]:
    """The scores of the ham and of the spam, each in rising order."""
    ham = np.sort([result.score for result in results if not result.is_spam])
    return ham, np.sort([result.score for result in results if result.is_spam])


def summarise(results: Sequence[Result]) -> Summary:
    """Compute the main measures. `results` must include both spam and ham."""
    ham, spam = scores_of(results)
    below = (ham.searchsorted(spam, "left") + ham.searchsorted(spam, "right")) / 2
    verdicts = [(result.is_spam, result.verdict) for result in results]
    return Summary(
        ham=len(ham),
        spam=len(spam),
        ham_lost=verdicts.count((False, "spam")),
        ham_unsure=verdicts.count((False, "unsure")),
        spam_missed=len(spam) - verdicts.count((True, "spam")),
        spam_unsure=verdicts.count((True, "unsure")),
        roca=float(100 * (1 - below.mean() / len(ham))),
        missed_at_01=float(100 * (spam <= ham[-1 - len(ham) // 1000]).mean()),
        warm_ham=sum(result.is_warm_up and not result.is_spam for result in results),
        warm_spam=sum(result.is_warm_up and result.is_spam for result in results),
    )


def calibration(results: Sequence[Result]) -> list[Band]:
    """Whether probabilities mean what they say, after the warm-up."""
    judged = after_warm_up(results)
    said = 1 / (1 + np.exp(-np.clip([result.score for result in judged], -50, 50)))
    is_spam = np.array([result.is_spam for result in judged])
    bands = np.searchsorted(_BANDS[1:-1], said, "right")
    return [
        Band(
            low,
            high,
            int(is_in_band.sum()),
            float(said[is_in_band].mean()),
            float(is_spam[is_in_band].mean()),
        )
        for number, (low, high) in enumerate(pairwise(_BANDS))
        if (is_in_band := bands == number).any()
    ]


def cost(results: Sequence[Result], threshold: float) -> Cost:
    """The mail on the wrong side of a threshold, after the warm-up."""
    ham, spam = scores_of(after_warm_up(results))
    return Cost(int((ham >= log_odds(threshold)).sum()), int((spam < log_odds(threshold)).sum()))


def suggest(results: Sequence[Result]) -> tuple[float, float] | None:
    """The spam_threshold that loses 0.1% of ham, and the ham_threshold that clears 1% of spam.

    Returns None if there are too few messages for those shares to amount to one message.
    """
    ham, spam = scores_of(_settled(results))
    if len(ham) < _ENOUGH_HAM or len(spam) < _ENOUGH_SPAM:
        return None
    upper = max(ham[-1 - len(ham) // _ENOUGH_HAM] + 0.1, 0)
    lower = min(spam[len(spam) // _ENOUGH_SPAM] - 0.1, 0)
    return round(1 - _small_probability(upper), 12), _small_probability(-lower)


def shortage(results: Sequence[Result]) -> str:
    """Why `suggest` returned None, in words."""
    ham, spam = map(len, scores_of(_settled(results)))
    needed = f"that takes {_ENOUGH_HAM:,} ham and {_ENOUGH_SPAM} spam"
    return f"{needed} after the first tenth and the warm-up, and there are {ham:,} and {spam:,}"


def _settled(results: Sequence[Result]) -> list[Result]:
    return after_warm_up(results[len(results) // 10 :])


def _small_probability(log_odds_against: float) -> float:
    return float(f"{1 / (1 + math.exp(min(log_odds_against, _WIDEST_THRESHOLD))):.2g}")
