"""What trusted servers found of a message's sender, and what a lesson keeps of all that was found.

The topmost result for a method is final. A pass counts only in a field whose position shows that
the server wrote it. A failure counts anywhere: a sender who writes one harms only themself.
"""

from collections.abc import Sequence
from functools import lru_cache

from spamfilter.lookups.findings import CLEAR, LISTED, Check, Finding, Findings, Method, proof_of
from spamfilter.mail import people, sites
from spamfilter.mail.authentication import MethodResult
from spamfilter.mail.reports import Report, believed, is_among

OURS = ".dns"  # among a lesson's servers. A list's name gets a dot too, which no server's has.
BROKEN = "broken"  # by a list or a forwarder, which says nothing of how the sender's own mail fares
_MOST_SERVERS = 3
_PASSES = ("pass", "bestguesspass")  # Microsoft's word, where a domain has no DMARC record
_SUBJECTS = {Method.SPF: ("smtp.mailfrom",), Method.DKIM: ("header.d", "header.i")}


def vouched(
    some: Sequence[Report], trusted: Sequence[str], domain: str, *, hides_hop: bool = False
) -> Findings:
    """The trusted servers' results, in the form that our own have."""
    if not (theirs := [report for report in some if is_among(report.server, trusted)]):
        return ()
    genuine = [*believed(theirs, trusted, hides_hop=hides_hop)]
    found = [
        Finding(method, each.result, _subject(each, *names))
        for method, names in _SUBJECTS.items()
        for each in _topmost(genuine, method)
    ]
    for each in _topmost(theirs, "dmarc")[:1]:
        if each.result == "fail":
            return *found, Finding(Method.DMARC, "fail", domain, _policy(each, domain))
    passes = (each for each in _topmost(genuine, "dmarc")[:1] if each.result in _PASSES)
    return *found, *(
        Finding(Method.DMARC, "pass", _subject(x, "header.from") or domain) for x in passes
    )


def outcome(
    some: Sequence[Report], trusted: Sequence[str], domain: str, *, hides_hop: bool = False
) -> Check:
    return proof_of(vouched(some, trusted, domain, hides_hop=hides_hop), domain).check


def by_server(some: Sequence[Report], domain: str) -> dict[str, str]:
    """Each server's outcome. A lesson stores all of them, since any may be trusted later."""
    servers = dict.fromkeys(x.server for x in some if x.server[0] != "." and x.server.isprintable())
    found = ((server[-80:], outcome(some, [server], domain)) for server in servers)
    return dict([pair for pair in found if pair[1]][:_MOST_SERVERS])


def packed(outcomes: dict[str, str], witnesses: Sequence[Finding], writer: str) -> str:
    """What a lesson keeps: `server=pass` for each server, `.list=clear`, and any writer's hash."""
    said = (f".{each.detail}={each.result}" for each in witnesses)
    return " ".join([*map("=".join, outcomes.items()), *said, writer]).strip()


@lru_cache(maxsize=1_024)  # a sender's lessons are mostly alike in this
def unpacked(kept: str, trusted: tuple[str, ...]) -> tuple[str, str]:
    """The trusted outcome or else our own, and the writer's hash."""
    pairs = [pair.rpartition("=") for pair in kept.split()]
    theirs = (x for server, _, x in pairs if server[:1] not in "." and is_among(server, trusted))
    found = next(theirs, "") or next((x for server, _, x in pairs if server == OURS), "")
    return found, "".join(value for _, equals, value in pairs[-1:] if not equals)


def witnessed(kept: str) -> dict[str, bool]:
    """Whether each list or filter that was asked about a lesson had it for spam."""
    pairs = (pair.rpartition("=") for pair in kept.split())
    return {name[1:]: said == LISTED for name, _, said in pairs if said in (LISTED, CLEAR)}


def _topmost(some: Sequence[Report], method: str) -> list[MethodResult]:
    """One field may have a result for each signature."""
    found = ([each for each in report.results if each.method == method] for report in some)
    return next(filter(None, found), [])


def _subject(result: MethodResult, *names: str) -> str:
    value = next(filter(None, map(result.properties.get, names)), "")
    return people.ascii_domain(people.domain_of(value).strip("<>"))


def _policy(failure: MethodResult, domain: str) -> str:
    """The mildest that the server reports. `sp` is only for names below a registered domain."""
    said = {x for tag, x in failure.policies if tag != "sp" or domain != sites.registered(domain)}
    return min(said, default="")
