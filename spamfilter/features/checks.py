"""What trusted servers found of a message's sender: "pass", "fail" or nothing.

The topmost result for a method is final. A pass counts only in a field whose position shows that
the server wrote it. A failure counts anywhere: a sender who writes one harms only themself.
"""

from collections.abc import Sequence
from functools import lru_cache

from spamfilter.features import links
from spamfilter.mail.authentication import MethodResult
from spamfilter.mail.reports import Report, believed, is_among

_MOST_SERVERS = 3
_PASSES = ("pass", "bestguesspass")  # Microsoft's word, where a domain has no DMARC record


def outcome(
    some: Sequence[Report], trusted: Sequence[str], domain: str, *, hides_hop: bool = False
) -> str:
    """DMARC's result. Where it has none, a valid signature of the domain is a pass."""
    theirs = [report for report in some if is_among(report.server, trusted)]
    if any(each.result == "fail" for each in _topmost(theirs, "dmarc")[:1]):
        return "fail"
    genuine = [*believed(theirs, trusted, hides_hop=hides_hop)]
    signers = [
        each.properties.get("header.from", domain)
        for each in _topmost(genuine, "dmarc")[:1]
        if each.result in _PASSES
    ] + [
        each.properties.get("header.d") or each.properties.get("header.i", "")
        for each in _topmost(genuine, "dkim")
        if each.result == "pass"
    ]
    hosts = (signer.rpartition("@")[2].strip("<>") for signer in signers)
    return "pass" if any(links.is_same_site(host, domain) for host in hosts) else ""


def by_server(some: Sequence[Report], domain: str) -> dict[str, str]:
    """Each server's outcome. A lesson stores all of them, since any may be trusted later."""
    servers = dict.fromkeys(x.server for x in some if x.server[0] != "." and x.server.isprintable())
    found = ((server[-80:], outcome(some, [server], domain)) for server in servers)
    return dict([pair for pair in found if pair[1]][:_MOST_SERVERS])


def packed(outcomes: dict[str, str], writer: str) -> str:
    """What a lesson keeps: `server=pass` for each server, and then any writer's hash."""
    return " ".join([*map("=".join, outcomes.items()), writer]).strip()


@lru_cache(maxsize=1_024)  # a sender's lessons are mostly alike in this
def unpacked(kept: str, trusted: tuple[str, ...]) -> tuple[str, str]:
    """The trusted outcome, and the writer's hash."""
    pairs = [pair.rpartition("=") for pair in kept.split()]
    found = next((x for server, _, x in pairs if server and is_among(server, trusted)), "")
    return found, "".join(value for _, equals, value in pairs[-1:] if not equals)


def _topmost(some: Sequence[Report], method: str) -> list[MethodResult]:
    """One field may have a result for each signature."""
    found = ([each for each in report.results if each.method == method] for report in some)
    return next(filter(None, found), [])
