"""Looking up what the ledger knows of a message's sender, and noting whom users write to.

    rule:ADDRESS or rule:@DOMAIN    "allow" or "block"
    threshold:spam, threshold:ham   a user's own
    to:HASH                         an address that the user wrote to; the note's time says when
    sent:HASH                       a Message-ID of theirs, with one address that it went to
    like:HASH                       a correspondent's display name, or their domain less a letter

A look-up is a few steps through indexes, however many notes there are.
"""

from collections.abc import Iterator
from functools import lru_cache
from ipaddress import ip_address, ip_network
from itertools import product

from spamfilter.engine.examining import Mail
from spamfilter.features import senders
from spamfilter.features.senders import digest
from spamfilter.mail import people
from spamfilter.owners import SITE, Owner
from spamfilter.policy import Standing
from spamfilter.settings import Settings
from spamfilter.store import notes
from spamfilter.store.ledger import Ledger
from spamfilter.store.notes import Note
from spamfilter.verdict import Envelope

BOUNDED_KINDS = ("to", "sent", "like")
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_DELIVERY_FIELDS = (b"delivered-to", b"x-original-to", b"envelope-to")


class Inquiry:
    """For one owner and envelope, at one moment."""

    def __init__(
        self, ledger: Ledger, settings: Settings, owner: Owner, envelope: Envelope
    ) -> None:
        self._ledger = ledger
        self._owners = [SITE] if owner.is_site else [owner, SITE]
        self._envelope = envelope
        self._trusted = [name.lower().rstrip(".") for name in settings.trusted_authserv]
        self._is_exempt = _is_exempt(settings, envelope)
        self._has_notes, self._has_letters = notes.exist_with(ledger, "to:")

    def standing(self, mail: Mail) -> Standing:
        known = Standing(self._is_exempt, GTUBE in mail.content.text)
        if not (self._has_notes or self._trusted):
            return known
        sender = senders.sender_of(mail.message)
        check = self._check(sender.checks)
        rules = [_rule_keys(address) for address in sender.addresses[:5]]
        own = digest(sender.address)
        replies = [f"sent:{digest(each, sender.address)}" for each in sender.answers]
        keys = ["threshold:spam", "threshold:ham", f"to:{own}", *replies]
        found = self._find(keys + [key for some in rules for key in some])
        said = [self._rule(some, found) for some in rules]
        is_allowed = said == ["allow"]
        latest = {key: note for (_, key), note in sorted(found.items())}  # a user's over the site's
        written_to = max((n.time for n in found.values() if n.key == f"to:{own}"), default=0)
        spam, ham = (latest.get(key) for key in keys[:2])
        known = known._replace(
            rule="block" if "block" in said else "allow" if is_allowed else "",
            check=check,
            is_relayed=sender.is_relayed,
            is_from_home=bool(is_allowed or written_to)
            and self._is_from_home(mail, sender.address),
            is_reply=any(key in latest for key in replies),
            written_to=written_to,
            thresholds=(
                float(spam.value or 0) if spam else None,
                float(ham.value or 0) if ham else None,
            ),
        )
        if own and (check or written_to):
            known = self._with_record(known, own)
        if own and self._has_letters and not (written_to or known.rule or known.passes):
            known = known._replace(imitates=tuple(self._imitations(sender, own)))
        return known

    def _rule(self, keys: list[str], found: dict[tuple[str, str], Note]) -> str:
        """A user's beats the site's, and then the more specific one wins."""
        return next((found[x].value or "" for x in product(self._owners, keys) if x in found), "")

    def _check(self, checks: dict[str, str]) -> str:
        """The topmost trusted server's."""
        return next((result for name, result in checks.items() if name in self._trusted), "")

    def _find(self, keys: list[str]) -> dict[tuple[str, str], Note]:
        found = notes.find(self._ledger, self._owners, keys) if self._has_notes else ()
        return {note[:2]: note for note in found}

    def _with_record(self, known: Standing, sender: str) -> Standing:
        good, last_spam = [], 0.0
        for label, checks, decided in self._ledger.from_sender(self._owners, sender):
            pairs = (pair.rpartition("=") for pair in checks.split())
            check = self._check({server: result for server, _, result in pairs})
            if label != "spam":
                good.append(check)
            elif check != "fail":  # a forgery is not the sender's fault
                last_spam = max(last_spam, decided)
        passes, failures = good.count("pass"), good.count("fail")
        return known._replace(passes=passes, failures=failures, last_spam=last_spam)

    def _imitations(self, sender: senders.Sender, own: str) -> Iterator[str]:
        name = senders.name_digest(sender.name)
        namesakes = self._ledger.senders_named(self._owners, name) if name else []
        if own in namesakes:
            return
        by_name = [f"like:{name}", *(f"to:{other}" for other in namesakes)]
        by_domain = _domain_keys(people.domain_of(sender.address))
        found = {note.key: note.value for note in self._find([*by_name, *by_domain]).values()}
        is_named = any(key in found for key in by_name)
        is_near = found.get(by_domain[0]) != "domain" and any(key in found for key in by_domain)
        if not (is_named or is_near):
            return
        if any(label != "spam" for label, *_ in self._ledger.from_sender(self._owners, own)):
            return
        if is_named:
            yield "it has a correspondent's name, on a strange address"
        if is_near:
            yield "its domain is one letter from a correspondent's"

    def _is_from_home(self, mail: Mail, address: str) -> bool:
        known = [people.canonical(x) for x in (*self._envelope.recipients, self._owners[0])]
        known = [each for each in known if "@" in each]
        known = known or [each for _, each in people.addresses(mail.message, *_DELIVERY_FIELDS)]
        if known:
            return people.domain_of(address) in map(people.domain_of, known)
        # Any one of these may be the recipient; the others are often the sender's colleagues.
        named = [people.without_detail(x) for _, x in people.addresses(mail.message, b"to", b"cc")]
        return address in named or {*map(people.domain_of, named)} == {people.domain_of(address)}


def is_always_accepted(settings: Settings, recipient: str) -> bool:
    """RFC 5321 4.5.1 and RFC 2142: people must be able to report trouble, and spam itself."""
    local = people.without_detail(recipient.casefold()).partition("@")[0]
    return local in ("postmaster", "abuse") or _is_exempt(settings, Envelope((recipient,)))


def notes_of_sent(mail: Mail, owner: str, when: float, recipients: tuple[str, ...]) -> list[Note]:
    ids = people.message_ids(mail.message.first.get(b"message-id", b""))[:1]
    found = []
    for name, address in senders.written_to(mail.message, recipients):
        domain, *near = senders.neighbours(address)
        values = {f"like:{digest(each)}": "near" for each in near}
        values |= {f"like:{digest(domain)}": "domain", f"to:{digest(address)}": ""}
        values |= {f"sent:{digest(each, address)}": "" for each in ids}
        values |= {f"like:{hashed}": "name" for hashed in [senders.name_digest(name)] if hashed}
        found += [Note(owner, key, value, when) for key, value in values.items()]
    return found


@lru_cache(maxsize=4_096)
def _domain_keys(domain: str) -> list[str]:
    return [f"like:{digest(each)}" for each in senders.neighbours(domain)]


def _rule_keys(address: str) -> list[str]:
    """The most specific first."""
    names = address, people.without_detail(address), f"@{people.domain_of(address)}"
    return [f"rule:{name}" for name in dict.fromkeys(names)]


def _is_exempt(settings: Settings, envelope: Envelope) -> bool:
    if settings.exempt_recipients and envelope.recipients:
        exempt = {f"rule:{people.canonical(name)}" for name in settings.exempt_recipients}
        if all(exempt.intersection(_rule_keys(people.canonical(x))) for x in envelope.recipients):
            return True
    if not (settings.exempt_clients and envelope.client):
        return False
    try:
        client = ip_address(envelope.client.lower().removeprefix("::ffff:"))
    except ValueError:
        return False
    return any(client in ip_network(each, strict=False) for each in settings.exempt_clients)
