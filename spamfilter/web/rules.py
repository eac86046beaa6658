"""The page of rules for senders, and of a user's own thresholds."""

from urllib.parse import urlencode

from aiohttp import web

from spamfilter.owners import seen_by
from spamfilter.service import Service
from spamfilter.web import access, views
from spamfilter.web.views import Form, Values

_SHOWN = 500


class Rules:
    def __init__(self, service: Service) -> None:
        self._engine = service.engine

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/rules", views.page("rules.html", self._rules)),
            web.post("/rules", views.form(self._set_rule)),
            web.post("/thresholds", views.form(self._set_thresholds)),
        ]

    def _rules(self, request: web.Request) -> Values:
        engine, text = self._engine, request.query.get("q", "").strip().casefold()
        owner = access.owner(request, engine, request.query.get("user"))
        listed = engine.overview(seen_by(owner)).rules()
        rules = [rule for rule in listed if text in rule.pattern or text in rule.shown]
        latest, caveats = (owner, request.query.get("saved")), engine.rules(owner).caveats
        saved = {rule.pattern: rule.action for rule in listed if rule[:2] == latest}
        return {
            "user": owner,
            "text": text,
            "rules": rules[:_SHOWN],
            "more": len(rules[_SHOWN:]),
            "own": engine.rules(owner).thresholds(),
            "site": {x: getattr(engine.settings, x) for x in ("spam_threshold", "ham_threshold")},
            "is_saved": "saved" in request.query,
            "caveats": caveats.of(saved) + caveats.unknown(saved),
        }

    def _set_rule(self, request: web.Request, form: Form) -> str:
        owner = access.owner(request, self._engine, form.get("user", "").strip())
        action = {"allow": "allow", "block": "block", "remove": None}[form["rule"]]
        rules = self._engine.rules(owner)
        pattern = rules.pattern(form["sender"], action)
        rules.set_senders([(pattern, action)])
        return (
            f"/rules?{urlencode({'saved': pattern, 'user': owner})}" if action else "/rules?saved"
        )

    def _set_thresholds(self, request: web.Request, form: Form) -> str:
        owner = access.owner(request, self._engine, form.get("user"))
        given = (form.get(f"{kind}_threshold", "").strip() for kind in ("spam", "ham"))
        spam, ham = (float(text.replace(",", ".")) if text else None for text in given)
        self._engine.rules(owner).set_thresholds(spam, ham)
        return f"/rules?saved&{urlencode({'user': owner})}"
