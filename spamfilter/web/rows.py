"""A message as a row of a list: where it is now, what was learned of it, and who decided."""

from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import web

from spamfilter.engine import Entry, Whereabouts
from spamfilter.engine.wording import listed
from spamfilter.engine.wording.why import by_rule
from spamfilter.sorting.locating import Locator, Sought, name_of
from spamfilter.web import access, marking, views
from spamfilter.web.journal import whose

# What happened to a message on arrival. This is shown where we cannot see its folders.
_ON_ARRIVAL = {
    "moved": "Was filed in Junk",
    "junked": "Was found in Junk",
    "rescued": "Was moved to the inbox",
    "filed": "Was filed in a folder",
    "left": "Was left in the inbox",
    "would move": "Was left in the inbox",
    "refused": "Refused, and not delivered",
    "deferred": "Deferred, and not yet delivered",
    "scored": "Scored for the mail program",
}
_REASONS = {
    "exempt": "exempt",
    "gtube": "a test",
    "blocked": "blocked by a rule",
    "allowed": "allowed by a rule",
    "reply": "a reply",
    "bounce": "a bounce",
    "forged": "a forged sender",
    "corrected": "a near copy of marked mail",
    "shared": "one stamp for several people",
    "error": "could not be judged",
}


class Row(NamedTuple):
    mail: Entry
    facts: list[str]  # the first says where the message is
    taught: str  # "spam", "ham" or nothing
    learner: str  # whose model its buttons teach
    rule: str  # "allow", "block" or nothing, for its sender from now on


class Rows:
    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._engine = locator.engine

    def of(self, request: web.Request, **lists: Sequence[Entry]) -> dict[str, list[Row]]:
        """The rows for each list. The extra list `touched` has the message in the notice."""
        notice = request.app[views.JOURNAL].notice(access.viewer(request))
        lists["touched"] = [notice.latest.mail] if notice and notice.latest.mail else []
        mails = [*dict.fromkeys(mail for some in lists.values() for mail in some)]
        places = self._locator.locate([Sought.of(self._engine, mail) for mail in mails])
        rows = {x: self._row(request, x, found) for x, found in zip(mails, places, strict=True)}
        return {name: [rows[mail] for mail in some] for name, some in lists.items()}

    def _row(self, request: web.Request, mail: Entry, places: list[Whereabouts]) -> Row:
        engine, viewer = self._engine, access.viewer(request)
        on_arrival = _ON_ARRIVAL.get(mail.outcome, "Was delivered" if mail.place else "Passed on")
        is_delivered = mail.outcome not in ("refused", "deferred")  # else any copy is from a retry
        facts, kind = [(is_delivered and where(places)) or on_arrival], ""
        if mail.place.startswith("imap:") and len(engine.settings.all_accounts()) > 1:
            facts.append(f"account {mail.place.removeprefix('imap:')}")
        if taught := marking.taught(engine, mail):
            kind = "spam" if taught.label == "spam" else "ham"
            facts.append(f"{taught.label} in {whose(taught.owner, viewer)} model")
        if mail.outcome == "junked":
            facts.append("junked by another filter")
        if mail.reason in _REASONS:
            facts.append(by_rule(mail.reason, mail.rule) if mail.rule else _REASONS[mail.reason])
        facts += [f"for {mail.owner}"] if mail.owner and mail.owner != viewer else []
        rule = engine.rules(mail.owner).deciding(mail.address) if mail.address else None
        learner = whose(marking.learner(engine, mail, viewer), viewer)
        return Row(mail, facts, kind, learner, rule.action if rule else "")


def where(places: list[Whereabouts]) -> str:
    """Where the message is, in words, or "" if that is not known."""
    if names := sorted({name_of(each.folder, each.role) for each in places if each.is_there}):
        return f"In {listed(names)}"
    return "Deleted, or in another folder" if places else ""
