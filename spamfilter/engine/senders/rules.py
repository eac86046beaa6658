"""One owner's own settings in the ledger: sender rules, thresholds and a sign-in link."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from itertools import product
from typing import NamedTuple

from spamfilter.config.directory import Directory
from spamfilter.config.owners import SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine.senders import own_addresses, patterns
from spamfilter.engine.senders.caveats import Caveats
from spamfilter.mail import people
from spamfilter.store import notes
from spamfilter.store.ledger import Ledger
from spamfilter.store.notes import Note
from spamfilter.store.store import Store


class Rule(NamedTuple):
    owner: Owner
    pattern: str
    action: str  # "allow" or "block"
    time: float = 0  # when it was set

    @classmethod
    def of(cls, note: Note) -> "Rule":
        return cls(Owner(note.owner), note.key.removeprefix("rule:"), note.value or "", note.time)

    @property
    def shown(self) -> str:
        return patterns.shown(self.pattern)

    @property
    def name(self) -> str:
        """What tells it from any other, as the history keeps it."""
        return f"{self.owner} {self.pattern}"

    @classmethod
    def named(cls, name: str) -> "Rule":
        owner, _, pattern = name.rpartition(" ")
        return cls(Owner(owner), pattern, "")


def ranked(
    found: Mapping[tuple[str, str], Note], owners: Sequence[str], some: Sequence[str]
) -> list[Rule]:
    """The rules with these patterns. A user's beats the site's, and then the more specific wins."""
    places = product(owners, (f"rule:{pattern}" for pattern in some))
    return [Rule.of(found[place]) for place in places if place in found]


class Rules:
    def __init__(
        self, store: Store, settings: Settings, directory: Directory, owner: Owner
    ) -> None:
        self._store = store
        self._settings = settings
        self._directory = directory
        self._owner = owner
        self.caveats = Caveats(
            own_addresses.OwnAddresses(store.local, directory, owner), settings, directory, owner
        )

    def senders(self) -> dict[str, str]:
        """Each pattern, with its action."""
        return dict(sorted((x.pattern, x.action) for x in map(Rule.of, self._starting("rule:"))))

    def set_senders(self, actions: Iterable[tuple[str, str | None]]) -> int:
        """Set rules, and return how many changed. An action of None removes the rule."""
        wanted = {self.pattern(text, action): action for text, action in actions}
        self._note_aliases([x for x, action in wanted.items() if action == "allow"])
        return self._set({f"rule:{pattern}": action for pattern, action in wanted.items()})

    def set_sender(self, text: str, action: str | None) -> tuple[bool, list[str]]:
        """Set one rule. Returns whether it changed, and any warnings about it."""
        pattern = self.pattern(text, action)
        return bool(self.set_senders([(pattern, action)])), self.caveats.of({pattern: action})

    def action(self, pattern: str) -> str | None:
        """The action of this owner's own rule with exactly that pattern, if there is one."""
        found = notes.find(self._store.local, [self._owner], [f"rule:{pattern}"])
        return found[0].value if found else None

    def restore(self, actions: Mapping[str, str | None]) -> None:
        """Put rules back as they were stored, even with a pattern that is now refused."""
        self._set({f"rule:{pattern}": action for pattern, action in actions.items()})

    def pattern(self, text: str, action: str | None) -> str:
        """Normalise a pattern. An invalid one that an older release stored can be removed."""
        given = people.canonical(text)
        return given if action is None and self.action(given) else patterns.pattern_of(text)

    def deciding(self, pattern: str, list_id: str = "") -> Rule | None:
        """The rule, this owner's or the site's, that would decide mail matching `pattern`."""
        is_list = pattern.startswith(patterns.LIST)
        some = [pattern] if is_list else patterns.matching(pattern, list_id)
        owners = [self._owner, SITE]
        found = notes.find(self._store.local, owners, [f"rule:{each}" for each in some])
        by_place = {(note.owner, note.key): note for note in found}
        return next(iter(ranked(by_place, owners, some)), None)

    def thresholds(self) -> dict[str, float]:
        """Those that a user has in place of the site's, by the settings' names."""
        return thresholds_of(self._store.local, self._owner)

    def set_thresholds(self, values: Mapping[str, float]) -> None:
        """A user's, all at once. For one that is missing they have the site's."""
        given = {kind: values.get(f"{kind}_threshold") for kind in ("spam", "ham")}
        self._set({f"threshold:{kind}": str(x) if x else None for kind, x in given.items()})

    def issue_link(self) -> str:
        """Issue a sign-in token that replaces any earlier one. Only its hash is stored."""
        token = os.urandom(24).hex()
        self._set({**self._links(), link_key(token): ""})
        return token

    def revoke_link(self) -> bool:
        return bool(self._set(self._links()))

    def _links(self) -> dict[str, str | None]:
        return dict.fromkeys(note.key for note in self._starting("link:"))

    def _note_aliases(self, allowed: list[str]) -> None:
        """Record whose aliases these addresses are now, since scoring cannot wait for Postfix."""
        addresses = [x for x in allowed if x.find("@") > 0] if self._settings.postfix else []
        found = [
            note
            for address, owner in self._directory.aliases_among(addresses).items()
            if self._owner in (SITE, owner)
            for note in own_addresses.notes_of(owner, address, time.time())
        ]
        if found:
            self._store.note(found)

    def _starting(self, prefix: str) -> list[Note]:
        return notes.starting(self._store.local, prefix, self._owner)

    def _set(self, values: dict[str, str | None]) -> int:
        return self._store.note(Note(self._owner, *item, time.time()) for item in values.items())


def link_key(token: str) -> str:
    return "link:" + sha256(token.encode(errors="replace")).hexdigest()


def thresholds_of(ledger: Ledger, owner: Owner) -> dict[str, float]:
    found = notes.find(ledger, [owner], ["threshold:spam", "threshold:ham"])
    return {f"{x.key.partition(':')[2]}_threshold": float(x.value or 0) for x in found}
