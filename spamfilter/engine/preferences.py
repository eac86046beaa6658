"""What people set outright, and the ledger keeps: rules, personal thresholds and users' links."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from spamfilter.errors import UsageError
from spamfilter.mail import people
from spamfilter.store import notes
from spamfilter.store.notes import Note
from spamfilter.store.store import Store

_PATTERN = re.compile(r"[^\s@<>*?,;\"]{0,128}@(?:[a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}")


class Rule(NamedTuple):
    owner: str
    pattern: str
    action: str  # "allow" or "block"


def pattern_of(text: str) -> str:
    """An address or `@domain`, in the spelling that is stored."""
    inner = re.fullmatch(r"[^<>]*<([^<>]*)>\s*", text)
    pattern = people.canonical((inner[1] if inner else text).strip().removeprefix("*"))
    if not (_PATTERN.fullmatch(pattern) and pattern.isprintable()):
        raise UsageError(f"{text[:80]!r} is no address; give ada@example.org or @example.org")
    return pattern


class Preferences:
    def __init__(self, store: Store) -> None:
        self._store = store

    def rules(self, owner: str | None) -> list[Rule]:
        """The owner's, or everyone's."""
        found = notes.starting(self._store.local, "rule:", owner)
        return sorted(Rule(x.owner, x.key.removeprefix("rule:"), x.value or "") for x in found)

    def set_rules(self, owner: str, actions: Iterable[tuple[str, str | None]]) -> int:
        """An action of None removes the rule. Returns how many changed."""
        return self._set(owner, {f"rule:{pattern_of(text)}": action for text, action in actions})

    def thresholds(self, owner: str) -> dict[str, float]:
        found = notes.starting(self._store.local, "threshold:", owner)
        return {f"{x.key.partition(':')[2]}_threshold": float(x.value or 0) for x in found}

    def set_thresholds(self, owner: str, spam: float | None, ham: float | None) -> None:
        """None returns to the setting's."""
        values = {"spam": spam, "ham": ham}
        if not all(value is None or 0 < value < 1 for value in values.values()):
            raise UsageError("a threshold is a probability between 0 and 1, such as 0.97")
        if (ham or 0) > (spam or 1):
            raise UsageError("the ham threshold is above the spam threshold; lower it")
        self._set(owner, {f"threshold:{k}": str(v) if v else None for k, v in values.items()})

    def issue_link(self, owner: str) -> str:
        """A new token, in place of any other. Only its hash is kept."""
        token = os.urandom(24).hex()
        self._set(owner, {**self._links(owner), _link_key(token): ""})
        return token

    def revoke_link(self, owner: str) -> bool:
        return bool(self._set(owner, self._links(owner)))

    def holder(self, token: str) -> str | None:
        return next((x.owner for x in notes.starting(self._store.local, _link_key(token))), None)

    def by_user(self) -> dict[str, list[str]]:
        """What each user has here, in words."""
        found: dict[str, list[str]] = defaultdict(list)
        for owner, count in Counter(rule.owner for rule in self.rules(None)).items():
            found[owner].append(f"{count:,} rule{'s' * (count > 1)}")
        for note in notes.starting(self._store.local, "threshold:"):
            found[note.owner].append(f"{note.key.partition(':')[2]} threshold {note.value}")
        for note in notes.starting(self._store.local, "link:"):
            found[note.owner].append("a link")
        return {owner: facts for owner, facts in found.items() if owner}

    def _links(self, owner: str) -> dict[str, str | None]:
        return dict.fromkeys(note.key for note in notes.starting(self._store.local, "link:", owner))

    def _set(self, owner: str, values: dict[str, str | None]) -> int:
        return self._store.note(Note(owner, *item, time.time()) for item in values.items())


def _link_key(token: str) -> str:
    return "link:" + sha256(token.encode(errors="replace")).hexdigest()
