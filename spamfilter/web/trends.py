"""The figures and charts of "How it is doing"."""

import time
from collections import Counter
from datetime import date, timedelta
from typing import Any

from spamfilter.engine import Engine
from spamfilter.history.recent import History
from spamfilter.pages import charts
from spamfilter.verdict import log_odds

_VERDICTS = ("ham", "unsure", "spam")
_MOST_DAYS = 60
_WEEKS = 12
_WIDEST_SCORE = 15


def of(engine: Engine) -> dict[str, Any]:
    history, settings, today = History(engine), engine.settings, date.today()
    days = [today - timedelta(ago) for ago in range(min(settings.history_days, _MOST_DAYS))][::-1]
    counted = {(day, verdict): count for day, verdict, count in history.verdicts_by_day()}
    by_day = {kind: [counted.get((str(day), kind), 0) for day in days] for kind in _VERDICTS}

    weeks = [_monday(today) - timedelta(weeks=ago) for ago in range(_WEEKS)][::-1]
    times = engine.corrections(time.time() - _WEEKS * 7 * 86_400)
    corrections = Counter(_monday(date.fromtimestamp(seconds)) for seconds in times)
    by_week = {"corrections": [corrections[week] for week in weeks]}

    thresholds = log_odds(settings.ham_threshold), log_odds(settings.spam_threshold)
    scores = history.scores(_WIDEST_SCORE)
    meaning = "Lessons about mail that the filter got wrong, or was unsure of."
    return {
        "figures": [
            (f"Mail in {len(days)} days", sum(map(sum, by_day.values()))),
            ("Called spam", sum(by_day["spam"])),
            ("Unsure", sum(by_day["unsure"])),
            ("Lessons", sum(sum(n.values()) for n in engine.all_counts().values())),
        ],
        "charts": [
            charts.bars("Verdicts a day", "", [f"{day:%d %b}" for day in days], by_day),
            charts.score_spread("Spread of scores", scores, _VERDICTS, thresholds, _WIDEST_SCORE),
            charts.bars("Corrections a week", meaning, [f"{w:%d %b}" for w in weeks], by_week),
        ],
    }


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())
