"""Which `Authentication-Results` fields a trusted server really wrote.

A sender can write `Authentication-Results` under any name, but only below those of the servers that
the mail then meets. So a field is believed only by its place:

- it is in the topmost run of trusted fields, which the next `Received` ends;
- some servers write below their own `Received`, and Postfix hides its own from a milter. Nothing
  then divides the server's fields from the sender's, so the run ends with its DKIM result: DMARC is
  worked out from DKIM, and so is written above it. Gmail's ends with its one field;
- a name that is trusted by its ending counts only if no other host took the mail from the Internet
  afterwards. One provider's name is then of no use in mail to an account at another.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamfilter.mail import authentication, people
from spamfilter.mail.authentication import MethodResult
from spamfilter.mail.message import Message
from spamfilter.mail.providers import PROVIDERS

_MOST_HOPS = 20
_PROVIDERS = {each.authserv: each.hosts for each in PROVIDERS}
# Microsoft writes just above the hop at which it took the mail in, under one of these names.
_NAMELESS = ("", "mx.microsoft.com")
_MICROSOFTS_DOOR = ".mail.protection.outlook.com"


class Report(NamedTuple):
    """One `Authentication-Results` field."""

    server: str
    results: list[MethodResult]
    above: tuple[bytes, ...]  # the `Received` fields above it
    has_hop_below: bool


def of(message: Message) -> list[Report]:
    """The message's reports from the top down. Microsoft's is named after the host below it."""
    if b"authentication-results" not in message.first:
        return []
    hops = tuple(value for name, value in message.fields if name == b"received")
    found, has_nameless = [], False
    for depth, server, results in authentication.fields(message):
        if depth > _MOST_HOPS:
            break
        names, has_hop_below = [server], depth < len(hops)
        if server in _NAMELESS and not has_nameless:
            has_nameless = True
            names = [_door(hops[: depth + 1]) if has_hop_below else "", server]
        found += [Report(name, results, hops[:depth], has_hop_below) for name in names if name]
    return found


def is_among(host: str, names: Sequence[str]) -> bool:
    """`.example.org` is that domain, with all below it."""
    return any(f".{host}".endswith(name) if name[0] == "." else host == name for name in names)


def names_in(setting: Sequence[str]) -> list[str]:
    names = (name.lstrip("*") for name in setting if name.strip("*."))
    return [
        ("." if name[0] == "." else "") + people.ascii_domain(name.lstrip(".")) for name in names
    ]


def believed(
    some: Sequence[Report], trusted: Sequence[str], *, hides_hop: bool = False
) -> Iterator[Report]:
    """The reports that a trusted server wrote. `hides_hop`: our own server's hop is missing."""
    trusted = [name for name in trusted if not (hides_hop and name in _PROVIDERS)]
    theirs = [report for report in some if is_among(report.server, trusted)]
    if not theirs:
        return
    from spamfilter.mail.hops import hop_of  # slow to import

    first, above = theirs[0], [*map(hop_of, theirs[0].above)]
    takers = [hop.by for hop in above if hop.is_from_outside]
    if first.server not in trusted and not all(_is_own(x, first.server, trusted) for x in takers):
        return
    follows_its_hop = bool(above) and above[-1].is_from_outside
    is_open_ended = hides_hop or follows_its_hop or not first.has_hop_below
    for report in (report for report in theirs if report.above == first.above):
        yield report
        has_dkim = any(each.method == "dkim" for each in report.results)
        if is_open_ended and (has_dkim or is_among(report.server, [".google.com"])):
            return


def _is_own(host: str, server: str, trusted: Sequence[str]) -> bool:
    """Whether a host is under the same trusted name as the server, or is the same provider's."""
    others = (hosts for name, hosts in _PROVIDERS.items() if hosts and is_among(server, [name]))
    names = [name for name in trusted if is_among(server, [name])]
    return is_among(host, names) or any(re.search(hosts, host) for hosts in others)


def _door(fields: Sequence[bytes]) -> str:
    """The host at which Microsoft took the mail in, if it has held the mail ever since."""
    if _MICROSOFTS_DOOR.encode() not in fields[-1].lower():
        return ""
    from spamfilter.mail.hops import hop_of

    *later, entry = map(hop_of, fields)
    has_left = any(
        hop.by.endswith(_MICROSOFTS_DOOR)
        or (hop.is_from_outside and not _is_own(hop.by, entry.by, []))
        for hop in later
    )
    return entry.by if entry.by.endswith(_MICROSOFTS_DOOR) and not has_left else ""
