"""Who a name means. One person has one `Owner`, by whichever address, login or folder they come.

Letter case and `+detail` never count. The setting `aliases` joins names, and so do Postfix's own
tables where the setting `postfix` names them.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from spamfilter.config.settings import Settings
from spamfilter.errors import UsageError
from spamfilter.mail.people import without_detail
from spamfilter.users.owners import SITE, Owner

if TYPE_CHECKING:
    from spamfilter.users.postfix import Routing

_LONGEST_NAME = 254


class Directory:
    def __init__(self, settings: Settings, user: str | None) -> None:
        self._settings = settings
        self._routing: Routing | None = None
        has_bare_maildirs = "{user}" in settings.deliver and "{domain}" not in settings.deliver
        self._ignores_domain = settings.ignore_domain or has_bare_maildirs
        self.default = SITE  # whom the program acts for where nobody is named
        self.default = self.person(user)

    def person(self, name: str | None) -> Owner:
        """An address that is only another name for one person is that person."""
        if not name:
            return self.default
        own, found = self.holder(name), self.recipients([name])
        return found.popitem()[0] if len(found) == 1 and SITE not in found else own

    def holder(self, name: str) -> Owner:
        """Of a login, a maildir or lessons. Forwarding one's mail gives away none of these."""
        if not _is_name(name):
            raise UsageError(f"{name[:40]!r} is not a user name; use an address or a login name")
        return self._final(self._aliased(name), self._current())

    def recipients(self, addresses: Iterable[str]) -> dict[Owner, list[str]]:
        """Each owner whom the mail reaches, with the addresses that lead there."""
        names = {address: self._aliased(address, keeps_detail=True) for address in addresses}
        valid, routing = {*filter(_is_name, names.values())}, self._current()
        reached = routing.mailboxes(valid) if routing else {}
        found: dict[Owner, list[str]] = {}
        for address, name in names.items():
            ends = sorted(reached.get(name) or [name]) if name in valid else []
            for owner in dict.fromkeys(self._final(x, routing) for x in ends) or [self.default]:
                found.setdefault(owner, []).append(address)
        return found

    def one_for(self, owners: Collection[Owner]) -> Owner:
        """A message has one stamp, so mail for several people gets the site's verdict."""
        return next(iter(owners)) if len(owners) == 1 else self.default

    def author(self, login: str, sender: str) -> Owner:
        """Of mail from a client that logged in. Anyone may give any MAIL FROM."""
        own = self.holder(login)
        is_unjoined = not (self._settings.postfix or login.casefold() in self._settings.aliases)
        # Answers come to an address, and nothing else here says which one a bare login has.
        is_namesake = without_detail(sender.casefold()).rpartition("@")[0] == own
        return self.holder(sender) if is_unjoined and is_namesake else own

    def addresses(self, owner: Owner) -> tuple[str, ...]:
        """Those that the settings give for an owner. The site has everyone's aliases."""
        found = [*self._aliases_by_owner.get(owner, ())]
        for account in self._settings.all_accounts():
            whose = self._plain(account.owner) if account.owner else self.default
            found += [account.user] * (whose in (owner, SITE))
        return tuple(name for name in (owner, *found) if "@" in name)

    def account_of_another(self, owner: Owner) -> tuple[str, Owner] | None:
        """One whose login is this user's name, and for whom its mail is judged instead."""
        for account in self._settings.all_accounts():
            if self._plain(account.user) == owner:
                whose = self.person(account.owner) if account.owner else SITE
                return None if whose == owner else (account.name, whose)
        return None

    def aliases_among(self, addresses: Collection[str]) -> dict[str, Owner]:
        """Those that are another name for just one person."""
        reached = self.recipients(addresses).items() if addresses else ()
        times = Counter(address for _, some in reached for address in some)
        return {
            address: owner
            for owner, some in reached
            for address in some
            if times[address] == 1 and owner not in (SITE, without_detail(address))
        }

    def hosts(self, domain: str) -> bool:
        """Whether Postfix keeps mail for it."""
        routing = self._current()
        return bool(routing and routing.is_ours(f"postmaster@{domain}"))

    @cached_property
    def _aliases_by_owner(self) -> dict[Owner, list[str]]:
        found: dict[Owner, list[str]] = {}
        for name in chain(*self._settings.aliases.items()):
            for owner in {SITE, self._plain(name)}:
                found.setdefault(owner, []).append(name)
        return found

    def _plain(self, name: str) -> Owner:
        """Without asking Postfix."""
        return self._final(self._aliased(name), None)

    def _aliased(self, name: str, *, keeps_detail: bool = False) -> str:
        name, aliases = name.strip().casefold(), self._settings.aliases
        found = (aliases.get(name) or aliases.get(without_detail(name)) or name).casefold()
        return found if keeps_detail else without_detail(found)

    def _final(self, name: str, routing: "Routing | None") -> Owner:
        local, at, _ = name.rpartition("@")
        if routing is None:
            return Owner(without_detail((self._ignores_domain and local) or name))
        if name == routing.UNLISTED:
            return SITE
        is_bare = at and (routing.is_ours if self._ignores_domain else routing.is_local)(name)
        return Owner(self._aliased((is_bare and local) or name))

    def _current(self) -> "Routing | None":
        if self._settings.postfix and not (self._routing and self._routing.is_current()):
            from spamfilter.users.postfix import Routing  # slow to import

            self._routing = Routing(self._settings.postfix)
        return self._routing


def _is_name(name: str) -> bool:
    return name.isprintable() and bool(name.strip()) and len(name) <= _LONGEST_NAME
