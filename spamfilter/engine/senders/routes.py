"""The routes by which an owner gets good mail that SPF and DKIM do not vouch for.

    via:HASH             a forwarder, a list, or a sender's domain; with a network or a domain
    passed:HASH:HASH     a domain of the recipient's, and an address there whose good mail passed
    failed:HASH:HASH     the same, for good mail that did not

A lesson notes whatever its mail claims. New mail counts as having come the same way only if it
proves that: by the address of its host, or by a pass for the domain. A note's value is the lesson
that made it, so that taking the lesson back takes the note too.
"""

from collections.abc import Sequence

from spamfilter.engine.facts import Mail
from spamfilter.features.senders import digest
from spamfilter.lookups.findings import Check, Method, SenderProof
from spamfilter.mail import people, sites
from spamfilter.store import notes
from spamfilter.store.ledger import Ledger
from spamfilter.verdict import Envelope

_FORWARDER = "*"  # its mail may be from anyone
_RECORD_WORTH = 2  # good senders that fail, before a domain's own word no longer counts


def keys_in(mail: Mail, check: str) -> list[str]:
    """The notes that this message makes if it is good."""
    route, domain = mail.route(Envelope()), mail.author.domain
    returned_to = sites.registered(people.domain_of((route.sender or "").lower()))
    is_foreign_host = any(
        x.method is Method.SPF and x.result in ("fail", "softfail") for x in mail.findings or ()
    )
    if route.is_forwarded or is_foreign_host:
        keys = _keys([_FORWARDER], [route.network, returned_to if route.is_rewritten else ""])
    elif mail.list_id and (mail.list_addresses or check != Check.PASS):
        keys = _keys([mail.list_id], [route.network, returned_to, sites.registered(mail.list_id)])
    elif check != Check.PASS:
        keys = _keys([domain], [route.network, returned_to if check else ""])
    else:
        keys = []
    if check and route.client and not route.is_relayed and _is_to(mail, domain):
        kind = "passed" if check == Check.PASS else "failed"
        keys.append(f"{kind}:{digest(domain)}:{digest(mail.author.address)}")
    return keys


def known(
    ledger: Ledger, owners: Sequence[str], mail: Mail, network: str, proof: SenderProof
) -> tuple[bool, bool]:
    """Whether good mail came this way: through a list or forwarder, and from this domain."""
    parties = [network, *proof.parties]
    relayed, direct = _keys([_FORWARDER, mail.list_id], parties), _keys([proof.domain], parties)
    found = {note.key for note in notes.find(ledger, owners, relayed + direct)}
    return not found.isdisjoint(relayed), not found.isdisjoint(direct)


def normally_passes(ledger: Ledger, owners: Sequence[str], proof: SenderProof) -> bool:
    """For the owner's own domain. Its users' mail is seldom looked up, so its own word counts."""
    passed, failed = (
        len({x.key for owner in owners for x in notes.starting(ledger, prefix, owner)})
        for prefix in (f"{kind}:{digest(proof.domain)}:" for kind in ("passed", "failed"))
    )
    return passed + (_RECORD_WORTH if proof.is_denied else 0) > failed


def _keys(scopes: Sequence[str], parties: Sequence[str]) -> list[str]:
    return [f"via:{digest(x, party)}" for x in scopes for party in parties if x and party]


def _is_to(mail: Mail, domain: str) -> bool:
    return any(people.domain_of(x) == domain for x in (*mail.delivered_to, *mail.addressees))
