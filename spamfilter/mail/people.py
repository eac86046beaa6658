"""The addresses and Message-IDs in a message's fields, each in one spelling."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from spamfilter.mail import decoding, limits, regexes
from spamfilter.mail.message import Message

_ATOM = rb"[\w.+=~'-]++"
_SIMPLE = re.compile(
    rb'\s*+(?:(?:"([^"\\]*+)"|([\w .=?+/-]*+))\s*+<(%s@[\w.-]++)>|(%s@[\w.-]++))\s*+'
    % (_ATOM, _ATOM)
)
_MESSAGE_ID = re.compile(rb"<([^<>\s]{1,250})>")
_LOOSE = regexes.lazy(rb"(?<![\w.+=~-])[\w.+=~-]{1,64}+@[\w-]{1,63}+\.[\w.-]{1,190}+")
_MOST, _LONGEST = 50, limits.FIELD_BYTES // 4


def addresses(message: Message, *names: bytes) -> list[tuple[str, str]]:
    """The display name and address of each mailbox, in every field of these names."""
    values = [value for name, value in message.fields if name in names][:5]
    return [pair for value in values for pair in in_field(value)][:_MOST]


def authors(message: Message) -> list[tuple[str, str]]:
    """Those in From. Of a field too long or too odd to parse, whatever looks like an address."""
    found: list[tuple[str, str]] = []
    for value in [value for name, value in message.fields if name == b"from"][:5]:
        parsed = in_field(value) if len(value) <= _LONGEST else []
        found += parsed or [
            ("", canonical(x[0].decode())) for x in islice(_LOOSE.finditer(value), _MOST)
        ]
    return found[:_MOST]


def in_field(value: bytes) -> list[tuple[str, str]]:
    return _parsed(value[:_LONGEST]) if b"@" in value else []


def message_ids(value: bytes) -> list[str]:
    return [found.decode("latin-1") for found in _MESSAGE_ID.findall(value[-limits.FIELD_BYTES :])]


def canonical(address: str) -> str:
    """In lower case, with an international domain as its ASCII form."""
    local, at, domain = address.strip().rpartition("@")
    return local.casefold().strip('"') + at + ascii_domain(domain)


def ascii_domain(domain: str) -> str:
    domain = domain.lower().rstrip(".")
    if not domain.isascii():
        import idna  # slow to import, and seldom needed

        with suppress(UnicodeError):
            domain = idna.encode(domain[:254], uts46=True).decode()
    return domain


def without_detail(address: str) -> str:
    local, at, domain = address.rpartition("@") if "@" in address else (address, "", "")
    return (local.partition("+")[0] or local) + at + domain


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]


@lru_cache(maxsize=1_024)
def _parsed(value: bytes) -> list[tuple[str, str]]:
    """Encoded words are decoded last, so that none can pose as an address."""
    if simple := _SIMPLE.fullmatch(value):  # the library takes ten times as long
        found = [
            (
                (simple[1] or simple[2] or b"").decode(errors="replace"),
                (simple[3] or simple[4]).decode(),
            )
        ]
    else:
        from email.utils import getaddresses

        try:
            found = getaddresses([decoding.text(value).replace("\n", "")])
        except RecursionError:  # comments within comments
            found = []
    return [
        (" ".join(decoding.header_text(name.encode()).casefold().split()), canonical(address))
        for name, address in found[:_MOST]
        if "@" in address
    ]
