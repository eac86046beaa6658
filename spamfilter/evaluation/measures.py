"""The TREC spam track's measures (Cormack and Lynam, 2005)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.config.settings import Settings
from spamfilter.evaluation import choices
from spamfilter.evaluation.choices import Effect
from spamfilter.verdict import log_odds

Floats = NDArray[np.float64]
_BANDS = (0, 0.01, 0.2, 0.5, 0.9, 0.97, 0.999, 1)


class Result(NamedTuple):
    name: str
    is_spam: bool
    verdict: str
    score: float
    sender: str = ""
    subject: str = ""
    is_warm_up: bool = False  # too little was learned for a verdict
    is_weighed: bool = True  # if not, an order or a correction decided, as under any thresholds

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


def effects(results: Sequence[Result], now: Settings) -> list[Effect]:
    """Of the `spam_threshold` in force and the usual others, after the warm-up."""
    judged, found = after_warm_up(results), []
    spam = sum(result.is_spam for result in judged)
    for step in sorted({now.spam_threshold, *(x for x in choices.STEPS if x > now.ham_threshold)}):
        line = log_odds(step)
        junked = [x for x in judged if (x.score >= line if x.is_weighed else x.verdict == "spam")]
        caught = sum(result.is_spam for result in junked)
        counts = caught, spam, len(junked) - caught, len(judged) - spam
        found.append(Effect(step, step == now.spam_threshold, *counts))
    return found
