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
    suggested: tuple[float, float]  # spam_threshold and ham_threshold
    warm_ham: int  # among the unsure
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


def scores_of(results: Sequence[Result]) -> tuple[Floats, Floats]:
    """Those of the ham and of the spam, rising."""
    ham = np.sort([result.score for result in results if not result.is_spam])
    return ham, np.sort([result.score for result in results if result.is_spam])


def summarise(results: Sequence[Result]) -> Summary:
    """There must be both spam and ham."""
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
        suggested=_suggest(results),
        warm_ham=sum(result.is_warm_up and not result.is_spam for result in results),
        warm_spam=sum(result.is_warm_up and result.is_spam for result in results),
    )


def calibration(results: Sequence[Result]) -> list[Band]:
    """Whether probabilities mean what they say, after the warm-up."""
    judged = [result for result in results if not result.is_warm_up]
    said = 1 / (1 + np.exp(-np.clip([result.score for result in judged], -50, 50)))
    is_spam = np.array([result.is_spam for result in judged])
    bands = np.searchsorted(_BANDS[1:-1], said, "right")
    return [
        Band(low, high, int(its.sum()), float(said[its].mean()), float(is_spam[its].mean()))
        for number, (low, high) in enumerate(pairwise(_BANDS))
        if (its := bands == number).any()
    ]


def cost(results: Sequence[Result], threshold: float) -> Cost:
    """The mail on the wrong side of a threshold, after the warm-up."""
    ham, spam = scores_of([result for result in results if not result.is_warm_up])
    return Cost(int((ham >= log_odds(threshold)).sum()), int((spam < log_odds(threshold)).sum()))


def _suggest(results: Sequence[Result]) -> tuple[float, float]:
    """Lose under 0.1% of ham and call under 1% of spam ham, once the first tenth is learned."""
    ham, spam = scores_of([x for x in results[len(results) // 10 :] if not x.is_warm_up])
    upper = max(ham[-1 - len(ham) // 1000] + 0.1, 0) if len(ham) else 0
    lower = min(spam[len(spam) // 100] - 0.1, 0) if len(spam) else 0
    return round(1 - _small_probability(upper), 12), _small_probability(-lower)


def _small_probability(log_odds_against: float) -> float:
    return float(f"{1 / (1 + math.exp(min(log_odds_against, _WIDEST_THRESHOLD))):.2g}")
