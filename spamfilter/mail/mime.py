"""A body to its leaf parts, with transfer encodings undone. Never raises.

fast-mail-parser does the work. What it refuses goes to the standard library's lenient parser,
which is some twenty times slower.
"""

import binascii
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from spamfilter.mail import charsets, headers, limits

if TYPE_CHECKING:
    from email.message import Message

    from fast_mail_parser import PyLazyMimePart

_MAY_NEST = re.compile(
    rb"content-type\s*+:\s*+(?!text/|image/|audio/|video/|application/"
    rb"|multipart/(?:mixed|alternative|related|signed|report))"
)


class Part(NamedTuple):
    media_type: str
    charset: str = ""
    filename: str = ""
    content: Callable[[], bytes] = bytes  # a call, since scoring never decodes an attachment

    @property
    def is_text(self) -> bool:
        return self.media_type.startswith("text/")


def parts(fields: dict[bytes, bytes], body: bytes) -> list[Part]:
    """Containers and leaves in reading order. An attached message's Subject is a text part."""
    content_type = fields.get(b"content-type", b"")
    encoding = fields.get(b"content-transfer-encoding", b"").strip().lower()
    media_type = _media_type(content_type.decode("latin-1"))
    if media_type.startswith("text/") and b"content-disposition" not in fields:
        charset = headers.parameter(content_type, b"charset")
        return [Part(media_type, charset, "", lambda: _undo(encoding, body))]

    from fast_mail_parser import ParseError, parse_email_tree

    names = (b"content-type", b"content-transfer-encoding", b"content-disposition")
    head = [b"%s: %s\n" % (name, fields[name]) for name in names if name in fields]
    entity = _within_limits(b"".join([*head, b"\n", body]))
    try:
        found = list(islice(_walk(parse_email_tree(entity, mode="lazy"), 0), limits.MIME_PARTS))
    except ParseError:
        found = _parse_leniently(entity)
    if all(part.media_type.startswith("multipart/") for part in found):
        found.append(Part("text/plain", content=lambda: body))  # the boundary never came
    return found


def _media_type(content_type: str) -> str:
    """RFC 2045 5.2: what is missing or malformed is plain text."""
    words = content_type.partition(";")[0].lower().split()
    return words[0] if words and "/" in words[0] else "text/plain"


def _undo(encoding: bytes, body: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(body)
    if encoding != b"base64":
        return body
    # Mailing lists add a plain footer below the encoded text.
    encoded, _, footer = body.strip().partition(b"\n\n")
    if b" " not in footer.strip():
        encoded, footer = body, b""
    return charsets.from_base64(encoded) + (b"\n" + footer if footer else b"")


def _within_limits(entity: bytes) -> bytes:
    """Cut off what would make a parser build a flood of nodes or copies."""
    if len(entity) > limits.ATTACHED_BYTES and (found := _MAY_NEST.search(entity.lower())):
        entity = entity[: found.start() + limits.ATTACHED_BYTES]
    most = 10 * limits.MIME_PARTS  # rules in plain text look like boundaries too
    if len(entity) < 3 * most:
        return entity
    offset = 0
    for _ in range(most):
        offset = entity.find(b"\n--", offset + 1)
        if offset < 0:
            return entity
    return entity[:offset]


def _subject(text: str) -> Part:
    return Part("text/x-subject", content=lambda: text.encode(errors="replace"))


def _walk(node: "PyLazyMimePart", depth: int) -> Iterator[Part]:
    media_type = _media_type(node.content_type)
    if node.children or media_type.startswith("multipart/"):
        yield Part(media_type)
        for child in node.children if depth < limits.MIME_DEPTH else ():
            if node.is_message:
                yield _subject(_field(child, "subject"))
            yield from _walk(child, depth + 1)
    elif media_type.startswith("text/"):
        content = node.content or b""
        charset = headers.parameter(_field(node, "content-type").encode(), b"charset")
        yield Part(media_type, charset, node.filename, lambda: content)
    else:
        yield Part(media_type, "", node.filename, lambda: _attachment(node))


def _field(node: "PyLazyMimePart", name: str) -> str:
    return next((values[0] for key, values in node.headers.items() if key.lower() == name), "")


def _attachment(node: "PyLazyMimePart") -> bytes:
    from fast_mail_parser import ParseError

    try:
        return node.content or b""
    except ParseError:
        return b""


def _parse_leniently(entity: bytes) -> list[Part]:
    import email

    try:
        # This parser tries every open boundary on every line, so it gets less to read.
        tree = email.message_from_bytes(entity[: limits.TEXT_BYTES // 4])
        return list(islice(_walk_leniently(tree, 0), limits.MIME_PARTS))
    except (RecursionError, ValueError, LookupError, TypeError):
        return []


def _walk_leniently(node: "Message", depth: int) -> Iterator[Part]:
    media_type = _media_type(node.get_content_type())
    children = node.get_payload()
    if isinstance(children, list):
        yield Part(media_type)
        for child in children if depth < limits.MIME_DEPTH else ():
            if not isinstance(child, str):
                if media_type.startswith("message/"):
                    subject = str(child.get("subject", "")).encode(errors="replace")
                    yield _subject(charsets.decode_header(subject))
                yield from _walk_leniently(child, depth + 1)
        return
    encoding = str(node.get("content-transfer-encoding", "")).strip().lower()
    del node["content-transfer-encoding"]
    body = node.get_payload(decode=True)
    content = _undo(encoding.encode(errors="replace"), body if isinstance(body, bytes) else b"")
    if media_type.startswith("multipart/"):
        media_type = "text/plain"
    filename = (node.get_filename() or "").encode(errors="replace").decode()
    yield Part(media_type, node.get_content_charset() or "", filename, lambda: content)
