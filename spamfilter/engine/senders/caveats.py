"""Warnings that an owner's rules will not do what they say, with what to do about it."""

from collections.abc import Iterable, Iterator, Mapping

from spamfilter.config.directory import Directory
from spamfilter.config.owners import Owner
from spamfilter.config.settings import Settings
from spamfilter.engine.senders import patterns
from spamfilter.engine.senders.own_addresses import OwnAddresses, is_public
from spamfilter.mail import people, sites

Actions = Mapping[str, str | None]  # by pattern; None is a removal
_IF_CONFIRMED = "only where dns, or a server in trusted_authserv, confirms the sender"


class Caveats:
    def __init__(
        self, own_addresses: OwnAddresses, settings: Settings, directory: Directory, owner: Owner
    ) -> None:
        self._own = own_addresses
        self._settings = settings
        self._directory = directory
        self._owner = owner

    def of(self, rules: Actions) -> list[str]:
        """The warnings for rules that were just set."""
        found = [*self._about_own(_allowed(rules))]
        found += [
            f"{x} covers no domain below it; for all of those, give @.{x[1:]}."
            for x, action in rules.items()
            if action and x[0] == "@" and x[1] != "." and sites.is_ending(x[1:])
        ]
        if any(rules.values()) and (account := self._directory.account_of_another(self._owner)):
            name, whose = account
            remedy = "leave out --user" if whose.is_site else f"give --user {whose}"
            found.append(f"The account {name} goes by the rules of {whose.shown}; {remedy}.")
        return found

    def unknown(self, rules: Actions) -> list[str]:
        """The warning for allow rules while the owner's own addresses are still unknown."""
        if not _allowed(rules) or self._settings.postfix or self._own.is_known:
            return []
        return [
            "Your own addresses are not known yet, so a forger could use a rule that covers one. "
            "`spamfilter train --sent PATH` tells them. A rule for your own address or domain "
            f"holds {_IF_CONFIRMED}."
        ]

    def for_sender(self, sender: str, pattern: str, action: str) -> list[str]:
        """The reasons why the rule that covers this sender might not apply."""
        own = [people.without_detail(sender), f"@{people.domain_of(sender)}"]
        own = own if pattern[0] == "@" else own[:1]
        covered = self._own.covered_by(own)
        return self.of({next((x for x in own if x in covered), pattern): action})

    def is_own(self, address: str, recipients: Iterable[str]) -> bool:
        """Whether the address is the recipients' own, so that allowing it needs authentication."""
        plain = people.without_detail(address)
        to = {people.without_detail(people.canonical(each)) for each in recipients}
        return plain in to or bool(self._own.covered_by([plain]))

    def of_stored(self, rules: Actions) -> list[str]:
        """Warnings for stored rules that match no mail, which older releases accepted."""
        return [
            f"The rule for {patterns.shown(pattern)} matches no mail: it {fault}. Remove it."
            for pattern in rules
            if (fault := patterns.fault_in(pattern))
        ]

    def _about_own(self, allowed: list[str]) -> Iterator[str]:
        own = self._own.covered_by(map(people.without_detail, allowed))
        domains = [x for x in allowed if x[0] == "@" and not is_public(x[1:])]
        own |= {x for x in domains if self._directory.hosts(x.lstrip("@."))}
        so = f"which spam often claims. So the rule holds {_IF_CONFIRMED}."
        is_set = self._settings.dns or self._settings.trusted_authserv
        so += "" if is_set else " Neither is set; see docs/senders.md."
        for pattern in (x for x in allowed if people.without_detail(x) in own):
            if pattern[0] == "@":
                remedy = "A rule for one colleague's address needs no such proof."
                yield f"{patterns.shown(pattern)} covers your own domain, {so} {remedy}"
            else:
                yield f"{patterns.shown(pattern)} is your own address, {so}"


def _allowed(rules: Actions) -> list[str]:
    """The allowed addresses and domains. Lists are left out, since their rules ignore From."""
    return [pattern for pattern, action in rules.items() if action == "allow" and "@" in pattern]
