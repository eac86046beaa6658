"""What one owner set outright, and the ledger keeps: rules for senders, thresholds and a link."""

import os
import re
import time
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from spamfilter.errors import UsageError
from spamfilter.mail import people
from spamfilter.owners import Owner
from spamfilter.store import notes
from spamfilter.store.notes import Note
from spamfilter.store.store import Store

_PATTERN = re.compile(r"[^\s@<>*?,;\"]{0,128}@(?:[a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}")


class Rule(NamedTuple):
    owner: Owner
    pattern: str
    action: str  # "allow" or "block"

    @classmethod
    def of(cls, note: Note) -> "Rule":
        return cls(Owner(note.owner), note.key.removeprefix("rule:"), note.value or "")


def pattern_of(text: str) -> str:
    """An address or `@domain`, in the spelling that is stored."""
    inner = re.fullmatch(r"[^<>]*<([^<>]*)>\s*", text)
    pattern = people.canonical((inner[1] if inner else text).strip().removeprefix("*"))
    if not (_PATTERN.fullmatch(pattern) and pattern.isprintable()):
        raise UsageError(f"{text[:80]!r} is no address; give ada@example.org or @example.org")
    return pattern


class Rules:
    def __init__(self, store: Store, owner: Owner) -> None:
        self._store = store
        self._owner = owner

    def senders(self) -> dict[str, str]:
        """Each pattern, with its action."""
        return dict(sorted(Rule.of(note)[1:] for note in self._starting("rule:")))

    def set_senders(self, actions: Iterable[tuple[str, str | None]]) -> int:
        """An action of None removes the rule. Returns how many changed."""
        return self._set({f"rule:{pattern_of(text)}": action for text, action in actions})

    def thresholds(self) -> dict[str, float]:
        found = self._starting("threshold:")
        return {f"{x.key.partition(':')[2]}_threshold": float(x.value or 0) for x in found}

    def set_thresholds(self, spam: float | None, ham: float | None) -> None:
        """None returns to the setting's."""
        values = {"spam": spam, "ham": ham}
        if self._owner.is_site:
            raise UsageError("the site's thresholds are in the config file; name a user")
        if not all(value is None or 0 < value < 1 for value in values.values()):
            raise UsageError("a threshold is a probability between 0 and 1, such as 0.97")
        if (ham or 0) > (spam or 1):
            raise UsageError("the ham threshold is above the spam threshold; lower it")
        self._set({f"threshold:{k}": str(v) if v else None for k, v in values.items()})

    def issue_link(self) -> str:
        """A new token, in place of any other. Only its hash is kept."""
        token = os.urandom(24).hex()
        self._set({**self._links(), link_key(token): ""})
        return token

    def revoke_link(self) -> bool:
        return bool(self._set(self._links()))

    def _links(self) -> dict[str, str | None]:
        return dict.fromkeys(note.key for note in self._starting("link:"))

    def _starting(self, prefix: str) -> list[Note]:
        return notes.starting(self._store.local, prefix, self._owner)

    def _set(self, values: dict[str, str | None]) -> int:
        return self._store.note(Note(self._owner, *item, time.time()) for item in values.items())


def link_key(token: str) -> str:
    return "link:" + sha256(token.encode(errors="replace")).hexdigest()
