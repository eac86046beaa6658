"""The list of recent mail, one message's page, and the buttons of a row and of the notice."""

from itertools import islice
from urllib.parse import urlencode

from aiohttp import web

from spamfilter.engine import Details, Engine, Search, wording
from spamfilter.engine.senders import patterns
from spamfilter.engine.wording import checks, evidence, why
from spamfilter.web import access, marking, rules, views
from spamfilter.web.access import viewer
from spamfilter.web.journal import Journal, whose
from spamfilter.web.rows import Rows
from spamfilter.web.views import Form, Values

_PAGE = 50
_DOUBTFUL = 6
_SHOWN_EVIDENCE = 12
_MESSAGE = r"/mail/{id:[0-9]{1,18}}"


class Review:
    def __init__(
        self, engine: Engine, journal: Journal, marks: marking.Marking, rows: Rows
    ) -> None:
        self._engine = engine
        self._journal = journal
        self._marks = marks
        self._rows = rows

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", views.page("mail.html", self._mail)),
            web.get(_MESSAGE, views.page("message.html", self._message)),
            web.post(_MESSAGE, views.form(self._act)),
            web.post("/notice", views.form(self._answer)),
        ]

    def _mail(self, request: web.Request) -> Values:
        engine, text = self._engine, request.query.get("q", "").strip()
        verdict, before = request.query.get("verdict", ""), int(views.number(request, "before", 0))
        history, search = engine.history(viewer(request)), Search(text, "", verdict, before, _PAGE)
        found = history.recent(search._replace(limit=_PAGE + 1))
        doubtful = [] if text or verdict or before else history.doubtful(1_000)
        untaught = islice((x for x in doubtful if not marking.taught(engine, x)), _DOUBTFUL)
        older = {"q": text, "verdict": verdict, "before": found[-2].id} if found[_PAGE:] else None
        status = engine.progress(access.owner(request, engine)).status()
        return {
            **self._rows.of(request, recent=found[:_PAGE], doubtful=[*untaught]),
            "search": search,
            "older": older and f"/?{urlencode(older)}",
            "meanwhile": wording.while_learning(status),
        }

    def _message(self, request: web.Request) -> Values:
        mail, weights, _, findings = self._find(request, request.query.get("message"))
        sender = mail.sender, mail.address, mail.rule
        return {
            **self._rows.of(request, own=[mail]),
            "scorer": mail.model is not None and whose(mail.model, viewer(request)),
            "sentence": why.sentence(mail.verdict, mail.reason, weights, *sender),
            "checks": checks.sentences(findings),
            "terms": evidence.terms(weights.terms, mail.score),
            "evidence": evidence.rows(weights.evidence, mail.score, _SHOWN_EVIDENCE),
        }

    def _act(self, request: web.Request, form: Form) -> None:
        (mail, _, lesson, _), user = self._find(request, form.get("message")), viewer(request)
        if "undo" in form:
            self._answer(request, form)
        elif "rule" in form:
            action, address = views.choice(form, "rule", "allow", "block"), mail.address
            rule = mail.owner, patterns.of_address(address), action
            self._journal.do(user, lambda: rules.change(self._engine, *rule, user, mail))
        else:
            label = views.choice(form, "label", "spam", "ham")
            self._journal.do(user, lambda: self._marks.mark(mail, lesson, label, user))

    def _answer(self, request: web.Request, form: Form) -> None:
        if "accept" in form:
            self._journal.accept(viewer(request), form["accept"])
        elif "close" in form:
            self._journal.close(viewer(request))
        elif "reopen" in form:
            self._journal.reopen(viewer(request))
        else:
            self._journal.undo(viewer(request), form.get("undo", ""))

    def _find(self, request: web.Request, name: str | None) -> Details:
        """Find a history row. Its number may have been reused, so `name` is checked too."""
        found = self._engine.history(viewer(request)).one(int(request.match_info["id"]))
        if not found or name not in (None, found.entry.name):
            gone = "That message is no longer in the history"
            # A user gets one answer for both, so as not to learn what mail others have.
            other = f", or is not yours. {access.FOR_ANOTHER}" if access.user(request) else "."
            raise web.HTTPNotFound(text=gone + other)
        return found
