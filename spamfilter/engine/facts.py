"""`Mail`: all that is known of a message from its own bytes. examining.py makes it.

Nothing else sees the parsed message. A fact that only some mail is asked for is worked out when it
is first wanted, and then kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

from spamfilter.config.owners import SITE, Owner
from spamfilter.features import answers, senders
from spamfilter.features.record import Features
from spamfilter.features.tokenizer import Tokens
from spamfilter.lookups.findings import Findings
from spamfilter.mail import identity, peers, people, stamp
from spamfilter.mail.message import Message
from spamfilter.verdict import Envelope, Reason

if TYPE_CHECKING:
    from spamfilter.lookups.route import MailRoute

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_DELIVERY_FIELDS = b"delivered-to x-original-to envelope-to x-delivered-to x-apparently-to".split()


class Purpose(IntEnum):
    """Why mail is read. Each purpose adds to the one before."""

    SCORE = 0
    STAMP = 1  # its identity
    RECORD = 2  # and those that format 1 gave it
    TEACH = 3  # its stems; and of a wrapped message, the one inside


@dataclass(eq=False)
class Mail:
    _message: Message  # less the bodies of its parts, and any hops above our stamp
    _received: list[bytes]  # every hop, those above our stamp too
    _relays: tuple[str, ...]  # the networks whose hosts are our own
    purpose: Purpose
    tokens: Tokens
    problem: str | None  # what it is, if it is not mail
    identities: tuple[bytes, ...]  # its own, then any from format 1; maybe none, for SCORE
    secret: str  # the key that signs our stamps
    signed: str | None  # the verdict in a stamp of ours, if it bears one
    is_digest: bool  # our own list of junked mail
    program: str  # the name of an attached one
    wrapper: "Mail | None" = None  # SpamAssassin's, if this was inside one
    domains: Sequence[str] = ()  # to look for on blocklists, if any are set
    findings: Findings | None = None  # of look-ups on arrival: from its stamp, or just made
    new_fields: Sequence[tuple[str, str]] = ()  # that carry those which were just made

    # What it is

    @property
    def features(self) -> Features:
        return self.tokens.features

    @property
    def text(self) -> str:
        return self.tokens.text

    @property
    def subject(self) -> str:
        return self.tokens.subject[:300]

    @property
    def has_gtube(self) -> bool:
        return GTUBE in self.tokens.text

    @property
    def unteachable(self) -> str | None:
        """Why this cannot be taught, if it cannot."""
        if self.is_digest:
            return "it is spamfilter's own digest, which is never learned"
        return self.problem and f"not a mail message: {self.problem}"

    @property
    def as_arrived(self) -> "Mail":
        """What the proxy would have judged."""
        return self.wrapper or self

    @property
    def has_attached_mail(self) -> bool:
        return any(
            part.media_type == "message/rfc822" or part.filename.lower().endswith(".eml")
            for part in self._message.parts
        )

    # Who wrote it, and to whom

    @cached_property
    def author(self) -> senders.Sender:
        return senders.sender_of(self._message)

    @property
    def sender(self) -> str:
        """From, as a reader sees it."""
        return self._message.header(b"from")[:200]

    @property
    def address(self) -> str:
        """The address in From, if there is just one."""
        return self.author.whole_address

    @property
    def to(self) -> str:
        return self._message.header(b"to")[:200]

    @cached_property
    def addressees(self) -> list[str]:
        """Those in To and Cc."""
        return self._addresses(b"to", b"cc")

    @cached_property
    def delivered_to(self) -> list[str]:
        """Whom delivery agents have named."""
        return self._addresses(*_DELIVERY_FIELDS)

    @property
    def likely_recipients(self) -> list[str]:
        """The one that a delivery agent named last, or else those in To."""
        named = (self._addresses(field)[:1] for field in _DELIVERY_FIELDS[:3])
        return next(filter(None, named), None) or self._addresses(b"to")

    @cached_property
    def as_sent(self) -> senders.Outgoing | None:
        """For mail that the user sent. None if a program wrote it, or it was only re-sent."""
        return senders.outgoing(self._message)

    # What it answers

    @property
    def message_id(self) -> str:
        return "".join(people.message_ids(self._message.first.get(b"message-id", b""))[:1])

    @cached_property
    def thread(self) -> list[str]:
        """The latest Message-IDs that it answers."""
        return answers.answered(self._message)

    @cached_property
    def is_report(self) -> bool:
        return answers.is_report(self._message)

    @cached_property
    def quoted(self) -> list[str]:
        """The Message-IDs that it sends back, as a report does."""
        return answers.quoted(self._message, self.text)

    @cached_property
    def list_id(self) -> str:
        return answers.list_id(self._message)

    @property
    def is_of_a_list(self) -> bool:
        return answers.is_of_a_list(self._message)

    @property
    def list_addresses(self) -> list[str]:
        return answers.posting_addresses(self._message)

    # How it came

    @cached_property
    def arrival(self) -> float | None:
        return identity.arrival(self._received[0]) if self._received else None

    @property
    def date(self) -> float | None:
        """Its own Date, which a stranger may forge."""
        return identity.date(self._message)

    @cached_property
    def receipt(self) -> int:
        """What tells this delivery from another of the same message."""
        return identity.receipt(self._message)

    @property
    def taken_by(self) -> str:
        """The last host that received it before it was stamped."""
        from spamfilter.mail import hops  # slow to import

        return hops.hop_of(self._message.first.get(b"received", b"")).by

    @cached_property
    def queue_id(self) -> str:
        from spamfilter.mail import hops

        received = (value for name, value in self._message.fields if name == b"received")
        return hops.queue_id([*self._received[:1], *received])

    def route(self, envelope: Envelope) -> "MailRoute":
        from spamfilter.lookups import route  # slow to import

        return route.route_of(
            self._message, self._received, self._relays, envelope, self.findings or ()
        )

    # What filters said of it

    @property
    def stamped_for(self) -> Owner | None:
        """Whose verdict its stamp gives, if it bears one of ours."""
        return Owner(stamp.user_in(self._message) or SITE) if self.signed else None

    @property
    def stamped_reason(self) -> str:
        """The reason in its stamp, if it bears one of ours."""
        return self._of_stamp(b"reason")

    def claimed_reason(self, *, is_trial: bool) -> str:
        """The reason in a stamp that anyone may have written."""
        return self._field(b"reason", is_trial)

    def exemption(self, owner: Owner) -> str:
        """The mark by which a shared stamp tells this store, and nobody else, who is exempt."""
        return stamp.signature(self.secret, self.identities[0], f"exempt {owner}")

    def was_exempt(self, owner: Owner) -> bool:
        if self.stamped_reason == Reason.EXEMPT:
            return True
        marks = self._of_stamp(b"exempt").split()
        return bool(marks) and self.exemption(owner) in marks

    def marks(self, envelope: Envelope) -> list[peers.PeerMark]:
        """What other filters are said to have made of it."""
        if not peers.has_marks(self._message):  # most mail is spared finding its route
            return []
        hidden = len(self._received) - sum(x == b"received" for x, _ in self._message.fields)
        were_renamed = self.signed is not None and not self.signed.startswith("trial ")
        hops = max(self.route(envelope).own_hops - hidden, 0)
        return peers.marks(self._message, hops, were_renamed=were_renamed)

    @property
    def is_flagged(self) -> bool:
        """Whether some filter seems to have called it spam."""
        return bool(self.wrapper) or peers.is_flagged(self._message)

    def is_flagged_by(self, peer: str, envelope: Envelope) -> bool:
        """Whether this filter on our own server called it spam."""
        return not self.signed and peers.calls_it_spam(self.marks(envelope), peer)

    def _addresses(self, *fields: bytes) -> list[str]:
        return [address for _, address in people.addresses(self._message, *fields)]

    def _of_stamp(self, name: bytes) -> str:
        return self._field(name, self.signed.startswith("trial ")) if self.signed else ""

    def _field(self, name: bytes, is_trial: bool) -> str:
        return self._message.header((b"x-spamfilter-" if is_trial else b"x-spam-") + name)
