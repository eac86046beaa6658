"""An owner's own addresses and domains. Spam claims them so often that From alone is not believed.

They are known from the settings, from the From of sent mail, and for one message from its envelope.
A public provider's domain is nobody's own. Sent mail leaves notes, `own:HASH`, one for each pattern
that covers its address.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache

from spamfilter.config.directory import Directory
from spamfilter.config.owners import SITE, Owner
from spamfilter.engine import domain_lists
from spamfilter.engine.facts import Mail
from spamfilter.engine.senders import patterns
from spamfilter.features.domains import Kind
from spamfilter.features.senders import digest
from spamfilter.mail import people, sites
from spamfilter.store import notes
from spamfilter.store.ledger import Ledger
from spamfilter.store.notes import Note


class OwnAddresses:
    """One owner's own addresses at one moment. Nothing here waits for Postfix."""

    def __init__(self, ledger: Ledger, directory: Directory, owner: Owner) -> None:
        self._ledger = ledger
        self._directory = directory
        self._owner = owner

    @cached_property
    def is_known(self) -> bool:
        return bool(self._named) or notes.exist_for(self._ledger, [self._owner, SITE], "own")

    def covered_by(self, some: Iterable[str]) -> set[str]:
        """Those of the patterns that are an own address, or stand for an own domain."""
        some = [*some]
        return self.sent_from(some) | self._named.intersection(some)

    def sent_from(self, some: Iterable[str]) -> set[str]:
        """Those of the patterns that cover the From of some sent mail."""
        keys = {_key(pattern): pattern for pattern in some}
        return {keys[x.key] for x in notes.find(self._ledger, [self._owner, SITE], [*keys])}

    def claimed(self, mail: Mail, recipients: Iterable[str], address: str) -> set[str]:
        """The patterns that cover both this message's From and one of the owner's addresses."""
        theirs = patterns.matching(address)
        to = [each for each in map(people.canonical, recipients) if "@" in each]
        to = to or [*mail.delivered_to]
        to += [] if self.is_known else _guessed(mail, address, to)
        return self.covered_by(theirs) | _covering(to).intersection(theirs)

    @cached_property
    def _named(self) -> frozenset[str]:
        return _covering_named(self._directory.addresses(self._owner))


def notes_of(owner: str, address: str, when: float) -> list[Note]:
    return [Note(owner, _key(pattern), "", when) for pattern in sorted(_covering([address]))]


def is_public(domain: str) -> bool:
    return domain_lists.shipped().kind(domain.removeprefix(".")) is Kind.FREE_MAIL


def _key(pattern: str) -> str:
    return f"own:{digest(pattern)}"


@lru_cache(maxsize=256)
def _covering_named(addresses: tuple[str, ...]) -> frozenset[str]:
    """The patterns that cover these addresses. Cached: a site may have thousands of aliases."""
    return frozenset(_covering(map(people.canonical, addresses)))


def _covering(addresses: Iterable[str]) -> set[str]:
    found = set()
    for address in map(people.without_detail, addresses):
        domain = people.domain_of(address)
        widest = "" if is_public(domain) else sites.registered(domain)
        found |= {x for x in patterns.matching(address) if x == address or (widest and widest in x)}
    return found


def _guessed(mail: Mail, address: str, delivered_to: list[str]) -> list[str]:
    """Infer the recipient's address from the message, when nothing else gives it."""
    named = [*map(people.without_detail, mail.addressees)]
    if delivered_to:  # which may be the mailbox's inner name, such as sam@localhost
        names = {people.without_detail(x).partition("@")[0] for x in delivered_to}
        is_namesake = address.partition("@")[0] in names
        return [address] if is_namesake and (address in named or not named) else []
    if not named:
        return [address] if sites.is_same_site(mail.taken_by, people.domain_of(address)) else []
    if people.without_detail(address) in named:
        return [address]
    # Any one may be the recipient; the others are often the sender's colleagues.
    return named if len({*map(people.domain_of, named)}) == 1 else []
