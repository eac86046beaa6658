"""The figures and charts of "How it is doing", and the comparison of a trial."""

import time
from collections import Counter
from datetime import date, timedelta

from aiohttp import web

from spamfilter.config.owners import SITE, Owner, Scope, only
from spamfilter.engine import Engine, wording
from spamfilter.evaluation import comparison, outlook
from spamfilter.web import access, charts, views
from spamfilter.web.access import viewer
from spamfilter.web.rows import Rows

_VERDICTS = ("ham", "unsure", "spam")
_MOST_DAYS = 60
_DISAGREEMENTS = 100
_WEEKS = 12
_WIDEST_SCORE = 15


class Trends:
    def __init__(self, engine: Engine, rows: Rows) -> None:
        self._engine = engine
        self._rows = rows

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/trends", views.page("trends.html", self._trends)),
            web.get("/trial", views.page("trial.html", self._trial)),
        ]

    def _trends(self, request: web.Request) -> views.Values:
        return _of(self._engine, viewer(request), access.owner(request, self._engine))

    def _trial(self, request: web.Request) -> views.Values:
        found = comparison.of_history(self._engine, only(viewer(request)) or SITE)
        pairs = sorted(found.disagreements, key=lambda pair: pair.is_spam is not None)
        verdicts = {True: "spam", False: "not spam"}
        said = {x.mail: f"The old filter said {verdicts[x.theirs]}" for x in pairs if x.mail}
        rows = self._rows.of(request, disputed=[*said][:_DISAGREEMENTS])
        return {"found": found, "said": said, **rows}


def _of(engine: Engine, scope: Scope, owner: Owner) -> views.Values:
    history, settings, today = engine.history(scope), engine.settings, date.today()
    days = [today - timedelta(ago) for ago in range(min(settings.history_days, _MOST_DAYS))][::-1]
    counted = {(day, verdict): count for day, verdict, count in history.verdicts_by_day()}
    by_day = {kind: [counted.get((str(day), kind), 0) for day in days] for kind in _VERDICTS}

    weeks = [_monday(today) - timedelta(weeks=ago) for ago in range(_WEEKS)][::-1]
    times = engine.overview(scope).corrections(time.time() - _WEEKS * 7 * 86_400)
    corrections = Counter(_monday(date.fromtimestamp(seconds)) for seconds in times)
    by_week = {"corrected": [corrections[week] for week in weeks]}

    thresholds = engine.thresholds(owner)[::-1]
    found = outlook.of(engine, owner, engine.progress(owner).status())
    scores = history.scores(_WIDEST_SCORE)
    meaning = "Lessons about mail that the filter got wrong, or was unsure of."
    return {
        "outlook": "; expect ".join(outlook.in_words(found).values()),
        "advice": found.advice,
        "better": found.better,
        "figures": [
            (f"Mail in {wording.counted(len(days), 'day')}", sum(map(sum, by_day.values()))),
            ("Called spam", sum(by_day["spam"])),
            ("Unsure", sum(by_day["unsure"])),
            ("Lessons", sum(engine.overview(scope).by_label().values())),
        ],
        "charts": [
            charts.bars("Verdicts a day", "", [f"{day:%d %b}" for day in days], by_day),
            charts.score_spread("Spread of scores", scores, _VERDICTS, thresholds, _WIDEST_SCORE),
            charts.bars("Corrections a week", meaning, [f"{w:%d %b}" for w in weeks], by_week),
        ],
    }


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())
