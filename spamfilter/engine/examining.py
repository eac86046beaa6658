"""Reading a message once, for everything that is done with it afterwards. No I/O."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from spamfilter.features.extract import extract
from spamfilter.features.record import Features
from spamfilter.mail import identity, stamp
from spamfilter.mail.message import Content, Message, content_of, parse


class Purpose(Enum):
    SCORE, TEACH = range(2)  # teaching needs all that scoring does


class Lens(NamedTuple):
    """What examining needs to know of the store and its model."""

    purpose: Purpose
    reads_stems: bool
    began_in_format_1: bool

    def examine(self, raws: Sequence[bytes]) -> "list[Mail]":
        return _examine(raws, self)


class Mail(NamedTuple):
    message: Message  # less the bodies of its parts
    content: Content
    features: Features
    problem: str | None  # what it is, if it is not mail
    identities: tuple[bytes, ...]  # its own, then any from format 1; none if only for scoring

    @property
    def sender(self) -> str:
        return self.message.header(b"from")[:200]

    @property
    def subject(self) -> str:
        return self.message.header(b"subject")[:300]

    @property
    def arrival(self) -> float | None:
        return identity.arrival(self.message)

    @property
    def stamped(self) -> str | None:
        return stamp.verdict_in(self.message.first)


def _examine(raws: Sequence[bytes], lens: Lens) -> list[Mail]:
    """Taking each step for many messages at a time keeps the processor's caches warm."""
    teaches = lens.purpose is Purpose.TEACH
    messages = [*map(parse, raws)]
    contents = [*map(content_of, messages)]
    keys, stemmed = teaches or not lens.reads_stems, teaches or lens.reads_stems
    pairs = zip(messages, contents, strict=True)
    features = [extract(*pair, keys=keys, stemmed=stemmed) for pair in pairs]
    return [
        Mail(
            message._replace(parts=[part._replace(body=b"") for part in message.parts]),
            content,
            found,
            identity.why_not_mail(raw, message),
            _identities(raw, message, lens) if teaches else (),
        )
        for raw, message, content, found in zip(raws, messages, contents, features, strict=True)
    ]


def _identities(raw: bytes, message: Message, lens: Lens) -> tuple[bytes, ...]:
    found = [identity.identity(message)]
    if lens.began_in_format_1:
        from spamfilter.store.migrations import identity_1  # slow to import, and seldom needed

        found += identity_1.identities(raw)
    return tuple(dict.fromkeys(found))
