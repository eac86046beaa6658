"""Splitting a body into parts (RFC 2046). Never raises; time is linear in size and depth.

The parts go into identities, which must not change when a library is upgraded. That is why this
parser is our own; see identity.py.
"""

from collections.abc import Iterator
from typing import NamedTuple

from spamfilter.mail import decoding, headers, limits

SUBJECT = "text/x-subject"  # the type of a part that stands for an attached message's Subject
_MESSAGES = ("message/rfc822", "message/global")
_REPORTS = (  # RFC 8098 and RFC 6533; they are header fields, which no reader shows
    "message/disposition-notification",
    "message/global-disposition-notification",
    "message/global-headers",
    "message/rfc822-headers",
)
_MOST_WRAPPING = 3


class Part(NamedTuple):
    media_type: str
    depth: int = 0  # a container's parts follow it, and are one deeper
    charset: str = ""
    filename: str = ""
    encoding: bytes = b""
    body: bytes = b""  # still encoded; empty for a container
    message_id: bytes = b""  # that of an attached message, or the one that a receipt names

    def content(self) -> bytes:
        if self.media_type == SUBJECT:
            return b"".join(data for data, _ in decoding.header_pieces(self.body))
        return decoding.content(self.body, self.encoding)

    def start(self, size: int) -> bytes:
        """The content of its first `size` bytes."""
        return self._replace(body=self.body[:size]).content()


def parts(fields: dict[bytes, bytes], body: bytes) -> list[Part]:
    """Containers and leaves in reading order. `body` has LF line ends."""
    walk = _Walk()
    walk.entity(fields, body, 0, len(body), 0, "text/plain")
    return walk.parts[: limits.MIME_PARTS]


def leaves(
    fields: dict[bytes, bytes], data: bytes, start: int, end: int, depth: int = 0
) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    """The fields and decoded content of each part, with attached messages left whole."""
    content_type = fields.get(b"content-type", b"")
    if not content_type.lstrip().lower().startswith(b"multipart/"):
        encoding = fields.get(b"content-transfer-encoding", b"").strip().lower()
        yield fields, decoding.content(data[start:end], encoding)
    elif depth < _MOST_WRAPPING:
        boundary = headers.parameter(content_type, b"boundary")
        for first, last in _Walk().spans(boundary, data, start, end)[: limits.MIME_PARTS]:
            inner, body = headers.split(data, first, last)
            usual = {b"content-type": b"message/rfc822"} if b"/digest" in content_type else {}
            yield from leaves(usual | dict(reversed(inner)), data, body, last, depth + 1)


def is_message(fields: dict[bytes, bytes]) -> bool:
    content_type = fields.get(b"content-type", b"").strip().lower()
    name = headers.parameter(fields.get(b"content-disposition", b""), b"filename")
    name = name or headers.parameter(content_type, b"name")
    return content_type.decode("latin-1").startswith(_MESSAGES) or name.lower().endswith(b".eml")


def _with_message_id(part: Part) -> Part:
    block = part.start(8 * limits.FIELD_BYTES).lstrip()
    fields = dict(headers.split(block, 0, len(block))[0])
    named = fields.get(b"original-message-id") or fields.get(b"message-id", b"")
    return part._replace(message_id=named)


class _Walk:
    """A walk over the parts. It passes offsets, so that nested parts are not copied."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._lines_left = 10 * limits.MIME_PARTS  # that start like a boundary

    def entity(
        self, fields: dict[bytes, bytes], data: bytes, start: int, end: int, depth: int, usual: str
    ) -> None:
        content_type = fields.get(b"content-type", b"")
        words = content_type.partition(b";")[0].partition(b"(")[0].decode("latin-1").lower().split()
        media_type = words[0] if words and "/" in words[0] else usual  # RFC 2045 5.2
        encoding = b"".join(fields.get(b"content-transfer-encoding", b"").lower().split()[:1])
        if media_type.startswith("multipart/"):
            self.parts.append(Part(media_type, depth))
            if depth < limits.MIME_DEPTH:
                usual = _MESSAGES[0] if media_type == "multipart/digest" else "text/plain"
                spans = self.spans(headers.parameter(content_type, b"boundary"), data, start, end)
                for span in spans:
                    self._inner(data, *span, depth + 1, usual, is_message=False)
                if not spans:  # the boundary never came
                    self.parts.append(Part("text/plain", depth + 1, body=data[start:end]))
        elif media_type in _MESSAGES:
            self.parts.append(Part(media_type, depth))
            if encoding in (b"base64", b"quoted-printable"):
                depth += limits.MIME_DEPTH // 5  # each such level is a copy, so few are read
                data = decoding.content(data[start:end], encoding).replace(b"\r\n", b"\n")
                start, end = 0, len(data)
            if depth < limits.MIME_DEPTH:
                self._inner(data, start, end, depth + 1, "text/plain", is_message=True)
        else:
            charset = headers.parameter(content_type, b"charset").decode("latin-1")
            name = headers.parameter(fields.get(b"content-disposition", b""), b"filename")
            name = name or headers.parameter(content_type, b"name")
            filename = decoding.header_text(name) if name else ""
            part = Part(media_type, depth, charset, filename, encoding, data[start:end])
            self.parts.append(_with_message_id(part) if media_type in _REPORTS else part)

    def _inner(
        self, data: bytes, start: int, end: int, depth: int, usual: str, *, is_message: bool
    ) -> None:
        if len(self.parts) < limits.MIME_PARTS:
            fields, start = headers.split(data, start, end)
            first = dict(reversed(fields))
            if is_message:
                subject = first.get(b"subject", b"")[: limits.FIELD_BYTES]
                named = first.get(b"message-id", b"")[: limits.FIELD_BYTES]
                self.parts.append(Part(SUBJECT, depth, body=subject, message_id=named))
            self.entity(first, data, start, end, depth, usual)

    def spans(self, boundary: bytes, data: bytes, start: int, end: int) -> list[tuple[int, int]]:
        """RFC 2046 5.1.1. Without a closing boundary, the last part runs to the end."""
        mark = b"\n--" + boundary.rstrip()
        spans: list[tuple[int, int]] = []
        at = start - 1 if data.startswith(mark[1:], start, end) else data.find(mark, start, end)
        is_found = at >= 0 or data.startswith(mark[1:], start, end)
        while boundary and is_found and self._lines_left:
            self._lines_left -= 1
            line_end = data.find(b"\n", at + len(mark), end)
            line_end = end if line_end < 0 else line_end
            rest = data[at + len(mark) : min(line_end, at + len(mark) + 80)].strip()
            if rest in (b"", b"--"):
                if spans:
                    spans[-1] = spans[-1][0], max(at, spans[-1][0])
                if rest:
                    break
                spans.append((min(line_end + 1, end), end))
            is_found = (at := data.find(mark, line_end, end)) >= 0
        return spans
