"""The page that lists lessons, and forgets those that are ticked."""

import time

from aiohttp import web

from spamfilter.engine import Choice, Lesson
from spamfilter.history.recent import History
from spamfilter.owners import EVERYONE, Owner, seen_by
from spamfilter.service import Service
from spamfilter.web import access, views
from spamfilter.web.views import Form, Values

_SHOWN = 200
_ORIGINS = {"told": "Told", "sorted": "Moved or marked", "left": "Left in place"}


class Lessons:
    def __init__(self, service: Service) -> None:
        self._engine = service.engine

    def routes(self) -> list[web.RouteDef]:
        listing = views.page("lessons.html", self._lessons)
        return [web.get("/lessons", listing), web.post("/lessons", views.form(self._forget))]

    def _lessons(self, request: web.Request) -> Values:
        label, origin = request.query.get("label", ""), request.query.get("origin", "")
        owner = access.owner(request, self._engine, request.query.get("user", "").strip())
        choice = Choice(label or None, (origin,) if origin else (*_ORIGINS,))
        overview = self._engine.overview(seen_by(owner))
        until = float(request.query.get("until", choice.until))
        found = overview.lessons(choice._replace(until=until, limit=_SHOWN))
        rows = History(self._engine, access.viewer(request)).about(x.identity for x in found)
        older = len(found) == _SHOWN and request.rel_url.update_query(until=repr(found[-1].taught))
        return {
            "lessons": [(lesson, rows.get(lesson.identity)) for lesson in found],
            "chosen": {"label": label, "origin": origin, "user": owner},
            "origins": _ORIGINS,
            "older": older,
            "forgot": int(request.query.get("forgot", -1)),
        }

    def _forget(self, request: web.Request, form: Form) -> str:
        """Each tick is named `IDENTITY OWNER`, with the owner as it is stored."""
        lessons, viewer = [], access.viewer(request)
        for identity, _, name in (tick.partition(" ") for tick in form):
            owner = Owner(name) if viewer is EVERYONE else access.owner(request, self._engine, name)
            lessons.append(Lesson(owner, bytes.fromhex(identity), None, None, "told", time.time()))
        known = [x for x in lessons if self._engine.teaching(x.owner).known(x.identity)]
        with self._engine.admin.batch() as batch:
            return f"/lessons?forgot={batch.record(known).count('forgotten')}"
