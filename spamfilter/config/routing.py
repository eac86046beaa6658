"""Where Postfix delivers an address. canonical(5), virtual(5) and aliases(5) give the rules."""

import pwd
import re
from collections.abc import Collection
from contextlib import suppress
from email.utils import getaddresses

from spamfilter.config.postfix import Key, Tables, names_in, words

UNLISTED = ":include:"  # stands for mailboxes that are too many or cannot be read
# Each kind of map, in the order of their use, with its name in `propagate_unmatched_extensions`.
_MAPS = {
    "recipient_canonical_maps": "canonical",
    "canonical_maps": "canonical",
    "virtual_alias_maps": "virtual",
    "alias_maps": "alias",
}
# Each list of domains, with the tables of their mailboxes.
_MAILBOXES = {
    "virtual_mailbox_domains": "virtual_mailbox_maps",
    "relay_domains": "relay_recipient_maps",
}
_OTHERS = """myorigin recipient_delimiter propagate_unmatched_extensions owner_request_special
    parent_domain_matches_subdomains""".split()
_NEVER_SPLIT = ("postmaster", "mailer-daemon", "double-bounce")
_NOBODYS = "nobody.has.this"
_PEOPLE = range(1_000, 60_000)  # user ids, as in login.defs(5)
_DEEPEST, _MOST_MAILBOXES = 10, 1_000
Reached = dict[str, set[str]]  # by the name that was given


class Routing:
    """Postfix's routing at one moment."""

    UNLISTED = UNLISTED

    def __init__(self, folder: str) -> None:
        lists = [*_MAPS, "mydestination", *_MAILBOXES, *_MAILBOXES.values()]
        self._tables = Tables(folder, lists, _OTHERS)
        self._settings, self.is_current = self._tables.settings, self._tables.is_current
        self._origin = "".join(names_in(self._settings["myorigin"])[:1])

    def deliveries(self, names: Collection[str]) -> Reached:
        """For each name, the addresses here that its mail is delivered to, with any extension."""
        found: Reached = {name: set() for name in names}
        waiting = {name: {self._qualified(name)} for name in names}
        for _ in range(_DEEPEST):
            for maps in _MAPS:
                before, waiting = waiting, self._expanded(waiting, maps)
            for name, some in waiting.items():  # what a local alias sends on is queued anew
                found[name] |= {x for x in some if x in before[name] or self._stays(x)}
            if not (waiting := {x: rest for x in waiting if (rest := waiting[x] - found[x])}):
                break
        return {
            name: {x for x in some if x == UNLISTED or self.is_ours(x)}
            for name, some in found.items()
        }

    def whole_mailboxes(self, addresses: Collection[str]) -> set[str]:
        """Those that are a mailbox just as they are, and not by a pattern that takes any ending.

        local(8) always takes off the extension, so this is never so for a system account.
        """
        found = set()
        for maps in filter(self._tables.tables.get, _MAILBOXES.values()):
            others = {x: x.replace("@", f"{_NOBODYS}@") for x in addresses if self._maps(x) == maps}
            answers = self._tables.answers(maps, [(x, False) for x in [*others, *others.values()]])
            found |= {x for x in others if answers[x, False] not in ("", answers[others[x], False])}
        return found

    def has_mailbox(self, address: str) -> bool | None:
        """None where Postfix keeps no list, and leaves that to whoever stores the mail."""
        if self.is_local(address):
            return _is_account(address.rpartition("@")[0])
        if not (maps := self._maps(address)):
            return False
        if not self._tables.tables[maps]:
            return None
        return any(self._tables.answers(maps, [(address, False)]).values())

    def mailboxes(self) -> list[str]:
        """Those that can be listed."""
        keys = [key for maps in _MAILBOXES.values() for key in self._tables.keys(maps)]
        accounts = [x.pw_name for x in pwd.getpwall() if x.pw_uid in _PEOPLE]
        return [key for key in keys if key.find("@") > 0] or accounts

    def is_local(self, address: str) -> bool:
        """Whether the address is in `mydestination`, and so belongs to a system account."""
        return self._tables.has("mydestination", address.rpartition("@")[2])

    def is_ours(self, address: str) -> bool:
        return self.is_local(address) or bool(self._maps(address))

    def without_extension(self, address: str) -> str:
        local, at, domain = address.rpartition("@")
        delimiters = self._settings["recipient_delimiter"]
        is_of_a_list = local.startswith("owner-") or local.endswith("-request")
        is_special = "-" in delimiters and self._settings["owner_request_special"] == "yes"
        if local in _NEVER_SPLIT or (is_special and is_of_a_list):
            return address
        end = min((local.index(each) for each in delimiters if each in local), default=0)
        return (local[:end] or local) + at + domain

    def _stays(self, address: str) -> bool:
        return address == UNLISTED or self.is_local(address)

    def _maps(self, address: str) -> str | None:
        """The setting that lists the mailboxes of this address's domain, if it is ours."""
        labels = address.rpartition("@")[2].split(".")
        for domains, maps in _MAILBOXES.items():
            has_parents = domains in words(self._settings["parent_domain_matches_subdomains"])
            starts = range(len(labels))[-_DEEPEST:] if has_parents else [0]
            if any(self._tables.has(domains, ".".join(labels[start:])) for start in starts):
                return maps
        return None

    def _expanded(self, starts: Reached, maps: str) -> Reached:
        """Follow aliases, with one query for each depth however many addresses it has."""
        leads_to: dict[str, list[str]] = {}
        level = set[str]().union(*starts.values()) if self._tables.tables[maps] else set()
        for _ in range(_DEEPEST):
            tried = {address: self._keys(address, maps) for address in level}
            answers = self._tables.answers(maps, (key for some in tried.values() for key in some))
            for address, extensions in tried.items():
                leads_to[address] = [address]
                if key := next(filter(answers.get, extensions), None):
                    leads_to[address] = self._targets(address, answers[key], extensions[key], maps)
            if not (level := {x for address in tried for x in leads_to[address]} - leads_to.keys()):
                break
        return {name: _ends(some, leads_to) for name, some in starts.items()}

    def _keys(self, address: str, maps: str) -> dict[Key, str]:
        """What is looked up, in order, each with the extension that it leaves unmatched."""
        local, at, domain = address.rpartition("@")
        user = self.without_extension(address).rpartition("@")[0]
        extension = local[len(user) :]
        if not at or maps == "alias_maps":
            is_looked_up = at and self.is_local(address)
            return {(local, False): "", (user, False): extension} if is_looked_up else {}
        keys = {(address, False): "", (f"{user}@{domain}", True): extension}
        if domain == self._origin or self.is_local(address):
            keys |= {(local, True): "", (user, True): extension}
        return keys | {(f"@{domain}", True): ""}

    def _targets(self, address: str, value: str, extension: str, maps: str) -> list[str]:
        value = re.sub(r'"?:include:\s*(/[^\s,"]+)"?', _included, value).casefold()
        if UNLISTED in value or value.count(",") >= _MOST_MAILBOXES:
            return [UNLISTED]
        if value.startswith("@"):
            value = address.rpartition("@")[0].removesuffix(extension) + value
        if _MAPS[maps] not in words(self._settings["propagate_unmatched_extensions"]):
            extension = ""
        parts = re.findall(r'(?:"[^"]*"|[^,"])+', value)
        people = (x.strip() for x in parts if not x.lstrip(' "').startswith(("|", "/")))
        names = (x.lstrip("\\") for part in people for x in _addresses_in(part))
        return [self._qualified(name).replace("@", f"{extension}@") for name in names if name]

    def _qualified(self, name: str) -> str:
        return name if "@" in name else f"{name}@{self._origin}"


def _is_account(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except KeyError:
        return False


def _ends(starts: set[str], leads_to: dict[str, list[str]]) -> set[str]:
    """The final addresses that `starts` lead to. An alias of itself is a final address."""
    seen, waiting = set[str](), [*starts]
    while waiting and len(seen) < 2 * _MOST_MAILBOXES:
        if (address := waiting.pop()) not in seen:
            seen.add(address)
            waiting += leads_to.get(address, ())
    return {UNLISTED} if waiting else {x for x in seen if x in leads_to.get(x, [x])}


def _included(item: re.Match[str]) -> str:
    with suppress(OSError), open(item[1], errors="replace") as file:
        return ",".join(line.strip() for line in file if not line.lstrip().startswith("#"))
    return UNLISTED


def _addresses_in(text: str) -> list[str]:
    """Split a list of addresses. Postfix accepts spaces as separators too."""
    return [address for _, address in getaddresses([text])] if {*text} & {*'"<('} else text.split()
