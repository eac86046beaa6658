"""Turning a message's parts into the text that a person sees, attachments included."""

import re
from typing import NamedTuple

from spamfilter.mail import decoding, limits, mime, regexes
from spamfilter.mail.limits import Budget
from spamfilter.mail.message import Message

_META_CHARSET = regexes.lazy(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.I)
_LINK = regexes.lazy(r"https?://[^\s<>\"]{1,2000}")
_MARKUP = regexes.lazy(
    r"\s*+(?:<\?xml[^>]*+>\s*+|<!--.{0,500}?-->\s*+){0,5}"
    r"<(?:!doctype (?:html|svg)|html|body|head|svg|meta|script|div|table)\b",
    re.I | re.S,
)
_SUFFIXES = dict.fromkeys(("htm", "html", "shtml", "xhtml", "svg"), "html")
_SUFFIXES |= {"ics": "calendar", "pdf": "pdf", "txt": "plain"}
_TYPES = dict.fromkeys(("text/html", "image/svg+xml", "application/xhtml+xml"), "html")
_TYPES |= {"text/calendar": "calendar", "application/ics": "calendar", "application/pdf": "pdf"}
_SHOWN_OF_AN_EVENT = regexes.lazy(  # RFC 5545 3.1
    r'^(?:SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|ATTACH)(?:;(?:"[^"\n]*+"|[^":\n])*+)?:(.*)',
    re.I | re.M,
)
_MOST_LINKS = 400


class Content(NamedTuple):
    text: str
    links: list[str]
    anchors: list[tuple[str, str]]  # where a link leads, and its text
    traits: list[str]  # how the HTML is built
    own: int  # the length of the text before any HTML quotation or attached message
    attached: int  # the length of the text before any attached file
    unshown: str  # the start of a plain alternative that readers pass over


def content_of(message: Message) -> Content:
    parts = message.parts
    passed_over = _passed_over(parts)
    texts: list[str] = []
    links: list[str] = []
    anchors: list[tuple[str, str]] = []
    traits: list[str] = []
    pdfs: list[bytes] = []
    budget = Budget(sum(len(part.body) for part in parts))
    length, own, attached, unshown = 0, limits.TEXT_BYTES, limits.TEXT_BYTES, ""
    for index, part in enumerate(parts):
        if index in passed_over:
            if part.media_type == "text/plain" and not unshown:
                unshown = decoding.text(part.content()[:3_000], part.charset)
            continue
        if part.media_type == mime.SUBJECT:
            own = min(own, length)
        elif length and _is_container(parts, index):  # with no text before it, it is the message
            attached = min(attached, length)
        kind, text = _opened(part) if part.body and length < limits.TEXT_BYTES else ("", "")
        if kind == "pdf":
            pdfs.append(part.content())
        elif kind == "html":
            from spamfilter.mail import html  # a slow import, which plain mail is spared

            page = html.read(text, budget)
            text, own = page.text, min(own, length + page.own) if page.own < len(page.text) else own
            links += page.links
            anchors += page.anchors
            traits += page.traits
        elif kind == "calendar":
            shown = _SHOWN_OF_AN_EVENT.findall(text.replace("\n ", "").replace("\n\t", ""))
            text = "\n".join(shown).replace("\\n", "\n").replace("\\N", "\n").replace("\\", "")
        if text := text.strip():
            attached = min(attached, length) if part.filename or kind == "calendar" else attached
            texts.append(text)
            length += len(text) + 1
    if pdfs:
        from spamfilter.mail import pdf  # also a slow import

        attached = min(attached, length)
        texts.append(pdf.read(pdfs).strip())
    text = "\n".join(texts)[: limits.TEXT_BYTES]
    links += _LINK.findall(text) if "://" in text else ()
    return Content(text, links[:_MOST_LINKS], anchors, traits, own, attached, unshown)


def _is_container(parts: list[mime.Part], index: int) -> bool:
    """Whether it is a file that has been opened, as winmail.dat is."""
    has_parts = index + 1 < len(parts) and parts[index + 1].depth > parts[index].depth
    return has_parts and bool(parts[index].body)


def _opened(part: mime.Part) -> tuple[str, str]:
    """A part's kind and text. The kind comes from its name or first bytes, not its type."""
    if part.media_type == mime.SUBJECT:
        return "plain", decoding.header_text(part.body)
    is_text = part.media_type.startswith("text/")
    kind = _SUFFIXES.get(part.filename.rpartition(".")[2].strip().lower()) if part.filename else ""
    kind = _TYPES.get(part.media_type) or kind or ("plain" if is_text else "")
    if kind in ("", "plain", "pdf") and (part.filename or not is_text):
        start = part.start(2_000)
        if b"%PDF-" in start[:1_024]:
            return "pdf", ""
        if start.lstrip(b"\xef\xbb\xbf\r\n").startswith(b"BEGIN:VCALENDAR"):
            kind = "calendar"
        elif _MARKUP.match(decoding.text(start)):
            kind = "html"
        elif kind != "plain":
            return "", ""
    data = part.content()[: limits.TEXT_BYTES]
    meta = _META_CHARSET.search(data, 0, 2048) if kind == "html" and not part.charset else None
    text = decoding.text(data, meta[1].decode() if meta else part.charset)
    text = text.replace("\r\n", "\n")  # base64 keeps its own line ends
    return "html" if kind == "plain" and _MARKUP.match(text) else kind, text


def _passed_over(parts: list[mime.Part]) -> set[int]:
    """Of alternatives, readers show the last (RFC 2046 5.1.4), or else the last with HTML."""
    found: set[int] = set()
    for index, part in enumerate(parts):
        if part.media_type != "multipart/alternative":
            continue
        choices: list[list[int]] = []
        for inner in range(index + 1, len(parts)):
            if parts[inner].depth <= part.depth:
                break
            if parts[inner].depth == part.depth + 1 or not choices:
                choices.append([])
            if parts[inner].media_type in ("text/plain", "text/html") and not parts[inner].filename:
                choices[-1] += [inner] if parts[inner].body.strip() else []
        choices = [choice for choice in choices if choice]
        rich = [c for c in choices if any(parts[inner].media_type == "text/html" for inner in c)]
        found.update(*(choice for choice in choices[:-1] if choice not in rich[-1:]))
    return found
