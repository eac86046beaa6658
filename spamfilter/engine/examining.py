"""Reading a message once, for everything that is done with it afterwards. It uses no store."""

from collections.abc import Sequence
from typing import NamedTuple

from spamfilter.engine import domain_lists
from spamfilter.engine.facts import Mail, Purpose
from spamfilter.features import links
from spamfilter.features.domains import Kind
from spamfilter.features.tokenizer import Tokens, tokenize
from spamfilter.lookups import findings
from spamfilter.mail import (
    containers,
    identity,
    people,
    regexes,
    seal,
    sites,
    stamp,
    wrappers,
)
from spamfilter.mail.content import Content, content_of
from spamfilter.mail.message import Message, parse

MOST_DOMAINS = 20
_HOST = regexes.lazy(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}")


class _Recognised(NamedTuple):
    message: Message
    received: list[bytes]
    problem: str | None
    identities: tuple[bytes, ...] = ()
    signed: str | None = None
    wrapper: Mail | None = None


class MailParser(NamedTuple):
    """What examining needs to know of the store."""

    purpose: Purpose
    began_in_format_1: bool = False
    secret: str = ""  # the key that signs our stamps
    meaning: tuple[str, str] | None = None  # the sentence model, and the data folder
    with_keys: bool = True
    with_domains: bool = False
    relays: tuple[str, ...] = ()  # networks
    keeps_names: bool = True  # of features, for `explain`; in bulk they cost a twelfth of the time

    def examine(self, raws: Sequence[bytes]) -> list[Mail]:
        """Taking each step for many messages at a time keeps the processor's caches warm."""
        known = [self._recognised(raw) for raw in raws]
        messages = [containers.opened(each.message) for each in known]
        contents = [content_of(message) for message in messages]
        lists = domain_lists.shipped() if self.with_keys else None
        pairs = zip(messages, contents, strict=True)
        tokens = [tokenize(*pair, lists, keeps_names=self.keeps_names) for pair in pairs]
        tokens = [*map(self._completed, tokens)]
        return [self._mail(*each) for each in zip(known, messages, contents, tokens, strict=True)]

    def _recognised(self, given: bytes) -> _Recognised:
        raw = wrappers.original(given) if self.purpose is Purpose.TEACH else given
        message = parse(raw)
        received = [value for name, value in message.fields if name == b"received"]
        problem = identity.why_not_mail(raw, message)
        if self.purpose is Purpose.SCORE and message.first.keys().isdisjoint(stamp.SIGNATURES):
            return _Recognised(message, received, problem)
        own = identity.identity(message)
        found = [own]
        if self.began_in_format_1 and self.purpose >= Purpose.RECORD:
            from spamfilter.store.migrations import identity_1  # slow to import, and seldom needed

            found += identity_1.identities(raw)
            found += identity_1.identities(given) if raw is not given else ()
        message, signed = stamp.as_first_scored(message, self.secret, own)
        wrapper = None
        if raw is not given and not given[:1].isdigit():  # an .emlx file starts with a number
            (wrapper,) = self._replace(purpose=Purpose.RECORD).examine([given])
        return _Recognised(message, received, problem, (*dict.fromkeys(found),), signed, wrapper)

    def _completed(self, tokens: Tokens) -> Tokens:
        if self.meaning:
            from spamfilter.engine import sentences

            vector = sentences.vector(*self.meaning, f"{tokens.subject}\n{tokens.text}")
            tokens = tokens._replace(features=tokens.features._replace(vector=vector))
        return tokens.with_stems() if self.purpose is Purpose.TEACH else tokens

    def _mail(self, known: _Recognised, message: Message, content: Content, tokens: Tokens) -> Mail:
        parts = [part._replace(body=b"") for part in message.parts]
        return Mail(
            Message(message.fields, message.first, parts),
            known.received,
            self.relays,
            self.purpose,
            tokens,
            known.problem,
            known.identities,
            self.secret,
            known.signed,
            seal.is_sealed(message, self.secret),
            _program(message),
            known.wrapper,
            _domains(message, content) if self.with_domains else (),
            findings.stamped(message, self.secret, known.identities[0])
            if known.identities
            else None,
        )


def _program(message: Message) -> str:
    if not (files := [part for part in message.parts if part.filename]):
        return ""

    from spamfilter.mail import programs

    return programs.first_in(files)


def _domains(message: Message, content: Content) -> list[str]:
    """Those in From, Reply-To and links. Nobody lists a well-known one, so those are left out."""
    writers = (people.domain_of(x) for _, x in people.addresses(message, b"from", b"reply-to"))
    linked = (links.host_of(links.unwrapped(link)) for link in dict.fromkeys(content.links))
    hosts = (people.ascii_domain(host[-200:]) for host in dict.fromkeys([*writers, *linked]))
    kind, well_known = domain_lists.shipped().kind, (Kind.ESTABLISHED, Kind.FREE_MAIL)
    found = (sites.registered(x) for x in hosts if _HOST.fullmatch(x) and kind(x) not in well_known)
    return [*dict.fromkeys(found)][:MOST_DOMAINS]
