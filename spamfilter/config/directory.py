"""Resolving names to users. A person's addresses, logins and folders all give one `Owner`.

Letter case and `+detail` are ignored. The setting `aliases` joins names. With the setting
`postfix`, so do Postfix's own tables, and a mailbox with a delimiter in its name is a person too.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from spamfilter.config import places
from spamfilter.config.owners import SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.errors import UsageError
from spamfilter.mail.people import without_detail

if TYPE_CHECKING:
    from spamfilter.config.routing import Routing

_LONGEST_NAME = 254


class Directory:
    def __init__(self, settings: Settings, user: str | None) -> None:
        self._settings = settings
        self._routing: Routing | None = None
        self.default = SITE  # whom the program acts for where nobody is named
        self.default = self.person(user)

    def person(self, name: str | None) -> Owner:
        """The owner that a name means. An alias that leads to just one person means them."""
        if not name:
            return self.default
        own, found = self.holder(name), self.recipients([name])
        return found.popitem()[0] if len(found) == 1 and SITE not in found else own

    def holder(self, name: str) -> Owner:
        """The owner of a login or a maildir, even if their mail is forwarded to someone else."""
        if not _is_name(name):
            raise UsageError(f"{name[:40]!r} is not a user name; use an address or a login name")
        name, routing = self._aliased(name), self._current()
        plain = without_detail(name)
        return self._final(name if self._whole({name: plain}, routing) else plain, routing)

    def recipients(self, addresses: Iterable[str]) -> dict[Owner, list[str]]:
        """Each owner whom the mail reaches, with the addresses that lead there."""
        names = {address: self._aliased(address) for address in addresses}
        valid, routing = {*filter(_is_name, names.values())}, self._current()
        reached = routing.deliveries(valid) if routing else {}
        ends = {name: sorted(reached.get(name) or [name]) for name in valid}
        plain = {
            end: without_detail(routing.without_extension(end) if routing else end)
            for end in chain(*ends.values())
        }
        mailboxes = plain | {end: end for end in self._whole(plain, routing)}
        found: dict[Owner, list[str]] = {}
        for address, name in names.items():
            owners = dict.fromkeys(self._final(mailboxes[x], routing) for x in ends.get(name, ()))
            for owner in owners or [self.default]:
                found.setdefault(owner, []).append(address)
        return found

    def has_mailbox(self, name: str) -> bool | None:
        """Whether Postfix has a mailbox for the owner that this name means, if it can say."""
        if not (routing := self._current()):
            return None
        (ends,) = routing.deliveries([self._aliased(name)]).values()
        forms = (x for end in ends for x in (end, routing.without_extension(end)))
        answers = {*map(routing.has_mailbox, forms)}
        is_unsure = None in answers or (self._settings.has_bare_users and "@" not in name)
        return True if True in answers else None if is_unsure else False

    def listed(self) -> set[Owner]:
        """Everyone whom the settings, their folders or Postfix's tables name."""
        settings, routing = self._settings, self._current()
        names = [name for pattern in self._patterns for _, name in places.users_in(pattern)]
        names += [*settings.aliases.values(), *(x.owner for x in settings.all_accounts())]
        names += routing.mailboxes() if routing else []
        return {self._final(self._aliased(x), routing) for x in names if _is_name(x)}

    def author(self, login: str, sender: str) -> Owner:
        """The owner of mail from a logged-in client. The login decides: MAIL FROM is forgeable."""
        own = self.holder(login)
        is_unjoined = not (self._settings.postfix or login.casefold() in self._settings.aliases)
        # Replies will come to an address, and only MAIL FROM shows a bare login's address.
        is_namesake = without_detail(sender.casefold()).rpartition("@")[0] == own
        return self.holder(sender) if is_unjoined and is_namesake else own

    def addresses(self, owner: Owner) -> tuple[str, ...]:
        """An owner's addresses, as the settings give them. The site has everyone's aliases."""
        found = [*self._aliases_by_owner.get(owner, ())]
        for account in self._settings.all_accounts():
            whose = self._plain(account.owner) if account.owner else self.default
            if whose in (owner, SITE):
                found.append(account.user)
        return tuple(name for name in (owner, *found) if "@" in name)

    def account_of_another(self, owner: Owner) -> tuple[str, Owner] | None:
        """An IMAP account that logs in with this user's name but has another owner, if any."""
        for account in self._settings.all_accounts():
            if self._plain(account.user) == owner:
                whose = self.person(account.owner) if account.owner else SITE
                return None if whose == owner else (account.name, whose)
        return None

    def aliases_among(self, addresses: Collection[str]) -> dict[str, Owner]:
        """The addresses that are an alias of exactly one person, each with that person."""
        reached = self.recipients(addresses).items() if addresses else ()
        times = Counter(address for _, some in reached for address in some)
        return {
            address: owner
            for owner, some in reached
            for address in some
            if times[address] == 1 and owner not in (SITE, without_detail(address))
        }

    def hosts(self, domain: str) -> bool:
        """Whether Postfix stores mail for this domain."""
        routing = self._current()
        return bool(routing and routing.is_ours(f"postmaster@{domain}"))

    @cached_property
    def _aliases_by_owner(self) -> dict[Owner, list[str]]:
        found: dict[Owner, list[str]] = {}
        for name in chain(*self._settings.aliases.items()):
            for owner in {SITE, self._plain(name)}:
                found.setdefault(owner, []).append(name)
        return found

    @cached_property
    def _patterns(self) -> list[str]:
        settings = self._settings
        return [*filter(places.is_pattern, [settings.deliver, *settings.inbox, *settings.spam])]

    def _plain(self, name: str) -> Owner:
        """Resolve a name by our own settings, without asking Postfix."""
        return self._final(without_detail(self._aliased(name)), None)

    def _aliased(self, name: str) -> str:
        name, aliases = name.strip().casefold(), self._settings.aliases
        if name.endswith(">"):  # as in a header
            name = name[:-1].rpartition("<")[2].strip()
        return (aliases.get(name) or aliases.get(without_detail(name)) or name).casefold()

    def _whole(self, plain: dict[str, str], routing: "Routing | None") -> set[str]:
        """The addresses that seem to extend a plain one, but are mailboxes of their own."""
        longer = [address for address in plain if address != plain[address]]
        if not (routing and longer):
            return set()

        def has_maildir(address: str) -> bool:
            user = self._final(address, routing)
            # local(8) takes the extension off in any case, unless we store the mail in its place.
            deliver, is_local = self._settings.deliver, routing.is_local(address)
            patterns = [x for x in self._patterns if x == deliver or not is_local]
            paths = (places.maildir_of(pattern, user, address) for pattern in patterns)
            return any(map(os.path.isdir, filter(None, paths)))

        return routing.whole_mailboxes(longer) | {*filter(has_maildir, longer)}

    def _final(self, name: str, routing: "Routing | None") -> Owner:
        local, at, _ = name.rpartition("@")
        is_bare = self._settings.has_bare_users
        if routing is None:
            return Owner((is_bare and local) or name)
        if name == routing.UNLISTED:
            return SITE
        if at and local and (routing.is_ours if is_bare else routing.is_local)(name):
            name = local
        return Owner(self._settings.aliases.get(name, name).casefold())

    def _current(self) -> "Routing | None":
        if self._settings.postfix and not (self._routing and self._routing.is_current()):
            from spamfilter.config.routing import Routing  # slow to import

            self._routing = Routing(self._settings.postfix)
        return self._routing


def _is_name(name: str) -> bool:
    return name.isprintable() and bool(name.strip()) and len(name) <= _LONGEST_NAME
