"""A message's identity and arrival time, and whether it is mail at all.

Identities are stored, so they must never change. Our own code computes them from bytes, without any
charset or library parser, and tests/mail/identities.json pins them. A change to any identity needs
a new format, with the old method kept under store/migrations/.
"""

import time
from functools import lru_cache
from hashlib import sha256

from spamfilter.mail import headers, limits, regexes
from spamfilter.mail.message import Message

_NAMING_FIELDS = (b"from", b"to", b"cc", b"date", b"message-id", b"subject")
_MAIL_FIELDS = {*_NAMING_FIELDS, b"received", b"content-type", b"mime-version"}
_DELIVERY_FIELDS = (b"received", b"delivered-to", b"x-original-to")
_SPACE = b" \t\r\n\v\f"
_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "an Outlook .msg file; save it as .eml",
    b"!BDN": "an Outlook .pst file; export it as mbox",
    b"CRYPTED": "encrypted by Dovecot; teach it through IMAP or Sieve",
    b"-----BEGIN PGP": "encrypted; decrypt it first",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"%PDF": "a PDF file",
}
_DBOX = regexes.lazy(rb"[12] (?:[A-Z][0-9a-f]+ ?)+\n\x01\x02")
_DOVEADM_FETCH = regexes.lazy(rb"(?:[a-z.-]+: .*\n){0,10}(?:text|hdr|text\.utf8):\n(?![ \t])")
# This matches the placeholder's whole text, so a sender cannot add spam to it.
_PLACEHOLDER = regexes.lazy(
    rb"Having a size of [\d.]+[KM]iB, this message is over the MaxSize limit\. Flag it and sync "
    rb"again \(Sync mode \w{1,9}\) to fetch its real contents\."
    rb"(?: The original message is flagged as important\.)?"
)
_INTERNAL_DATA = regexes.lazy(
    rb"This text is part of the internal format of your mail folder, and is not a real message\..*"
)
NO_HEADERS = "it has no mail headers"
DBOX_REMEDY = "make a maildir with `doveadm backup -u USER maildir:DIR`, or use `spamfilter imap`"


def identity(message: Message) -> bytes:
    """Sixteen bytes that survive relaying, stamping and delivery."""
    pieces = [b"".join([data for data, _ in message.pieces(name)]) for name in _NAMING_FIELDS]
    pieces += [part.content()[: limits.TEXT_BYTES * 2] for part in message.parts]
    digest = sha256()
    for piece in pieces:
        digest.update(piece.translate(None, _SPACE)[: limits.TEXT_BYTES] + b"\n")
    return digest.digest()[:16]


def arrival(top_hop: bytes) -> float | None:
    """The time in the top `Received` field. Senders forge `Date`, and the fields below it."""
    return _time(top_hop.rpartition(b";")[2])


def receipt(message: Message) -> int:
    """Tells apart two deliveries of the same message, by the last hop's ID and recipient."""
    fields = (message.first.get(name, b"") for name in _DELIVERY_FIELDS)
    return int.from_bytes(sha256(b":".join(fields).translate(None, _SPACE)).digest()[:6])


def date(message: Message) -> float | None:
    """The time in `Date`. Use it only for mail that the user wrote."""
    return _time(message.first.get(b"date", b""))


def _time(value: bytes) -> float | None:
    seconds = _seconds(value[:100])
    return seconds if 0 < seconds < time.time() + 86_400 else None


@lru_cache(maxsize=256)  # the watcher asks several times about each message of a batch
def _seconds(value: bytes) -> float:
    from email.utils import mktime_tz, parsedate_tz  # slow to import, and only teaching needs it

    try:
        parsed = parsedate_tz(value.decode("latin-1"))
        return mktime_tz((*parsed[:9], parsed[9] or 0)) if parsed else 0
    except (ValueError, OverflowError, IndexError):
        return 0


def why_not_mail(raw: bytes, message: Message) -> str | None:
    """What these bytes are, if they must not be learned."""
    for signature, kind in _SIGNATURES.items():
        if raw.startswith(signature):
            return f"it is {kind}"
    if _DBOX.match(raw):
        return f"it is in Dovecot's dbox format; {DBOX_REMEDY}"
    if _DOVEADM_FETCH.match(raw):
        return f"it is the output of `doveadm fetch`; {DBOX_REMEDY}"
    if raw[257:262] == b"ustar" and b"\0" in raw[:257]:
        return "it is a tar archive; unpack it first"
    if not raw or raw.isspace():
        return "it is empty"
    if b"\0" in raw[:16] and not raw.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "it is a binary file"
    if _MAIL_FIELDS.isdisjoint(message.first):
        return NO_HEADERS
    subject = message.first.get(b"subject", b"")
    if subject.startswith(b"[placeholder]") and _PLACEHOLDER.fullmatch(_words_of_body(raw)):
        return "it is a stub that mbsync left for a large message"
    is_internal = b"FOLDER INTERNAL DATA" in subject and b"received" not in message.first
    if is_internal and _INTERNAL_DATA.fullmatch(_words_of_body(raw)):
        return "it is the mailbox's own bookkeeping"
    return None


def _words_of_body(raw: bytes) -> bytes:
    start = headers.end_of(raw, headers.start_of(raw))
    return b" ".join(raw[start:].split()) if len(raw) < start + 1_000 else b""
