"""Recognising our own digest, which quotes spam but must be neither filed nor learned.

The seal is the digest's last line, and signs all the text above. It is not a header, because cron
mails a command's output, headers and all, as the text of a new message. It signs that form too.
Anything added to the text breaks it. White space is not signed, since relays change line ends.
"""

import hmac

from spamfilter.mail.message import Message

_LABEL = b"spamfilter-seal:"
_TAIL = 200  # bytes, which hold the last line


def sealed(secret: str, head: bytes, body: bytes) -> bytes:
    """`head` ends with the empty line."""
    marks = _mark(secret, body), _mark(secret, head + body)
    return head + body + b" ".join([_LABEL, *marks]) + b"\n"


def is_sealed(message: Message, secret: str) -> bool:
    if not secret or len(message.parts) != 1 or message.parts[0].media_type != "text/plain":
        return False
    content = message.parts[0].content().rstrip()
    if _LABEL not in content[-_TAIL:]:
        return False
    text, _, rest = content.rpartition(_LABEL)
    if len(marks := rest.split(None, 2)) != 2:
        return False
    mark = _mark(secret, text)
    is_hex = all(len(x) == len(mark) and not x.strip(b"0123456789abcdef") for x in marks)
    return is_hex and any(hmac.compare_digest(mark, each) for each in marks)


def _mark(secret: str, text: bytes) -> bytes:
    signed = b"digest " + text.translate(None, b" \t\r\n")
    return hmac.digest(secret.encode(), signed, "sha256")[:12].hex().encode()
