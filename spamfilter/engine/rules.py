"""What one owner set outright, and the ledger keeps: rules for senders, thresholds and a link."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import product
from typing import NamedTuple

from spamfilter.engine import home, patterns
from spamfilter.engine.directory import Directory
from spamfilter.errors import UsageError
from spamfilter.mail import people
from spamfilter.owners import SITE, Owner
from spamfilter.settings import Settings
from spamfilter.store import notes
from spamfilter.store.notes import Note
from spamfilter.store.store import Store

_UNLESS_CONFIRMED = "only where a server in trusted_authserv confirms the sender"


class Rule(NamedTuple):
    owner: Owner
    pattern: str
    action: str  # "allow" or "block"

    @classmethod
    def of(cls, note: Note) -> "Rule":
        return cls(Owner(note.owner), note.key.removeprefix("rule:"), note.value or "")

    @property
    def shown(self) -> str:
        return patterns.shown(self.pattern)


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

    def senders(self) -> dict[str, str]:
        """Each pattern, with its action."""
        return dict(sorted(Rule.of(note)[1:] for note in self._starting("rule:")))

    def set_senders(self, actions: Iterable[tuple[str, str | None]]) -> int:
        """An action of None removes the rule. Returns how many changed."""
        wanted = {self.pattern(text, action): action for text, action in actions}
        self._note_aliases([x for x, action in wanted.items() if action == "allow"])
        return self._set({f"rule:{pattern}": action for pattern, action in wanted.items()})

    def set_sender(self, text: str, action: str | None) -> tuple[bool, list[str]]:
        """Whether it changed, and its caveats."""
        pattern = self.pattern(text, action)
        return bool(self.set_senders([(pattern, action)])), self.caveats({pattern: action})

    def pattern(self, text: str, action: str | None) -> str:
        """Releases took some patterns that are now refused, and those can still be removed."""
        given = people.canonical(text)
        if action is None and notes.find(self._store.local, [self._owner], [f"rule:{given}"]):
            return given
        return patterns.pattern_of(text)

    def deciding(self, pattern: str) -> Rule | None:
        """The rule for mail from there, of this owner's and the site's."""
        is_list = pattern.startswith(patterns.LIST)
        some, owners = [pattern] if is_list else patterns.matching(pattern), [self._owner, SITE]
        found = notes.find(self._store.local, owners, [f"rule:{each}" for each in some])
        return next(iter(ranked({note[:2]: note for note in found}, owners, some)), None)

    def would_help(self, address: str, recipients: Iterable[str]) -> bool:
        """Whether a new rule for the address would allow its mail by From alone."""
        plain = people.without_detail(address)
        to = {people.without_detail(people.canonical(each)) for each in recipients}
        return not (plain in to or self._home().covered_by([plain]))

    def faults(self, rules: Mapping[str, str | None]) -> list[str]:
        return [
            f"The rule for {patterns.shown(pattern)} matches no mail: it {fault}. Remove it."
            for pattern, action in rules.items()
            if action and (fault := patterns.fault_in(pattern))
        ]

    def caveats_for(self, sender: str, rule: Rule) -> list[str]:
        """Why the rule that covers this sender may yet not decide."""
        own = [people.without_detail(sender), f"@{people.domain_of(sender)}"]
        own = own if rule.pattern[0] == "@" else own[:1]
        covered = sorted(self._home().covered_by(own))
        return self.caveats({covered[-1] if covered else rule.pattern: rule.action})

    def caveats(self, rules: Mapping[str, str | None]) -> list[str]:
        """Where rules that were just set will not do what they say, and what to do about it."""
        allowed = [x for x, action in rules.items() if action == "allow" and "@" in x]
        found = [*self._about_home(allowed)]
        if any(rules.values()) and (account := self._directory.account_of_another(self._owner)):
            name, whose = account
            remedy = "leave out --user" if whose.is_site else f"give --user {whose}"
            found.append(f"The account {name} goes by the rules of {whose.shown}; {remedy}.")
        return found

    def blind_spot(self, rules: Mapping[str, str | None]) -> list[str]:
        """What to say where `caveats` cannot tell."""
        has_allowed = any(action == "allow" and "@" in x for x, action in rules.items())
        if not has_allowed or self._settings.postfix or self._home().is_known:
            return []
        return [
            f"A rule for your own address or domain holds {_UNLESS_CONFIRMED}. Yours are not "
            "known yet; `spamfilter train --sent PATH` tells them."
        ]

    def thresholds(self) -> dict[str, float]:
        return thresholds_of(self._store, self._owner)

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

    def _home(self) -> home.Home:
        return home.Home(self._store.local, self._directory, self._owner)

    def _about_home(self, allowed: list[str]) -> Iterator[str]:
        ours = self._home()
        own = ours.covered_by(map(people.without_detail, allowed))
        domains = [x for x in allowed if x[0] == "@" and not home.is_public(x[1:])]
        own |= {x for x in domains if self._directory.hosts(x.lstrip("@."))}
        idle = "" if self._settings.trusted_authserv else " That is not set; see docs/senders.md."
        for pattern in (x for x in allowed if people.without_detail(x) in own):
            kind = "covers your own domain" if pattern[0] == "@" else "is your own address"
            remedy = " A rule for one colleague's address needs no such proof." * (
                pattern[0] == "@"
            )
            yield (
                f"{patterns.shown(pattern)} {kind}, which spam often claims. So the rule holds "
                f"{_UNLESS_CONFIRMED}.{idle}{remedy}"
            )

    def _note_aliases(self, allowed: list[str]) -> None:
        """Scoring cannot wait for Postfix, so it is asked now whose these addresses are."""
        addresses = [x for x in allowed if x.find("@") > 0] if self._settings.postfix else []
        found = [
            note
            for address, owner in self._directory.aliases_among(addresses).items()
            if self._owner in (SITE, owner)
            for note in home.notes_of(owner, address, time.time())
        ]
        if found:
            self._store.note(found)

    def _starting(self, prefix: str) -> list[Note]:
        return notes.starting(self._store.local, prefix, self._owner)

    def _set(self, values: dict[str, str | None]) -> int:
        return self._store.note(Note(self._owner, *item, time.time()) for item in values.items())


def link_key(token: str) -> str:
    return "link:" + sha256(token.encode(errors="replace")).hexdigest()


def thresholds_of(store: Store, owner: Owner) -> dict[str, float]:
    found = notes.starting(store.local, "threshold:", owner)
    return {f"{x.key.partition(':')[2]}_threshold": float(x.value or 0) for x in found}
