"""`Received` fields (RFC 5321 4.4): which host took a message, and whether from the Internet."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from itertools import islice
from typing import NamedTuple

from spamfilter.mail import headers, limits

_BY = re.compile(r"(?<!\S)by\s+([\w.:-]+)")
_WITH = re.compile(r"\swith\s+(\w+)")
_ADDRESS = re.compile(r"(?<![\w.])(?:(?:[\da-f]{0,4}:){2,7}[\da-f.]{0,15}|\d{1,3}(?:\.\d{1,3}){3})")
_LOGGED_IN = re.compile(r"(?:utf8|e)smtps?a|asmtp|https?")  # RFC 3848; or webmail
_FOR = re.compile(rb"for\s++<?[^\s@]{1,64}+@([\w.-]+)")
_GREETING = re.compile(r"(?:\bhelo=|\([eh]{2}lo\s)([^\s)]*)")  # as Exim and qmail write it
_CLIENT = re.compile(r"\s*from\s+(\S+)\s*(?:\((?:[^\s@]{1,64}@)?([\w.-]*))?")
_LITERAL = re.compile(r"[\[(](?:ipv6:)?([\da-f:.]{3,45})[\])]")
_QUEUED = re.compile(rb"\(Postfix[^()]{0,40}\)\s+(?:with\s+\w+\s+)?id\s+(\w{1,40})")
_MOST_OF_OURS = 5  # hops inside a site
_MOST_ADDRESSES = 8  # more than any honest hop has
_INSIDE = [
    *map(ip_network, "10.0.0.0/8 127.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10".split()),
    *map(ip_network, "::1 fc00::/7 fe80::/10".split()),
]


class Hop(NamedTuple):
    by: str
    is_from_outside: bool  # a client with a public address handed it over
    text: str = ""  # up to `by`
    protocol: str = ""
    is_exims: bool = False

    @property
    def is_logged_in(self) -> bool:
        """Sendmail says so in a comment, and others by the protocol."""
        return bool(_LOGGED_IN.fullmatch(self.protocol)) or "(authenticated " in self.text

    def client(self) -> tuple[str, str, str]:
        """Its public address, its greeting, and the name that the server found for it."""
        if not (start := _CLIENT.match(self.text)):
            return "", "", ""
        greeting = _GREETING.search(self.text, start.end(1))
        # The first word is the client's own choice, unless its greeting is given apart.
        seen = _GREETING.sub(" ", self.text[start.end(1) :])
        address = next(iter(_LITERAL.findall(seen)), start[1].strip("[]").removeprefix("ipv6:"))
        name = start[1] if greeting or self.is_exims else start[2] or ""
        is_doubted = "(may be forged)" in self.text  # Sendmail could not confirm that name
        return public(address), (greeting or start)[1], "" if is_doubted else name


@lru_cache(maxsize=64)
def hop_of(value: bytes) -> Hop:
    """The client chooses its own name, which comes first, so the last `by` is the server's."""
    text = value[: limits.FIELD_BYTES // 2].decode("latin-1").lower()
    text = text.partition("(envelope-from")[0]  # what follows is the sender's text
    plain = headers.without_comments(text)
    by = [None, *_BY.finditer(plain)][-1]
    host = by[1] if by else ""
    protocol = "".join(_WITH.findall(plain, by.end())[:1]) if by else ""
    if protocol.startswith(("imap", "pop")):  # as by fetchmail, for the user
        return Hop(host, False)
    end = max((x.start() for x in _BY.finditer(text) if x[1] == host), default=len(text))
    named = _ADDRESS.findall(text[:end].replace("ipv6:", ""))
    is_from_outside = len(named) > _MOST_ADDRESSES or any(map(public, named))
    return Hop(host.rstrip("."), is_from_outside, text[:end], protocol, "(exim " in text)


def recipients_domain(value: bytes) -> str:
    found = _FOR.search(value, 0, limits.FIELD_BYTES // 2)
    return found[1].decode().lower() if found else ""


def queue_id(values: Iterable[bytes]) -> str:
    """What our Postfix called the message, by its `Received` fields. Earlier hops are not ours."""
    for value in islice(values, _MOST_OF_OURS):
        if found := _QUEUED.search(value[: limits.FIELD_BYTES // 2]):
            return found[1].decode()
        if hop_of(value).is_from_outside:
            break
    return ""


@lru_cache(maxsize=256)
def public(text: str) -> str:
    """An IP address in its usual spelling, or "" if it is none, or is one inside a site."""
    with suppress(ValueError):
        address = ip_address(text.lower().removeprefix("::ffff:"))
        return "" if any(address in network for network in _INSIDE) else str(address)
    return ""
