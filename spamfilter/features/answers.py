"""Which messages a message answers, whether a program wrote it, and which lists it involves."""

import re

from spamfilter.mail import people, regexes
from spamfilter.mail.message import Message

_MOST_ANSWERED, _MOST_QUOTED = 4, 8
_QUOTED = regexes.lazy(r"message-id:[\s>]*<?([^<>\s]{1,250})", re.I)
_SEARCHED = 200_000  # characters of a report
_AUTOMATIC_FIELDS = (b"x-autoreply", b"x-autorespond", b"x-failed-recipients")
_POSTMASTER = regexes.lazy(rb'(?:^|[\s<"])postmaster@', re.I)
_LIST_FIELDS = (b"list-id", b"list-post", b"mailing-list", b"x-mailing-list", b"mail-followup-to")
_LIST_HOST = regexes.lazy(r"[@.](?:lists?|listserv|mailman|(?:google)?groups)\.")
_POSTING = regexes.lazy(r"<mailto:([^<>?\s]+@[^<>?\s]+)", re.I)


def is_report(message: Message) -> bool:
    """A bounce, a read receipt or an auto-reply (RFC 3834)."""
    return _says_so(message) or bool(_POSTMASTER.search(message.first.get(b"from", b"")[:200]))


def is_automatic(message: Message) -> bool:
    """Whether a program wrote this sent message. Here the postmaster counts as a person."""
    is_bulk = message.first.get(b"precedence", b"").strip().lower() in (b"bulk", b"junk")
    return is_bulk or _says_so(message)


def answered(message: Message) -> list[str]:
    """The latest Message-IDs of its thread."""
    first = message.first
    found = people.message_ids(first.get(b"references", b"") + first.get(b"in-reply-to", b""))
    return [*dict.fromkeys(reversed(found))][:_MOST_ANSWERED]


def quoted(message: Message, text: str) -> list[str]:
    """The Message-IDs in the headers that a report sends back, in a part or in its text."""
    attached = [each for part in message.parts for each in people.message_ids(part.message_id)]
    return [*dict.fromkeys(attached + _QUOTED.findall(text, 0, _SEARCHED))][:_MOST_QUOTED]


def list_id(message: Message) -> str:
    """RFC 2919. Some lists leave out the brackets."""
    if b"list-id" not in message.first:
        return ""
    return message.header(b"list-id").rpartition("<")[2].partition(">")[0].strip().casefold()


def is_of_a_list(message: Message) -> bool:
    """Whether the message itself shows that it involves a mailing list."""
    return not message.first.keys().isdisjoint(_LIST_FIELDS)


def is_at_a_list_host(address: str) -> bool:
    return bool(_LIST_HOST.search(address))


def posting_addresses(message: Message) -> list[str]:
    """Where one writes to the list that this came through (RFC 2369 3.4)."""
    found = [*map(people.canonical, _POSTING.findall(message.header(b"list-post"))[:1])]
    if not found and (name := list_id(message)):
        named = (address for _, address in people.addresses(message, b"to", b"cc"))
        found = [address for address in named if address.replace("@", ".") == name][:1]
    return [*map(people.without_detail, found)]


def _says_so(message: Message) -> bool:
    first = message.first
    return (
        not first.get(b"auto-submitted", b"no").strip().lower().startswith(b"no")
        or first.get(b"precedence", b"").strip().lower() == b"auto_reply"
        or not first.keys().isdisjoint(_AUTOMATIC_FIELDS)
        or first.get(b"return-path", b"").strip() == b"<>"
        or b"mailer-daemon" in first.get(b"from", b"")[:200].lower()
        or any(part.media_type == "multipart/report" for part in message.parts[:3])
    )
