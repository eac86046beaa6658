"""The routes by which an owner gets good mail that SPF and DKIM do not vouch for.

    via:HASH             a forwarder, a list, or a sender's domain; with a network or a domain
    passed:HASH:HASH     a domain of the recipient's, and an address there whose good mail passed
    failed:HASH:HASH     the same, for good mail that did not

A lesson notes whatever its mail claims. New mail counts as having come the same way only if it
proves that: by the address of its host, or by a pass for the domain. A note's value is the lesson
that made it, so that taking the lesson back takes the note too. If no person gave that lesson, the
value says so: a forger can earn such a note with one harmless message.
"""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spamfilter.engine.facts import Mail
from spamfilter.features.senders import digest
from spamfilter.lookups.findings import Check, Method, SenderProof
from spamfilter.lookups.route import MailRoute
from spamfilter.mail import people, sites
from spamfilter.store import notes
from spamfilter.store.ledger import Ledger
from spamfilter.store.lessons import Lesson
from spamfilter.store.notes import Note
from spamfilter.verdict import Envelope

KINDS = "via:", "passed:", "failed:"
_WEAKLY = " left"  # after the lesson, in a note's value
_FORWARDER = "*"  # its mail may be from anyone


class Usual(NamedTuple):
    """Whether good mail has come the way that a message did."""

    is_seen: bool
    is_confirmed: bool  # by a person
    is_relay: bool  # confirmed, and through a list or a forwarder


def keys_in(mail: Mail, check: str) -> list[str]:
    """The notes that this message makes if it is good."""
    route, domain = mail.route(Envelope()), mail.author.domain
    returned_to = sites.registered(people.domain_of((route.sender or "").lower()))
    spf = "".join(each.result for each in mail.findings or () if each.method is Method.SPF)
    is_from_home = spf == "pass" and sites.is_same_site(returned_to, domain)
    if (route.is_forwarded or spf in ("fail", "softfail")) and not is_from_home:
        keys = _keys([_FORWARDER], [route.network, returned_to if route.is_rewritten else ""])
    elif mail.list_id and (mail.list_addresses or check != Check.PASS):
        keys = _keys([mail.list_id], [route.network, returned_to, sites.registered(mail.list_id)])
    elif check != Check.PASS:
        keys = _keys([domain], [route.network, returned_to if check else ""])
    else:
        keys = []
    # Mail between the site's own users comes from no outside host, which is as good as a pass.
    if (check or not route.client) and not route.is_relayed and _is_to(mail, domain):
        kind = "passed" if check == Check.PASS or not route.client else "failed"
        keys.append(_of_record(kind, domain) + digest(mail.author.address))
    return keys


def notes_of(lesson: Lesson, key: str, found: list[Note]) -> list[Note]:
    """What a lesson adds to the notes that are `found` under its key. An act outranks a stay."""
    is_an_act = lesson.origin != "left"
    if lesson.label == "spam" or not all(is_an_act and _is_weak(note) for note in found):
        return []
    name = lesson.identity.hex() + ("" if is_an_act else _WEAKLY)
    return [Note(lesson.owner, key, name, lesson.decided or time.time())]


def taken_back(ledger: Ledger, lessons: Iterable[Lesson]) -> list[Note]:
    """The removals of the notes that these lessons made while they were good."""
    gone = {(x.owner, x.identity.hex()) for x in lessons if x.label in ("spam", None)}
    return [
        note._replace(value=None)
        for owner in {owner for owner, _ in gone}
        for kind in KINDS
        for note in notes.starting(ledger, kind, owner)
        if (owner, (note.value or "").removesuffix(_WEAKLY)) in gone
    ]


def usual(
    ledger: Ledger, owners: Sequence[str], mail: Mail, route: MailRoute, proof: SenderProof
) -> Usual:
    parties = [route.network, *proof.parties]
    relays = _keys([mail.list_id], parties)
    relays += _keys([_FORWARDER], parties if route.is_forwarded else [route.network])
    found = notes.find(ledger, owners, relays + _keys([proof.domain], parties))
    confirmed = {note.key for note in found if not _is_weak(note)}
    return Usual(bool(found), bool(confirmed), not confirmed.isdisjoint(relays))


def record_of(ledger: Ledger, owners: Sequence[str], domain: str) -> list[int]:
    """At a domain of the owner's, how many addresses' good mail has passed, and has failed."""
    return [
        len({x.key for owner in owners for x in notes.starting(ledger, prefix, owner)})
        for prefix in (_of_record("passed", domain), _of_record("failed", domain))
    ]


def _is_weak(note: Note) -> bool:
    return (note.value or "").endswith(_WEAKLY)


def _of_record(kind: str, domain: str) -> str:
    return f"{kind}:{digest(sites.registered(domain))}:"


def _keys(scopes: Sequence[str], parties: Sequence[str]) -> list[str]:
    return [f"via:{digest(x, party)}" for x in scopes for party in parties if x and party]


def _is_to(mail: Mail, domain: str) -> bool:
    return any(people.domain_of(x) == domain for x in (*mail.delivered_to, *mail.addressees))
