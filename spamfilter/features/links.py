"""Where links really lead, and how that squares with their text and with the sender."""

import re
from urllib.parse import unquote

from spamfilter.mail import regexes
from spamfilter.mail.sites import is_same_site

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
