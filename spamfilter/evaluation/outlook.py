"""How the filter is doing for one owner, what other thresholds would do, and what would help most.

The history says what did happen. Without one, the newest lessons stand in for it, each as it was
scored before it was learned.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spamfilter.config.owners import Owner, seen_by
from spamfilter.engine import Engine, Judged
from spamfilter.engine.hindsight import Hindsight, Verdicts
from spamfilter.engine.wording import counted
from spamfilter.evaluation import choices
from spamfilter.evaluation.choices import Effect
from spamfilter.evaluation.comparison import interval
from spamfilter.evaluation.labels import Labels
from spamfilter.verdict import Thresholds, by_thresholds

_DAYS = 30
_FEWEST = 10  # messages of each kind, to go by
_SURENESS = 2  # standard errors, at each end of a forecast
_NEW_KINDS = 0.4  # the share of later spam that may be unlike all lessons, and so be missed
_ENOUGH_GOOD, _ENOUGH_SPAM = 200, 300  # beyond these, one more lesson adds little
_UNTIDY = 0.01  # of the good lessons, that score as spam
Outcomes = Sequence[Sequence[str]]  # for each message, its verdict under each of the thresholds


class Lately(NamedTuple):
    days: int
    messages: int
    caught: int  # called spam, and not rescued
    missed: int  # not called spam, and then taught as spam
    rescued: int  # called spam, and then taught as good
    unsure: int


class Outlook(NamedTuple):
    lately: Lately | None
    forecast: tuple[float, float] | None  # the least and the most share of spam to expect caught
    thresholds: list[Effect]  # a lower one, the one in force, and a higher one
    advice: str
    better: Effect | None  # the threshold that it advises, if any

    def as_json(self) -> dict[str, object]:
        return {
            "lately": self.lately and self.lately._asdict(),
            "forecast": self.forecast,
            "thresholds": [each._asdict() for each in self.thresholds],
            "advice": self.advice,
        }


def of(engine: Engine, owner: Owner, status: Mapping[str, Any]) -> Outlook:
    """`status` is that of the owner's `Progress`."""
    progress, now = engine.progress(owner), engine.thresholds(owner)
    steps = [now._replace(spam_threshold=x) for x in choices.around(*now)]
    lately, ham, spam = _from_history(engine, owner, steps)
    is_history = min(len(ham), len(spam)) >= _FEWEST
    if not is_history:
        lines = [step.log_odds for step in steps]
        ham, spam = (
            [[by_thresholds(x, *y) for y in lines] for x in some] for some in progress.held_out()
        )
    can_judge = status["starter"] or not any(status["needs"].values())
    is_known = can_judge and min(len(ham), len(spam)) >= _FEWEST
    # The site's good mail does not stand in for that of a user who has taught only spam.
    lessons = status["messages"] if any(status["messages"].values()) else progress.lessons()
    effects = []
    for at, step in enumerate(steps if is_known else ()):
        caught, lost = ([x[at] for x in some].count("spam") for some in (spam, ham))
        effects.append(Effect(step.spam_threshold, step == now, caught, len(spam), lost, len(ham)))
    forecast, better, advice = None, None, ""
    if here := next((each for each in effects if each.is_in_force), None):
        forecast = None if is_history else _range(here)
        better = choices.better(effects) if is_history else None
        advice = choices.advice(engine.settings, owner, better) or _about_mistakes(here, is_history)
    return Outlook(lately, forecast, effects, advice or _about_lessons(lessons), better)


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


def _from_history(
    engine: Engine, owner: Owner, steps: list[Thresholds]
) -> tuple[Lately | None, Outcomes, Outcomes]:
    """With the outcomes of good mail and of spam. An uncorrected verdict counts as right."""
    days, mails = recent(engine, owner)
    if not mails:
        return None, [], []
    labels, counts = Labels(engine, owner, start_of(days)), Counter[tuple[str, bool]]()
    found: dict[bool, list[Verdicts]] = {False: [], True: []}
    for mail, by_score, verdicts in Hindsight(engine, owner, steps).of(mails):
        label = labels.of(mail.user, mail.identity)
        counts[mail.verdict, is_spam := (label or mail.verdict) == "spam"] += 1
        # What was said of a message could not have decided that very message.
        is_marked = label and labels.of(mail.user, mail.identity, is_weak_too=False)
        found[is_spam].append(by_score if is_marked else verdicts)
    missed = counts["ham", True] + counts["unsure", True]
    unsure = counts["unsure", False] + counts["unsure", True]
    lately = Lately(days, len(mails), counts["spam", True], missed, counts["spam", False], unsure)
    return lately, found[False], found[True]


def recent(engine: Engine, owner: Owner) -> tuple[int, list[Judged]]:
    """The days that are looked back on, and their mail."""
    days = min(engine.settings.history_days, _DAYS)
    return days, engine.history(seen_by(owner)).judged(start_of(days))


def start_of(days: int) -> float:
    return time.time() - days * 86_400


def _range(effect: Effect) -> tuple[float, float]:
    """Wilson's interval, widened below: the lessons of one week are more alike than later spam."""
    least, most = (x / effect.spam for x in interval(effect.caught, effect.spam, _SURENESS))
    return round(max(least, 0) * (1 - _NEW_KINDS), 2), round(most, 2)


def _about_mistakes(here: Effect, is_history: bool) -> str:
    if is_history and here.loses_too_much:
        return "teach more good mail of the kinds that you rescue, or allow their senders"
    if here.lost > max(1, _UNTIDY * here.ham):
        return "look for spam among the mail taught as good, and junk it; much of it scores so"
    return ""


def _about_lessons(lessons: dict[str, int]) -> str:
    spam = lessons.get("spam", 0)
    ham = sum(lessons.values()) - spam
    if ham < min(max(2 * spam, _ENOUGH_GOOD / 4), _ENOUGH_GOOD):
        return "teach more good mail, of every kind that you get"
    if spam < _ENOUGH_SPAM:
        return "teach more spam, recent spam above all"
    return "go on correcting its mistakes"
