"""A read-only view of a message, which is the same on arrival as later in a folder.

Line ends, a byte order mark, a `From ` line, `>From ` quoting and other filters' subject tags are
all gone from the view. Parsing never raises.
"""

import codecs
import re
from typing import NamedTuple

from spamfilter.mail import decoding, headers, limits, mime

_QUOTED_FROM = re.compile(rb"\n>+From ")
_SUBJECT_TAG = re.compile(
    rb"(?:\s*+(?:\*{1,5} ?spam ?\*{1,5}|[\[{(](?:possible |probable |suspected )?spam\??[\]})]"
    rb"|\*{1,5} ?spam ?\([\d.]+\) ?\*{1,5}):?)*",
    re.I,
)


class Message(NamedTuple):
    fields: list[headers.Field]  # in order
    first: dict[bytes, bytes]  # the first field of each name
    parts: list[mime.Part]

    def pieces(self, name: bytes) -> list[tuple[bytes, str]]:
        """A field's bytes and their charsets, less other filters' subject tags."""
        pieces = decoding.header_pieces(self.first.get(name, b"")[: limits.FIELD_BYTES])
        for index, (data, charset) in enumerate(pieces if name == b"subject" else ()):
            pieces[index] = _SUBJECT_TAG.sub(b"", data, count=1), charset
            if pieces[index][0].strip():
                break
        return pieces

    def header(self, name: bytes) -> str:
        """A field's text, on one line. Raw 8-bit text is taken to be in the body's charset."""
        value = self.first.get(name, b"")[: limits.FIELD_BYTES]
        if (is_ascii := value.isascii()) and b"=?" not in value and b"spam" not in value.lower():
            return " ".join(value.decode().split())
        usual = "" if is_ascii else next((part.charset for part in self.parts if part.charset), "")
        texts = [decoding.text(data, charset or usual) for data, charset in self.pieces(name)]
        return " ".join("".join(texts).split())


def parse(raw: bytes) -> Message:
    view = _view(raw)
    fields, start = headers.split(view, 0, len(view))
    body = view[start:]
    first = dict(reversed(fields))
    if b">From " in body:
        body = _QUOTED_FROM.sub(b"\nFrom ", b"\n" + body)[1:]
    return Message(fields, first, mime.parts(first, body[: limits.BODY_BYTES]))


def _view(raw: bytes) -> bytes:
    raw = raw[: limits.MESSAGE_BYTES]
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = decoding.text(raw).encode()
    if b"\r" in raw:
        raw = raw.replace(b"\r\n" if b"\n" in raw else b"\r", b"\n")
    raw = raw.removeprefix(codecs.BOM_UTF8).lstrip(b"\n")
    return raw[headers.start_of(raw) :]
