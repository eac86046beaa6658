"""DMARC (RFC 7489): whether a domain that SPF or DKIM proved is the one in From.

The authheaders package tries only the first signature, takes a server's failure for "no record",
and asks the system's resolver.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from spamfilter.lookups import spf
from spamfilter.lookups.findings import HAS_SPF, NO_ANSWER, Finding, Method
from spamfilter.lookups.resolver import Inquiry, NoAnswerError
from spamfilter.mail import sites

_POLICIES = "none", "quarantine", "reject"


class Published(NamedTuple):
    """What a domain has in DNS."""

    policy: str  # one of _POLICIES; with no DMARC record, HAS_SPF or ""
    strict: tuple[Method, ...] = ()  # the methods that must prove the very same domain


async def published(inquiry: Inquiry, domain: str) -> Published | None:
    """None if DNS gave no answer."""
    names = dict.fromkeys([domain, sites.registered(domain)])  # RFC 7489 6.6.3
    asked = (inquiry.texts(f"_dmarc.{name}") for name in names)
    for name, texts in zip(
        names, await asyncio.gather(*asked, return_exceptions=True), strict=True
    ):
        if isinstance(texts, BaseException):
            return None
        records = [
            tags for tags in map(_tags, texts) if next(iter(tags.items())) == ("v", "dmarc1")
        ]
        if len(records) == 1 and records[0].get("p") in _POLICIES:
            return _read(records[0], is_inherited=name != domain)
        if records:
            break
    try:
        return Published(HAS_SPF if spf.has_record(await inquiry.texts(domain)) else "")
    except NoAnswerError:
        return None


def check(domain: str, record: Published | None, found: Sequence[Finding]) -> Finding:
    """`found` has the results of SPF and DKIM. A sender can make only their own domain slow."""
    if record is None:
        return Finding(Method.DMARC, NO_ANSWER, domain)
    results = {
        x.result
        for x in found
        if (
            x.domain == domain
            if x.method in record.strict
            else sites.is_same_site(x.domain, domain)
        )
    }
    result = "pass" if "pass" in results else NO_ANSWER if NO_ANSWER in results else "fail"
    if record.policy not in _POLICIES and result != NO_ANSWER:
        result = "none"
    return Finding(Method.DMARC, result, domain, record.policy)


def _tags(text: bytes) -> dict[str, str]:
    pairs = (piece.partition("=") for piece in text.decode("latin-1").lower().split(";"))
    return {name.strip(): value.strip() for name, _, value in pairs}


def _read(tags: dict[str, str], *, is_inherited: bool) -> Published:
    policy = tags["sp"] if is_inherited and tags.get("sp") in _POLICIES else tags["p"]
    # A policy that is for only some mail, or on test, gives way to the next milder (6.6.4).
    if tags.get("pct", "100") != "100" or tags.get("t") == "y":
        policy = _POLICIES[max(_POLICIES.index(policy) - 1, 0)]
    modes = {Method.SPF: tags.get("aspf"), Method.DKIM: tags.get("adkim")}
    return Published(policy, tuple(method for method, mode in modes.items() if mode == "s"))
