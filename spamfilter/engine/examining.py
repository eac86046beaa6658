"""Reading a message once, for everything that is done with it afterwards. It uses no store."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from spamfilter.config.owners import SITE, Owner
from spamfilter.features import domains
from spamfilter.features.record import Features
from spamfilter.features.tokenizer import extract
from spamfilter.mail import containers, identity, peers, people, seal, stamp, wrappers
from spamfilter.mail.content import Content, content_of
from spamfilter.mail.message import Message, parse


class Purpose(IntEnum):
    """Why mail is parsed. Each purpose adds to the one before; only TEACH opens wrappers."""

    SCORE, STAMP, RECORD, TEACH = range(4)


class MailParser(NamedTuple):
    """What examining needs to know of the store and its model."""

    purpose: Purpose
    reads_stems: bool = False
    began_in_format_1: bool = False
    secret: str = ""  # the key that signs our stamps
    meaning: tuple[str, str] | None = None  # the sentence model, and the data folder

    def examine(self, raws: Sequence[bytes]) -> "list[Mail]":
        return _examine(raws, self)


class Mail(NamedTuple):
    message: Message  # less the bodies of its parts
    content: Content
    features: Features
    problem: str | None  # what it is, if it is not mail
    identities: tuple[bytes, ...]  # its own, then any from format 1; maybe none, for SCORE
    signed: str | None  # the verdict in a stamp of ours, if it bears one
    parser: MailParser
    wrapper: "Mail | None" = None  # SpamAssassin's, if this was inside one
    is_digest: bool = False  # our own list of junked mail
    last_hop: bytes = b""  # the top `Received`; `message` lacks it if it lies above our stamp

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
    def sender(self) -> str:
        return self.message.header(b"from")[:200]

    @property
    def subject(self) -> str:
        return self.message.header(b"subject")[:300]

    @property
    def message_id(self) -> str:
        return "".join(people.message_ids(self.message.first.get(b"message-id", b""))[:1])

    @property
    def arrival(self) -> float | None:
        return identity.arrival(self.last_hop)

    @property
    def receipts(self) -> tuple[float, float]:
        """What tells this delivery from another of the same message: now, and in older releases."""
        return identity.receipt(self.message), identity.arrival(_top_hop(self.message)) or 0

    @property
    def address(self) -> str:
        """The address in From, if there is just one."""
        found = {address for _, address in people.addresses(self.message, b"from")}
        return found.pop() if len(found) == 1 else ""

    @property
    def stamped_for(self) -> Owner | None:
        """Whose verdict its stamp gives, if it bears one of ours."""
        return Owner(stamp.user_in(self.message) or SITE) if self.signed else None

    @property
    def stamped_reason(self) -> str:
        """The reason in its stamp, if it bears one of ours."""
        return self._of_stamp(b"reason")

    def exemption(self, owner: Owner) -> str:
        """The mark by which a shared stamp tells this store, and nobody else, who is exempt."""
        return stamp.signature(self.parser.secret, self.identities[0], f"exempt {owner}")

    def was_exempt(self, owner: Owner) -> bool:
        marks = self._of_stamp(b"exempt").split()
        return self.stamped_reason == "exempt" or bool(marks and self.exemption(owner) in marks)

    def _of_stamp(self, name: bytes) -> str:
        start = b"x-spamfilter-" if (self.signed or "").startswith("trial ") else b"x-spam-"
        return self.message.header(start + name) if self.signed else ""

    @property
    def peers(self) -> dict[str, bool]:
        """Whether each other filter that left its mark called it spam."""
        found = peers.verdicts(self.message, with_ours=False)
        return found | {"SpamAssassin": True} if self.wrapper else found

    @property
    def is_flagged(self) -> bool:
        """Whether some filter seems to have called it spam."""
        return bool(self.wrapper) or any(peers.verdicts(self.message).values())


class _Recognised(NamedTuple):
    message: Message
    problem: str | None
    identities: tuple[bytes, ...] = ()
    signed: str | None = None
    was_wrapped: bool = False
    last_hop: bytes = b""


def _examine(raws: Sequence[bytes], parser: MailParser) -> list[Mail]:
    """Taking each step for many messages at a time keeps the processor's caches warm."""
    known = [_recognised(raw, parser) for raw in raws]
    known = [each._replace(message=containers.opened(each.message)) for each in known]
    contents = [content_of(each.message) for each in known]
    both = parser.purpose >= Purpose.RECORD
    keys, stemmed = both or not parser.reads_stems, both or parser.reads_stems
    mails = []
    for raw, each, content in zip(raws, known, contents, strict=True):
        message, problem, identities, signed, was_wrapped, last_hop = each
        features = extract(message, content, domains.shipped(), keys=keys, stemmed=stemmed)
        if parser.meaning and keys:
            from spamfilter.engine import sentences

            text = f"{message.header(b'subject')}\n{content.text}"
            features = features._replace(vector=sentences.vector(*parser.meaning, text))
        light = message._replace(parts=[part._replace(body=b"") for part in message.parts])
        wrapper = (
            _examine([raw], parser._replace(purpose=Purpose.RECORD))[0] if was_wrapped else None
        )
        facts = problem, identities, signed, parser, wrapper, seal.is_sealed(message, parser.secret)
        mails.append(Mail(light, content, features, *facts, last_hop))
    return mails


def _recognised(given: bytes, parser: MailParser) -> _Recognised:
    raw = wrappers.original(given) if parser.purpose is Purpose.TEACH else given
    message = parse(raw)
    problem, last_hop = identity.why_not_mail(raw, message), _top_hop(message)
    if parser.purpose is Purpose.SCORE and message.first.keys().isdisjoint(stamp.SIGNATURES):
        return _Recognised(message, problem, last_hop=last_hop)
    found = [identity.identity(message)]
    if parser.began_in_format_1 and parser.purpose >= Purpose.RECORD:
        from spamfilter.store.migrations import identity_1  # slow to import, and seldom needed

        found += identity_1.identities(raw)
        found += identity_1.identities(given) if raw is not given else ()
    message, signed = stamp.as_first_scored(message, parser.secret, found[0])
    was_wrapped = raw is not given and not given[:1].isdigit()
    return _Recognised(message, problem, tuple(dict.fromkeys(found)), signed, was_wrapped, last_hop)


def _top_hop(message: Message) -> bytes:
    return message.first.get(b"received", b"")
