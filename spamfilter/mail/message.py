"""A read-only view of a message: the same at the door as in the folder.

Line ends, a byte order mark, a `From ` line, `>From ` quoting, other filters' subject tags and the
hops above our own stamp are all gone from the view. Parsing never raises.
"""

import codecs
import re
from typing import NamedTuple

from spamfilter.mail import decoding, headers, limits, mime, stamp

_QUOTED_FROM = re.compile(rb"\n>+From ")
_SUBJECT_TAG = re.compile(
    rb"(?:\s*+(?:\*{1,5} ?spam ?\*{1,5}|[\[{(](?:possible |probable |suspected )?spam\??[\]})]"
    rb"|\*{1,5} ?spam ?\([\d.]+\) ?\*{1,5}):?)*",
    re.I,
)
_META_CHARSET = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.I)
_LINK = re.compile(r"https?://[^\s<>\"]{1,300}")
_LOOKS_LIKE_HTML = re.compile(r"\s*<(?:!doctype html|html|body)\b", re.I)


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
        is_ascii = self.first.get(name, b"").isascii()
        usual = "" if is_ascii else next((part.charset for part in self.parts if part.charset), "")
        texts = [decoding.text(data, charset or usual) for data, charset in self.pieces(name)]
        return " ".join("".join(texts).split())


class Content(NamedTuple):
    text: str
    links: list[str]
    traits: list[str]  # how the HTML is built


def parse(raw: bytes) -> Message:
    view = _view(raw)
    fields, start = headers.split(view, 0, len(view))
    body = view[start:]
    fields = stamp.without_later_hops(fields)
    first = dict(reversed(fields))
    if b">From " in body:
        body = _QUOTED_FROM.sub(b"\nFrom ", b"\n" + body)[1:]
    return Message(fields, first, mime.parts(first, body[: limits.BODY_BYTES]))


def content_of(message: Message) -> Content:
    """The text and links of every text part."""
    texts: list[str] = []
    links: list[str] = []
    traits: list[str] = []
    room, tags = limits.TEXT_BYTES, 0
    for part in message.parts:
        if not part.media_type.startswith("text/") or room <= 0:
            continue
        data = part.content()[:room]
        room -= len(data)
        is_html = part.media_type == "text/html"
        meta = _META_CHARSET.search(data, 0, 2048) if is_html and not part.charset else None
        text = decoding.text(data, meta[1].decode() if meta else part.charset)
        if part.media_type == mime.SUBJECT:
            text = decoding.header_text(part.body)
        text = text.replace("\r\n", "\n")  # base64 keeps its own line ends
        if not (is_html or _LOOKS_LIKE_HTML.match(text)):
            texts.append(text.strip())
            links += _LINK.findall(text) if "://" in text else ()
        elif tags < limits.HTML_TAGS:
            from spamfilter.mail import html  # a slow import, which plain mail is spared

            tags += data.count(b"<")
            page = html.read(text)
            texts.append(page.text)
            links += page.links
            traits += page.traits
    return Content("\n".join(texts), links, traits)


def _view(raw: bytes) -> bytes:
    raw = raw[: limits.MESSAGE_BYTES]
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = decoding.text(raw).encode()
    if b"\r" in raw:
        raw = raw.replace(b"\r\n" if b"\n" in raw else b"\r", b"\n")
    raw = raw.removeprefix(codecs.BOM_UTF8).lstrip(b"\n")
    return raw[headers.start_of(raw) :]
