"""What `doveconf` and `doveadm` say of this machine's Dovecot, version 2.3 or 2.4."""

import os
import pwd
import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from spamfilter.processes import programs
from spamfilter.users.places import users_in

_SAMPLE = 30  # users whose mail location is examined
_VARIABLE = re.compile(r"%L?([undh])|%\{([\w |]+)\}")
_MEANINGS = {"u": "user", "n": "username", "d": "domain", "h": "home"}


class Setting(NamedTuple):
    within: tuple[str, ...]  # the headings of the blocks that enclose it
    name: str
    value: str


class Maildirs(NamedTuple):
    """The paths of users' maildirs, as patterns with `{user}` and `{domain}`."""

    inbox: str
    before_a_name: str  # what precedes a folder's name in its path

    def folder(self, name: str) -> str:
        from imapclient import imap_utf7

        return self.before_a_name + str(imap_utf7.encode(name).decode())

    def found(self) -> list[str]:
        return [path for path, _ in users_in(self.inbox)]

    def names(self) -> list[str]:
        """The names of the users who have a maildir."""
        return [name for _, name in users_in(self.inbox)]


class Dovecot:
    def __init__(self, config: str = "") -> None:
        """Read Dovecot's settings from `config`, or else from its default config file."""
        flags = ["-c", config] if config else []
        first, *lines = programs.output("doveconf", *flags, "-n").split("\n")
        self.version, _, path = first.removeprefix("# ").partition(": ")
        self.version, self.config = self.version.split()[0], config or path
        self.is_24 = not self.version.startswith(("2.2", "2.3"))
        self.settings: list[Setting] = []
        within: list[str] = []
        for line in map(str.strip, lines):
            name, equals, value = line.partition(" =")
            if equals:
                self.settings.append(Setting((*within,), name, _unquoted(value)))
            elif line.endswith("{"):
                within.append(line[:-1].strip())
            elif line == "}":
                within.pop()

    def value(self, name: str, *within: str) -> str:
        return next((x.value for x in self.settings if x[:2] == (within, name)), "")

    def run(self, program: str, *arguments: str) -> str:
        return programs.output(program, "-c", self.config, *arguments)

    def program(self, name: str) -> str:
        """The path of one of Dovecot's own programs."""
        return f"{self.run('doveconf', '-h', 'libexec_dir').strip()}/{name}"

    def ask(self, *arguments: str) -> list[str]:
        """Run `doveadm`. The result is empty if Dovecot is down, or if we are not root."""
        return programs.run("doveadm", "-c", self.config, *arguments).stdout.splitlines()

    @cached_property
    def namespace(self) -> str:
        """The heading of the namespace block that holds the inbox."""
        found = (x.within[0] for x in self.settings if x[1:] == ("inbox", "yes") and x.within)
        return next(found, "namespace inbox")

    def marked(self, use: str) -> list[str]:
        """The folders with this RFC 6154 attribute, or else the folder with that name."""
        blocks = (x.within for x in self.settings if x.name == "special_use" and use in x.value)
        found = [x[-1].removeprefix("mailbox ") for x in blocks if x[0] == self.namespace]
        return [*map(_unquoted, found)] or [use]

    @property
    def prefix(self) -> str:
        """The prefix of folder names in the inbox's namespace."""
        return self.value("prefix", self.namespace)

    @property
    def junk(self) -> str:
        """The Junk folder's full name, as IMAP and Sieve use it."""
        return self.prefix + self.marked("Junk")[0]

    @cached_property
    def users(self) -> list[str]:
        """Dovecot's users. Some kinds of user database cannot list them."""
        return [name for name in self.ask("user", "*") if name != "nobody"]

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
    def maildirs(self) -> Maildirs | None:
        """The maildirs' layout, or None unless mail is in unencrypted maildirs of one pattern."""
        if any("mail_crypt" in x.name + x.value for x in self.settings):
            return None
        given = (x.value for x in self.settings if x.within and x.within[0].startswith("userdb"))
        homes = [x.value for x in self.settings if x.name in ("home", "home:default", "mail_home")]
        homes += re.findall(r"\bhome=(\S+)", " ".join(given))
        layouts = Counter(self._layout(self._fields(name)) for name in self.users[:_SAMPLE])
        usual = [*filter(None, layouts), *(self._layout({"home": x}) for x in [*homes, ""])]
        return max(filter(None, usual), key=lambda x: (bool(x.found()), layouts[x]), default=None)

    def _fields(self, user: str) -> dict[str, str]:
        """A user's fields in the user database, with their name replaced by variables."""
        local, _, domain = user.partition("@")
        names = {domain: "%d", local: "%n", user: "%u" if domain else "%n"}
        pairs = (line.partition("\t") for line in self.ask("user", user))
        steps = {name: re.split("([/:])", value) for name, _, value in pairs}
        return {name: "".join(x and names.get(x, x) for x in some) for name, some in steps.items()}

    def _layout(self, fields: dict[str, str]) -> Maildirs | None:
        def setting(name: str, field: str = "") -> str:
            return fields.get(field or name) or self.value(name, self.namespace) or self.value(name)

        if self.is_24:
            driver, root, inbox = map(setting, ("mail_driver", "mail_path", "mail_inbox_path"))
            is_nested = setting("mailbox_list_layout").lower() == "fs"
        else:
            location = setting("location", "mail") or self.value("mail_location")
            driver, root, *rest = f"{location or 'maildir:~/Maildir'}:".split(":")
            inbox = next((x[6:] for x in rest if x.startswith("INBOX=")), "")
            is_nested = "LAYOUT=fs" in rest
        root, inbox = (_expanded(x, fields.get("home", "")) for x in (root, inbox))
        if driver != "maildir" or "%" in root + inbox or not re.match(r"/.*\{user\}", root):
            return None
        root = os.path.normpath(root)
        return Maildirs(
            os.path.normpath(os.path.join(root, inbox)), root + "/" + "." * (not is_nested)
        )


def _expanded(path: str, home: str) -> str:
    """Turn Dovecot's variables into `{user}` and `{domain}`. Others are left as they are."""

    def meaning(found: re.Match[str]) -> str:
        steps = [x.strip() for x in (found[2] or _MEANINGS[found[1]]).split("|")]
        return " ".join(step for step in steps if step != "lower").removeprefix("user ")

    path = re.sub("^~", "%h", path)
    path = _VARIABLE.sub(lambda x: home if home and meaning(x) == "home" else x[0], path)
    has_domain = "domain" in map(meaning, _VARIABLE.finditer(path))
    marks = {
        "username": "{user}",
        "domain": "{domain}",
        "user": "{user}" + "@{domain}" * has_domain,
    }
    return _VARIABLE.sub(lambda found: marks.get(meaning(found), found[0]), path)


def _account(uid: str) -> str:
    try:
        return pwd.getpwuid(int(uid)).pw_name
    except (KeyError, ValueError):
        return uid


def _unquoted(text: str) -> str:
    return text.strip().strip('"')
