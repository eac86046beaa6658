"""How a sender behaves, whatever the subject or the language.

A **sign** is something that honest senders seldom do, shops and people alike. A **claim** speaks
for the sender, but anyone can make it. Adding a link or a signature to a message removes no sign.
Nothing here may stand for a country, or for bulk mail as such. A missing signature is no sign,
since lists and forwarders remove them.

The words of a claim are hashed and stored, as a sign's are, so they must not be reworded.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from spamfilter.features import letters, words
from spamfilter.features.domains import LONGEST_BRAND, Domains, Kind
from spamfilter.features.signs import Sign
from spamfilter.mail import people, regexes, sites
from spamfilter.mail.message import Message

_RANDOM = regexes.lazy(r"[bcdfgjklmnpqrtvwxz]{5}|[bcdfghjklmnpqrstvwxz]{7}|[a-z]\d+[a-z]+\d+[a-z]")
_A_DOMAIN = regexes.lazy(r"[\w-]+\.(?:com|net|org|co)\b")
# Mathematical and enclosed letters, and what cannot be seen between two plain ones.
_DECORATED = regexes.lazy(
    "[\U0001d400-\U0001d7ff\U0001f130-\U0001f149\u24b6-\u24e9]{2}"
    "|[a-z][\u034f\u200b-\u200d\u2060\ufeff]+[a-z]"
)
_ADDRESS = regexes.lazy(rb"(?<![\w.+-])[\w.+-]++@[\w-]++\.[\w.-]++")
_AT_DOMAIN = regexes.lazy(r"@([\w-]{2,30}+\.[\w.]{1,10}\w)")
_OPENED_AS_A_PROGRAM = frozenset("htm html shtml svg js exe iso img rar r00 z ace arj cab".split())
# RFC 5321 4.4, as Postfix, Sendmail and Exim write it.
_CLIENT = regexes.lazy(rb"\s*from\s+(\S+)\s+\(([^()]*)")
_PRIVATE = regexes.lazy(rb"\[(?:10\.|127\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|ipv6:f[cde])")
_LOGGED_IN = regexes.lazy(rb"with\s+(?:utf8|e)smtps?a\b")  # RFC 3848
_NUMBERED = regexes.lazy(rb"\d[-.]\d{1,3}[-.]\d{1,3}[-.]\d{1,3}\.[a-z]")
_MOST_NAME = 200


class Conduct(NamedTuple):
    signs: list[Sign]
    claims: list[str]
    sender: str  # the responsible party: a registered domain, or an address at a free provider


class _Author(NamedTuple):
    address: str
    name: str
    site: str
    kind: Kind
    has_own_name: bool = False  # the display name is the domain's
    signs: tuple[Sign, ...] = ()
    signs_of_a_page: tuple[Sign, ...] = ()  # apply only to HTML mail with links, not to replies


def of(
    message: Message,
    subject: str,
    text: str,
    hosts: set[str],
    hops: list[bytes],
    signer: str,
    domains: Domains,
) -> Conduct:
    """`hosts` are those that it links to, and `hops` its Received fields, newest first."""
    author = _author(message.first.get(b"from", b""), domains)
    foreign = [host for host in hosts if not _is_under(host, author.site)]
    signs = [
        *author.signs,
        *_addressing(message, subject, author, domains),
        *_manner(message, subject, text, author, domains),
        *_of_links(foreign, domains),
        *_of_client(hops),
    ]
    is_page = bool(hosts) and any(part.media_type == "text/html" for part in message.parts)
    if is_page and not _is_answer(message):
        signs += author.signs_of_a_page
    is_established, is_signed = author.kind is Kind.ESTABLISHED, _is_under(signer, author.site)
    tests = {
        "its domain is an established one, and has signed it": is_established and is_signed,
        "its domain is an established one, and it links there": is_established
        and len(foreign) < len(hosts),
        "it is a web page, named and signed for its own domain": is_page
        and is_signed
        and author.has_own_name
        and author.kind is not Kind.FREE_MAIL,
    }
    claims = [claim for claim, holds in tests.items() if holds]
    return Conduct(signs, claims, author.address if author.kind is Kind.FREE_MAIL else author.site)


@lru_cache(maxsize=1_024)
def _author(field: bytes, domains: Domains) -> _Author:
    if not (found := people.in_field(field)):
        return _Author("", "", "", Kind.UNKNOWN)
    name, address = found[0][0][:_MOST_NAME], found[0][1][-_MOST_NAME:]
    local, _, host = address.rpartition("@")
    site, kind = sites.registered(host), domains.kind(host)
    label = site.partition(".")[0]
    plain = letters.normalise(name)
    parts = words.split(plain)
    joined, initials = b"".join(parts), bytes(part[0] for part in parts)
    spelled = label.replace("-", "").encode(errors="replace")
    has_own_name = bool(parts) and (
        spelled in joined
        or initials == spelled
        or any(part in spelled for part in parts if len(part) > 2)
    )
    # Phishing registers such domains, but so do brands for their mailings, under the usual endings.
    only_resembles = kind <= Kind.UNKNOWN and spelled != joined and domains.is_brand(joined)
    is_foreign = bool(parts) and (not has_own_name or (only_resembles and kind is Kind.RARE))
    is_a_stranger = is_foreign and not any(
        part[:4].decode(errors="replace") in address for part in parts if len(part) > 1
    )
    starts = (b"".join(parts[:count]) for count in range(1, min(LONGEST_BRAND + 1, len(parts))))
    tests = {
        Sign.RARE_ENDING: kind is Kind.RARE,
        Sign.RANDOM_DOMAIN: kind <= Kind.UNKNOWN and _RANDOM.search(host),
        Sign.RANDOM_ADDRESS: _RANDOM.search(local),
        Sign.ANOTHERS_BRAND: is_foreign and domains.is_brand(joined),
        # An address in Latin letters cannot bear out a name in another script.
        Sign.UNRELATED_NAME: is_a_stranger and joined.isascii(),
        Sign.DOMAIN_IN_NAME: is_foreign and _A_DOMAIN.search(plain),
        Sign.DECORATED_NAME: _DECORATED.search(name),
        Sign.NAME_RUNS_ON: parts and b"<" in field and not re.search(rb"\s<", field),
    }
    # People write under their own names from any domain. A firm's mailings bear the firm's.
    of_a_page = {
        Sign.PAGE_OF_ANOTHER: joined.isascii(),
        Sign.PAGE_OF_A_BRAND: any(map(domains.is_brand, starts)),
    }
    return _Author(
        people.without_detail(address),
        plain,
        site,
        kind,
        has_own_name and not only_resembles,
        tuple(sign for sign, holds in tests.items() if holds),
        tuple(x for x, holds in of_a_page.items() if holds and is_foreign and kind <= Kind.UNKNOWN),
    )


def _addressing(
    message: Message, subject: str, author: _Author, domains: Domains
) -> Iterator[Sign]:
    first = message.first
    named = _ADDRESS.search(first.get(b"to", b"")[:_MOST_NAME])
    to = [named[0].decode().lower()] if named else []
    if b"@" not in first.get(b"to", b"") and author.address and b"cc" not in first:
        yield Sign.TO_NOBODY
    for _, address in people.in_field(first.get(b"reply-to", b""))[:1]:
        host = people.domain_of(address)
        if address != author.address and domains.kind(host) is Kind.FREE_MAIL:
            yield Sign.REPLY_TO_FREE_MAIL
        elif address not in to and not sites.is_same_site(host, author.site):
            yield Sign.REPLY_ELSEWHERE
    for address in to[:1]:
        local, _, host = address.rpartition("@")
        if address == author.address:
            yield Sign.TO_ITS_SENDER
        elif not _is_under(host, author.site):
            said = f"{author.name} {subject}".lower()
            is_named = host in said and (address in said or domains.kind(host) < Kind.FREE_MAIL)
            is_login = not local.isalpha() and len(local) > 5 and local in said
            if (is_named or is_login) and f"[{local}" not in said:  # as a list tags its mail
                yield Sign.NAMES_ITS_RECIPIENT


def _manner(
    message: Message, subject: str, text: str, author: _Author, domains: Domains
) -> Iterator[Sign]:
    first = message.first
    if len(subject) > 10 and subject.isupper() and subject.isascii():
        yield Sign.CAPITALS
    if not subject.isascii() and _DECORATED.search(subject):
        yield Sign.DECORATED_SUBJECT
    is_answer = _is_answer(message)
    if subject[:3].lower() == "re:" and author.address and not is_answer:
        yield Sign.FALSE_REPLY
    if first.get(b"x-priority", b"").lstrip().startswith(b"1"):
        yield Sign.URGENT
    if not is_answer and "@" in text:
        known = first.get(b"to", b"").decode("latin-1").lower()
        for found in list(_AT_DOMAIN.finditer(text))[:5]:
            ending = text[max(found.start() - 4, 0) : found.end()].lower()
            is_other = ending not in known and ending not in author.address
            if is_other and domains.kind(found[1].lower()) is Kind.FREE_MAIL:
                yield Sign.FREE_MAIL_IN_TEXT
                break
    for part in message.parts:
        if part.filename and part.filename.rpartition(".")[2].lower() in _OPENED_AS_A_PROGRAM:
            yield Sign.RISKY_FILE
            break


def _is_under(host: str, site: str) -> bool:
    return f".{host}".endswith(f".{site}")


def _is_answer(message: Message) -> bool:
    return b"in-reply-to" in message.first or b"references" in message.first


def _of_links(foreign: list[str], domains: Domains) -> Iterator[Sign]:
    kinds = {None if host[-1].isdigit() else domains.kind(host) for host in foreign}
    if None in kinds:
        yield Sign.LINK_TO_NUMBER
    if Kind.RARE in kinds:
        yield Sign.LINK_TO_RARE_ENDING
    if Kind.OPEN_HOST in kinds:
        yield Sign.LINK_TO_OPEN_HOST


def _of_client(hops: list[bytes]) -> Iterator[Sign]:
    """Signs in the newest hop from outside, which is the one that our own server wrote."""
    for hop in map(bytes.lower, hops):
        if (client := _CLIENT.match(hop)) and not _PRIVATE.search(client[0]):
            if _LOGGED_IN.search(hop):
                return
            greeting, seen = client.groups()
            if seen.startswith((b"unknown ", b"helo=", b"port=")) and b"[" in client[0]:
                yield Sign.NAMELESS_HOST
            elif _NUMBERED.search(seen):
                yield Sign.NUMBERED_HOST
            if b"." not in greeting and b":" not in greeting:
                yield Sign.BARE_GREETING
            return
