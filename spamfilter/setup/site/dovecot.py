"""Dovecot's users, and where their mail is, by its settings and by what `doveadm` says."""

import os
import pwd
import re
from collections import Counter
from functools import cache, cached_property

from spamfilter.config.places import user_of, users_in
from spamfilter.setup.site import mail_location
from spamfilter.setup.site.doveconf import Doveconf
from spamfilter.setup.site.mail_location import MaildirPaths

_SAMPLE = 30  # users whose mail location is examined
_PEOPLE = 500  # the lowest user id that Dovecot serves


class Dovecot(Doveconf):
    def __init__(self, config: str = "") -> None:
        super().__init__(config)
        self.fields = cache(self._fields)

    @cached_property
    def users(self) -> list[str]:
        """Dovecot's users. Some kinds of user database cannot list them."""
        return [name for name in self.ask("user", "*") if name != "nobody"]

    def people(self) -> list[str]:
        """The users that can be found, less the machine's service accounts."""
        places = [mail_location.pattern(home, "") for home in self._homes()]
        places += [self.maildirs.inbox] if self.maildirs else []
        with_mail = [name for place in places for _, name in users_in(place)]
        services = {account.pw_name for account in pwd.getpwall() if not is_a_persons(account)}
        return sorted({*self.users, *(self._logins.get(x, x) for x in with_mail)} - services)

    def mail_accounts(self) -> list[str]:
        """The accounts, such as vmail, under which it stores the mail of users who have none."""
        given = [x.value for x in self.settings if x.name in ("mail_uid", "uid", "uid:default")]
        given += re.findall(r"\buid=([\w.-]+)", " ".join(x.value for x in self.settings))
        found = {_account(uid) for uid in given if "%" not in uid}
        users = [*self.users, *(self.maildirs.names() if self.maildirs else ())]
        accounts = {account.pw_name for account in pwd.getpwall()}
        for user in [user for user in users if user not in accounts][:_SAMPLE]:
            found |= {*map(_account, self.ask("user", "-f", "uid", user))} - {user.split("@")[0]}
        return sorted(found - {""})

    @cached_property
    def maildirs(self) -> MaildirPaths | None:
        """The maildirs' layout, or None unless mail is in unencrypted maildirs of one pattern."""
        if any("mail_crypt" in x.name + x.value for x in self.settings):
            return None
        layouts = Counter(self._layout(self._patterns(name)) for name in self.users[:_SAMPLE])
        usual = [*filter(None, layouts), *(self._layout({"home": x}) for x in [*self._homes(), ""])]
        best = max(filter(None, usual), key=lambda x: (bool(x.found()), layouts[x]), default=None)
        return best if best and self._confirms(best) else None

    def _homes(self) -> list[str]:
        """The home folders that the settings give, with Dovecot's variables in them."""
        given = (x.value for x in self.settings if x.within and x.within[0].startswith("userdb"))
        homes = [x.value for x in self.settings if x.name in ("home", "home:default", "mail_home")]
        return homes + re.findall(r"\bhome=(\S+)", " ".join(given))

    def _confirms(self, layout: MaildirPaths) -> bool:
        """Whether Dovecot itself puts its users' folders where we read that it would."""
        users = [self._logins.get(name, name) for name in layout.names()]
        sample = map(self.fields, self.users[:_SAMPLE])
        # With no location, it goes by what each user has. Asking then makes no maildir.
        is_guessing = not (self.is_24 or any(map(self._location, [{}, *sample])))
        wanted, votes = (
            {"INBOX": layout.inbox, self.junk: layout.folder(self.marked("Junk")[0])},
            [],
        )
        for user in [*dict.fromkeys(self.users + users if is_guessing else users)][:_SAMPLE]:
            said = {
                x: "".join(self.ask("mailbox", "path", "-u", user, name))
                for name, x in wanted.items()
            }
            if all(said.values()):
                votes.append(all(user_of(x, os.path.normpath(path)) for x, path in said.items()))
        if is_guessing:
            return all(votes) and bool(users)
        return votes.count(True) >= votes.count(False)

    @cached_property
    def _logins(self) -> dict[str, str]:
        """Dovecot's users, by the part before the @, which may be all that names a maildir."""
        return {user.partition("@")[0]: user for user in self.users}

    def _fields(self, user: str) -> dict[str, str]:
        """A user's fields in the user database."""
        return dict(line.partition("\t")[::2] for line in self.ask("user", user))

    def _patterns(self, user: str) -> dict[str, str]:
        """A user's fields, with their name replaced by variables."""
        local, _, domain = user.partition("@")
        names = {domain: "%d", local: "%n", user: "%u" if domain else "%n"}
        steps = {name: re.split("([/:])", value) for name, value in self.fields(user).items()}
        return {name: "".join(x and names.get(x, x) for x in some) for name, some in steps.items()}

    def _location(self, fields: dict[str, str]) -> str:
        """In version 2.3."""
        own = self.value("location", self.namespace) or fields.get("mail")
        return own or self.value("mail_location")

    def _layout(self, fields: dict[str, str]) -> MaildirPaths | None:
        in_23 = mail_location.in_words_of_24(self._location(fields) or "maildir:~/Maildir")

        def setting(name: str) -> str:
            if not self.is_24:
                return in_23.get(name, "")
            return fields.get(name) or self.value(name, self.namespace) or self.value(name)

        separator = self.value("separator", self.namespace)
        return mail_location.maildirs(setting, fields.get("home", ""), separator)


def is_a_persons(account: pwd.struct_passwd) -> bool:
    has_home = account.pw_dir != "/" and os.path.isdir(account.pw_dir)
    return account.pw_uid >= _PEOPLE and has_home and account.pw_name != "spamfilter"


def _account(uid: str) -> str:
    try:
        return pwd.getpwuid(int(uid)).pw_name
    except (KeyError, ValueError):
        return uid
