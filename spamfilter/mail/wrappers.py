"""Messages that other programs wrapped up, and those that people forwarded as attachments."""

import re

from spamfilter.mail import headers, limits, mime, regexes
from spamfilter.mail.message import parse

_EMLX = regexes.lazy(
    rb"(\d{1,10}) *\r?\n"
)  # Apple Mail: a length, the message, and a property list
_ADDRESS = regexes.lazy(rb"(?:\d{1,3}\.){3}\d{1,3}|(?<=[\[(])(?:[\da-f]{0,4}:){2,8}[\da-f]{0,4}")
_COPIED_FIELDS = (b"from", b"date", b"message-id")


def original(raw: bytes) -> bytes:
    """The message itself, from an .emlx file or SpamAssassin's `report_safe` wrapper."""
    if (length := _EMLX.match(raw)) and b"<plist" in raw[length.end() + int(length[1]) :]:
        raw = raw[length.end() : length.end() + int(length[1])]
    if b"x-spam-type=original" not in raw[: limits.HEADER_BYTES // 16]:
        return raw
    message = parse(raw)
    if not all(_is_local(value) for name, value in message.fields if name == b"received"):
        return raw  # a stranger made it
    outer = message.first
    for fields, inner in _top_parts(raw):
        # A sender could wrap someone else's good mail, to have it learned as spam.
        if b"x-spam-type=original" in fields.get(b"content-type", b""):
            theirs = parse(inner).first
            given = [name for name in _COPIED_FIELDS if name in theirs or name == b"from"]
            if all(outer.get(x, b"").split() == theirs.get(x, b"").split() for x in given[:2]):
                return inner
    return raw


def attached(raw: bytes) -> list[bytes]:
    """The messages that are attached to this one, whatever type a mail reader gave them."""
    return [inner for fields, inner in _top_parts(raw) if mime.is_message(fields)]


def _is_local(hop: bytes) -> bool:
    """SpamAssassin puts the hops that brought a message inside, so only hand-offs are outside."""
    addresses = _ADDRESS.findall(hop.lower().replace(b"ipv6:", b""))
    if addresses:
        return all(each.startswith(b"127.") or each == b"::1" for each in addresses)
    return not re.search(rb"(?i)\swith\s+\w{0,9}smtp", hop)


def _top_parts(raw: bytes) -> list[tuple[dict[bytes, bytes], bytes]]:
    view = raw.replace(b"\r\n", b"\n")
    fields, start = headers.split(view, headers.start_of(view), len(view))
    return list(mime.leaves(dict(reversed(fields)), view, start, len(view)))
