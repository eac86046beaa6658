"""The list of recent mail, one message's page, and their buttons."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web

from spamfilter import wording
from spamfilter.engine import Lesson, patterns
from spamfilter.errors import UsageError
from spamfilter.history.recent import Entry, History, Search
from spamfilter.owners import Scope
from spamfilter.service import Service
from spamfilter.verdict import Explanation
from spamfilter.web import access, marking, views
from spamfilter.web.access import viewer
from spamfilter.web.views import Form, Values

_PAGE = 50
_DOUBTFUL = 6
_SHOWN_EVIDENCE = 12


class Row(NamedTuple):
    mail: Entry
    fate: str
    taught: str  # "spam", "ham" or nothing
    lesson: str  # in words
    learner: str  # whose model its buttons teach


class Review:
    def __init__(self, service: Service) -> None:
        self._engine = service.engine
        self._marking = marking.Marking(service.engine)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", views.page("mail.html", self._mail)),
            web.get(r"/mail/{id:\d+}", views.page("message.html", self._message)),
            web.post(r"/mail/{id:\d+}", views.form(self._act)),
        ]

    def _mail(self, request: web.Request) -> Values:
        text, verdict = request.query.get("q", "").strip(), request.query.get("verdict", "")
        before, user = int(request.query.get("before", 0)), viewer(request)
        history, search = History(self._engine, user), Search(text, "", verdict, before, _PAGE + 1)
        found = history.recent(search)
        doubtful = [] if text or verdict or before else history.doubtful(1_000)
        status = self._engine.judging(access.owner(request, self._engine)).status()
        untaught = (row for row in self._rows(doubtful, user) if not row.taught)
        older = {"q": text, "verdict": verdict, "before": found[-2].id} if found[_PAGE:] else None
        return {
            **self._notice(request),
            "search": search,
            "recent": list(self._rows(found[:_PAGE], user)),
            "doubtful": list(islice(untaught, _DOUBTFUL)),
            "older": older and f"/?{urlencode(older)}",
            "meanwhile": wording.standing_in(status),
        }

    def _message(self, request: web.Request) -> Values:
        mail, (terms, evidence), _ = self._find(request)
        return {
            **self._notice(request),
            "row": next(self._rows([mail], viewer(request))),
            "scorer": mail.model is not None and marking.whose(mail.model, viewer(request)),
            "sentence": wording.sentence(mail.verdict, mail.reason, evidence),
            "terms": wording.terms(terms, mail.score),
            "evidence": wording.rows(evidence, mail.score, _SHOWN_EVIDENCE),
        }

    def _act(self, request: web.Request, form: Form) -> str:
        (mail, _, lesson), user = self._find(request), viewer(request)
        if "undo" in form:
            key = self._marking.undo(form["undo"], user)
        elif form.get("rule") in ("allow", "block"):
            key = self._marking.tell(
                marking.Notice(user, mail, self._rule(mail, form["rule"], user))
            )
        elif form.get("label") in ("spam", "ham"):
            key = self._marking.mark(mail, lesson, form["label"], user)
        else:
            raise UsageError("choose Spam or Ham")
        back = urlsplit(form.get("back", "/"))
        path = f"/mail/{mail.id}" if back.path.startswith("/mail/") else "/"
        return f"{path}?{urlencode([*parse_qsl(back.query), ('done', key)])}"

    def _rule(self, mail: Entry, action: str, user: Scope) -> str:
        rules, address = self._engine.rules(mail.owner), patterns.of_address(mail.address)
        _, caveats = rules.set_sender(address, action)
        whose, shown = marking.whose(mail.owner, user), patterns.shown(address)
        done = f"From now on {whose} rules {action} {shown}. Rules lists them."
        return " ".join([done, *caveats])

    def _notice(self, request: web.Request) -> Values:
        kept = {name: value for name, value in request.query.items() if name != "done"}
        key = request.query.get("done", "")
        done = self._marking.notice(key, viewer(request))
        return {"back": f"{request.path}?{urlencode(kept)}", "done": done, "key": key}

    def _find(self, request: web.Request) -> tuple[Entry, Explanation, Lesson]:
        if found := History(self._engine, viewer(request)).one(int(request.match_info["id"])):
            return found
        raise web.HTTPNotFound(text="That message is no longer in the history.")

    def _rows(self, mails: list[Entry], user: Scope) -> Iterator[Row]:
        for mail, fate in zip(mails, marking.fates(self._engine, mails), strict=True):
            kind = lesson = ""
            if taught := self._marking.taught(mail):
                kind = "spam" if taught.label == "spam" else "ham"
                lesson = f"{taught.label} in {marking.whose(taught.owner, user)} model"
            learner = marking.whose(self._marking.learner(mail, user), user)
            yield Row(mail, fate, kind, lesson, learner)
