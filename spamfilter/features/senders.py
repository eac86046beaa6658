"""What a message says of who wrote it and to whom, and the hashes under which that is kept."""

from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from spamfilter.features import answers, letters
from spamfilter.mail import people, reports
from spamfilter.mail.message import Message

_SHORTEST_LOOKALIKE = 5  # letters of a domain's first label


class Sender(NamedTuple):
    addresses: tuple[str, ...]  # in From
    name: str
    reports: list[reports.Report]
    # Whom a service sends for: an alias service puts them after the + in From, others in Reply-To.
    writer: str

    @property
    def address(self) -> str:
        """The From address, or "" if there are several, since trust goes to one person."""
        return people.without_detail(self.whole_address)

    @property
    def whole_address(self) -> str:
        return self.addresses[0] if len(self.addresses) == 1 else ""

    @property
    def domain(self) -> str:
        return people.domain_of(self.addresses[0]) if self.addresses else ""


class Outgoing(NamedTuple):
    """Of a message that a person sent."""

    authors: list[str]  # at most one
    recipients: dict[str, str]  # the name for each address
    encloses_mail: bool


@lru_cache(maxsize=4_096)
def digest(*texts: str) -> str:
    return sha256(" ".join(texts).encode(errors="replace")).hexdigest()[:20] if all(texts) else ""


@lru_cache(maxsize=1_024)
def name_digest(name: str) -> str:
    """The hash of a display name. A single word, such as "Support" or "Kim", gets none."""
    words = letters.normalise(name).casefold().replace(",", " ").split()
    return digest(*sorted(words)) if len(words) > 1 else ""


def neighbours(address: str) -> list[str]:
    """The domain, and each form of it with a letter removed. Look-alike domains share one."""
    domain = people.domain_of(address)
    length = len(domain.partition(".")[0])
    places = range(min(len(domain), 30)) if length >= _SHORTEST_LOOKALIKE else ()
    return [*dict.fromkeys([domain, *(domain[:at] + domain[at + 1 :] for at in places)])]


def sender_of(message: Message) -> Sender:
    found = people.authors(message)
    addresses = tuple(dict.fromkeys(address for _, address in found))
    name, address = found[0] if found else ("", "")
    replies = (each for _, each in people.addresses(message, b"reply-to"))
    writer = next((each for each in replies if not _is_within(each, address)), "")
    writer = writer if address == people.without_detail(address) else address
    return Sender(addresses, name, reports.of(message), writer)


def _is_within(one: str, other: str) -> bool:
    """Whether one address's domain is the other's, or lies below it."""
    shorter, longer = sorted((f".{people.domain_of(x)}" for x in (one, other)), key=len)
    return longer.endswith(shorter)


def outgoing(message: Message) -> Outgoing | None:
    if answers.is_automatic(message) or b"resent-from" in message.first:
        return None
    field = b"sender" if b"sender" in message.first else b"from"  # as on someone's behalf
    return Outgoing(
        [address for _, address in people.addresses(message, field)[:1]],
        {address: name for name, address in people.addresses(message, b"to", b"cc", b"bcc")},
        any(part.media_type.startswith("message/") for part in message.parts),
    )
