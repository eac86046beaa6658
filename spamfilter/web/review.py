"""The pages for people. They read the history and the ledger in threads."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from spamfilter import pages
from spamfilter.engine import Lesson, check_label
from spamfilter.errors import UsageError
from spamfilter.history.recent import Entry, History, Search
from spamfilter.mailboxes import reading
from spamfilter.service import Service
from spamfilter.web import trends, why

_PAGE = 50
_DOUBTFUL = 6
_NOTICE_FIELDS = ("taught", "was")


class Review:
    def __init__(self, service: Service) -> None:
        self._engine = service.engine
        self._history = History(service.engine)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", _page("mail.html", self._mail)),
            web.get(r"/mail/{id:\d+}", _page("message.html", self._message)),
            web.post(r"/mail/{id:\d+}", self._teach),
            web.get("/why", _page("why.html", lambda _: {"why": None})),
            web.post("/why", self._explain),
            web.get("/trends", _page("trends.html", lambda _: trends.of(self._engine))),
        ]

    def _mail(self, request: web.Request) -> dict[str, Any]:
        text, verdict = request.query.get("q", "").strip(), request.query.get("verdict", "")
        before = int(request.query.get("before", 0))
        search = Search(text, verdict=verdict, before=before, limit=_PAGE + 1)
        found = self._history.recent(search)
        doubtful = [] if text or verdict or before else self._history.doubtful(1_000)
        untaught = ((mail, label) for mail, label in self._with_labels(doubtful) if not label)
        older = {"q": text, "verdict": verdict, "before": found[-2].id} if found[_PAGE:] else None
        return {
            **self._notice(request),
            "search": search,
            "recent": list(self._with_labels(found[:_PAGE])),
            "doubtful": list(islice(untaught, _DOUBTFUL)),
            "older": older and f"/?{urlencode(older)}",
            "needs": self._engine.status()["needs"],
        }

    def _message(self, request: web.Request) -> dict[str, Any]:
        mail, evidence, _ = self._find(request.match_info["id"])
        taught = self._label_of(mail)
        return {**self._notice(request), "mail": mail, "evidence": evidence, "taught": taught}

    async def _teach(self, request: web.Request) -> web.Response:
        form = {name: str(value) for name, value in (await request.post()).items()}
        place = await asyncio.to_thread(self._apply, request.match_info["id"], form)
        return web.Response(status=303, headers={"Location": place})

    def _apply(self, number: str, form: Mapping[str, str]) -> str:
        """Returns where to go next. Undoing teaches the label from before, or forgets."""
        mail, _, lesson = self._find(number)
        before, label = self._label_of(mail), form.get("label", "")
        if label not in ("spam", "ham") and "undo" not in form:
            raise UsageError("choose Spam or Ham")
        lesson = lesson._replace(owner=self._learner(mail), decided=time.time())
        if label:
            corrects = int(mail.verdict != ("spam" if label == "spam" else "ham"))
            lesson = lesson._replace(label=check_label(label), corrects=corrects)
        self._engine.record([lesson if label else lesson._replace(features=b"")])
        back = urlsplit(form.get("back", "/"))
        query = parse_qsl(back.query)
        query += [] if "undo" in form else [("taught", str(mail.id)), ("was", before or "")]
        path = f"/mail/{mail.id}" if back.path.startswith("/mail/") else "/"
        return f"{path}?{urlencode(query)}".rstrip("?")

    async def _explain(self, request: web.Request) -> web.Response:
        form = await request.post()
        upload = form.get("file")
        if isinstance(upload, web.FileField):
            with upload.file:
                raw = upload.file.read()
        else:
            raw = str(form.get("text", "")).encode(errors="replace").lstrip()
        if not raw:
            raise UsageError("There was nothing to explain; paste a message or choose a file.")
        found = await asyncio.to_thread(lambda: why.of(self._engine, reading.unpack(raw)))
        return _html("why.html", request, {"why": found})

    def _notice(self, request: web.Request) -> dict[str, Any]:
        kept = {name: value for name, value in request.query.items() if name not in _NOTICE_FIELDS}
        found = (
            self._history.one(int(request.query["taught"])) if "taught" in request.query else None
        )
        done = None
        if found and (label := self._label_of(found[0])):
            done = {"mail": found[0], "label": label, "before": request.query.get("was", "")}
        return {"back": f"{request.path}?{urlencode(kept)}", "done": done}

    def _find(self, number: str) -> tuple[Entry, list[tuple[str, float]], Lesson]:
        if found := self._history.one(int(number)):
            return found
        raise web.HTTPNotFound(text="That message is no longer in the history.")

    def _learner(self, mail: Entry) -> str:
        """Whose model scored it: the site's, unless its recipient has lessons of their own."""
        has_own = mail.owner and self._engine.has_model(mail.owner)
        return mail.owner if has_own else self._engine.owner(None)

    def _label_of(self, mail: Entry) -> str | None:
        known = self._engine.known(self._learner(mail), mail.identity)
        return known.label if known else None

    def _with_labels(self, rows: Iterable[Entry]) -> Iterator[tuple[Entry, str | None]]:
        return ((mail, self._label_of(mail)) for mail in rows)


def _page(template: str, values: Callable[[web.Request], dict[str, Any]]) -> Handler:
    async def show(request: web.Request) -> web.Response:
        return _html(template, request, await asyncio.to_thread(values, request))

    return show


def _html(template: str, request: web.Request, values: dict[str, Any]) -> web.Response:
    text = pages.render(template, here=request.path, **values)
    return web.Response(text=text, content_type="text/html")
