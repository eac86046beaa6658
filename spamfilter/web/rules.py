"""The page of rules for senders and of thresholds, and changing a rule from any page."""

from contextlib import suppress
from urllib.parse import urlencode

from aiohttp import web

from spamfilter.config.owners import SITE, Owner, Scope, seen_by
from spamfilter.config.settings import THRESHOLDS
from spamfilter.engine import Engine, Entry
from spamfilter.engine.senders import patterns
from spamfilter.errors import UsageError
from spamfilter.mail.people import without_detail
from spamfilter.web import access, thresholds, views
from spamfilter.web.journal import Done, Journal, whose
from spamfilter.web.views import Form, Values

_SHOWN = 500


class RulesPage:
    def __init__(self, engine: Engine, journal: Journal) -> None:
        self._engine = engine
        self._journal = journal

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/rules", views.page("rules.html", self._rules)),
            web.post("/rules", views.form(self._set_rule)),
            web.post("/thresholds", views.form(self._set_thresholds)),
        ]

    def _rules(self, request: web.Request) -> Values:
        """The rules to list. The site's rules apply to a user too, unless their own override."""
        engine, text = self._engine, request.query.get("q", "").strip().casefold()
        owner = access.owner(request, engine, request.query.get("user", "").strip())
        listed = engine.overview(seen_by(owner)).rules()
        listed += [] if owner.is_site else engine.overview(SITE).rules()
        covering = _covering(text)
        found = [x for x in listed if text in x.pattern or text in x.shown or x.pattern in covering]
        found.sort(key=lambda rule: rule.pattern not in covering)
        deciding = engine.rules(owner).deciding
        return {
            "user": owner,
            "text": text,
            "sender": request.query.get("sender", ""),
            "rules": [
                (x, bool(owner) and x.owner.is_site and (deciding(x.pattern) or x).owner == owner)
                for x in found[:_SHOWN]
            ],
            "more": len(found[_SHOWN:]),
            **thresholds.shown(engine, owner, request.query),
        }

    def _set_rule(self, request: web.Request, form: Form) -> str | None:
        engine, viewer = self._engine, access.viewer(request)
        owner = access.owner(request, engine, form.get("user", "").strip())
        chosen = views.choice(form, "rule", "allow", "block", "remove", "ask")
        if chosen == "ask":
            return self._ask(owner, patterns.pattern_of(form.get("sender", "")), viewer)
        action = None if chosen == "remove" else chosen
        if action:
            access.demand_user(request, engine, form.get("user", "").strip())
        pattern = engine.rules(owner).pattern(form.get("sender", ""), action)
        self._journal.do(viewer, lambda: change(engine, owner, pattern, action, viewer))
        return f"/rules?{urlencode({'user': owner})}" if action or "back" not in form else None

    def _ask(self, owner: Owner, pattern: str, viewer: Scope) -> str:
        """Enter names no action. To guess one might let a pest in, or junk a friend."""
        shown, rule = patterns.shown(pattern), self._engine.rules(owner).deciding(pattern)
        now = f"No rule covers {shown} yet."
        if rule:
            now = f"So far {whose(rule.owner, viewer)} rules {rule.action} {rule.shown}."
        self._journal.do(viewer, lambda: Done(f"{now} Press Allow or Block."))
        return f"/rules?{urlencode({'user': owner, 'sender': shown})}"

    def _set_thresholds(self, request: web.Request, form: Form) -> str:
        engine, viewer = self._engine, access.viewer(request)
        owner = access.owner(request, engine, form.get("user", "").strip())
        typed = {name: form.get(name, "") for name in THRESHOLDS}
        values, faults = thresholds.read(engine, typed)
        if values:
            access.demand_user(request, engine, form.get("user", "").strip())
        refused = Done(" ".join(["Not saved.", *faults.values()]))
        self._journal.do(
            viewer, lambda: refused if faults else thresholds.save(engine, owner, values, viewer)
        )
        return f"/rules?{urlencode({'user': owner} | (typed if faults else {}))}"


def _covering(text: str) -> list[str]:
    """The patterns of the rules that would cover what was searched for."""
    with suppress(UsageError):
        return patterns.matching(patterns.pattern_of(text))
    return []


def change(
    engine: Engine,
    owner: Owner,
    pattern: str,
    action: str | None,
    viewer: Scope,
    mail: Entry | None = None,
) -> Done:
    """Set or remove a rule. A block drops `+detail`, which a sender can change at will."""
    rules, wanted = engine.rules(owner), {pattern: action}
    if action == "block" and not pattern.startswith(patterns.LIST):
        wanted = {pattern: None}  # remove any rule with the detail, since it would take priority
        wanted[pattern := without_detail(pattern)] = action
    before = {each: rules.action(each) for each in wanted}
    theirs, shown = f"{whose(owner, viewer)} rules", patterns.shown(pattern)
    if not rules.set_senders(wanted.items()):
        said = f"already {action} {shown}" if action else f"have none for {shown}"
        return Done(f"Nothing was changed: {theirs} {said}.", mail)

    def undo() -> str:
        if any(rules.action(each) != value for each, value in wanted.items()):
            return f"Not undone, since the rule for {shown} has been changed again."
        rules.restore(before)
        said = f"{before[pattern]} {shown} again" if before[pattern] else f"have none for {shown}"
        return f"Undone: {theirs} {said}."

    said = (
        f"From now on {theirs} {action} {shown}." if action else f"Removed {shown} from {theirs}."
    )
    caveats = rules.caveats.of({pattern: action})
    caveats += [] if mail else rules.caveats.unknown({pattern: action})
    return Done(" ".join([said, *caveats]), mail, undo)
