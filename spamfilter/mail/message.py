"""A read-only view of a message: the same at the door as in the folder.

Line ends, a byte order mark, a `From ` line, `>From ` quoting, other filters' subject tags and the
hops above our own stamp are all gone from the view. Parsing never raises.
"""

import codecs
import re
from typing import NamedTuple

from spamfilter.mail import charsets, headers, limits, mime, stamp

_QUOTED_FROM = re.compile(rb"\n>+From ")
_SUBJECT_TAG = re.compile(
    r"^(?:\s*(?:\*{1,5} ?spam ?\*{1,5}|[\[{(](?:possible |probable |suspected )?spam\??[\]})]"
    r"|\*{1,5} ?spam ?\([\d.]+\) ?\*{1,5}):?)+",
    re.I,
)
_META_CHARSET = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.I)
_LINK = re.compile(r"https?://[^\s<>\"]{1,300}")
_LOOKS_LIKE_HTML = re.compile(r"\s*<(?:!doctype html|html|body)\b", re.I)


class Message(NamedTuple):
    fields: list[headers.Field]  # in order
    first: dict[bytes, bytes]  # the first field of each name
    parts: list[mime.Part]

    def header(self, name: bytes) -> str:
        """A field's text, decoded and on one line."""
        value = self.first.get(name, b"")[: limits.FIELD_BYTES]
        charset = "" if value.isascii() else next((p.charset for p in self.parts if p.charset), "")
        return " ".join(charsets.decode_header(value, charset).split())

    @property
    def subject(self) -> str:
        return _SUBJECT_TAG.sub("", self.header(b"subject")).strip()


class Content(NamedTuple):
    text: str
    links: list[str]
    traits: list[str]  # how the HTML is built


def parse(raw: bytes) -> Message:
    fields, body = headers.split(_view(raw))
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
        if not part.is_text or room <= 0:
            continue
        data = part.content()[:room]
        room -= len(data)
        is_html = part.media_type == "text/html"
        meta = _META_CHARSET.search(data, 0, 2048) if is_html and not part.charset else None
        text = charsets.decode(data, meta[1].decode() if meta else part.charset)
        text = (
            text.replace("\r\n", "\n") if "\r" in text else text
        )  # base64 keeps its own line ends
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
        raw = raw.decode("utf-16", "replace").encode()
    if b"\r" in raw:
        raw = raw.replace(b"\r\n" if b"\n" in raw else b"\r", b"\n")
    raw = raw.removeprefix(codecs.BOM_UTF8).lstrip(b"\n")
    return raw[headers.start_of(raw) :]
