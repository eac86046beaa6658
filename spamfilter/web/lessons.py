"""The page that lists lessons, and forgets those that are ticked."""

import re

from aiohttp import web

from spamfilter.config.owners import EVERYONE, SITE, Owner, seen_by
from spamfilter.engine import Choice, Engine, Listed
from spamfilter.sorting import locating
from spamfilter.web import access, rows, views
from spamfilter.web.journal import Journal
from spamfilter.web.marking import Marking
from spamfilter.web.views import Form, Values

_SHOWN = 200
_TICK = re.compile(r"((?:[0-9a-f]{2})+) (.*)")  # the identity, and the owner as it is stored
_ORIGINS = {
    "page": "Marked on this page",
    "told": "Told by train or a program",
    "sorted": "Sorted in a mailbox",
    "left": "Left in place",
}


class Lessons:
    def __init__(self, engine: Engine, journal: Journal, marks: Marking) -> None:
        self._engine = engine
        self._journal = journal
        self._marks = marks

    def routes(self) -> list[web.RouteDef]:
        listing = views.page("lessons.html", self._lessons)
        return [web.get("/lessons", listing), web.post("/lessons", views.form(self._forget))]

    def _lessons(self, request: web.Request) -> Values:
        engine, query = self._engine, request.query
        label, text = query.get("label", ""), query.get("q", "").strip()
        origin = views.choice(query, "origin", "", *_ORIGINS)
        owner = access.owner(request, engine, query.get("user", "").strip())
        overview, history = engine.overview(seen_by(owner)), engine.history(access.viewer(request))
        choice = Choice(label or None, until=views.number(request, "until", Choice().until))
        if origin:
            choice = choice._replace(origins=("told" if origin == "page" else origin,))
        if text:
            found = overview.search(choice, history.identities(text), text)
        else:
            found = overview.lessons(choice if origin else choice._replace(limit=_SHOWN + 1))
        marks = overview.marks()
        if not owner.is_site:
            marks |= engine.overview(SITE).marks()
            found += _of_the_administrator(engine, owner, choice, text)
            found.sort(key=lambda lesson: -lesson.taught)
        named = [(x, "page" if (x.owner, x.decided) in marks else x.origin) for x in found]
        named = [(lesson, how) for lesson, how in named if origin in ("", how)]
        shown = [lesson for lesson, _ in named[:_SHOWN]]
        mails = history.described([lesson.identity for lesson in shown])
        sought = [locating.Sought((owner or x.owner,), x.identity) for x in shown]
        places = locating.recall(engine, sought)
        return {
            "lessons": [
                (lesson, _ORIGINS[how], mails.get(lesson.identity), rows.where(there))
                for (lesson, how), there in zip(named, places, strict=False)
            ],
            "chosen": {"label": label, "origin": origin, "user": owner, "q": text},
            "labels": {"": "Any label"} | {x: x for x in [*overview.by_label(), label] if x},
            "origins": _ORIGINS,
            "older": named[_SHOWN:] and request.rel_url.update_query(until=repr(shown[-1].taught)),
        }

    def _forget(self, request: web.Request, form: Form) -> str | None:
        ticked, viewer = [], access.viewer(request)
        for identity, name in (tick.groups() for tick in map(_TICK.fullmatch, form) if tick):
            owner = Owner(name) if viewer is EVERYONE else access.owner(request, self._engine, name)
            ticked.append((owner, bytes.fromhex(identity)))
        self._journal.do(viewer, lambda: self._marks.forget(ticked, viewer))
        return None if "back" in form else "/lessons"


def _of_the_administrator(engine: Engine, user: Owner, choice: Choice, text: str) -> list[Listed]:
    """Those about a user's mail. The site's folders and categories are not the user's to see."""
    if "told" not in choice.origins:
        return []
    mine = engine.history(user).identities(text)
    told = engine.overview(SITE).lessons(choice._replace(label=None, origins=("told",)))
    found = (
        x._replace(label="spam" if x.label == "spam" else "ham") for x in told if x.identity in mine
    )
    return [lesson for lesson in found if choice.label in (None, lesson.label)]
