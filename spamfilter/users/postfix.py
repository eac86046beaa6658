"""Where Postfix delivers an address, going by its own settings and tables.

Its programs do the reading, so any kind of table works: a file, SQL or LDAP. virtual(5) and
aliases(5) give the order of look-ups.
"""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from email.utils import getaddresses

from spamfilter.disk.data_folder import signature
from spamfilter.errors import TemporaryError
from spamfilter.processes import programs

_DOMAINS = ("mydestination", "virtual_mailbox_domains")
_TABLES = ("virtual_alias_maps", "alias_maps", *_DOMAINS)
_UNLISTED = ":include:"  # stands for mailboxes that are too many or cannot be read
_WORD = re.compile(r"(?:[^\s,{}]|\{(?:[^{}]|\{[^{}]*\})*\})+")
_FRESH = 60  # seconds to cache the answers of a table that is not a file
_PATIENCE = 5
_DEEPEST, _MOST_MAILBOXES, _MOST_ANSWERS = 10, 1_000, 100_000


def settings_in(folder: str, *names: str, expanded: bool = True) -> dict[str, str]:
    flags = "-xh" if expanded else "-h"
    lines = programs.output("postconf", "-c", folder, flags, *names, seconds=_PATIENCE)
    return dict(zip(names, lines.split("\n"), strict=False))


def words(value: str) -> list[str]:
    """Split a Postfix list. `proxy:` is removed, since only Postfix's daemons may use it."""
    return [word.removeprefix("proxy:") for word in _WORD.findall(value)]


def look_up(
    folder: str, tables: list[str], keys: Collection[str], name: str = "tables"
) -> dict[str, str]:
    """Look keys up with `postmap`. The first table that has a key gives its value."""
    if not (tables and keys):
        return {}
    flags, lines = ("-c", folder, "-q", "-", *tables), "\n".join([*keys, ""])
    done = programs.run("postmap", *flags, given=lines, seconds=_PATIENCE + len(keys) / 100)
    if done.returncode not in (0, 1) or "fatal:" in done.stderr:  # 1 is "none found"
        problem = f"cannot read Postfix's {name}: {programs.complaint(done)}"
        raise TemporaryError(f"{problem}; let this user read that table")
    return dict(line.partition("\t")[::2] for line in done.stdout.split("\n") if line)


class Routing:
    """Postfix's routing at one moment. Every answer is cached."""

    UNLISTED = _UNLISTED

    def __init__(self, folder: str) -> None:
        self._folder = folder
        found = settings_in(folder, *_TABLES, "myorigin", "recipient_delimiter")
        self._lists = {name: words(value) for name, value in found.items()}
        self._origin = "".join(_names_in(found["myorigin"])[:1])
        self._delimiters = found["recipient_delimiter"]
        self._answers: dict[tuple[str, str], str] = {}
        self._files = [x[x.find("/") :] for name in _TABLES for x in self._lists[name] if "/" in x]
        self._signatures, self._expires = self._signed(), time.monotonic() + _FRESH
        self._domains = {
            setting: {name for x in self._lists[setting] if ":" not in x for name in _names_in(x)}
            for setting in _DOMAINS
        }

    def is_current(self) -> bool:
        is_young = time.monotonic() < self._expires and len(self._answers) < _MOST_ANSWERS
        return is_young and self._signatures == self._signed()

    def mailboxes(self, names: Collection[str]) -> dict[str, set[str]]:
        """For each name, the addresses on this machine where its mail ends up."""
        virtual = self._expanded({x: {self._qualified(x)} for x in names}, "virtual_alias_maps")
        return {
            name: {self._without_extension(x) for x in ends if x == _UNLISTED or self.is_ours(x)}
            for name, ends in self._expanded(virtual, "alias_maps").items()
        }

    def is_local(self, address: str) -> bool:
        """Whether the address is in `mydestination`, and so belongs to a system account."""
        return self._is_in("mydestination", address)

    def is_ours(self, address: str) -> bool:
        return self.is_local(address) or self._is_in("virtual_mailbox_domains", address)

    def _expanded(self, starts: dict[str, set[str]], maps: str) -> dict[str, set[str]]:
        """Follow aliases, with one query for each depth however many addresses it has."""
        leads_to: dict[str, list[str]] = {}
        level = set[str]().union(*starts.values())
        for _ in range(_DEEPEST):
            keys = {address: self._keys(address, maps) for address in level}
            self._ask(maps, (key for some in keys.values() for key in some))
            for address, some in keys.items():
                found = next(filter(None, (self._answers[maps, key] for key in some)), "")
                leads_to[address] = self._targets(address, found) if found else [address]
            level = {x for address in keys for x in leads_to[address]} - leads_to.keys()
            if not level:
                break
        return {name: _ends(some, leads_to) for name, some in starts.items()}

    def _keys(self, address: str, maps: str) -> list[str]:
        local, at, domain = address.rpartition("@")
        plain = self._without_extension(address)
        bare = [local, plain.rpartition("@")[0]]
        if not at:
            return []
        if maps == "alias_maps":
            return bare * self.is_local(address)
        is_home = domain == self._origin or self.is_local(address)
        return [address, plain, *bare * is_home, f"@{domain}"]

    def _targets(self, address: str, value: str) -> list[str]:
        value = re.sub(r'"?:include:\s*(/[^\s,"]+)"?', _included, value).casefold()
        if _UNLISTED in value or value.count(",") >= _MOST_MAILBOXES:
            return [_UNLISTED]
        if value.startswith("@"):
            return [address.rpartition("@")[0] + value]
        parts = re.findall(r'(?:"[^"]*"|[^,"])+', value)
        people = (x.strip() for x in parts if not x.lstrip(' "').startswith(("|", "/")))
        names = (x.lstrip("\\") for part in people for x in _addresses_in(part))
        return [self._qualified(name) for name in names if name]

    def _qualified(self, name: str) -> str:
        return name if "@" in name else f"{name}@{self._origin}"

    def _without_extension(self, address: str) -> str:
        local, at, domain = address.rpartition("@")
        for delimiter in self._delimiters:
            local = local.partition(delimiter)[0] or local
        return local + at + domain

    def _is_in(self, setting: str, address: str) -> bool:
        domain = address.rpartition("@")[2]
        if domain in self._domains[setting]:
            return True
        self._ask(setting, [domain])
        return bool(self._answers[setting, domain])

    def _ask(self, setting: str, keys: Iterable[str]) -> None:
        asked = {key for key in keys if (setting, key) not in self._answers}
        found = look_up(self._folder, [x for x in self._lists[setting] if ":" in x], asked, setting)
        self._answers |= {(setting, key): found.get(key, "") for key in asked}

    def _signed(self) -> list[object]:
        paths = [path + end for path in self._files for end in ("", ".db", ".lmdb", ".cdb")]
        with suppress(OSError):
            return [*map(signature, [f"{self._folder}/main.cf", *paths])]
        return []


def _ends(starts: set[str], leads_to: dict[str, list[str]]) -> set[str]:
    """The final addresses that `starts` lead to. An alias of itself is a final address."""
    seen, waiting = set[str](), [*starts]
    while waiting and len(seen) < 2 * _MOST_MAILBOXES:
        if (address := waiting.pop()) not in seen:
            seen.add(address)
            waiting += leads_to.get(address, ())
    return {_UNLISTED} if waiting else {x for x in seen if x in leads_to.get(x, [x])}


def _included(item: re.Match[str]) -> str:
    with suppress(OSError), open(item[1], errors="replace") as file:
        return ",".join(line.strip() for line in file if not line.lstrip().startswith("#"))
    return _UNLISTED


def _addresses_in(text: str) -> list[str]:
    """Split a list of addresses. Postfix accepts spaces as separators too."""
    return [address for _, address in getaddresses([text])] if {*text} & {*'"<('} else text.split()


def _names_in(word: str) -> list[str]:
    """The name itself or, for a path such as Debian's /etc/mailname, the names in that file."""
    if not word.startswith("/"):
        return [word.casefold()]
    with suppress(OSError), open(word, errors="replace") as file:
        return words(file.read().casefold())
    return []
