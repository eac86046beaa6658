"""Which `Authentication-Results` fields a trusted server really wrote.

A sender can write `Authentication-Results` under any name, but only below those of the servers that
the mail then meets. So a field is believed only by its place:

- it is in the topmost run of trusted fields, which the next `Received` ends;
- it is not below that run's DKIM result. DMARC is worked out from DKIM, and so is written above it;
  a milter has only this to go by, since Postfix hides its own `Received`;
- Gmail writes one field, with SPF's result, below its own `Received`. Nothing divides that from the
  sender's fields, so such a field ends the run;
- a name that is trusted by its ending counts only if no other host took the mail from the Internet
  afterwards. One provider's name is then of no use in mail to an account at another.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamfilter.mail import authentication
from spamfilter.mail.authentication import Result
from spamfilter.mail.message import Message

_MOST_HOPS = 20
# Microsoft writes just above the hop at which it took the mail in, under one of these names.
_NAMELESS = ("", "mx.microsoft.com")
_MICROSOFT = (".outlook.com", ".office365.com", ".exchangelabs.com")
_MICROSOFTS_DOOR = ".mail.protection.outlook.com"


class Report(NamedTuple):
    """One `Authentication-Results` field."""

    server: str
    results: list[Result]
    above: tuple[bytes, ...]  # the `Received` fields
    is_placed: bool = False  # it is Microsoft's, and has the name of the host below it


def of(message: Message) -> list[Report]:
    """From the top down. Those that cannot be told to be any server's are left out."""
    if b"authentication-results" not in message.first:
        return []
    hops = tuple(value for name, value in message.fields if name == b"received")
    found, has_nameless = [], False
    for depth, server, results in authentication.fields(message):
        if depth > _MOST_HOPS:
            break
        if server in _NAMELESS and not has_nameless:
            has_nameless = True
            door = _door(hops[: depth + 1]) if depth < len(hops) else ""
            found += [Report(door, results, hops[:depth], True)] if door else []
        found += [Report(server, results, hops[:depth])] if server else []
    return found


def is_among(host: str, names: Sequence[str]) -> bool:
    """`.example.org` is that domain, with all below it."""
    return any(f".{host}".endswith(name) if name[0] == "." else host == name for name in names)


def names_in(setting: Sequence[str]) -> list[str]:
    return [*filter(None, (name.lower().lstrip("*").rstrip(".") for name in setting))]


def believed(some: Sequence[Report], trusted: Sequence[str]) -> Iterator[Report]:
    """Those that a trusted server wrote, going by their place."""
    theirs = [report for report in some if is_among(report.server, trusted)]
    if not theirs:
        return
    from spamfilter.mail.hops import hop_of  # slow to import

    first, above = theirs[0], [*map(hop_of, theirs[0].above)]
    takers = [hop.by for hop in above if hop.is_from_outside]
    if not (first.is_placed or first.server in trusted):
        own = [name for name in trusted if is_among(first.server, [name])]
        if not all(is_among(host, own) for host in takers):
            return
    follows_its_hop = bool(above) and above[-1].is_from_outside and is_among(above[-1].by, trusted)
    for report in (report for report in theirs if report.above == first.above):
        yield report
        methods = {each.method for each in report.results}
        if "dkim" in methods or (follows_its_hop and report is first and "spf" in methods):
            return


def _door(fields: Sequence[bytes]) -> str:
    """The last hop's host, if there Microsoft took in mail that it has held ever since."""
    if _MICROSOFTS_DOOR.encode() not in fields[-1].lower():
        return ""
    from spamfilter.mail.hops import hop_of

    *later, entry = map(hop_of, fields)
    has_left = any(
        hop.by.endswith(_MICROSOFTS_DOOR)
        or (hop.is_from_outside and not is_among(hop.by, _MICROSOFT))
        for hop in later
    )
    return entry.by if entry.by.endswith(_MICROSOFTS_DOOR) and not has_left else ""
