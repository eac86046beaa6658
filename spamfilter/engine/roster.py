"""Who the users are, so that nothing is set for a name that no mail will ever have.

A user is known by a lesson, by mail in the history, by a mailbox, or by `users --add`. Where
Postfix keeps no list of mailboxes, a name that is like nobody's may be a new user's, and is taken.
"""

import time
from collections.abc import Iterable

from spamfilter.config.directory import Directory
from spamfilter.config.owners import EVERYONE, SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine.overview import ADDED, Overview
from spamfilter.engine.wording import listed
from spamfilter.store import notes
from spamfilter.store.store import Store

_FOR_ALL = ("everyone", "everybody", "all", "site", "the site", "*")
_NEAR_NAME, _NEAR_DOMAIN = 0.66, 0.85  # as difflib counts; two letters of three may be swapped


class Roster:
    def __init__(self, store: Store, settings: Settings, directory: Directory) -> None:
        self._store = store
        self._settings = settings
        self._directory = directory

    def add(self, owner: Owner) -> bool:
        return bool(self._store.note([notes.Note(owner, ADDED, "", time.time())]))

    def is_known(self, name: str, owner: Owner, seen: Iterable[Owner] = ()) -> bool:
        """`owner` is whom `name` was taken for, and `seen` has those with mail in the history."""
        local = self._store.local
        if local.has_rows(owner) or notes.find(local, [owner], [ADDED]) or owner in seen:
            return True
        return bool(self._directory.has_mailbox(name)) or owner in self._directory.listed()

    def doubt(self, name: str, owner: Owner, seen: Iterable[Owner] = ()) -> str | None:
        """Why no mail may ever be this owner's, and whom the name may stand for."""
        reached, seen = [*self._directory.recipients([name])], {*seen}
        has_lessons = self._store.local.has_rows(owner) and len(reached) == 1
        if owner not in reached and SITE not in reached and not has_lessons:
            whose = listed(sorted(map(str, reached))[:10])
            return f"{name} is an alias, and its mail is for {whose}; name one person"
        if self.is_known(name, owner, seen):
            return None
        if owner.partition("@")[0] in _FOR_ALL or name in _FOR_ALL:
            return f"there is no user {name}; what is for everyone is the site's, so name no user"
        others = Overview(self._store, EVERYONE).users() | self._directory.listed() | seen
        is_set_up, others = owner in others, others - {SITE, owner}
        near = _near(owner, others)
        if self._could_be_new(name, owner, others) and (is_set_up or not near):
            return None
        near = near or _close(owner, others, 3, 0)
        nearest = f" (the nearest: {', '.join(near)})" if near else ""
        return f"there is no user {name}{nearest}; `spamfilter users --add NAME` makes a new one"

    def _could_be_new(self, name: str, owner: Owner, others: set[Owner]) -> bool:
        if self._directory.has_mailbox(name) is False or any(x in owner for x in " ,;<>"):
            return False
        settings = self._settings
        if "@" in owner:
            return not owner.startswith("@")
        is_by_address = settings.listen or settings.lmtp or settings.milter
        return settings.has_bare_users or not (is_by_address or any("@" in x for x in others))


def _close(name: str, names: Iterable[str], most: int, least: float) -> list[str]:
    from difflib import get_close_matches  # slow to import, and `check` never needs it

    return get_close_matches(name, names, most, least)


def _near(owner: str, others: set[Owner]) -> list[str]:
    """The users whose names differ from this one by a slip, or only in the domain."""
    local, _, domain = owner.partition("@")
    parts = {other: other.partition("@")[::2] for other in others}
    domains = {each for _, each in parts.values()}
    alike = _close(local, {name for name, _ in parts.values()}, 10, _NEAR_NAME)
    slips = [] if domain in domains else _close(domain, domains, 3, _NEAR_DOMAIN)
    found = [
        other
        for other, (name, its_domain) in parts.items()
        if name == local or its_domain in slips or (name in alike and its_domain in ("", domain))
    ]
    return _close(owner, found, 3, 0)
