"""How a message reached us: which host handed it over, and whether a list or forwarder relayed it.

Only the host that handed it to our own server is known for sure. All else here is a claim.
"""

import re
from collections.abc import Sequence
from ipaddress import ip_network
from itertools import islice
from typing import NamedTuple

from spamfilter.config.addresses import is_in
from spamfilter.lookups.findings import Findings, Method
from spamfilter.mail import authentication, hops, people, sites
from spamfilter.mail.hops import Hop
from spamfilter.mail.message import Message
from spamfilter.mail.providers import PROVIDERS
from spamfilter.verdict import Envelope

_MOST_HOPS = 20
_OF_A_LIST = b"list-id list-post mailing-list x-beenthere".split()
_OF_A_FORWARDER = b"resent-from resent-to x-forwarded-to x-forwarded-for".split()
_REWRITTEN = "srs0=", "srs1=", "srs0+", "srs1+", "+caf_="  # in return paths, by forwarders
_SEALER = re.compile(rb"\bd=([\w.-]+)")
_GREAT_HOSTS = re.compile("|".join(each.hosts for each in PROVIDERS if each.hosts))


class MailRoute(NamedTuple):
    client: str  # its public address; "" for mail from inside, or if it is not known
    helo: str
    sender: str | None  # in MAIL FROM: empty for a bounce, and None if it is not known
    own_hops: int  # the `Received` fields that our own servers wrote
    is_readdressed: bool  # an earlier hop had it for a recipient at another domain
    is_rewritten: bool  # the sender is a forwarder's
    is_forwarded: bool
    is_relayed: bool  # it shows some sign of a list or a forwarder

    @property
    def network(self) -> str:
        """Servers that work together mostly have addresses near each other."""
        if ":" not in self.client:
            return self.client.rpartition(".")[0]
        return str(ip_network(f"{self.client}/48", strict=False))


def route_of(
    message: Message,
    received: Sequence[bytes],
    relays: Sequence[str],
    envelope: Envelope,
    found: Findings,
) -> MailRoute:
    """`received` has the hops above our stamp too, and `found` is what that stamp holds."""
    received = received[:_MOST_HOPS]
    is_named = bool(envelope.client) and not envelope.is_from_ours
    is_named &= not (relays and is_in(envelope.client, relays))
    is_unwritten = is_named and (envelope.hides_hop or envelope.is_direct)
    own = [] if is_unwritten else _own_hops(received, relays)
    door = own[-1] if own else Hop("", False)
    client, helo = _client(door) if _is_the_door(door, relays) else ("", "")
    if is_named and not door.is_logged_in:  # if it is inside, it may have written any hop below
        client, helo = hops.public(envelope.client), envelope.helo or helo
    sender = _return_path(message) if envelope.sender is None else envelope.sender
    for each in (x for x in found if x.method is Method.SPF):
        client, sender = each.detail, each.subject

    to = people.domain_of("".join(envelope.recipients[:1]).lower())
    here = (hops.recipients_domain(received[len(own) - 1]) if own else "") or to
    is_sent_anew = not is_named and any("smtp" in hop.protocol for hop in own[:-1])
    if (
        is_sent_anew
        and _is_of_a_list(message)
        and sites.is_same_site(people.domain_of(sender or ""), here)
    ):
        client = ""  # the list is on our own server, and its return path is not that host's
    earlier = filter(None, map(hops.recipients_domain, received[len(own) :] if here else ()))
    is_readdressed = not all(sites.is_same_site(domain, here) for domain in earlier)
    signs = _signs(message, sender or "", door, is_readdressed=is_readdressed)
    return MailRoute(client, helo, sender, len(own), is_readdressed, *signs)


def _signs(
    message: Message, sender: str, door: Hop, *, is_readdressed: bool
) -> tuple[bool, bool, bool]:
    """Whether it is rewritten, forwarded and relayed, as `MailRoute` has them."""
    first, results = message.first, authentication.results(message)
    paths = sender.lower() + "".join(x.rest for x in results if x.method == "spf")
    is_rewritten = any(mark in paths for mark in _REWRITTEN)
    is_forwarded = is_rewritten or not first.keys().isdisjoint(_OF_A_FORWARDER)
    is_forwarded |= is_readdressed and not _is_of_a_list(message)
    is_relayed = (
        is_forwarded
        or _is_of_a_list(message)
        or first.get(b"precedence", b"").strip().lower() == b"list"
        or any((result.method, result.result) == ("arc", "pass") for result in results)
        or _was_sealed(message, door)
    )
    return is_rewritten, is_forwarded, is_relayed


def _is_of_a_list(message: Message) -> bool:
    return not message.first.keys().isdisjoint(_OF_A_LIST)


def _own_hops(received: Sequence[bytes], relays: Sequence[str]) -> list[Hop]:
    """From the top down to the one at which the message came in."""
    own = []
    for hop in map(hops.hop_of, received):
        own.append(hop)
        if _is_the_door(hop, relays):
            break
    return own


def _is_the_door(hop: Hop, relays: Sequence[str]) -> bool:
    """Whether the message came into the site here. LMTP is only ever spoken within one."""
    if not hop.is_from_outside or hop.protocol.startswith("lmtp"):
        return hop.is_logged_in
    return not (relays and is_in(hop.client()[0], relays))


def _client(door: Hop) -> tuple[str, str]:
    """Large providers pass mail between public addresses of their own, which say nothing of it."""
    if not door.is_from_outside or door.is_logged_in:
        return "", ""
    address, helo, name = door.client()
    is_within = "." in name and sites.is_same_site(name.rstrip("."), door.by)
    return ("", "") if is_within or _GREAT_HOSTS.search(door.by) else (address, helo)


def _return_path(message: Message) -> str | None:
    """Exim gives spamd the second of these."""
    for value in (message.first.get(name) for name in (b"return-path", b"x-envelope-from")):
        if value is not None:
            return value[:320].decode(errors="replace").strip().strip("<>")
    return None


def _was_sealed(message: Message, door: Hop) -> bool:
    """Gmail and Microsoft seal all the mail that they take in, so our own server's is no sign."""
    if b"arc-seal" not in message.first:
        return False
    seals = (_SEALER.search(value[:2_000]) for name, value in message.fields if name == b"arc-seal")
    signers = [seal[1].decode().lower() for seal in islice(filter(None, seals), 2)]
    is_ours = _GREAT_HOSTS.search(door.by) or sites.is_same_site("".join(signers[:1]), door.by)
    return len(signers) > 1 or not is_ours
