"""Files that hold further parts: signed S/MIME, winmail.dat, zip and Office files, and `.eml`.

They are opened after the identity is taken, so the identity depends on no library.
"""

from collections.abc import Iterator
from contextlib import suppress

from spamfilter.mail import limits
from spamfilter.mail.message import Message
from spamfilter.mail.mime import Part

RTF = "application/rtf, compressed"  # a winmail.dat's body; no header can give a part this type
_TNEF = b"\x78\x9f\x3e\x22"  # [MS-OXTNEF] 2.1.3.1
_ZIP = b"PK\x03\x04"
_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")  # its OID, RFC 5652 5.1


def opened(message: Message) -> Message:
    """The message with each container's parts inserted after it, one level deeper."""
    found = [part for part in message.parts if _kind(part)]
    if not found:
        return message
    from spamfilter.mail import unpacking  # slow to import, and seldom needed
    from spamfilter.system import helper

    def steps(parts: list[Part]) -> Iterator[tuple[int, list[Part]]]:
        # This sees the parts that it adds, so a container within a container is opened too.
        within = (index for index, part in enumerate(parts) if _kind(part))
        for _, index in zip(range(limits.FILES), within, strict=False):
            with suppress(Exception):  # the libraries raise all kinds for a damaged file
                outer = parts[index]
                inner = unpacking.OPENERS[_kind(outer)](outer)[: limits.MIME_PARTS]
                inner = [part._replace(depth=part.depth + outer.depth + 1) for part in inner]
                parts[index + 1 : index + 1] = inner
                yield index + 1, inner

    # Decoded here, so that the child's time goes to the libraries.
    parts = [x._replace(body=x.content(), encoding=b"") if _kind(x) else x for x in message.parts]
    seconds = max(limits.seconds_for(sum(len(x.body) for x in found)), limits.CONTAINER_SECONDS)
    for index, inner in helper.within(seconds, steps(parts)):
        parts[index:index] = inner
    return message._replace(parts=parts[: limits.MIME_PARTS])


def _kind(part: Part) -> str:
    """A container's kind, by its first bytes since gateways change the declared type."""
    if not (part.body and (part.filename or part.media_type.startswith("application/"))):
        return ""
    if part.media_type == RTF:
        return "rtf"
    start = part.start(400)
    is_detached = part.media_type.endswith("-signature") or part.filename.lower().endswith(".p7s")
    if start.startswith(_TNEF):
        return "tnef"
    if start.startswith(_ZIP) or part.filename.lower().endswith(".zip"):
        return "zip"
    if part.filename.lower().endswith(".eml") and not part.media_type.startswith("text/"):
        return "message"
    return "signed" if _SIGNED_DATA in start[:20] and not is_detached else ""
