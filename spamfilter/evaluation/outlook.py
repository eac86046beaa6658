"""How the filter is doing for one owner, what other thresholds would do, and what would help most.

The history says what did happen. Without one, the newest lessons stand in for it, each as it was
scored before it was learned.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from spamfilter.config.owners import SITE, Owner, seen_by
from spamfilter.engine import Choice, Engine
from spamfilter.engine.wording import counted
from spamfilter.evaluation.comparison import interval
from spamfilter.verdict import log_odds

_DAYS = 30
_FEWEST = 10  # messages of each kind, to go by
_THRESHOLDS = (0.5, 0.8, 0.97, 0.999, 0.99999, 0.9999999)
_SURENESS = 2  # standard errors, at each end of a forecast
_NEW_KINDS = 0.4  # the share of later spam that may be unlike all lessons, and so be missed
_ENOUGH_GOOD, _ENOUGH_SPAM = 200, 300  # beyond these, one more lesson adds little
_TOO_MANY = 0.01  # of the good mail
_WORTH_A_CHANGE = 0.1  # of the spam


class Lately(NamedTuple):
    days: int
    messages: int
    caught: int  # called spam, and not rescued
    missed: int  # not called spam, and then taught as spam
    rescued: int  # called spam, and then taught as good
    unsure: int


class Effect(NamedTuple):
    """What one `spam_threshold` would have done."""

    spam_threshold: float
    is_in_force: bool
    caught: int
    spam: int
    lost: int
    ham: int


class Outlook(NamedTuple):
    lately: Lately | None
    forecast: tuple[float, float] | None  # the least and the most share of spam to expect caught
    thresholds: list[Effect]  # a lower one, the one in force, and a higher one
    advice: str

    def as_json(self) -> dict[str, object]:
        return {
            "lately": self.lately and self.lately._asdict(),
            "forecast": self.forecast,
            "thresholds": [each._asdict() for each in self.thresholds],
            "advice": self.advice,
        }


def of(engine: Engine, owner: Owner, status: Mapping[str, Any]) -> Outlook:
    """`status` is that of the owner's `Judging`."""
    progress, settings = engine.progress(owner), engine.settings
    own = engine.rules(owner).thresholds()
    now = own.get("spam_threshold", settings.spam_threshold)
    least = own.get("ham_threshold", settings.ham_threshold)
    lower, higher = [x for x in _THRESHOLDS if least < x < now], [x for x in _THRESHOLDS if x > now]
    lately, ham, spam = _from_history(engine, owner)
    is_history = min(len(ham), len(spam)) >= _FEWEST
    if not is_history:
        ham, spam = progress.held_out()
    can_judge = status["starter"] or not any(status["needs"].values())
    is_known = can_judge and min(len(ham), len(spam)) >= _FEWEST
    # The site's good mail does not stand in for that of a user who has taught only spam.
    lessons = status["messages"] if any(status["messages"].values()) else progress.lessons()
    effects = {
        each: Effect(
            each, each == now, _reaching(spam, each), len(spam), _reaching(ham, each), len(ham)
        )
        for each in [*lower[-1:], now, *higher[:1]]
        if is_known
    }
    forecast = _range(effects[now]) if effects and not is_history else None
    advice = _about_mistakes(effects, now, is_history) or _about_lessons(lessons)
    return Outlook(lately, forecast, [*effects.values()], advice)


def in_words(found: Outlook) -> dict[str, str]:
    """What has happened lately, what to expect, or both."""
    said = {}
    if lately := found.lately:
        said["Lately"] = (
            f"{counted(lately.messages, 'message')} in the last {counted(lately.days, 'day')}, "
            f"going by the corrections made: {lately.caught:,} spam caught, {lately.missed:,} "
            f"missed, {lately.rescued:,} good rescued, {lately.unsure:,} Unsure"
        )
    if found.forecast:
        least, most = math.floor(10 * found.forecast[0]), math.ceil(10 * found.forecast[1])
        said["Expect"] = f"from {least} to {most} in 10 spam caught, going by the newest lessons"
    return said or {
        "Expect": "cannot know yet how much spam is caught, with no history of verdicts"
    }


def _from_history(engine: Engine, owner: Owner) -> tuple[Lately | None, list[float], list[float]]:
    """And the scores of good mail and of spam. A verdict that nobody corrected counts as right."""
    scope, days = seen_by(owner), min(engine.settings.history_days, _DAYS)
    history, since = engine.history(scope), time.time() - days * 86_400
    if not (rows := history.judged(since) if history.exists() else []):
        return None, [], []
    lessons = engine.overview(scope).lessons(Choice(since=since))
    lessons += [] if owner.is_site else engine.overview(SITE).lessons(Choice(since=since))
    labels = {(each.owner, each.identity): each.label for each in lessons}
    anyones = {each.identity: each.label for each in reversed(lessons)}
    counts, scores = Counter[tuple[str, bool]](), {False: list[float](), True: list[float]()}
    for whose, identity, verdict, score, is_weighed in rows:
        # Mail for several people is the site's, and any of them may correct it.
        others = anyones.get(identity) if whose == SITE else labels.get((SITE, identity))
        is_spam = (labels.get((whose, identity)) or others or verdict) == "spam"
        counts[verdict, is_spam] += 1
        fixed = math.inf if verdict == "spam" else -math.inf
        scores[is_spam].append(score if is_weighed else fixed)
    missed = counts["ham", True] + counts["unsure", True]
    unsure = counts["unsure", False] + counts["unsure", True]
    lately = Lately(days, len(rows), counts["spam", True], missed, counts["spam", False], unsure)
    return lately, scores[False], scores[True]


def _reaching(scores: list[float], threshold: float) -> int:
    required = log_odds(threshold)
    return sum(score >= required for score in scores)


def _range(effect: Effect) -> tuple[float, float]:
    """Wilson's interval, widened below: the lessons of one week are more alike than later spam."""
    least, most = (x / effect.spam for x in interval(effect.caught, effect.spam, _SURENESS))
    return round(max(least, 0) * (1 - _NEW_KINDS), 2), round(most, 2)


def _about_mistakes(effects: dict[float, Effect], now: float, is_history: bool) -> str:
    if not effects:
        return ""
    lower, here, higher = effects[min(effects)], effects[now], effects[max(effects)]
    if here.lost > max(1, _TOO_MANY * here.ham):
        if not is_history:
            return "look for spam among the mail taught as good, and junk it; much of it scores so"
        if 2 * higher.lost <= here.lost:
            return f"set spam_threshold = {higher.spam_threshold}, which would have lost less"
        return "teach more good mail of the kinds that you rescue, or allow their senders"
    gain = lower.caught - here.caught
    is_free = is_history and not lower.lost and here.ham >= _ENOUGH_GOOD
    if is_free and gain > max(1, _WORTH_A_CHANGE * here.spam):
        return f"set spam_threshold = {lower.spam_threshold}, which would have lost no good mail"
    return ""


def _about_lessons(lessons: dict[str, int]) -> str:
    spam = lessons.get("spam", 0)
    ham = sum(lessons.values()) - spam
    if ham < min(max(2 * spam, _ENOUGH_GOOD / 4), _ENOUGH_GOOD):
        return "teach more good mail, of every kind that you get"
    if spam < _ENOUGH_SPAM:
        return "teach more spam, recent spam above all"
    return "go on correcting its mistakes"
