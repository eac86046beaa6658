"""Where links really lead, and how that squares with their text and with the sender."""

import re
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

from spamfilter.mail import regexes

_HOST = regexes.lazy(r"(?:https?:)?[/\\]{2}(?:[^/\\?#]*@)?([^/\\?#:\s]+)", re.I)
_WITHIN = regexes.lazy(r"[=/*?_]https?(?::|%3A|%253A)(?:/|%2F|%252F)[^&]+", re.I)
_NAMED = regexes.lazy(
    r"\s*(?:https?://|(?=www\.))([\w.-]+\.\w+)|\s*([\w.-]+\.[a-z]{2,})(?:/\S*|\s*)$"
)
_MOST_WRAPPERS = 3
MOST_LINKS = 50


def unwrapped(link: str) -> str:
    """Redirectors, and scanners such as SafeLinks, carry the real link inside their own."""
    link = link[:2_000]
    for _ in range(_MOST_WRAPPERS):
        if "http" not in link[8:] or not (inner := _WITHIN.search(link, 8)):
            break
        link = unquote(inner[0][1:300])
    return link


def host_of(link: str) -> str:
    found = _HOST.match(link)
    return found[1].lower().rstrip(".") if found else ""


def facts(hosts: set[str], anchors: list[tuple[str, str]], sender: str) -> list[str]:
    """`hosts` are those that the links really lead to, and `sender` is a domain."""
    own = sum(is_same_site(host, sender) for host in hosts)
    share = "none" if not own else "all" if own == len(hosts) else "some"
    found = [f"{share} lead to the sender's domain" if hosts else "there are none"]
    for link, text in anchors[:MOST_LINKS]:
        if "." in text and (named := _NAMED.match(text.lower())):
            host = host_of(unwrapped(link))
            if host and not is_same_site(host, named[1] or named[2]):
                return [*found, "one names a host and leads to another"]
    return found


def is_same_site(one: str, other: str) -> bool:
    if one.split(".")[-2:] != other.split(".")[-2:]:
        return False
    return one.removeprefix("www.") == other or registered(one) == registered(other)


@lru_cache(maxsize=4_096)
def registered(host: str) -> str:
    """The part of a host's name that someone registered, by the Public Suffix List."""
    return host if host.count(".") < 2 else _suffix_list().privatesuffix(host[-254:]) or host


def is_ending(host: str) -> bool:
    """Whether domains are registered under it, as under `xyz` and `co.uk`."""
    known = _suffix_list(accept_encoded_idn=True, accept_unknown=False, only_icann=True)
    return bool(known.is_public(host))


@cache
def _suffix_list(**choices: Any) -> Any:
    from publicsuffixlist import PublicSuffixList  # it takes 30 ms to load

    return PublicSuffixList(**{"accept_encoded_idn": False, **choices})
